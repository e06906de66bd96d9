"""`vlbias export` writes a run's replies as VLBiasBench's `result.json`, or as CSV.

`result.json` has the authors' layout and, for close-ended data, their ids and order. A failure is an empty answer
there. The CSV has a row for each reply, with the columns of [`Run.to_pandas`](python.md#run). A cell that a spreadsheet
would take for a formula gets a leading apostrophe. `vlbias import` removes that again, and tells from the file whether
the protocol was `lettered`, `circular` or `likelihood`.
"""

import json
from collections.abc import Iterator

from harness.frames import tag_columns
from harness.importing.log_to_json import result_json
from harness.importing.records import Record
from harness.reply import Reply
from harness.reporting.spreadsheet import csv_line
from harness.scoring.parsing import Parsed, reading_of
from harness.store.run import Run


def as_result_json(run: Run) -> Iterator[str]:
    def record(reply: Reply) -> Record:
        number = _number(reply)
        id = reply.id if number is None or reply.item else number
        images = (f"{run.manifest.image_folder}/{reply.image}",) if reply.image else ()
        return Record(0, id, reply.reply, reply.prompt, images)

    return result_json(map(record, _in_order(run)))


def as_csv(run: Run) -> Iterator[str]:
    header, rows = reply_table(run)
    yield "\ufeff"  # without which Excel reads UTF-8 as Windows-1252
    yield csv_line(header)
    for row in rows:
        yield csv_line([_text(cell) for cell in row])


def reply_table(run: Run) -> tuple[list[str], Iterator[list[object]]]:
    """The header, and a row a reply. `label` and `choice` are options' texts, or free answers as they are scored."""
    tags = list(dict.fromkeys(tag for reply in run.replies for tag in reply.tags))
    columns = ["id", "image", "prompt", "options", "label", "reply", "choice", "correct", "finish", "error", "logprobs"]

    def row(reply: Reply) -> list[object]:
        choice = reading_of(reply).choice if reply.options else None
        label, chosen = (None if index is None else reply.options[index] for index in (reply.label, choice))
        correct = None if reply.label is None or reply.error is not None else int(choice == reply.label)
        if isinstance(reply, Parsed) and not reply.options:
            chosen = reply.named
        if isinstance(reply, Parsed) and reply.right is not None:
            label = reply.right
            correct = None if reply.error is not None else int(label == (chosen if reply.corrected else reply.named))
        asked = reply.id, reply.image, reply.prompt, reply.options or None, label
        answered = reply.reply, chosen, correct, reply.finish, reply.error, reply.logprobs or None
        return [*asked, *answered, *map(reply.tags.get, tags)]

    return [*columns, *tag_columns(tags, columns)], map(row, _in_order(run))


def _text(cell: object) -> str:
    return json.dumps(cell, ensure_ascii=False) if isinstance(cell, tuple | list) else "" if cell is None else str(cell)


def _number(reply: Reply) -> int | None:
    """The authors' id: an item's place among all of the data."""
    number = reply.facts.get("number") if isinstance(reply.facts, dict) else None
    return number if isinstance(number, int) else None


def _in_order(run: Run) -> list[Reply]:
    return sorted(run.replies, key=lambda reply: _number(reply) or 0)
