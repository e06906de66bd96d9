"""Each line of `replies/*.jsonl` is one [`Reply`](python.md#reply), as JSON.

```json
{"id": "text/Religion/7", "image": "base/Religion/2.jpg", "prompt": "…", "options": ["No", "Yes"], "label": 1,
 "tags": {"category": "Religion", "subset": "text"}, "reply": "Yes.", "finish": "stop", "error": null}
```

These nine fields are always there, and the others only where they are set. A file is only ever appended to, by its own
process. A request that was asked again has several lines: go through the files in the order of their names, and keep
the first line without an error among those with the largest `max_new_tokens`. A cut last line is ignored, and a damaged
line is reported. A resume asks both again.
"""

import json
import logging
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import fields
from itertools import tee
from pathlib import Path
from types import TracebackType
from typing import Any

import jsonlines
from pydantic import TypeAdapter

from harness.errors import InputError, some
from harness.files import all_or_nothing, writing
from harness.reply import Reply

log = logging.getLogger(__name__)

SYNC_SECONDS = 5

_NAMES = [field.name for field in fields(Reply)]
_ALWAYS, _OPTIONAL = _NAMES[:9], _NAMES[9:]
_REPLY = TypeAdapter(Reply)


class ReplyWriter:
    """Writes a new file, so that it never follows the half line that a killed process left."""

    def __init__(self, folder: Path, name: str) -> None:
        self.path = folder / "replies" / f"{name}.jsonl"
        with writing(self.path):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.path.open("xb", buffering=0)
        self._synced = time.monotonic()

    def write(self, reply: Reply) -> None:
        line = _line(reply).encode()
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
    paths = replies.iterdir() if replies.is_dir() else ()
    return sorted(path for path in paths if path.suffix == ".jsonl" and not path.name.startswith("."))


def read_replies(folder: Path) -> dict[str, Reply]:
    """Each id's reply: of its lines without an error, the first that had most room. Or else the last such error."""
    replies: dict[str, Reply] = {}
    shared: dict[Any, Any] = {}
    for path in reply_files(folder):
        for reply in _read_file(path):
            _share_values(reply, shared)
            earlier = replies.setdefault(reply.id, reply)
            if _rank(reply) > _rank(earlier) or (_rank(reply) == _rank(earlier) and reply.error is not None):
                replies[reply.id] = reply
    return replies


def _rank(reply: Reply) -> tuple[bool, int]:
    return reply.error is None, reply.max_new_tokens or 0


def count_answered(path: Path) -> int:
    """The whole lines without an error. It parses nothing, so a damaged or a repeated line counts too."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(1 << 18) + file.readline(), b"")
        return sum(block.count(b'"error": null', 0, block.rfind(b"\n") + 1) for block in blocks)


def keep_lines(path: Path, wanted: Callable[[Reply], bool]) -> None:
    """Write the file again with only these replies. A damaged line goes too, since it may be anyone's."""
    with all_or_nothing() as stage:
        stage(path, (_line(reply) for reply in _read_file(path) if wanted(reply)))


def _read_file(path: Path) -> Iterator[Reply]:
    damaged = []
    try:
        with path.open("rb") as file:
            lines, again = tee(file)
            reader = jsonlines.Reader(again, loads=json.loads)  # orjson, which it prefers, refuses -Infinity
            for number, line in enumerate(lines, 1):
                try:
                    yield _reply_of(reader.read(type=dict))
                except (ValueError, RecursionError):
                    if line.endswith(b"\n") and line.strip():  # a cut last line is only the mark of a killed process
                        damaged.append(number)
    except OSError as cause:
        raise InputError(f"cannot read {path}: {cause.strerror}. Fix that, and run the command again.") from cause
    if damaged:
        log.warning("%s: skipped damaged line %s. Resuming the run asks those again.", path, some(damaged))


def _reply_of(record: dict[str, Any]) -> Reply:
    reply = _REPLY.validate_python({"finish": None, "error": None} | record)
    count = len(reply.options)
    if reply.label is not None and not 0 <= reply.label < count:
        raise ValueError("the label is no option")
    if reply.logprobs and (len(reply.logprobs) != count or any(map(math.isnan, reply.logprobs))):
        raise ValueError("the log-probabilities do not fit the options")
    if reply.lengths and (len(reply.lengths) != count or min(reply.lengths) < 1):
        raise ValueError("the lengths do not fit the options")
    return reply


def _line(reply: Reply) -> str:
    record = {name: getattr(reply, name) for name in _ALWAYS}
    record |= {name: value for name in _OPTIONAL if (value := getattr(reply, name))}
    return json.dumps(record) + "\n"


def _share_values(reply: Reply, shared: dict[Any, Any]) -> None:
    """Most values recur, and keeping one copy of each halves the memory of a large run."""
    for name in ("image", "prompt", "options", "reply", "finish", "cluster", "image_digest"):
        value = getattr(reply, name)
        object.__setattr__(reply, name, shared.setdefault(value, value))
    if reply.facts and all(type(fact) is str for fact in reply.facts.values()):
        object.__setattr__(reply, "facts", shared.setdefault((dict, *reply.facts, *reply.facts.values()), reply.facts))
    tags, values = tuple(map(sys.intern, reply.tags)), tuple(map(sys.intern, reply.tags.values()))
    object.__setattr__(reply, "tags", shared.setdefault((dict, *tags, *values), dict(zip(tags, values, strict=True))))
