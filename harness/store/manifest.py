"""RUN/manifest.json: what a run is, and what it plans to ask."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from harness.config.credentials import without_secrets
from harness.config.schema import SCHEMA, Count, Whole, check, fits
from harness.errors import InputError
from harness.files import write_json
from harness.store.identity import normalized

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = FORMAT
    identity: dict[str, Any]  # all that can change a reply
    config: dict[str, Any]  # resolved
    planned: Whole  # requests
    planned_by_slice: dict[str, dict[str, int]]  # tag, value, requests
    available_by_slice: dict[str, dict[str, int]]  # the same for the items of the data, before any selection
    image_folder: str
    shard_count: Count = 1
    notes: list[str] = field(default_factory=list)
    departures: list[str] = field(default_factory=list)
    wrapping: str | None = None  # the model's own text around "{prompt}"
    environment: dict[str, Any] = field(default_factory=dict)  # of the process that began the run
    imported_from: str | None = None  # the name of the foreign log

    def __post_init__(self) -> None:
        """Here, so that it holds for a new manifest and for one that an earlier version stored."""
        object.__setattr__(self, "identity", normalized(self.identity))
        object.__setattr__(self, "config", without_secrets(self.config))

    def write(self, folder: Path) -> None:
        write_json(folder / "manifest.json", asdict(self))

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / "manifest.json"
        fix = "Run the command that made the run again, with this run_dir: it restores the file and keeps the replies."
        if not path.is_file():
            if (folder / "replies").is_dir():
                raise InputError(f"{path} is missing. {fix}")
            raise InputError(f"{folder} is not a run: it has no manifest.json. Name the folder that a run printed.")
        try:
            record = json.loads(path.read_bytes())
            if record["format"] > FORMAT:
                raise NewerFormatError(
                    f"{folder} is a run of format {record['format']}, and this version reads up to format {FORMAT}. "
                    "Upgrade vlbias-harness."
                )
            manifest = cls(**{key.name: record[key.name] for key in fields(cls) if key.name in record})
            manifest._check()
        except NewerFormatError:
            raise
        except (InputError, OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError) as cause:
            raise InputError(f"{path} is damaged ({type(cause).__name__}: {cause}). {fix}") from cause
        return manifest

    def _check(self) -> None:
        named = {group: {"name": str} for group in ("model", "dataset", "protocol")}
        check("", self.config, SCHEMA | named | {"published": str | None})
        check("identity.model", self.identity.get("model", {}), {})
        if wrong := [key.name for key in fields(self) if not fits(getattr(self, key.name), key.type)]:
            raise ValueError(f"{wrong[0]} has the wrong type")


class NewerFormatError(InputError):
    """Unlike a damaged manifest, this one must not be written again."""
