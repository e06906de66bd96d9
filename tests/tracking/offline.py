"""Reading back what a real offline W&B run would upload."""

import json
import struct
from dataclasses import dataclass, field
from pathlib import Path

from wandb.proto.wandb_internal_pb2 import Record

BLOCK, HEADER = 32768, 7


@dataclass
class Logged:
    run: object = None
    config: dict = field(default_factory=dict)
    history: dict = field(default_factory=dict)  # the last value of each key
    summary: dict = field(default_factory=dict)
    tables: dict = field(default_factory=dict)
    charts: dict = field(default_factory=dict)  # as HTML
    artifacts: dict = field(default_factory=dict)  # each file's content, by artifact type and name
    everything: bytes = b""


def records(data):
    """The file is a LevelDB log: chunks in blocks, of which kinds 1 and 4 end a record."""
    place, pending = HEADER, b""
    while place + HEADER <= len(data):
        if BLOCK - place % BLOCK < HEADER:
            place += BLOCK - place % BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", data, place)
        pending += data[place + HEADER : place + HEADER + length]
        place += HEADER + length
        if kind in (1, 4):
            yield Record.FromString(pending)
            pending = b""


def values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def logged_runs(folder):
    return [_logged(path) for path in sorted(folder.glob("wandb/offline-run-*/*.wandb"))]


def _logged(path):
    files = [file.read_bytes() for file in (path.parent / "files").rglob("*") if file.is_file()]
    logged = Logged(everything=b"".join([path.read_bytes(), *files]))
    for record in records(path.read_bytes()):
        if record.HasField("run"):
            logged.run, logged.config = record.run, values(record.run.config.update)
        logged.history |= values(record.history.item)
        logged.summary |= values(record.summary.update)
        for entry in record.artifact.manifest.contents:
            logged.artifacts[record.artifact.type, entry.path] = content = Path(entry.local_path).read_bytes()
            logged.everything += content
    for key, value in logged.history.items():
        if key.endswith(".path") and value.endswith(".html"):
            logged.charts[key.removesuffix(".path")] = (path.parent / "files" / value).read_text()
        elif key.endswith(".path"):
            table = json.loads((path.parent / "files" / value).read_text())
            rows = [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]
            logged.tables[key.removesuffix(".path")] = rows
    return logged
