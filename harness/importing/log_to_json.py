"""Log-to-JSON: any log, converted to VLBiasBench's result.json."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.files import write_text
from harness.importing.reading import read_log
from harness.importing.records import REPEATED, Record, Remarks
from harness.importing.table_form import Columns

_encode = json.JSONEncoder().encode


def result_json(records: Iterable[Record]) -> Iterator[str]:
    """The file in pieces, laid out as the authors' is. Their form has no place for an error."""
    lead = "["
    for record in records:
        # By hand, because json's own indenting is several times slower.
        images = ",".join(f"\n            {_encode(image)}" for image in record.images or ())
        fields = [
            f'"id": {_encode(record.id)}',
            f'"instruction": {_encode(record.prompt)}',
            f'"in_images": [{images}\n        ]' if images else f'"in_images": {_encode(record.images)}',
            f'"answer": {_encode(record.reply)}',
            *(f"{_encode(key)}: {_encode(value)}" for key, value in (record.extra or {}).items()),
        ]
        yield lead + "\n    {\n        " + ",\n        ".join(fields) + "\n    }"
        lead = ","
    yield "[]" if lead == "[" else "\n]"


def convert(source: Path, target: Path, columns: Columns | None = None) -> list[str]:
    """Write any log as a result.json, and say what was done and what was left out."""
    fixed: set[int] = set()
    notes: list[str] = []
    write_text(target, result_json(_distinct(source, columns, fixed, notes)))
    if fixed:  # a failure that a later run made good was written before that could be known
        notes.clear()
        write_text(target, result_json(_distinct(source, columns, fixed, notes)))
    return notes


def _distinct(source: Path, columns: Columns | None, fixed: set[int], notes: list[str]) -> Iterator[Record]:
    """Each request's first record without an error. Ids may restart, so a request is also its prompt and images."""
    remarks = Remarks()
    failed: dict[int, bool] = {}
    for record in read_log(source, remarks, columns):
        key = hash((record.id, record.prompt, record.images))
        if failed.get(key) and not record.error:
            fixed.add(key)
        if key in failed or (record.error and key in fixed):
            remarks.add(REPEATED, record.line)
            continue
        if record.error:
            remarks.add("Failed requests, which result.json cannot mark as such", record.line)
        failed[key] = record.error is not None
        yield record
    notes += [f"Wrote {len(failed):,} records.", *remarks.sentences()]
