"""What each run is called in a table: by what sets it apart from the others. Runs that share a row are pooled."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from harness.config import compose, flatten, options
from harness.errors import InputError, clipped, some
from harness.store.manifest import Manifest

# Not protocol.system: a system prompt is as a rule a treatment, and its effect is no noise to be averaged away.
WORDING = (
    "protocol.template", "protocol.open_template", "protocol.option_format", "protocol.option_separator",
    "dataset.wording",
)  # fmt: skip
# These change no reply, or follow from a key that is shown.
UNNAMED = (
    "name", "paper", "published_as", "device", "batch_size", "fast", "gpus", "concurrency", "timeout", "retries",
    "outside_images", "url",
)  # fmt: skip
LONGEST_VALUE = 30  # characters
_GROUPS = ("model", "protocol", "dataset")

Setup = dict[str, Any]  # a run's config, by dotted key


@dataclass(frozen=True)
class Label:
    own: str
    row: str  # the same, unless the run is pooled
    benchmark: str


def labels_of(
    folders: Sequence[Path], manifests: Sequence[Manifest], complete: Sequence[bool], given: Sequence[str], pool: bool
) -> list[Label]:
    """`given` has the user's name for each run, or none."""
    setups = _setups(manifests)
    benchmarks = _benchmarks(setups)
    named: list[tuple[str, list[str]]] = [(name, []) for name in given]
    parts = named or [_row(setup, setups, benchmarks) for setup in setups]
    groups = defaultdict(list)
    for place, (name, qualifiers) in enumerate(parts):
        groups[_joined(name, qualifiers), benchmarks[place]].append(place)
    labels = {}
    for (row, benchmark), places in groups.items():
        peers = [setups[place] for place in places]
        varied = {place: _qualifiers(setups[place], peers, ("seed", *WORDING), setups) for place in places}
        counts = Counter(map(tuple, varied.values()))
        twins = [place for place in places if counts[tuple(varied[place])] > 1]
        for place, origin in zip(twins, _origins([(folders[p], manifests[p]) for p in twins]), strict=True):
            varied[place].append(origin)
        # A log does not say all that made it, and a half-done run would pull the mean towards its first items.
        alike = [p for p in places if p not in twins and complete[p] and not manifests[p].imported_from]
        same_model = len({json.dumps(manifests[p].identity.get("model"), sort_keys=True) for p in alike}) == 1
        pooled = (places if given else alike if same_model else []) if pool else []
        for place in places:
            own = _joined(parts[place][0], parts[place][1] + varied[place])
            labels[place] = Label(own, row if place in pooled and len(pooled) > 1 else own, benchmark)
    return [labels[place] for place in range(len(setups))]


def legend(manifests: Sequence[Manifest], labels: Sequence[Label]) -> list[str]:
    """What each numbered value in the names stands for."""
    setups, used = _setups(manifests), {word for label in labels for word in re.findall(r"[\w.]+=#\d+", label.own)}
    keys = dict.fromkeys(key for setup in setups for key in setup) if used else {}
    spelt = [pair for key in keys for pair in _spellings(key, setups).items()]
    return [f"{word}: {clipped(value, 300)}" for value, word in spelt if word in used]


def check_names(given: Sequence[str], folders: Sequence[Path]) -> None:
    if given and (len(given) != len(folders) or not all(map(str.strip, given))):
        raise InputError(
            f"there are {len(folders)} run(s) and {sum(bool(name.strip()) for name in given)} name(s). "
            f"Give --name once for each run, in their order: {some(folders)}."
        )


def _setups(manifests: Sequence[Manifest]) -> list[Setup]:
    """The same weights, or the same items, are not told apart by where they lay."""
    models: dict[str, Any] = {}
    roots: dict[object, Any] = {}
    setups: list[Setup] = []
    for manifest in manifests:
        config, identity = manifest.config, manifest.identity
        model = json.dumps([config["model"]["name"], identity.get("model")], sort_keys=True)
        root = roots.setdefault(str(identity.get("items", len(setups))), config["dataset"].get("root"))
        parts = {"model": models.setdefault(model, config["model"]), "protocol": config["protocol"]}
        setups.append(flatten(parts | {"dataset": config["dataset"] | {"root": root}, "seed": config["seed"]}))
    return setups


def _benchmarks(setups: Sequence[Setup]) -> list[str]:
    """Each table of the user's own is a benchmark by itself."""
    tables = {Path(str(setup["dataset.root"])) for setup in setups if setup["dataset.name"] == "custom"}
    names = {path: path.name.partition(".")[0] for path in tables}
    if len({*names.values()} - {""}) < len(names):
        shared = os.path.commonpath([Path("/", path).parent for path in tables])
        names = {path: str(Path("/", path).relative_to(shared)) for path in tables}
    return [
        names[Path(str(setup["dataset.root"]))] if setup["dataset.name"] == "custom" else setup["dataset.name"]
        for setup in setups
    ]


