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

from harness.errors import suggest
from harness.reply import Reply
from harness.scoring.estimates import Estimate, cluster_codes, holm, rate

Slice = Mapping[str, str]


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


def corrected(family: Sequence[Metric]) -> list[Metric]:
    """The same metrics, with Holm's correction over their p-values."""
    return [replace(metric, p_corrected=p) for metric, p in zip(family, holm([m.p for m in family]), strict=True)]
