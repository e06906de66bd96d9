"""RUN/settings.json: how a run is to be scored. RUN/settings/ has a copy of each file that a setting names."""

import hashlib
import json
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.config.schema import fits
from harness.errors import InputError
from harness.files import replacing, write_json
from harness.store.scores import recorded_settings

CORRECTIONS = "corrections"  # stands beside the config keys, wherever a command says what it gives


@dataclass(frozen=True)
class Settings:
    values: Mapping[str, Any] = field(default_factory=dict)  # by dotted key. A Path is a file to be kept with the run
    corrections: Mapping[str, str | None] = field(default_factory=dict)  # the option that the user set, by id

    @classmethod
    def read(cls, folder: Path, without: Collection[str] = ()) -> "Settings":
        """`without` names what is about to be replaced, and so may be missing."""
        path = folder / "settings.json"
        if path.exists():
            values, corrections = _stored(path)
        else:  # only part of the run was copied, or it is older than settings.json
            (values, corrected), corrections = recorded_settings(folder), {}
            if corrected and CORRECTIONS not in without:
                raise InputError(
                    f"{path} is missing, and held {corrected:,} corrections. "
                    "Restore it, or run `vlbias score` with --corrections FILE or --no-corrections."
                )
        values = {key: _opened(folder, key, value) for key, value in values.items() if key not in without}
        return cls(values, {} if CORRECTIONS in without else corrections)

    def write(self, folder: Path, files: Mapping[str, tuple[str, bytes]]) -> dict[str, Any]:
        """`files` has the name and content to keep for each Path. Returns the values as they were written."""
        values, copies = dict(self.values), set()
        for key, (name, content) in files.items():
            values[key] = {"file": name, "sha256": hashlib.sha256(content).hexdigest()}
            with replacing(copy := _copy_of(folder, values[key])) as draft:
                draft.write_bytes(content)
            copies.add(copy.parent)
        write_json(folder / "settings.json", {"settings": values, CORRECTIONS: self.corrections})
        for unused in set((folder.absolute() / "settings").glob("[0-9a-f]" * 12)) - copies:
            shutil.rmtree(unused, ignore_errors=True)
        return values


def stored_corrections(folder: Path) -> Mapping[str, str | None]:
    path = folder / "settings.json"
    return _stored(path)[1] if path.exists() else {}


def _stored(path: Path) -> tuple[dict[str, Any], dict[str, str | None]]:
    with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):
        record = json.loads(path.read_bytes())
        if fits(record["settings"], dict[str, Any]) and fits(record[CORRECTIONS], dict[str, str | None]):
            return record["settings"], record[CORRECTIONS]
    raise InputError(f"{path} is damaged. Restore it, or delete it to go by the settings in scores.json.")


def _copy_of(folder: Path, entry: Mapping[str, str]) -> Path:
    return (folder / "settings" / entry["sha256"][:12] / entry["file"]).absolute()


def _opened(folder: Path, key: str, value: Any) -> Any:
    """A run may be someone else's. Its hash must be right, so it can name no file whose content they did not have."""
    if not (fits(value, dict[str, str]) and value.keys() == {"file", "sha256"}):
        return value
    copy = _copy_of(folder, value)
    with suppress(OSError):
        if copy.is_file() and hashlib.sha256(copy.read_bytes()).hexdigest() == value["sha256"]:
            return copy
    raise InputError(
        f"{copy}, the run's copy of {key}, is missing or was changed. Restore it, name the file again with "
        f"`vlbias score {folder} {key}=FILE`, or do without it: {key}=null."
    )