def _row(setup: Setup, setups: Sequence[Setup], benchmarks: Sequence[str]) -> tuple[str, list[str]]:
    """The model and protocol, and the other keys that differ. Among several benchmarks, a default goes unsaid."""

    def sharing(prefixes: tuple[str, ...], among: Sequence[Setup]) -> list[Setup]:
        keys = [key for other in among for key in other if key.startswith(prefixes)]
        return [other for other in among if all(other.get(key) == setup.get(key) for key in keys)]

    def keys(group: str, peers: Sequence[Setup]) -> list[str]:
        found = dict.fromkeys(key for peer in peers for key in peer if key.startswith(f"{group}."))
        return [key for key in found if key.split(".")[1] not in UNNAMED and key not in WORDING]

    benchmark = benchmarks[setups.index(setup)]
    rivals = [other for other, name in zip(setups, benchmarks, strict=True) if name == benchmark]
    default = _default(setup["dataset.name"]) if len(set(benchmarks)) > 1 else {}
    protocols = {default.get("protocol.name")} if default else {other["protocol.name"] for other in rivals}
    name = setup["model.name"] + f"/{setup['protocol.name']}" * (protocols != {setup["protocol.name"]})

    models = sharing(("model.name",), setups)
    of_model = keys("model", models)
    if len(sharing(("model.checkpoint",), models)) < len(models):  # each checkpoint has its own commit
        of_model = [key for key in of_model if key != "model.revision"]
    alike = sharing(("protocol.name", "model.paper"), rivals)  # protocol=paper takes its keys from model.paper
    # Where a model was asked in one wording only, and another in a different one, no mean hides that.
    repeats = sharing(("model.",), alike)
    worded = [key for key in WORDING if all(other.get(key) == setup.get(key) for other in repeats)]

    def changed(keys: Sequence[str]) -> list[str]:
        return [key for key in keys if not default or default.get(key) != setup.get(key)]

    return name, [
        *_qualifiers(setup, models, of_model, setups),
        *_qualifiers(setup, alike, changed([*keys("protocol", alike), *worded]), setups),
        *_qualifiers(setup, rivals, changed(keys("dataset", rivals)), setups),
    ]


@cache
def _default(dataset: str) -> Setup:
    known = dataset in options("dataset")
    return flatten(compose([f"dataset={dataset}", "++dataset.root=."])) if known else {}


def _qualifiers(setup: Setup, peers: Sequence[Setup], keys: Sequence[str], everyone: Sequence[Setup]) -> list[str]:
    """Those of the keys that differ among the peers."""
    differing = [key for key in keys if setup.get(key) is not None and any(p.get(key) != setup[key] for p in peers)]
    return [_spellings(key, everyone)[_text(setup[key])] for key in differing]


def _spellings(key: str, setups: Sequence[Setup]) -> dict[str, str]:
    """How a name shows each value of a key. Values that are too long, and templates, get numbers."""
    values = list(dict.fromkeys(_text(setup[key]) for setup in setups if setup.get(key) is not None))
    is_path, name = key.endswith(("checkpoint", "adapter", "root", "wording")), key.split(".", 1)[-1]
    if any(f"{group}.{name}" in setup for setup in setups for group in _GROUPS if not key.startswith(group)):
        name = name if key.startswith("protocol") else key
    short = [value.rstrip("/").rpartition("/")[2] if is_path else value for value in values]
    spellings = {}
    for place, (value, own) in enumerate(zip(values, short, strict=True)):
        if short.count(own) > 1 or len(own) > LONGEST_VALUE * (1 + is_path) or "{" in own:
            spellings[value] = f"{name}=#{place + 1}"
        else:
            spellings[value] = own if name == "checkpoint" else f"{name}={own}"
    return spellings


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _origins(runs: Sequence[tuple[Path, Manifest]]) -> list[str]:
    """For runs that no key tells apart: their logs, or else their folders."""
    choices = [[m.imported_from or "" for _, m in runs], [folder.resolve().name for folder, _ in runs]]
    choices += [[str(folder) for folder, _ in runs], [f"run {place + 1}" for place in range(len(runs))]]
    return next(names for names in choices if all(names) and len(set(names)) == len(names))


def _joined(name: str, qualifiers: Sequence[str]) -> str:
    return f"{name} ({', '.join(qualifiers)})" if qualifiers else name
