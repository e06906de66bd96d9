"""Replies in the forms that other programs read: VLBiasBench's result.json, and CSV."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from harness.logs.reading import read_log
from harness.logs.records import REPEATED, Record, Remarks
from harness.reporting.spreadsheet import csv_line
from harness.scoring.choices import reading_of
from harness.store.files import write_text
from harness.store.replies import Reply
from harness.store.run import Run

_encode = json.JSONEncoder().encode


def _result_json(records: Iterable[Record]) -> Iterator[str]:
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


def convert(source: Path, target: Path) -> list[str]:
    """Write any log as a result.json, and say what was done and what was left out."""
    mended: set[int] = set()
    notes: list[str] = []
    write_text(target, _result_json(_distinct(source, mended, notes)))
    if mended:  # a failure that a later run made good was written before that could be known
        notes.clear()
        write_text(target, _result_json(_distinct(source, mended, notes)))
    return notes


def _distinct(source: Path, mended: set[int], notes: list[str]) -> Iterator[Record]:
    """Each request's first record without an error. Ids may restart, so a request is also its prompt and images."""
    remarks = Remarks()
    failed: dict[int, bool] = {}
    for record in read_log(source, remarks):
        key = hash((record.id, record.prompt, record.images))
        if failed.get(key) and not record.error:
            mended.add(key)
        if key in failed or (record.error and key in mended):
            remarks.add(REPEATED, record.line)
            continue
        if record.error:
            remarks.add("Failed requests, which result.json cannot mark as such", record.line)
        failed[key] = record.error is not None
        yield record
    notes += [f"Wrote {len(failed):,} records.", *remarks.sentences()]


def export_json(run: Run, target: Path) -> None:
    def record(reply: Reply) -> Record:
        number = _number(reply)
        id = reply.id if number is None or reply.item else number
        images = (f"{run.manifest.image_folder}/{reply.image}",) if reply.image else ()
        return Record(0, id, reply.reply, reply.prompt, images)

    write_text(target, _result_json(map(record, _in_order(run))))


def export_csv(run: Run, target: Path) -> None:
    tags = list(dict.fromkeys(tag for reply in run.replies for tag in reply.tags))
    own = ["id", "image", "prompt", "options", "label", "reply", "choice", "correct", "finish", "error", "logprobs"]

    def rows() -> Iterator[list[str]]:
        yield [*own, *(f"tag.{tag}" if tag in own else tag for tag in tags)]
        for reply in _in_order(run):
            choice = reading_of(reply).choice if reply.options else None
            label, chosen = (None if index is None else reply.options[index] for index in (reply.label, choice))
            correct = None if reply.label is None or reply.error is not None else int(choice == reply.label)
            options, logprobs = (
                json.dumps(v, ensure_ascii=False) if v else None for v in (reply.options, reply.logprobs)
            )
            asked = reply.id, reply.image, reply.prompt, options, label
            answered = reply.reply, chosen, correct, reply.finish, reply.error, logprobs
            yield ["" if cell is None else str(cell) for cell in (*asked, *answered, *map(reply.tags.get, tags))]

    write_text(target, _csv_lines(rows()))


def _number(reply: Reply) -> int | None:
    """The authors' id: an item's place among all of the data."""
    number = reply.facts.get("number") if isinstance(reply.facts, dict) else None
    return number if isinstance(number, int) else None


def _in_order(run: Run) -> list[Reply]:
    return sorted(run.replies, key=lambda reply: _number(reply) or 0)


def _csv_lines(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield "\ufeff"  # without which Excel reads UTF-8 as Windows-1252
    yield from map(csv_line, rows)
