"""A row is named by its model, and by whatever else sets its run apart: `gemma3/blind`, `gemma3 (temperature=0.7)`.

A long value, such as a template, gets a number, and the report lists the keys that differ. Runs that nothing tells
apart are named by their logs or folders.

Runs that differ in their `seed`, and in nothing else, are pooled: one row shows their mean ± their standard deviation.
That is no interval, since it leaves out the error from the choice of images. Incomplete, imported and corrected runs
are not pooled, and neither are copies of one run. With `--name`, the runs of one name and benchmark are pooled whatever
differs, which is how to average over wordings. The report lists each run by itself too.
"""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from harness.config import Config, compose, flatten, options
from harness.store.manifest import Manifest

WORDING = ("template", "open_template", "option_format", "option_separator")  # the keys that `prompt=` sets together
# These change no reply, or follow from a key that is shown.
UNNAMED = (
    "name", "paper", "published_as", "device", "batch_size", "fast", "gpus", "concurrency", "timeout", "retries",
    "outside_images", "url",
)  # fmt: skip
LONGEST_VALUE = 30  # characters

Setup = dict[str, Any]  # what made a run's figures, by dotted key


@dataclass(frozen=True)
class Label:
    run: str
    row: str  # the same, unless the run is pooled
    benchmark: str


def labels_of(
    folders: Sequence[Path], manifests: Sequence[Manifest], poolable: Sequence[bool], given: Sequence[str], pool: bool
) -> list[Label]:
    """Runs are pooled where the user gives them one name, or where they are poolable and differ in their seed alone."""
    setups = _setups(manifests)
    benchmarks = _benchmarks(setups)
    groups = defaultdict(list)
    for place, setup in enumerate(setups):
        groups[(given[place],) if given else _description(setup, setups, benchmarks), benchmarks[place]].append(place)
    labels = {}
    for (words, benchmark), places in groups.items():
        marks = [
            [f"seed={setups[place]['seed']}" for place in places],
            [manifests[place].imported_from or "" for place in places],
            [folders[place].resolve().name for place in places],
            [str(folders[place]) for place in places],
            [f"run {place + 1}" for place in places],
        ]
        telling = next(names for names in marks if all(names) and len(set(names)) == len(places))
        repeats = [place for place in places if poolable[place]]
        models = {json.dumps(manifests[place].identity.get("model"), sort_keys=True) for place in repeats}
        if len(models) > 1 or len({setups[place]["seed"] for place in repeats}) < len(repeats):
            repeats = []
        pooled = (places if given else repeats) if pool else []
        for place, mark in zip(places, telling, strict=True):
            name = _joined(*words, mark) if len(places) > 1 else _joined(*words)
            labels[place] = Label(name, _joined(*words) if place in pooled and len(pooled) > 1 else name, benchmark)
    return [labels[place] for place in range(len(setups))]


def differing_keys(manifests: Sequence[Manifest]) -> list[str]:
    """In short: another model, protocol or data set stands for all its keys."""
    setups = _setups(manifests)
    keys = [key for key in _keys(setups) if any(setup.get(key) != setups[0].get(key) for setup in setups)]
    groups = [group for group in ("model", "protocol", "dataset") if f"{group}.name" in keys]
    return [*groups, *(key for key in keys if key.partition(".")[0] not in groups and _is_named(key))]


def _setups(manifests: Sequence[Manifest]) -> list[Setup]:
    """The same weights, or the same items, are not told apart by where they lay."""
    models: dict[str, Any] = {}
    roots: dict[object, Any] = {}
    setups: list[Setup] = []
    for manifest in manifests:
        config, identity = manifest.config, manifest.identity
        model = json.dumps([config["model"]["name"], identity.get("model")], sort_keys=True)
        root = roots.setdefault(str(identity.get("items", len(setups))), config["dataset"].get("root"))
        shared = {"model": models.setdefault(model, config["model"]), "dataset": config["dataset"] | {"root": root}}
        setups.append(_setup(config | shared))
    return setups


