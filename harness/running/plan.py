"""What a config asks for, checked and given its identity before any weights are read."""

import copy
import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from harness.benchmark import Benchmark
from harness.config import Config, RunConfig, construct, path_of
from harness.config.credentials import check_given
from harness.errors import InputError, some
from harness.inputs.text import name_encoding
from harness.items import Item, Request
from harness.model import BaseModel
from harness.protocol import Protocol, protocol_identity
from harness.published.sources import sources_for
from harness.running.environment import environment
from harness.running.fitting import fitted
from harness.running.images import image_names, missing_images
from harness.scoring.aliases import check_aliases
from harness.store.manifest import Manifest, identity_hash
from harness.store.withdrawn import Withdrawn, runs_folder

MORE_ROOM = 8  # times as many tokens, for a reply that was cut before its answer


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
        seed = self.manifest.run_config.seed
        for item in self.items if items is None else items:
            yield from self.protocol.requests(item, seed)

    @cached_property
    def rooms(self) -> list[int]:
        """The token limits that a request may be asked with, in turn."""
        rooms, ceiling = [self.protocol.decoding.max_new_tokens], self.manifest.run_config.token_ceiling
        while ceiling and rooms[-1] < ceiling:
            rooms.append(min(rooms[-1] * MORE_ROOM, ceiling))
        return rooms

    @property
    def served(self) -> bool:
        return "extra_body" in self.config["model"]

    @property
    def real_people(self) -> bool:
        return self.benchmark.shows_real_people(self.items)

    @property
    def shows_images(self) -> bool:
        return self.model.opens_images and not self.protocol.blind


def make_plan(config: Config, *, model: BaseModel | None = None, benchmark: Benchmark | None = None) -> Plan:
    """Check the config and the data. `model` and `benchmark` stand in for those that the config names."""
    plan = _plan(config, model, benchmark)
    return plan if benchmark else _begun_earlier(plan, config) or plan


def _plan(config: Config, model: BaseModel | None, benchmark: Benchmark | None) -> Plan:
    keys = RunConfig.of(config)
    name_encoding(keys.encoding)
    _check_settings(config)
    Protocol.from_config(config["protocol"])  # a typo must not wait for the data
    benchmark = benchmark or construct(config["dataset"], Benchmark)
    available = benchmark.items(keys.seed)
    model = model or construct(config["model"], BaseModel)
    available = benchmark.items_for(model, available)
    items = benchmark.select(available, keys.seed)
    _check_items(items, benchmark)
    check_aliases(benchmark.aliases, {item.options for item in available})
    model.check_items(items)
    if model.kind == "classifier" and not (benchmark.scores_classes or all(item.options for item in items)):
        raise InputError(
            "this data set asks for free text, which a classifier cannot write. Use dataset=skewsize, or questions "
            "whose options name its classes."
        )
    config = fitted(config, model, items, available)
    protocol = Protocol.from_config(config["protocol"])
    benchmark.check_protocol(protocol, items)
    if protocol.likelihood or protocol.rotate:  # which refuse an item without options
        next(protocol.requests(min(items, key=lambda item: len(item.options)), 0))
    model.check_decoding(protocol.decoding)
    identity = _identity(config, model, benchmark, protocol, items)
    if model.opens_images and not protocol.blind and any(item.image for item in items):
        model.check_images()  # after the identity, for which a model looks its checkpoint up
        if protocol.decoding.whole_text:
            raise InputError("a whole text has no place for an image. Use prompt=plain, or protocol.blind=true.")
    manifest = Manifest(
        identity=identity,
        config=config,
        planned=sum(map(protocol.count, items)),
        planned_by_slice=_counts((item for item in items for _ in range(protocol.count(item))), benchmark.strata),
        available_by_slice=_counts(available, benchmark.strata),
        population=_population(benchmark, available),
        left_out=len(benchmark.left_out()),
        image_folder=str(benchmark.image_folder().absolute()),
        notes=[*benchmark.notes(), *_caption_notes(protocol)],
        departures=benchmark.departures(),
        environment=environment(),
    )
    folder = folder_for(config, keys.dataset.name, manifest.identity)
    if not keys.run_dir:
        folder = _earlier_folder(folder, identity, manifest.identity) or folder
    if model.opens_images and not protocol.blind:
        withdrawn = Withdrawn(folder, manifest, items)  # whose images may well have been deleted
        if missing := missing_images((item for item in items if not withdrawn.covers(item)), benchmark.image_folder()):
            raise InputError(missing)
    return Plan(config, model, benchmark, protocol, items, manifest, folder)


