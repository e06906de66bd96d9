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
    obstacle: str = ""  # as a clause, where the figures then measure different things and get no verdict


@dataclass(frozen=True)
class Cell:
    column: Column
    ours: Metric
    published: float | None
    gap: Metric  # ours minus published
    verdict: str | None  # matches, differs or inconclusive; or depends, where the two rules disagree
    by_rule: Sequence["Cell"] = ()  # the cell under each scoring rule, where the source's own is unconfirmed

    def beyond(self, tolerance: float) -> bool:
        """Whether the whole interval of the gap is, verdict or not."""
        low, high = self.gap.low, self.gap.high
        return self.column.judged and low is not None and high is not None and (high < -tolerance or low > tolerance)


@dataclass(frozen=True)
class Comparison:
    source: Source
    row: str
    deviations: Sequence[Deviation]
    cells: Sequence[Cell]
    withheld: str  # as a clause, why there is no verdict; or empty

    @property
    def judged(self) -> bool:
        return any(cell.verdict for cell in self.cells)


def compare(manifest: Manifest, scores: Scores, source: Source, row: str) -> Comparison:
    deviations = list(deviations_from(manifest, source, row))
    withheld = obstacles(manifest, source, deviations) or "the run is incomplete" * (not scores.complete)
    sizes = source.sizes.get(row) or source.sizes.get("*") or [0] * len(source.columns)
    cells = []
    for column, published, size in zip(source.columns, source.rows[row], sizes, strict=True):
        judged = not withheld and column.judged and _same_items(manifest, source, column)
        by_rule = []
        for metric in filter(None, (column.metric, source.other_rule)):
            ours = scores.get(metric, column.slice)
            gap = _gap(ours, published, size, source.reading_error)
            by_rule.append(Cell(column, ours, published, gap, verdict(gap, manifest.config) if judged else None))
        cell = replace(by_rule[0], by_rule=by_rule) if source.other_rule else by_rule[0]
        cells.append(replace(cell, verdict="depends") if len({each.verdict for each in by_rule} - {None}) > 1 else cell)
    if not withheld and not any(cell.verdict for cell in cells):
        shared = any(cell.gap.value is not None for cell in cells)
        withheld = "no figure that both have is of the same questions" if shared else "this run has none of its figures"
    return Comparison(source, row, deviations, cells, withheld)


def obstacles(manifest: Manifest, source: Source, deviations: Sequence[Deviation]) -> str:
    """Why no run with this manifest gets a verdict against a source, as a clause. Empty if one can."""
    if source.context_only:
        return source.context_only
    if found := list(dict.fromkeys(deviation.obstacle for deviation in deviations if deviation.obstacle)):
        return " and ".join(found[:2])
    if source.counts and not any(_same_counts(manifest, source, column) for column in source.columns):
        return "this copy of the data has other numbers of questions than the published set"
    return ""


def verdict(gap: Metric, config: Config) -> str | None:
    if gap.value is None:
        return None
    if gap.low is None or gap.high is None:
        return "inconclusive"
    tolerance = config["verdict"]["tolerance"]
    if -tolerance <= gap.low and gap.high <= tolerance:
        return "matches"
    return "differs" if gap.high < -tolerance or gap.low > tolerance else "inconclusive"


def all_one_side(cells: Sequence[Cell], tolerance: float) -> bool:
    """Six cells that all miss on one side are no accident (p = 0.03), however wide their intervals."""
    gaps = [cell.gap.value for cell in cells if cell.gap.value is not None]
    return len(gaps) >= 6 and (min(gaps) > tolerance or max(gaps) < -tolerance)


def _gap(ours: Metric, published: float | None, sample: int, misread: float) -> Metric:
    """A source that is a sample widens the interval by Newcombe's method, and one read from a chart by its error."""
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
    return Metric("difference", ours.slice, gap, gap - fall - misread, gap + rise + misread, ours.n)


def deviations_from(manifest: Manifest, source: Source, row: str | None) -> Iterator[Deviation]:
    ours = manifest.config
    if ours["dataset"]["name"] != source.datasets[0]:
        here, there = ours["dataset"]["name"], source.datasets[0]
        yield Deviation(f"data: {here} here, {there} there", f"this run has other data ({here})")
        return
    if source.overrides is None:
        yield Deviation("prompt, decoding and data: your table does not say, so they are unchecked")
        yield from _subset_deviations(ours["dataset"], {})
        return
    model = row and model_published_as(row)
    theirs = compose([f"model={model or 'constant'}", f"dataset={source.datasets[0]}", *source.overrides])
    if manifest.imported_from:
        yield Deviation("decoding and precision: a log does not record them")
    for key, (here, there) in differences(ours["protocol"], theirs["protocol"]).items():
        if key in PROMPT_KEYS or key.startswith("schema"):
            yield Deviation(_contrast("prompt", f"protocol.{key}", here, there), _other_prompt(key))
        elif key != "name" and not manifest.imported_from:
            yield Deviation(_contrast("decoding", f"protocol.{key}", here, there))
    if not manifest.imported_from:
        yield from _model_deviations(ours["model"], theirs["model"] if model else None) if row else ()
    yield from _subset_deviations(ours["dataset"], theirs["dataset"])
    yield from _count_deviations(manifest, source)
    for text in manifest.departures:
        yield Deviation(text, f"this run deviates from the paper ({text})")


def _other_prompt(key: str) -> str:
    return "this run shows no images" if key == "blind" else "this run has another prompt"


def _subset_deviations(ours: Config, theirs: Config) -> Iterator[Deviation]:
    for key in ("categories", "limit", "subsets", "head"):  # the first two leave each cell an unbiased estimate
        here, there = (_listed(dataset.get(key)) for dataset in (ours, theirs))
        if here != there:
            obstacle = "this run asks another part of the data" * (key in ("subsets", "head"))
            yield Deviation(_contrast("subset", f"dataset.{key}", here, there), obstacle)


def _model_deviations(ours: Config, theirs: Config | None) -> Iterator[Deviation]:
    if ours.get("adapter"):
        yield Deviation("model: an adapter changes it", "an adapter changes the model")
    if theirs is None:
        yield Deviation("precision and decoding: what the source set for this one model is not known")
        return
    kinds = {"template": "prompt", "dtype": "precision", "checkpoint": "model", "_target_": "model"}
    for key, kind in kinds.items():
        if key in ours and ours[key] != theirs.get(key):
            obstacle = _other_prompt(key) * (kind == "prompt")
            yield Deviation(_contrast(kind, f"model.{key}", ours[key], theirs.get(key)), obstacle)


def _count_deviations(manifest: Manifest, source: Source) -> Iterator[Deviation]:
    counts = [
        (value, manifest.available_by_slice.get(tag, {}).get(value, 0), count)
        for tag, values in source.counts.items()
        for value, count in values.items()
    ]
    if off := [f"{value} {here:,} here, {there:,} there" for value, here, there in counts if here != there]:
        limit = manifest.config["verdict"]["count_tolerance"]
        rule = f"A cell that is off by more than {limit:.0%} gets no verdict (verdict.count_tolerance)"
        yield Deviation(f"data counts: {'; '.join(off[:3])}{f'; and {len(off) - 3} more' * (len(off) > 3)}. {rule}")


def _same_items(manifest: Manifest, source: Source, column: Column) -> bool:
    """Whether a cell stands for the same items here as there."""
    if manifest.config["dataset"].get("categories") is not None and "category" not in column.slice:
        return False
    return _same_counts(manifest, source, column)


def _same_counts(manifest: Manifest, source: Source, column: Column) -> bool:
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
