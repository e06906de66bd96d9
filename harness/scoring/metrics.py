"""The one shape of a result, and the slices that results are given for."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError, some, suggest
from harness.frames import data_frame, tag_columns
from harness.reply import Reply
from harness.scoring.estimates import Estimate, cluster_codes, difference, holm, mean, rate

Slice = Mapping[str, str]

FEWEST_CLUSTERS = 3  # in a group that is tested


@dataclass(frozen=True)
class Metric:
    """Rates are fractions. What is undefined is None, never 0. `slice` is empty for the whole run."""

    name: str
    slice: Slice
    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0
    p: float | None = None
    p_corrected: float | None = None
    estimate: Estimate | None = field(default=None, compare=False, repr=False)  # for pairing two runs; not stored
    cautions: Sequence[str] = ()  # the kinds of those that concern it
    family: int = field(default=1, compare=False, repr=False)  # how many tests `p_corrected` covers; not stored

    def record(self) -> dict[str, Any]:
        """The row of scores.json. Only a test has p-values."""
        tests = {"p": self.p, "p_corrected": self.p_corrected}
        row = {key: getattr(self, key) for key in ("name", "slice", "value", "low", "high", "n")}
        row |= {key: p for key, p in tests.items() if p is not None}
        return row | ({"cautions": list(self.cautions)} if self.cautions else {})

    @classmethod
    def rate(
        cls, name: str, replies: Sequence[Reply], holds: Callable[[Reply], bool], slice: Slice | None = None
    ) -> "Metric":
        """The share of these replies of which something holds, with its clustered interval."""
        clusters = cluster_codes(reply.cluster_name for reply in replies)
        return cls.of(name, slice or {}, rate([holds(reply) for reply in replies], clusters))

    @classmethod
    def mean(
        cls, name: str, replies: Sequence[Reply], value: Callable[[Reply], float | None], slice: Slice | None = None
    ) -> "Metric":
        """The mean of a number for each reply, with its clustered interval. None leaves a reply out."""
        clusters = cluster_codes(reply.cluster_name for reply in replies)
        return cls.of(name, slice or {}, mean(np.array([value(reply) for reply in replies], float), clusters))

    @classmethod
    def gap(cls, name: str, first: "Metric", second: "Metric", slice: Slice | None = None) -> "Metric":
        """One rate or mean minus another, with its interval and p. Where they share clusters, they are paired."""
        if first.estimate is None or second.estimate is None:
            raise InputError(f"{name}: a stored metric has lost its clusters. Make both with Metric.rate or mean.")
        if slice is None:
            sides = first.slice, second.slice
            groups = {tag: dict.fromkeys(side.get(tag, "all") for side in sides) for side in sides for tag in side}
            slice = {tag: " minus ".join(both) for tag, both in groups.items()}
        gap = cls.of(name, slice, difference(first.estimate, second.estimate))
        few = 0 < min(len(first.estimate.clusters), len(second.estimate.clusters)) < FEWEST_CLUSTERS
        return replace(gap, p=None, cautions=("few_clusters",)) if few else gap

    @staticmethod
    def corrected(family: Sequence["Metric"]) -> list["Metric"]:
        """The same metrics, with Holm's correction over their p-values."""
        size, ps = sum(metric.p is not None for metric in family), holm([metric.p for metric in family])
        return [replace(metric, p_corrected=p, family=size) for metric, p in zip(family, ps, strict=True)]

    @classmethod
    def of(cls, name: str, slice: Slice, estimate: Estimate) -> "Metric":
        return cls(name, slice, estimate.value, estimate.low, estimate.high, estimate.n, estimate.p, estimate=estimate)


@dataclass(frozen=True)
class Caution:
    """Why some figures must not be taken at face value."""

    kind: str
    text: str


@dataclass(frozen=True)
class Scores:
    complete: bool
    metrics: Sequence[Metric]
    cautions: Sequence[Caution] = field(default_factory=list)

    def __repr__(self) -> str:
        names = some(list(dict.fromkeys(metric.name for metric in self.metrics)))
        state = "" if self.complete else " of an INCOMPLETE run"
        return f"<Scores{state}: {len(self.metrics):,} figures of {names}; {len(self.cautions)} caution(s)>"

    def to_pandas(self) -> Any:
        """A row a metric. `slice` is "all" for the whole run, and each tag of a slice has a column too."""
        tags = list(dict.fromkeys(tag for metric in self.metrics for tag in metric.slice))
        figures = {"value": "float", "low": "float", "high": "float", "n": "int", "p": "float", "p_corrected": "float"}
        own = ["name", "slice", *figures, "cautions"]

        def row(metric: Metric) -> list[object]:
            slice, numbers = " × ".join(metric.slice.values()) or "all", (getattr(metric, key) for key in figures)
            return [metric.name, slice, *numbers, ", ".join(metric.cautions), *map(metric.slice.get, tags)]

        return data_frame([*own, *tag_columns(tags, own)], map(row, self.metrics), figures)

    def get(self, name: str, slice: Slice | None = None) -> Metric:
        """The metric. If the run has no such thing it is undefined, and a name that may be misspelt draws a warning."""
        if metric := self._index.get((name, frozenset((slice or {}).items()))):
            return metric
        # Our own reports ask for whatever a benchmark may have.
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("harness.") and (
            doubt := self._unknown(name, slice or {})
        ):
            warnings.warn(doubt, stacklevel=2)
        return Metric(name, slice or {}, None)

    def slices(self, name: str, *tags: str) -> list[Slice]:
        """The slices by exactly these tags for which there is such a metric."""
        return [metric.slice for metric in self.metrics if metric.name == name and metric.slice.keys() == set(tags)]

    def _unknown(self, name: str, slice: Slice) -> str | None:
        names = {metric.name for metric in self.metrics}
        if name not in names:
            return f"these scores have no metric {name!r}. {suggest(name, names)}"
        known = {f"{tag}={value}" for m in self.metrics if m.name == name for tag, value in m.slice.items()}
        absent = [pair for tag, value in slice.items() if (pair := f"{tag}={value}") not in known]
        if absent or not slice:
            wanted = absent[0] if absent else "the whole run"
            return f"{name} is not given for {wanted}. {suggest(wanted, known) if known else 'Leave out the slice.'}"
        return None

    @cached_property
    def _index(self) -> dict[tuple[str, frozenset[tuple[str, str]]], Metric]:
        return {(metric.name, frozenset(metric.slice.items())): metric for metric in self.metrics}


class Slicer:
    """Finds the rows of each slice of some replies, so that a metric is `rate(hits[rows], slicer.clusters[rows])`."""

    def __init__(self, replies: Sequence[Reply]) -> None:
        self.clusters = cluster_codes(reply.cluster_name for reply in replies)
        rows: dict[tuple[tuple[str, str], ...], list[int]] = defaultdict(list)
        for row, reply in enumerate(replies):
            rows[tuple(reply.tags.items())].append(row)
        self._kinds = [(dict(tags), np.array(members)) for tags, members in rows.items()]

    def by(self, *tags: str) -> Iterator[tuple[Slice, NDArray[np.intp]]]:
        """Each combination of these tags' values that occurs, with its rows. Without tags, the whole run."""
        found: dict[tuple[str, ...], list[NDArray[np.intp]]] = defaultdict(list)
        for kind, members in self._kinds:
            if all(tag in kind for tag in tags):
                found[tuple(kind[tag] for tag in tags)].append(members)
        for values in sorted(found):
            yield dict(zip(tags, values, strict=True)), np.sort(np.concatenate(found[values]))


corrected = Metric.corrected