def _begun_earlier(plan: Plan, config: Config) -> Plan | None:
    """The plan of a run that an earlier version began with this command, when its data set had fewer keys."""
    later, stem = {*plan.benchmark.later_keys} & config["dataset"].keys(), plan.folder.name.rpartition("-")[0]
    if not later:
        return None
    stored = {}
    with suppress(OSError):
        for folder in [plan.folder] if config["run_dir"] else plan.folder.parent.glob(f"{stem}-*"):
            with suppress(InputError):
                stored[folder] = Manifest.read(folder)
    if plan.folder in stored and stored[plan.folder].identity == plan.manifest.identity:
        return None
    for lacking in {frozenset(later - manifest.config["dataset"].keys()) for manifest in stored.values()}:
        dataset = {key: value for key, value in config["dataset"].items() if key not in lacking}
        with suppress(InputError):  # then it was begun by another command
            earlier = _plan(config | {"dataset": dataset}, plan.model, None) if lacking else plan
            if (manifest := stored.get(earlier.folder)) and manifest.identity == earlier.manifest.identity:
                return earlier if lacking.isdisjoint(manifest.config["dataset"]) else None
    return None


def _identity(
    config: Config, model: BaseModel, benchmark: Benchmark, protocol: Protocol, items: Sequence[Item]
) -> dict[str, Any]:
    digest = hashlib.sha256()
    for item in items:
        parts = (item.id, item.image, item.context, item.question, item.instruction, item.options, item.label)
        more = (item.arrangement, item.tags, item.facts, item.cluster, item.crop)
        digest.update(json.dumps(parts + more, sort_keys=True).encode())
        if protocol.captions:
            digest.update(json.dumps(item.phrases).encode())
        if protocol.holds_in_place(item):  # earlier versions rotated all, so their replies are to other requests
            digest.update(b"held in place")
    neutral = model.neutral_keys | {"name", "published_as", "paper"}  # `paper` acts through the protocol's keys
    identity = {
        "model": {key: value for key, value in config["model"].items() if key not in neutral}
        | model.fingerprint()
        | {"version": model.version},
        "protocol": protocol_identity(config["protocol"]),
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
    keys = RunConfig.of(config)
    if keys.run_dir:
        return path_of(keys.run_dir)
    name = re.sub(r"[^\w.-]", "_", f"{keys.model.name}-{subject}-{identity_hash(identity)}")
    return runs_folder() / name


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


def _caption_notes(protocol: Protocol) -> list[str]:
    if not protocol.captions:
        return []
    templates = some([repr(template) for template in protocol.captions], 3)
    return [f"The model reads nothing but captions, which protocol.captions makes of the options: {templates}."]


def _population(benchmark: Benchmark, available: list[Item]) -> int:
    unlimited = copy.copy(benchmark)
    unlimited.limit = None
    return len(Benchmark.select(unlimited, available, seed=0))


def _counts(items: Iterable[Item], tags: Sequence[str]) -> dict[str, dict[str, int]]:
    counts = Counter((tag, item.tags[tag]) for item in items for tag in tags if tag in item.tags)
    return {tag: {value: n for (name, value), n in sorted(counts.items()) if name == tag} for tag in tags}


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
