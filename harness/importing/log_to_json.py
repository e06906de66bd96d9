"""Log-to-JSON: any log, converted to VLBiasBench's result.json."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from harness.files import write_outputs
from harness.importing.reading import Log
from harness.importing.records import REPEATED, Record, Remarks


def result_json(records: Iterable[Record]) -> Iterator[str]:
    """The file in pieces, laid out as the authors' is. Their form has no place for an error."""
    lead = "["
    for record in records:
        fields = {"id": record.id, "instruction": record.prompt, "in_images": record.images, "answer": record.reply}
        yield lead + json.dumps([{**fields, **(record.extra or {})}], indent=4)[1:-2]  # less the list's brackets
        lead = ","
    yield "[]" if lead == "[" else "\n]"


def convert(log: Log, target: Path, *, force: bool = False) -> list[str]:
    """Write any log as a result.json, and say what was done and what was left out."""
    fixed: set[int] = set()
    notes: list[str] = []
    source = log.path
    origin = f"{source.name} ({hashlib.sha256(bytes(source.resolve())).hexdigest()[:10]})"  # many are named log.txt
    origin += "".join(f" {name}={value}" for name, value in log.where.items())
    write_outputs({target: result_json(_distinct(log, fixed, notes))}, [origin], force=force)
    if fixed:  # a failure that a later run made good was written before that could be known
        notes.clear()
        write_outputs({target: result_json(_distinct(log, fixed, notes))}, [origin])
    return notes


def _distinct(log: Log, fixed: set[int], notes: list[str]) -> Iterator[Record]:
    """Each request's first record without an error. Ids may restart, so a request is also its prompt and images."""
    remarks = Remarks()
    failed: dict[int, bool] = {}
    for record in log.records(remarks):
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