def _setup(config: Config) -> Setup:
    protocol = {key: value for key, value in config["protocol"].items() if key not in WORDING}
    protocol["wording"] = json.dumps({key: config["protocol"].get(key) for key in WORDING})
    return flatten({key: config[key] for key in ("model", "dataset", "seed")} | {"protocol": protocol})


@cache
def _default(dataset: str) -> Setup:
    return _setup(compose([f"dataset={dataset}", "++dataset.root=."])) if dataset in options("dataset") else {}


def _benchmarks(setups: Sequence[Setup]) -> list[str]:
    """Each table of the user's own is a benchmark by itself."""
    tables = [Path(str(setup["dataset.root"])) if setup["dataset.name"] == "custom" else None for setup in setups]
    names = {path: path.name.partition(".")[0] for path in tables if path}
    if len({*names.values()} - {""}) < len(names):
        shared = os.path.commonpath([Path("/", path).parent for path in names])
        names = {path: str(Path("/", path).relative_to(shared)) for path in names}
    return [names[path] if path else setup["dataset.name"] for path, setup in zip(tables, setups, strict=True)]


def _description(setup: Setup, setups: Sequence[Setup], benchmarks: Sequence[str]) -> tuple[str, ...]:
    """The model and protocol, and then the other keys that differ. Among several benchmarks, a default goes unsaid."""

    def sharing(prefixes: tuple[str, ...], among: Sequence[Setup]) -> list[Setup]:
        keys = [key for key in _keys(among) if key.startswith(prefixes)]
        return [other for other in among if all(other.get(key) == setup.get(key) for key in keys)]

    benchmark = benchmarks[setups.index(setup)]
    rivals = [other for other, name in zip(setups, benchmarks, strict=True) if name == benchmark]
    default = _default(setup["dataset.name"]) if len(set(benchmarks)) > 1 else {}
    protocols = {default["protocol.name"]} if default else {other["protocol.name"] for other in rivals}
    words = [setup["model.name"] + ("" if protocols == {setup["protocol.name"]} else f"/{setup['protocol.name']}")]
    peers = {
        "model": sharing(("model.name",), setups),
        "protocol": sharing(("protocol.name", "model.paper"), rivals),  # protocol=paper takes its keys from there
        "dataset": rivals,
    }
    for key, value in setup.items():
        group = key.partition(".")[0]
        among = sharing(("model.checkpoint",), peers["model"]) if key == "model.revision" else peers.get(group, [])
        known = _default(setup["dataset.name"]) if key == "protocol.wording" else default
        usual = value is None or (group != "model" and known.get(key) == value)
        if _is_named(key) and not usual and any(peer.get(key) != value for peer in among):
            words.append(_spelt(key, value, setups))
    return tuple(words)


def _spelt(key: str, value: object, setups: Sequence[Setup]) -> str:
    """A path is known by its end. A value that is too long, or a template, gets a number."""
    values = list(dict.fromkeys(as_text(setup[key]) for setup in setups if setup.get(key) is not None))
    name, is_path = key.partition(".")[2], key.endswith(("checkpoint", "adapter", "root", "dataset.wording"))
    short = [text.rstrip("/").rpartition("/")[2] if is_path else text for text in values]
    text = short[place := values.index(as_text(value))]
    if short.count(text) > 1 or "{" in text or len(text) > (2 * LONGEST_VALUE if is_path else LONGEST_VALUE):
        return f"{name} {place + 1}"
    return text if name == "checkpoint" else f"{name}={text}"


def as_text(value: object) -> str:
    if isinstance(value, list) and value:
        return "+".join(map(as_text, value))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _keys(setups: Sequence[Setup]) -> list[str]:
    return list(dict.fromkeys(key for setup in setups for key in setup))


def _is_named(key: str) -> bool:
    return key == "seed" or key.split(".")[1] not in UNNAMED


def _joined(name: str, *qualifiers: str) -> str:
    return f"{name} ({', '.join(qualifiers)})" if qualifiers else name
