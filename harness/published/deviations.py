"""How a run's set-up differs from that of a published table, and when the two cannot be compared at all."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from harness.config import Config, compose, differences, listed, model_published_as
from harness.errors import some
from harness.protocol import PROMPT_KEYS
from harness.published.sources import row_of, sources_for
from harness.published.tables import Column, Source
from harness.store.manifest import Manifest

_MODEL_KEYS = {"_target_": "model", "checkpoint": "model", "adapter": "model", "template": "prompt"}
_MODEL_KEYS |= {"dtype": "precision", "quantization": "precision"}


@dataclass(frozen=True)
class Deviation:
    """One known difference from the published set-up."""

    kind: str
    """`prompt`, `protocol`, `model`, `precision` or `data`."""
    text: str
    """The difference, as a sentence."""
    key: str = ""
    """The config key that differs, if one does."""
    published: Any = None
    """That key's value in the published run."""


def setup_of(manifest: Manifest, source: Source, row: str | None) -> Config:
    """The source's run, as our config. A table that does not say is taken to have asked all items as we did."""
    if source.overrides is None:
        return manifest.config | {"dataset": {}}
    return _composed(source.datasets[0], row, *source.overrides)


@cache
def _composed(dataset: str, row: str | None, *overrides: str) -> Config:
    model = row and model_published_as(row)
    setup = compose([f"model={model or 'constant'}", f"dataset={dataset}", *overrides])
    return setup if model else setup | {"model": {}}


def deviations_from(manifest: Manifest, source: Source, setup: Config) -> list[Deviation]:
    """A log records its prompts, but not its decoding or its model's settings."""
    config, deviations = manifest.config, []
    for key, (ours, theirs) in differences(config["protocol"], setup["protocol"]).items():
        kind = "prompt" if key in PROMPT_KEYS or key.startswith("schema") else "protocol"
        if key != "name" and (kind == "prompt" or not manifest.imported_from):
            deviations.append(_of_key(kind, f"protocol.{key}", ours, theirs))
    for key, kind in _MODEL_KEYS.items():
        ours, theirs = config["model"].get(key), setup["model"].get(key)
        known = setup["model"] or key == "adapter"
        if known and key in config["model"] and ours != theirs and not manifest.imported_from:
            deviations.append(_of_key(kind, f"model.{key}", ours, theirs))
    counts = [
        f"{value} ({ours:,} here, {theirs:,} there)"
        for value, ours, theirs in counts_of(manifest, source)
        if ours != theirs
    ]
    if counts:
        deviations.append(Deviation("data", f"The number of items differs in {some(counts, 2)}."))
    return deviations + [Deviation("data", text) for text in manifest.departures]


def obstacle(manifest: Manifest, source: Source, setup: Config) -> str:
    """Why no figure of such a run can be judged against the source, as a clause. Empty if one can."""
    dataset = manifest.config["dataset"]
    if dataset["name"] != source.datasets[0]:
        return f"this run has other data ({dataset['name']})"
    if source.context_only:
        return source.context_only
    if (checkpoint := manifest.run_config.model.checkpoint) in source.other_checkpoints:
        return f"the published row is of another model than {checkpoint}"
    if dataset.get("head") != (head := setup["dataset"].get("head")):
        return f"that run asked the first {head} items of each file" if head else "the first items are no fair sample"
    reasons = [column_obstacle(manifest, source, setup, column) for column in source.columns]
    return reasons[0] if all(reasons) else ""


def column_obstacle(manifest: Manifest, source: Source, setup: Config, column: Column) -> str:
    """The same for one figure: ours must be of the same items, or of a fair sample of them."""
    for key, tag in (("categories", "category"), ("subsets", "subset")):
        every = manifest.available_by_slice.get(tag, {})
        ours, theirs = (_folded(config["dataset"].get(key) or [*every]) for config in (manifest.config, setup))
        if ours != theirs and tag not in column.slice:
            return f"this run asks other {key} of the data"
    limit = manifest.run_config.verdict.count_tolerance
    for value, ours_count, count in counts_of(manifest, source, column):
        if abs(ours_count - count) > limit * count:
            return f"the data has other numbers of items ({value}: {ours_count:,} here, {count:,} there)"
    return ""


def counts_of(manifest: Manifest, source: Source, column: Column | None = None) -> Iterator[tuple[str, int, int]]:
    """Each part of the data that a column covers, with its number of items in our copy and in the source's."""
    for tag, counts in source.counts.items():
        for value, count in counts.items():
            if column is None or column.slice.get(tag, value) == value:
                yield value, manifest.available_by_slice.get(tag, {}).get(value, 0), count


def other_command(manifest: Manifest) -> str:
    """Where a model's only published row is of another experiment, a sentence with the command that repeats it."""
    source, row = row_of(manifest.config, sources_for(manifest.config))
    experiment = [word for word in source.overrides or () if word.startswith("experiment=")] if source else []
    if source is None or not experiment:
        return ""
    ours, theirs = manifest.config["dataset"], setup_of(manifest, source, row)["dataset"]
    if all(_folded(ours.get(key)) == _folded(theirs.get(key)) for key in ("head", "subsets")):
        return ""
    return f"For a verdict on {row}, against the {source.label}, run `vlbias run {' '.join(experiment)}`."


def _folded(values: object) -> set[str]:
    return {str(value).casefold() for value in listed(values)}


def _of_key(kind: str, key: str, ours: object, theirs: object) -> Deviation:
    here, there = ("unset" if value is None else repr(value) for value in (ours, theirs))
    if max(len(here), len(there)) > 70:
        return Deviation(kind, f"The {kind} differs in {key}.", key, theirs)
    return Deviation(kind, f"The {kind} differs: {key} is {here} here and {there} there.", key, theirs)
