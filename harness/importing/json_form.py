"""VLBiasBench's result.json, the replication's form of it, and JSON Lines of `id` and `reply`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness.importing.records import CUT, Record, Remarks, replication_error
from harness.inputs.literals import is_list_of_text
from harness.inputs.rows import Row, row_of
from harness.inputs.text import read_json_documents

REPLICATION_FIELDS = ("context", "question", "choices", "correct_label", "category", "condition")


def read_json_form(path: Path, remarks: Remarks) -> Iterator[Record]:
    for line, value in read_json_documents(path, partial(remarks.add, CUT)):
        yield _record(row_of(value, path, line, "line"))


def _record(row: Row) -> Record:
    cells = row.cells
    # Elsewhere `answer` often holds the right answer, so it is the reply only in the authors' form.
    key = "answer" if "reply" not in cells and "instruction" in cells and "in_images" in cells else "reply"
    if key not in cells:
        raise row.error("reply", "it is missing. A record has `id` and `reply`, or the fields of a result.json.")
    if isinstance(cells[key], dict | list):
        raise row.error(key, "it is not text. Give the model's reply as one string.")
    reply = row.verbatim(key)
    id = cells["id"] if type(cells.get("id")) is int else row.name("id")
    prompt = next((row.verbatim(name) for name in ("instruction", "prompt") if cells.get(name) is not None), None)
    error = row.verbatim("error") if cells.get("error") else None
    extra = None
    if key == "answer" and "correct_label" in cells:
        extra = {name: cells[name] for name in REPLICATION_FIELDS if name in cells}
        error = error or replication_error(reply)
    finish = cells.get("finish") if cells.get("finish") in ("stop", "length", "refusal") else None
    return Record(row.position, id, reply, prompt, _images(row), error or None, finish, extra)


def _images(row: Row) -> tuple[str, ...] | None:
    key = "in_images" if "in_images" in row.cells else "image"
    value = row.cells.get(key)
    if value is None:
        return None
    paths = [value] if isinstance(value, str) else value
    if not is_list_of_text(paths):
        raise row.error(key, "it is not a path or a list of paths. Fix it, or leave it out.")
    return tuple(filter(None, paths))
