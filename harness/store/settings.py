"""RUN/settings.json: how a run is to be scored. RUN/settings/ has a copy of each file that a setting names."""

import hashlib
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.config.schema import fits
from harness.errors import InputError
from harness.files import Stage, digest_of, json_text, read_record
from harness.store.scores import recorded_settings

CORRECTIONS = "corrections"  # stands beside the config keys, wherever a command says what it gives


@dataclass(frozen=True)
class Settings:
    values: Mapping[str, Any] = field(default_factory=dict)  # by dotted key. A Path is a file to be kept with the run
    corrections: Mapping[str, str | None] = field(default_factory=dict)  # the option that the user set, by id
    tables: Mapping[str, str] = field(default_factory=dict)  # a hash of the path of each correction's table, by id

    @classmethod
    def read(cls, folder: Path, without: Collection[str] = ()) -> "Settings":
        """`without` names what is about to be replaced, and so may be missing."""
        path = folder / "settings.json"
        if path.exists():
            values, corrections, tables = _stored(path)
        else:  # only part of the run was copied, or it is older than settings.json
            (values, corrected), corrections, tables = recorded_settings(folder), {}, {}
            if corrected and CORRECTIONS not in without:
                raise InputError(
                    f"{path} is missing, and held {corrected:,} corrections. "
                    "Restore it, or run `vlbias score` with --corrections FILE or --no-corrections."
                )
        values = {key: _opened(folder, key, value) for key, value in values.items() if key not in without}
        return cls(values, corrections, tables)

    def without_corrections(self, ids: Collection[str]) -> "Settings":
        corrections = {id: option for id, option in self.corrections.items() if id not in ids}
        return Settings(self.values, corrections, {id: table for id, table in self.tables.items() if id not in ids})

    def stage(self, stage: Stage, folder: Path, files: Mapping[str, tuple[str, bytes]]) -> dict[str, Any]:
        """`files` has the name and content to keep for each Path. Returns the values as they are written."""
        values = dict(self.values)
        for key, (name, content) in files.items():
            values[key] = {"file": name, "sha256": hashlib.sha256(content).hexdigest()}
            stage(_copy_of(folder, values[key]), content)
        record = {"settings": values, CORRECTIONS: self.corrections, "tables": self.tables}
        stage(folder / "settings.json", json_text(record))
        return values


def drop_unused_copies(folder: Path) -> None:
    values = _stored(folder / "settings.json")[0].values()
    used = {_copy_of(folder, value).parent for value in values if _is_copy(value)}
    for unused in set((folder.absolute() / "settings").glob("[0-9a-f]" * 12)) - used:
        shutil.rmtree(unused, ignore_errors=True)


def _stored(path: Path) -> tuple[dict[str, Any], dict[str, str | None], dict[str, str]]:
    record = read_record(path)
    parts: Any = record.get("settings"), record.get(CORRECTIONS), record.get("tables", {})
    if not fits(parts, tuple[dict[str, Any], dict[str, str | None], dict[str, str]]):
        raise InputError(f"{path} is damaged. Restore it, or delete it to go by the settings in scores.json.")
    return parts[0], parts[1], parts[2]


def _is_copy(value: Any) -> bool:
    return fits(value, dict[str, str]) and value.keys() == {"file", "sha256"}


def _copy_of(folder: Path, entry: Mapping[str, str]) -> Path:
    return (folder / "settings" / entry["sha256"][:12] / entry["file"]).absolute()


def _opened(folder: Path, key: str, value: Any) -> Any:
    """A run may be someone else's. Its hash must be right, so it can name no file whose content they did not have."""
    if not _is_copy(value):
        return value
    copy = _copy_of(folder, value)
    with suppress(OSError):
        if digest_of(copy) == value["sha256"]:
            return copy
    raise InputError(
        f"{copy}, the run's copy of {key}, is missing or was changed. Restore it, name the file again with "
        f"`vlbias score {folder} {key}=FILE`, or do without it: {key}=null."
    )
