"""Replies in a table or in JSON, by the column names of the tools that write them."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from harness.errors import InputError, some, suggest
from harness.importing.records import Record, replication_error
from harness.inputs.rows import Row, column_name
from harness.inputs.text import is_list_of_text, read_list
from harness.reporting.spreadsheet import original_cell

Names = Mapping[str, Sequence[str]]
Columns = Mapping[str, str]  # --columns: the name of each part, or "" to leave it out

# The first name that a record has counts. A dot leads into an object or a list.
KNOWN: Names = {
    "id": ("custom_id", "id", "question_id", "doc_id", "index", "qid", "pid"),
    "reply": (
        "reply",
        "prediction",  # VLMEvalKit
        *("resps", "filtered_resps"),  # lmms-eval and lm-eval, the raw reply first
        *("output.choices.0.message", "output.completion"),  # Inspect
        *("response.body.choices.0.message", "response.body.choices.0.text", "response.body.output"),  # OpenAI
        *("response", "output"),
        "text",  # LLaVA
    ),
    "prompt": ("prompt", "messages", "input", "arguments.gen_args_0.arg_0", "arguments.0.0", "arguments.0"),
    "error": ("error", "response.body.error"),
    "finish": (
        *("finish", "finish_reason", "output.choices.0.stop_reason"),
        *("response.body.choices.0.finish_reason", "response.body.incomplete_details.reason"),
    ),
    "target": ("target",),
    "image": (),
    "model": ("model", "model_id", "model_name", "model_name_or_path", "model_path", "response.body.model"),
}
# Beside `id` and `reply`, no other tool's name has a meaning.
_OURS: Names = dict.fromkeys(KNOWN, ()) | {
    **{name: (name,) for name in ("id", "reply", "error", "finish")},
    "prompt": ("instruction", "prompt"),
    "image": ("in_images", "image"),
}
_FINISHES = {
    **dict.fromkeys(("stop", "end_turn"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length", "max_output_tokens"), "length"),
    **dict.fromkeys(("refusal", "content_filter"), "refusal"),
}
_EXPORTED = {"id", "prompt", "options", "reply", "choice", "correct"}
_REPLICATION_FIELDS = ("context", "question", "choices", "correct_label", "category", "condition")
_VLMEVALKIT_FAILURE = "Failed to obtain answer"  # and " via API.", or the exception
_NUMBER = re.compile(r"0|[1-9][0-9]{0,17}")


def parse_columns(texts: Sequence[str]) -> dict[str, str]:
    """From `id=qid,reply=out`."""
    columns = {}
    for pair in (pair for text in texts for pair in text.split(",")):
        part, equals, name = map(str.strip, pair.partition("="))
        if not equals or part not in KNOWN:
            raise InputError(f"--columns takes PART=NAME, as in id=qid,reply=out, not {pair!r}. {suggest(part, KNOWN)}")
        columns[part] = name
    return columns


def check_columns(rows: Sequence[Row], columns: Columns) -> None:
    """A name that the user gave must be there. Without this check, a misspelt `prompt` would be left out in silence."""
    present = {name for row in rows for name in row.cells}
    for name in filter(None, columns.values()):
        if not any(_paths_in(row.cells.keys(), [name]) for row in rows):
            raise InputError(f"--columns: {rows[0].path} has no column `{name}`. {suggest(name, present)}")


def cell_at(row: Row, names: Sequence[str]) -> tuple[str, str]:
    """The first of these columns that the row has, and its text."""
    column, value = _first(row.cells, _paths_in(row.cells, names))
    return column, (_text(value) or "").strip()


def record_of(row: Row, columns: Columns) -> Record:
    cells = row.cells
    if exported := cells.keys() >= _EXPORTED:
        cells = {name: original_cell(cell) if isinstance(cell, str) else cell for name, cell in cells.items()}
    paths = _paths(tuple(cells), tuple(columns.items()))
    parts = {part: _first(cells, paths[part]) for part in paths}
    (id_column, id), (reply_column, content) = parts["id"], parts["reply"]
    error = _message(parts["error"][1])
    if missing := "id" if not paths["id"] else "reply" if not (paths["reply"] or error) else None:
        remedy = f"Name the one that holds it, as in --columns {missing}=NAME"
        raise row.error(missing, f"it is missing. The columns are {some([*filter(None, cells)], 12)}. {remedy}")
    if type(id) is not int:
        id = Row({"id": id}, row.path, row.position, row.unit).name("id")
        id = int(id) if row.unit == "row" and _NUMBER.fullmatch(id) else id  # a spreadsheet has only text
    if (reply := _text(content)) is None and not error:
        raise row.error(reply_column, "it is not text, or is several replies. Name one, as in --columns reply=resps.0")
    reply = reply or ""
    finish = _FINISHES.get(str(parts["finish"][1]))
    if _holds_refusal(content):
        finish = "refusal"
    elif reply_column.startswith("response.") and not reply and not finish:
        error = error or "the server gave no content"
    extra = None
    if reply_column == "answer" and "correct_label" in cells:
        extra = {name: cells[name] for name in _REPLICATION_FIELDS if name in cells}
        error = error or replication_error(reply)
    elif reply.startswith(_VLMEVALKIT_FAILURE):
        error = reply
    return Record(
        row.position,
        id,
        reply,
        _prompt(parts["prompt"][1], cells) or None,
        _images(row, *parts["image"]),
        error,
        finish,
        extra,
        options=_lettered_options(row, reply_column),
        target=_text(parts["target"][1]) or None,
        logprobs=tuple(read_list(cells["logprobs"]) or ()) if exported and cells.get("logprobs") else (),
        counts_from=0 if id_column == "doc_id" else 1 if "epoch" in cells else None,
    )


@lru_cache(maxsize=256)
def _paths(keys: tuple[str, ...], columns: tuple[tuple[str, str], ...]) -> dict[str, list[list[str]]]:
    """Where each part may be in a record with these keys."""
    names = _OURS if "id" in keys and "reply" in keys else KNOWN
    if "reply" not in keys and "instruction" in keys and "in_images" in keys:
        names = {**_OURS, "reply": ("answer",)}  # VLBiasBench's. Elsewhere `answer` holds the right answer
    names = {**names, **{part: (name,) if name else () for part, name in columns}}
    return {part: _paths_in(keys, names[part]) for part in names}


def _paths_in(keys: Collection[str], names: Sequence[str]) -> list[list[str]]:
    paths = ([name] if column_name(name) in keys else name.split(".") for name in names)
    return [[column_name(head), *rest] for head, *rest in paths if column_name(head) in keys]


def _first(cells: Mapping[str, Any], paths: Sequence[Sequence[str]]) -> tuple[str, Any]:
    """The first path that leads to a value, and that value."""
    for path in paths:
        value: Any = cells[path[0]]
        for step in path[1:]:
            if isinstance(value, list):
                value = value[int(step)] if step.isdecimal() and int(step) < len(value) else None
            else:
                value = value.get(step) if isinstance(value, dict) else None
        if value is not None:
            return ".".join(path), value
    return "", None


def _text(value: Any) -> str | None:
    """Of a cell, a message, or a message's parts, less its images and reasoning. None for anything else."""
    if value is None or type(value) is str:
        return value or ""
    if isinstance(value, list):
        if all(isinstance(part, dict) and "type" in part for part in value):
            spoken = [part for part in value if part["type"] in ("message", "text", "output_text", "refusal")]
            return "".join(_text(part) or "" for part in spoken)
        return _text(value[0]) if len(value) == 1 else None
    if isinstance(value, dict):
        said = [value[key] for key in ("content", "text", "refusal") if key in value]
        return _text(next(filter(None, said), "")) if said or "role" in value else None
    return Row({"cell": value}, Path(), 0).verbatim("cell")


