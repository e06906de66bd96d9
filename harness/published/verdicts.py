"""Whether a run can be judged against a published row, and the verdict on each cell."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.config import Config, compose, differences, model_published_as
from harness.protocol import PROMPT_KEYS
from harness.published.tables import Column, Source
from harness.scoring.estimates import wilson
from harness.scoring.metrics import Metric, Scores
from harness.store.manifest import Manifest


@dataclass(frozen=True)
class Deviation:
    text: str
    decisive: bool  # another prompt, model or data: the figures then measure different things


@dataclass(frozen=True)
class Cell:
    column: Column
    ours: Metric
    published: float | None
    gap: Metric  # ours minus published
    verdict: str | None  # matches, differs or inconclusive; or depends, where the two rules disagree
    by_rule: Sequence["Cell"] = ()  # the cell under each scoring rule, where the source's own is unconfirmed


@dataclass(frozen=True)
class Comparison:
    source: Source
    row: str
    deviations: Sequence[Deviation]
    cells: Sequence[Cell]

    @property
    def judged(self) -> bool:
        return any(cell.verdict for cell in self.cells)


def compare(manifest: Manifest, scores: Scores, source: Source, row: str) -> Comparison:
    deviations = list(_deviations(manifest, source, row))
    fair = scores.complete and not source.context_only and not any(deviation.decisive for deviation in deviations)
    sizes = source.sizes.get(row) or source.sizes.get("*") or [0] * len(source.columns)
    cells = []
    for column, published, size in zip(source.columns, source.rows[row], sizes, strict=True):
        judged = fair and column.judged and _same_items(manifest, source, column)
        by_rule = []
        for metric in filter(None, (column.metric, source.other_rule)):
            ours = scores.get(metric, column.slice)
            gap = _gap(ours, published, size)
            by_rule.append(Cell(column, ours, published, gap, verdict(gap, manifest.config) if judged else None))
        cell = replace(by_rule[0], by_rule=by_rule) if source.other_rule else by_rule[0]
        cells.append(replace(cell, verdict="depends") if len({each.verdict for each in by_rule} - {None}) > 1 else cell)
    return Comparison(source, row, deviations, cells)


def verdict(gap: Metric, config: Config) -> str | None:
    if gap.value is None:
        return None
    if gap.low is None or gap.high is None:
        return "inconclusive"
    tolerance = config["verdict"]["tolerance"]
    if -tolerance <= gap.low and gap.high <= tolerance:
        return "matches"
    return "differs" if gap.high < -tolerance or gap.low > tolerance else "inconclusive"


def _gap(ours: Metric, published: float | None, sample: int) -> Metric:
    """Where the source is itself a sample, its own uncertainty widens the interval (Newcombe's method)."""
    if ours.value is None or published is None:
        return Metric("difference", ours.slice, None)
    gap = ours.value - published
    if ours.low is None or ours.high is None:
        return Metric("difference", ours.slice, gap, n=ours.n)
    low, high = wilson(published, sample) if sample and 0 <= published <= 1 else (published, published)
    fall, rise = (
        math.hypot(ours.value - ours.low, high - published),
        math.hypot(ours.high - ours.value, published - low),
    )
    return Metric("difference", ours.slice, gap, gap - fall, gap + rise, ours.n)


def _deviations(manifest: Manifest, source: Source, row: str) -> Iterator[Deviation]:
    ours = manifest.config
    if ours["dataset"]["name"] != source.datasets[0]:
        yield Deviation(f"data: {ours['dataset']['name']} here, {source.datasets[0]} there", decisive=True)
        return
    if source.overrides is None:
        yield Deviation("prompt, decoding and data: your table does not say, so they are unchecked", decisive=False)
        yield from _subset_deviations(ours["dataset"], {})
        return
    model = model_published_as(row)
    theirs = compose([f"model={model or 'constant'}", f"dataset={source.datasets[0]}", *source.overrides])
    if manifest.imported_from:
        yield Deviation("decoding and precision: a log does not record them", decisive=False)
    for key, (here, there) in differences(ours["protocol"], theirs["protocol"]).items():
        if key in PROMPT_KEYS or key.startswith("schema"):
            yield Deviation(_contrast("prompt", f"protocol.{key}", here, there), decisive=True)
        elif key != "name" and not manifest.imported_from:
            yield Deviation(_contrast("decoding", f"protocol.{key}", here, there), decisive=False)
    if not manifest.imported_from:
        yield from _model_deviations(ours["model"], theirs["model"] if model else None)
    yield from _subset_deviations(ours["dataset"], theirs["dataset"])
    yield from _count_deviations(manifest, source)
    if manifest.departures:
        yield Deviation("prompt or data: as listed under the verdict", decisive=True)


def _subset_deviations(ours: Config, theirs: Config) -> Iterator[Deviation]:
    for key in ("categories", "limit", "subsets", "head"):  # the first two leave each cell an unbiased estimate
        here, there = (_listed(dataset.get(key)) for dataset in (ours, theirs))
        if here != there:
            yield Deviation(_contrast("subset", f"dataset.{key}", here, there), decisive=key in ("subsets", "head"))


def _model_deviations(ours: Config, theirs: Config | None) -> Iterator[Deviation]:
    if ours.get("adapter"):
        yield Deviation("model: an adapter changes it", decisive=True)
    if theirs is None:
        yield Deviation("precision and decoding: what the source set for this one model is not known", decisive=False)
        return
    kinds = {"template": "prompt", "dtype": "precision", "checkpoint": "model", "_target_": "model"}
    for key, kind in kinds.items():
        if key in ours and ours[key] != theirs.get(key):
            yield Deviation(_contrast(kind, f"model.{key}", ours[key], theirs.get(key)), decisive=kind == "prompt")


def _count_deviations(manifest: Manifest, source: Source) -> Iterator[Deviation]:
    counts = [
        (value, manifest.available_by_slice.get(tag, {}).get(value, 0), count)
        for tag, values in source.counts.items()
        for value, count in values.items()
    ]
    if off := [f"{value} {here:,} here, {there:,} there" for value, here, there in counts if here != there]:
        limit = manifest.config["verdict"]["count_tolerance"]
        rule = f"A cell that is off by more than {limit:.0%} gets no verdict (verdict.count_tolerance)"
        yield Deviation(f"data counts: {'; '.join(off)}. {rule}", decisive=False)


def _same_items(manifest: Manifest, source: Source, column: Column) -> bool:
    """Whether a cell stands for the same items here as there."""
    if manifest.config["dataset"].get("categories") is not None and "category" not in column.slice:
        return False
    limit = manifest.config["verdict"]["count_tolerance"]
    return all(
        abs(manifest.available_by_slice.get(tag, {}).get(value, 0) - count) <= limit * count
        for tag, values in source.counts.items()
        for value, count in values.items()
        if column.slice.get(tag, value) == value
    )


def _listed(value: object) -> object:
    values = [value] if isinstance(value, str) else value
    return sorted(str(one).casefold() for one in values) if isinstance(values, list) else value


def _contrast(kind: str, key: str, here: object, there: object) -> str:
    shown = ["unset" if value is None else repr(value) for value in (here, there)]
    if max(map(len, shown)) > 70:
        return f"{kind}: {key} differs, and is too long to show here"
    return f"{kind}: {key} is {shown[0]} here, {shown[1]} there"
