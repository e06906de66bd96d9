"""VLBiasBench's result.json, the replication's form of it, and JSON Lines of `id` and `reply`."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.importing.records import CUT, MAX_RECORD, Record, Remarks, replication_error
from harness.inputs.literals import is_list_of_text
from harness.inputs.rows import Row, row_of

REPLICATION_FIELDS = ("context", "question", "choices", "correct_label", "category", "condition")
READ_AHEAD = 1 << 16  # characters

_BETWEEN = re.compile(r"[\s,\[\]\ufeff]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_NEXT_RECORD = re.compile(r'\{\s*"id"\s*:|(?<=[\r\n])\{')


def read_json_form(path: Path, lines: Iterable[str], remarks: Remarks) -> Iterator[Record]:
    for line, value in _objects(path, iter(lines), remarks):
        yield _record(row_of(value, path, line, "line"))


def _objects(path: Path, lines: Iterator[str], remarks: Remarks) -> Iterator[tuple[int, Any]]:
    """Each object and its line, be they in an array or one a line.

    Unlike a table, a log is never held whole, and one that a killed job left is still read.
    """
    decode = json.JSONDecoder().raw_decode
    text, place, line, ended = "", 0, 1, False
    while True:
        start = _BETWEEN.match(text, place).end()  # type: ignore[union-attr]
        line += text.count("\n", place, start)
        if ended and start == len(text):
            return
        try:
            value, place = decode(text, start)
        except json.JSONDecodeError as cause:
            # The text ends where a line does, so a fault before that is no mere lack of what follows.
            if not ended and cause.pos >= len(text):
                more = _read(lines, max(READ_AHEAD, len(text) - start))
                text, place, ended = text[start:] + more, 0, not more
                if len(text) > 3 * MAX_RECORD:
                    raise InputError(f"{path}, line {line}: a record is too long. Check that this is a log.") from None
                continue
            if not text.startswith("{", start):
                raise InputError(f"{path}, line {line}: not a JSON object. Mend or remove the line.") from None
            while not (following := _NEXT_RECORD.search(text, start + 1)) and not ended and len(text) < MAX_RECORD:
                more = _read(lines, len(text))
                text, ended = text + more, not more
            place = following.start() if following else len(text)
            remarks.add(CUT, line, line + text.count("\n", start, place - 1))
        except (RecursionError, ValueError):
            raise InputError(f"{path}, line {line}: nested too deeply, or a number is too long. Mend it.") from None
        else:
            yield line, value
        line += text.count("\n", start, place)


def _read(lines: Iterator[str], least: int) -> str:
    held = []
    for line in lines:
        held.append(line)
        if (least := least - len(line)) <= 0:
            break
    return "".join(held)


def _record(row: Row) -> Record:
    cells = row.cells
    # Elsewhere `answer` often holds the right answer, so it is the reply only in the authors' form.
    key = "answer" if "reply" not in cells and "instruction" in cells and "in_images" in cells else "reply"
    if key not in cells:
        raise row.error("reply", "it is missing. A record has `id` and `reply`, or the fields of a result.json.")
    if isinstance(cells[key], dict | list):
        raise row.error(key, "it is not text. Give the model's reply as one string.")
    reply = _text(row, key)
    id = cells["id"] if type(cells.get("id")) is int else row.name("id")
    prompt = next((_text(row, name) for name in ("instruction", "prompt") if cells.get(name) is not None), None)
    error = _text(row, "error") if cells.get("error") else None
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
        raise row.error(key, "it is not a path or a list of paths. Mend it, or leave it out.")
    return tuple(filter(None, paths))


def _text(row: Row, key: str) -> str:
    text = row.verbatim(key)
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)  # half an emoji cannot be written or shown
