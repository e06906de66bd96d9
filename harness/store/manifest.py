"""RUN/manifest.json: what a run is, and what it plans to ask."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.config.credentials import HIDDEN, without_secrets
from harness.config.keys import RunConfig, with_defaults
from harness.config.schema import Count, Whole, check, fits
from harness.config.values import flatten
from harness.errors import InputError
from harness.files import write_json
from harness.model import WRAPPERS

FORMAT = 1
# A manifest may be a stranger's, so these act only when the user gives them, or trusts it.
RISKS = {
    "trust_remote_code": "run code that comes with the checkpoint",
    "base_url": "send images to that address",
    "api_key_env": "send that variable to the server",
    "outside_images": "read files outside the data's folder",
}


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """What a run is, and what it plans to ask. Its fields are the keys of `manifest.json`."""

    format: int = FORMAT
    """The version of the stored format."""
    identity: dict[str, Any]
    """All that can change a reply: the model's keys, its wrapper's version and the commit or digest of its weights; the
    protocol; the loader's version and a hash of the selected items; and the seed. Two commands continue one run if, and
    only if, they agree on it. Paths, secrets, speed settings, shards and the machine are no part of it.
    """
    config: dict[str, Any]
    """The resolved config, without its secrets."""
    planned: Whole
    """The number of requests."""
    planned_by_slice: dict[str, dict[str, int]]
    """The number of requests, by tag and value."""
    available_by_slice: dict[str, dict[str, int]]
    """The number of items in the data before any selection, by tag and value."""
    population: Whole | None = None
    """The number of items from which `dataset.limit` samples."""
    left_out: Whole = 0
    """The number of rows of the data that made no item. In a loaded run it counts withdrawn requests too."""
    image_folder: str
    """The folder that the replies' images are relative to."""
    shard_count: Count = 1
    """The number of shards."""
    notes: list[str] = field(default_factory=list)
    """What a reader of the results must know about the data."""
    departures: list[str] = field(default_factory=list)
    """The known deviations of this data from its paper's."""
    wrapping: str | None = None
    """The model's own text around `{prompt}`."""
    environment: dict[str, Any] = field(default_factory=dict)
    """The versions, git state, container and hardware of the process that began the run."""
    imported_from: str | None = None
    """The name of the log, for an imported run. Such a run cannot be resumed."""

    def __post_init__(self) -> None:
        """Here, so that it holds for a new manifest and for one that an earlier version stored."""
        object.__setattr__(self, "identity", normalized(self.identity))
        object.__setattr__(self, "config", without_secrets(self.config))

    @cached_property
    def run_config(self) -> RunConfig:
        """`config`, as typed objects."""
        return RunConfig.of(self.config)

    @property
    def source(self) -> str:
        """Which run this is, for `write_outputs`. It holds wherever the run is moved."""
        return f"{self.run_config.model.name}-{self.run_config.dataset.name}-{identity_hash(self.identity)}"

    @property
    def only_scores(self) -> bool:
        """Whether its model writes nothing. Such a model has one protocol, and never sees the options' order."""
        return self.config["model"].get("_target_") in (WRAPPERS["contrastive"], WRAPPERS["classifier"])

    def risks(self) -> dict[str, str]:
        """By key: what it is set to, and what that would do."""
        values = flatten({group: self.config[group] for group in ("model", "dataset")})
        return {
            key: f"{key}={value!r}, which would {risk}"
            for key, value in values.items()
            if value and (risk := RISKS.get(key.rpartition(".")[2]))
        }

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
            record["config"] = with_defaults(record["config"])
            manifest = cls(**{key.name: record[key.name] for key in fields(cls) if key.name in record})
            manifest._check()
        except NewerFormatError:
            raise
        except (InputError, OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError) as cause:
            raise InputError(f"{path} is damaged ({type(cause).__name__}: {cause}). {fix}") from cause
        return manifest

    def _check(self) -> None:
        RunConfig.of(self.config)
        check("identity.model", self.identity.get("model", {}), dict[str, Any])
        if wrong := [key.name for key in fields(self) if not fits(getattr(self, key.name), key.type)]:
            raise ValueError(f"{wrong[0]} has the wrong type")


class NewerFormatError(InputError):
    """Unlike a damaged manifest, this one must not be written again."""


def identity_hash(identity: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:10]


def normalized(identity: Any) -> Any:
    """Without secrets, and without the length of a server's list of log-probabilities: neither changes the model.

    Version 0.1.0 stored both, so this also applies to an identity that is read from disk.
    """
    identity = without_secrets(identity)
    if not isinstance(identity, dict) or not isinstance(identity.get("model"), dict):
        return identity
    model = _drop_hidden(identity["model"])
    if isinstance(model.get("extra_body"), dict):
        model["extra_body"].pop("top_logprobs", None)
    return identity | {"model": model}


def _drop_hidden(settings: dict[str, Any]) -> dict[str, Any]:
    """With any group that held only secrets, so that moving a key to the environment changes nothing."""
    kept = {key: _drop_hidden(part) if isinstance(part, dict) else part for key, part in settings.items()}
    return {k: v for k, v in kept.items() if v != HIDDEN and (v or not settings[k] or k == "extra_body")}