def _holds_refusal(value: Any) -> bool:
    """A chat message has it as a field, and a message of the Responses format as a part."""
    if isinstance(value, list):
        return any(map(_holds_refusal, value))
    return isinstance(value, dict) and (bool(value.get("refusal")) or _holds_refusal(value.get("content")))


def _message(error: Any) -> str | None:
    if isinstance(error, dict) and error:
        return str(error.get("message") or json.dumps(error))
    return (_text(error) or None) if error else None


def _prompt(value: Any, cells: Mapping[str, Any]) -> str | None:
    """Of a conversation, the last turn of the user. Inspect may keep a long one apart, as an attachment."""
    if isinstance(value, list) and (turns := [t for t in value if isinstance(t, dict) and t.get("role") == "user"]):
        value = turns[-1]
    text = _text(value)
    if text and text.startswith("attachment://"):
        return _text(_first(cells, _paths_in(cells, [text.replace("attachment://", "attachments.")]))[1])
    return text


def _lettered_options(row: Row, reply_column: str) -> tuple[str, ...]:
    """VLMEvalKit shows its columns A, B, C with letters, and Inspect its `choices`."""
    if reply_column != "reply" and "a" in row.cells and "b" in row.cells:
        letters = takewhile(row.cells.__contains__, ascii_lowercase)
        return tuple(filter(None, map(row.optional_text, letters)))
    choices = row.cells.get("choices")
    return tuple(choices) if "epoch" in row.cells and is_list_of_text(choices) else ()


def _images(row: Row, column: str, value: Any) -> tuple[str, ...] | None:
    if value is None or (value == "" and row.unit == "row"):
        return None
    paths = [value] if isinstance(value, str) else value
    if not is_list_of_text(paths):
        raise row.error(column, "it is not a path or a list of paths. Fix it, or leave it out with --columns image=")
    return tuple(filter(None, paths))
