"""The stored replies: a line each, in a file that only its own process ever appends to."""

import json
import logging
import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from types import NoneType, TracebackType
from typing import Any

from harness.errors import InputError, some
from harness.files import replacing, writing
from harness.reply import Reply

log = logging.getLogger(__name__)

SYNC_SECONDS = 5


_NAMES = [field.name for field in fields(Reply)]
_ALWAYS, _OPTIONAL = _NAMES[:9], _NAMES[9:]
_DAMAGE = (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError)
_TEXT_OR_NULL = ("image", "finish", "error", "item", "cluster", "image_digest", "reasoning")


class ReplyWriter:
    """Writes a new file, so that it never follows the half line that a killed process left."""

    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / "replies" / f"{name}.jsonl"
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("xb", buffering=0)
        self._synced = time.monotonic()

    def write(self, reply: Reply) -> None:
        record = {name: getattr(reply, name) for name in _ALWAYS}
        record |= {name: value for name in _OPTIONAL if (value := getattr(reply, name))}
        line = json.dumps(record).encode() + b"\n"
        with writing(self.path):
            while line:
                line = line[self._file.write(line) :]
            if time.monotonic() - self._synced > SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()

    def __enter__(self) -> "ReplyWriter":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        with writing(self.path), self._file:
            os.fsync(self._file.fileno())


def reply_files(folder: Path) -> list[Path]:
    # On NFS, opening a folder is what makes this node see the files that others have added to it.
    replies = folder / "replies"
    found = replies.iterdir() if replies.is_dir() else ()
    return sorted(path for path in found if path.suffix == ".jsonl" and not path.name.startswith("."))


def read_replies(folder: Path) -> dict[str, Reply]:
    """Each id's reply: the first line without an error, by file name and then line, or else the last error."""
    replies: dict[str, Reply] = {}
    shared: dict[Any, Any] = {}
    for path in reply_files(folder):
        for reply in _read_file(path, shared):
            if (earlier := replies.get(reply.id)) is None or earlier.error is not None:
                replies[reply.id] = reply
    return replies


def keep_lines(path: Path, wanted: Callable[[Reply], bool]) -> None:
    """Write the file again with only these replies. A damaged line goes too, since it may be anyone's."""
    with replacing(path) as draft, path.open("rb") as lines, draft.open("wb") as kept:
        for line in lines:
            with suppress(*_DAMAGE):
                if wanted(_parse(line, {})):
                    kept.write(line)


def _read_file(path: Path, shared: dict[Any, Any]) -> Iterator[Reply]:
    damaged = []
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    yield _parse(line, shared)
                except _DAMAGE:
                    if line.endswith(b"\n") and line.strip():  # a cut last line is only the mark of a killed process
                        damaged.append(number)
    except OSError as cause:
        raise InputError(f"cannot read {path}: {cause.strerror}. Fix that, and run the command again.") from cause
    if damaged:
        log.warning("%s: skipped damaged line %s. Resuming the run asks those again.", path, some(damaged))


def _parse(line: bytes, shared: dict[Any, Any]) -> Reply:
    record = json.loads(line)
    if not _is_reply(record):
        raise ValueError("not a reply")
    once = shared.setdefault  # most values recur, and sharing them halves the memory of a large run
    image, options, tags = record["image"], tuple(record["options"]), record["tags"]
    digest, finish = record.get("image_digest"), record.get("finish")
    return Reply(
        id=record["id"],
        image=once(image, image),
        prompt=record["prompt"],
        options=once(options, options),
        label=record["label"],
        tags=once(frozenset(tags.items()), tags),
        reply=record["reply"],
        finish=once(finish, finish),
        error=record.get("error"),
        item=record.get("item"),
        cluster=record.get("cluster"),
        letters=bool(record.get("letters")),
        facts=record.get("facts"),
        logprobs=tuple(map(float, record.get("logprobs") or ())) or None,
        lengths=tuple(record.get("lengths") or ()) or None,
        image_digest=once(digest, digest),
        reasoning=record.get("reasoning"),
        crop=tuple(record.get("crop") or ()) or None,
    )


def _is_reply(record: dict[str, Any]) -> bool:
    options, label = record["options"], record["label"]
    logprobs, lengths = record.get("logprobs"), record.get("lengths")
    return (
        type(options) is list
        and {*map(type, (record["id"], record["prompt"], record["reply"], *options, *record["tags"].values()))} == {str}
        and {*map(type, map(record.get, _TEXT_OR_NULL))} <= {str, NoneType}
        and (label is None or (type(label) is int and 0 <= label < len(options)))
        and type(record.get("facts")) in (dict, NoneType)
        and (not logprobs or (len(logprobs) == len(options) and not any(map(math.isnan, logprobs))))
        and (not lengths or (len(lengths) == len(options) and {*map(type, lengths)} == {int}))
    )
