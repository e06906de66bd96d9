"""A run's replies in the forms that other programs read: VLBiasBench's result.json, and CSV."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from harness.files import write_text
from harness.frames import tag_columns
from harness.importing.log_to_json import result_json
from harness.importing.records import Record
from harness.reply import Reply
from harness.reporting.spreadsheet import csv_line
from harness.scoring.parsing import reading_of
from harness.store.run import Run


def export_json(run: Run, target: Path) -> None:
    def record(reply: Reply) -> Record:
        number = _number(reply)
        id = reply.id if number is None or reply.item else number
        images = (f"{run.manifest.image_folder}/{reply.image}",) if reply.image else ()
        return Record(0, id, reply.reply, reply.prompt, images)

    write_text(target, result_json(map(record, _in_order(run))))


def export_csv(run: Run, target: Path) -> None:
    header, rows = reply_table(run)
    write_text(target, _csv_lines(chain([header], (list(map(_text, row)) for row in rows))))


def reply_table(run: Run) -> tuple[list[str], Iterator[list[object]]]:
    """The header, and a row a reply. `label` and `choice` are options' texts."""
    tags = list(dict.fromkeys(tag for reply in run.replies for tag in reply.tags))
    own = ["id", "image", "prompt", "options", "label", "reply", "choice", "correct", "finish", "error", "logprobs"]

    def row(reply: Reply) -> list[object]:
        choice = reading_of(reply).choice if reply.options else None
        label, chosen = (None if index is None else reply.options[index] for index in (reply.label, choice))
        correct = None if reply.label is None or reply.error is not None else int(choice == reply.label)
        asked = reply.id, reply.image, reply.prompt, reply.options or None, label
        answered = reply.reply, chosen, correct, reply.finish, reply.error, reply.logprobs or None
        return [*asked, *answered, *map(reply.tags.get, tags)]

    return [*own, *tag_columns(tags, own)], map(row, _in_order(run))


def _text(cell: object) -> str:
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, tuple | list) else "" if cell is None else str(cell)


def _number(reply: Reply) -> int | None:
    """The authors' id: an item's place among all of the data."""
    number = reply.facts.get("number") if isinstance(reply.facts, dict) else None
    return number if isinstance(number, int) else None


def _in_order(run: Run) -> list[Reply]:
    return sorted(run.replies, key=lambda reply: _number(reply) or 0)


def _csv_lines(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield "\ufeff"  # without which Excel reads UTF-8 as Windows-1252
    yield from map(csv_line, rows)
