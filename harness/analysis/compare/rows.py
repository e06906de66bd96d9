"""A row of a comparison: one run, or several that are pooled."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from harness.analysis.compare.naming import Label
from harness.published.tables import Column
from harness.reporting.document import CAUTION, Headline, figure, value_of, with_interval
from harness.scoring.metrics import Metric, Scores
from harness.store.manifest import Manifest

POOLING = (
    "Pooled runs show their mean ± their standard deviation. That is what the seed or the wording changes. It is no "
    "interval, and leaves out the error that comes from the choice of images."
)


@dataclass(frozen=True)
class Entry:
    name: str
    label: Label
    folder: Path
    manifest: Manifest
    scores: Scores
    headline: Headline | None


@dataclass(frozen=True)
class Pooled:
    """One figure of each run of a row."""

    metrics: Sequence[Metric]

    @property
    def values(self) -> list[float]:
        """None at all if one is undefined, since the rest would be a selection."""
        values = [metric.value for metric in self.metrics if metric.value is not None]
        return values if len(values) == len(self.metrics) else []

    @property
    def mean(self) -> Metric:
        """It carries the cautions of every run."""
        first, *rest = self.metrics
        kinds = sorted({kind for metric in self.metrics for kind in metric.cautions})
        value = fmean(self.values) if self.values else None
        return Metric(first.name, first.slice, value, cautions=kinds if self.values else ()) if rest else first

    @property
    def deviation(self) -> float | None:
        return stdev(self.values) if len(self.values) > 1 else None

    def text(self, intervals: bool) -> str:
        if self.deviation is None:
            return with_interval(self.mean) if intervals else value_of(self.mean)
        return f"{figure(self.mean.value)} ± {figure(self.deviation)}{CAUTION * bool(self.mean.cautions)}"


@dataclass(frozen=True)
class Row:
    name: str
    entries: Sequence[Entry]

    @property
    def label(self) -> str:
        """With the number of its runs, and the mark of an incomplete one."""
        complete = all(entry.scores.complete for entry in self.entries)
        return self.name + f", {len(self.entries)} runs" * (len(self.entries) > 1) + " (INCOMPLETE)" * (not complete)

    def at(self, column: Column) -> Pooled:
        return Pooled([entry.scores.get(column.metric, column.slice) for entry in self.entries])


def alone(entry: Entry) -> Row:
    return Row(entry.name, [entry])


def rows_of(entries: Sequence[Entry]) -> list[Row]:
    members = defaultdict(list)
    for entry in entries:
        members[entry.label.row + entry.name.removeprefix(entry.label.own)].append(entry)
    return [Row(name, own) for name, own in members.items()]
