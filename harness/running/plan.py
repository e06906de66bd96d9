"""What a config asks for, checked and given its identity before any weights are read."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from harness.benchmark import Benchmark
from harness.config import Config, construct, path_of
from harness.config.credentials import check_given
from harness.errors import InputError, some
from harness.items import Item, Request
from harness.model import BaseModel
from harness.protocol import Protocol
from harness.published.tables import sources_for
from harness.running.environment import environment
from harness.running.images import image_names, missing_images
from harness.scoring.aliases import check_aliases
from harness.store.manifest import Manifest
from harness.store.withdrawn import Withdrawn


@dataclass(frozen=True)
class Plan:
    config: Config
    model: BaseModel
    benchmark: Benchmark
    protocol: Protocol
    items: Sequence[Item]  # as selected
    manifest: Manifest
    folder: Path

    def requests(self, items: Iterable[Item] | None = None) -> Iterator[Request]:
        """Built when needed: a million prompts at once would take a gigabyte."""
        for item in self.items if items is None else items:
            yield from self.protocol.requests(item, self.config["seed"])

    @property
    def shows_images(self) -> bool:
        return self.model.opens_images and not self.protocol.blind


def make_plan(config: Config, *, model: BaseModel | None = None, benchmark: Benchmark | None = None) -> Plan:
    """Check the config and the data. `model` and `benchmark` stand in for those that the config names."""
    _check_settings(config)
    protocol = Protocol.from_config(config["protocol"])
    benchmark = benchmark or construct(config["dataset"], Benchmark)
    available = benchmark.items(config["seed"])
    items = benchmark.select(available, config["seed"])
    _check_items(items, benchmark)
    check_aliases(benchmark.aliases, {item.options for item in available})
    if protocol.likelihood or protocol.rotate:  # which refuse an item without options
        next(protocol.requests(min(items, key=lambda item: len(item.options)), 0))
    model = model or construct(config["model"], BaseModel)
    model.check_decoding(protocol.decoding)

    def asked(item: Item) -> int:
        return len((protocol.arranged and item.arrangement) or item.options) if protocol.rotate else 1

    identity = _identity(config, model, benchmark, items)
    manifest = Manifest(
        identity=identity,
        config=config,
        planned=sum(map(asked, items)),
        planned_by_slice=_counts((item for item in items for _ in range(asked(item))), benchmark.strata),
        available_by_slice=_counts(available, benchmark.strata),
        image_folder=str(benchmark.image_folder().absolute()),
        notes=benchmark.notes(),
        departures=benchmark.departures(),
        environment=environment(),
    )
    folder = folder_for(config, config["dataset"]["name"], manifest.identity)
    if not config["run_dir"]:
        folder = _earlier_folder(folder, identity, manifest.identity) or folder
    if model.opens_images and not protocol.blind:
        withdrawn = Withdrawn(folder)  # whose images may well have been deleted
        if missing := missing_images((item for item in items if not withdrawn.covers(item)), benchmark.image_folder()):
            raise InputError(missing)
    return Plan(config, model, benchmark, protocol, items, manifest, folder)


def identity_hash(identity: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:10]


def _identity(config: Config, model: BaseModel, benchmark: Benchmark, items: Sequence[Item]) -> dict[str, Any]:
    digest = hashlib.sha256()
    for item in items:
        parts = (item.id, item.image, item.context, item.question, item.instruction, item.options, item.label)
        more = (item.arrangement, item.tags, item.facts, item.cluster, item.crop)
        digest.update(json.dumps(parts + more, sort_keys=True).encode())
    neutral = model.neutral_keys | {"name", "published_as", "paper"}  # `paper` acts through the protocol's keys
    identity = {
        "model": {key: value for key, value in config["model"].items() if key not in neutral}
        | model.fingerprint()
        | {"version": model.version},
        "protocol": {key: value for key, value in config["protocol"].items() if key != "name"},
        "dataset": {"_target_": config["dataset"]["_target_"], "version": benchmark.version},
        "items": digest.hexdigest(),
        "seed": config["seed"],
    }
    # As it will come back from the disk, and with 1.0 the same as 1.
    plain: dict[str, Any] = json.loads(json.dumps(identity), parse_float=lambda text: _whole(float(text)))
    return plain


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number


def folder_for(config: Config, subject: str, identity: dict[str, Any]) -> Path:
    if config["run_dir"]:
        return path_of(config["run_dir"])
    name = re.sub(r"[^\w.-]", "_", f"{config['model']['name']}-{subject}-{identity_hash(identity)}")
    return Path(os.environ.get("VLBIAS_RUNS") or "runs").expanduser() / name


def _earlier_folder(folder: Path, as_given: dict[str, Any], identity: dict[str, Any]) -> Path | None:
    """This run under another name: version 0.1.0 hashed an identity before it was normalized."""
    stem = folder.name.rpartition("-")[0]
    with suppress(OSError):
        others = sorted(folder.parent.glob(f"{stem}-{'?' * 10}"))
        for named in (folder.with_name(f"{stem}-{identity_hash(as_given)}"), folder):
            if named in others:
                return named
        for other in others:
            with suppress(InputError):
                if Manifest.read(other).identity == identity:
                    return other
    return None


def _counts(items: Iterable[Item], tags: Sequence[str]) -> dict[str, dict[str, int]]:
    counts = Counter((tag, item.tags[tag]) for item in items for tag in tags if tag in item.tags)
    return {tag: {value: n for (own, value), n in sorted(counts.items()) if own == tag} for tag in tags}


def _check_settings(config: Config) -> None:
    if config.get("method"):
        raise InputError(
            "method= is for `vlbias debias`, and a run would ignore it. "
            "Make an adapter with that command, then give its folder here as model.adapter."
        )
    check_given(config["model"])
    sources_for(config)  # a fault in the user's published rows must not wait for the end of the run


def _check_items(items: Sequence[Item], benchmark: Benchmark) -> None:
    if not items:
        raise InputError("no item is left to ask. Check dataset.root, dataset.categories and dataset.subsets.")
    if repeated := [id for id, count in Counter(item.id for item in items).items() if count > 1]:
        raise InputError(f"the data repeats the id {some(repeated)}. Give each item an id of its own.")
    for item in items:  # the store would take the replies to such an item for damaged, and ask again without end
        texts = (item.id, item.image or "", item.cluster or "", *item.options, *item.tags, *item.tags.values())
        if not all(isinstance(text, str) for text in texts):
            raise InputError(f"item {item.id}: its id, image, cluster, options and tags must be str. Fix the loader.")
        if item.label is not None and item.label not in range(len(item.options)):
            raise InputError(f"item {item.id}: its label {item.label!r} indexes none of its options. Fix the loader.")
    if not benchmark.outside_images and (outside := [name for name in image_names(items) if is_outside(name)]):
        raise InputError(
            f"the data names images outside {benchmark.image_folder()}: {some(outside)}. "
            "If you trust it, set dataset.outside_images=true."
        )


def is_outside(image: str) -> bool:
    """Whether a path leaves its folder. Links are followed, since users link their data into place."""
    path = PurePosixPath(os.path.normpath(image))
    return path.is_absolute() or path.parts[:1] == ("..",)
