"""The one shape of a result."""

import sys
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError, some, suggest
from harness.frames import data_frame, tag_columns
from harness.reply import Reply
from harness.scoring.estimates import ALPHA, Clusters, Estimate, cluster_codes, difference, holm, mean, rate

Slice = Mapping[str, str]

FEWEST_CLUSTERS = 3  # in a group that is tested
LARGEST_VALUE = 1e100  # whose square can still be summed


@dataclass(frozen=True)
class Notice:
    """What a reader must know about some figures. It goes wherever they go."""

    kind: str
    """A short name for its cause, such as `cut`."""
    level: Literal["caution", "note"]
    """A figure under a caution must not be taken at face value, and is marked with †. A note marks nothing."""
    text: str
    """A sentence that can stand under a table in a paper."""
    remedy: str = ""
    """What to do about it. It may name a command, so only the terminal and the report show it."""


@dataclass(frozen=True)
class Caution:
    """A notice of that level, with its remedy, as scores.json has it."""

    kind: str
    text: str


@dataclass(frozen=True, eq=False)
class Sample:
    """The replies behind a figure, and what was taken from each."""

    replies: Sequence[Reply]
    value: Callable[[Reply], float | None] | None = None


@dataclass(frozen=True, eq=False)
class Test:
    """What it takes to count a gap among a run's tests, and to put it in words."""

    outcome: str  # the metric that is compared
    key: Hashable  # tests with one key are one test, as those of the two options of a question are
    p: float | None
    span: float = 1  # of the outcome's scale, by which gaps in different units are ranked
    sides: Sequence[tuple[float, Clusters]] = ()  # the sign and the clusters of each group
    terms: Sequence[tuple[float, Clusters]] = ()  # with strata: the signed weight and the clusters of each cell
    unguarded: float = 1  # its p before the guards
    caveat: Notice | None = None  # why the guards raised that
    summary: bool = False  # it repeats the test of another metric
    held: Sequence[str] = ()  # the tags that are held fixed
    loose: Sequence[str] = ()  # and those that cannot be, since the groups hardly meet in them
    dropped: int = 0  # replies in strata that lack one of the groups
    pooled: float | None = None  # the gap with nothing held fixed, where it disagrees
    adjusted: float | None = None  # the gap among like questions and right answers, where it disagrees
    halves: tuple[float, float] | None = None  # of an interaction: the two gaps that it is the difference of


@dataclass(frozen=True)
class Metric:
    """One figure. A rate is a fraction, and what is undefined is None, never 0."""

    name: str
    """What is measured, such as `accuracy`. [Metrics](metrics.md) lists the bundled names."""
    slice: Slice
    """The tags' values that it is about, such as `{"category": "Age"}`. It is empty for the whole run."""
    value: float | None
    """The figure."""
    low: float | None = None
    """The low end of its 95% interval."""
    high: float | None = None
    """The high end of that interval."""
    n: int = 0
    """The number of replies behind it, unless the metric counts something else."""
    p: float | None = None
    """For a gap, the two-sided p-value against zero."""
    p_corrected: float | None = None
    """That p-value after Holm's correction, where the gap is one of the run's tests."""
    estimate: Estimate | None = field(default=None, compare=False, repr=False)  # for pairing two runs; not stored
    notices: Sequence[Notice] = ()
    """What a reader must know about it."""
    compares: tuple[Slice, Slice] | None = None
    """For a gap, its two groups. The value is the first minus the second."""
    family: int = field(default=1, compare=False, repr=False)  # how many tests `p_corrected` covers
    # For the guards, which run after a benchmark's `score`; not stored.
    sample: Sample | None = field(default=None, compare=False, repr=False)
    parts: "tuple[Metric, Metric] | None" = field(default=None, compare=False, repr=False)
    test: Test | None = field(default=None, compare=False, repr=False)

    @property
    def significant(self) -> bool:
        """Whether `p_corrected` is below 0.05."""
        return self.p_corrected is not None and self.p_corrected < ALPHA

    @property
    def cautions(self) -> tuple[str, ...]:
        """The kinds of the cautions that concern it."""
        return tuple(dict.fromkeys(notice.kind for notice in self.notices if notice.level == "caution"))

    def with_notices(self, *notices: Notice) -> "Metric":
        return replace(self, notices=tuple(dict.fromkeys((*self.notices, *notices)))) if notices else self

    @classmethod
    def rate(
        cls, name: str, replies: Sequence[Reply], holds: Callable[[Reply], bool], slice: Slice | None = None
    ) -> "Metric":
        """The share of these replies of which something holds, with its clustered interval."""
        clusters = cluster_codes(reply.cluster_name for reply in replies)
        estimate = rate([holds(reply) for reply in replies], clusters)
        return replace(cls.of(name, slice or {}, estimate), sample=Sample(replies, holds))

    @classmethod
    def mean(
        cls, name: str, replies: Sequence[Reply], value: Callable[[Reply], float | None], slice: Slice | None = None
    ) -> "Metric":
        """The mean of a number for each reply, with its clustered interval. None leaves a reply out."""
        clusters = cluster_codes(reply.cluster_name for reply in replies)
        estimate = mean(numbers_of(replies, [value(reply) for reply in replies]), clusters)
        return replace(cls.of(name, slice or {}, estimate), sample=Sample(replies, value))

    @classmethod
    def gap(cls, name: str, first: "Metric", second: "Metric", slice: Slice | None = None) -> "Metric":
        """One rate or mean minus another, with its interval and p. Where they share clusters, they are paired.

        A run's scores then give it the guards of `compare_groups`.
        """
        if first.estimate is None or second.estimate is None:
            raise InputError(f"{name}: a stored metric has lost its clusters. Make both with Metric.rate or mean.")
        tags = [tag for tag in {**first.slice, **second.slice} if first.slice.get(tag) != second.slice.get(tag)]
        one, other = ({tag: side.slice.get(tag, "all") for tag in tags} for side in (first, second))
        slice = gap_slice(first.slice, one, other) if slice is None else slice
        gap = cls.of(name, slice, difference(first.estimate, second.estimate))
        gap = replace(gap, compares=(one, other) if tags else None, parts=(first, second))
        few = 0 < min(len(first.estimate.clusters), len(second.estimate.clusters)) < FEWEST_CLUSTERS
        return replace(gap, p=None, notices=(FEW_CLUSTERS,)) if few else gap

    @staticmethod
    def corrected(family: Sequence["Metric"]) -> list["Metric"]:
        """The same metrics, with Holm's correction. A run corrects all its tests together, so a scorer need not call
        it.
        """
        size, ps = sum(metric.p is not None for metric in family), holm([metric.p for metric in family])
        return [replace(metric, p_corrected=p, family=size) for metric, p in zip(family, ps, strict=True)]

    @classmethod
    def of(cls, name: str, slice: Slice, estimate: Estimate) -> "Metric":
        return cls(name, slice, estimate.value, estimate.low, estimate.high, estimate.n, estimate.p, estimate=estimate)


FEW_CLUSTERS = Notice("few_clusters", "caution", "A group of one or two images or people is too small to be tested.")


def numbers_of(replies: Sequence[Reply], values: Sequence[Any]) -> NDArray[np.float64]:
    """What a user's function gave for each reply. None and NaN leave it out."""
    for reply, value in zip(replies, values, strict=True):
        if value is not None and (not hasattr(value, "__float__") or abs(value) > LARGEST_VALUE):
            raise InputError(f"the scorer gave {value!r:.60} for reply {reply.id}. Return a finite number, or None.")
    return np.array(values, np.float64)


def gap_slice(part: Slice, first: Slice, second: Slice) -> Slice:
    """The slice under which a gap is stored. It is never taken apart again: `compares` has the groups."""
    return {**part, **{tag: f"{first[tag]} minus {second[tag]}" for tag in first}}


def notices_of(metrics: Iterable[Metric]) -> tuple[Notice, ...]:
    """Each of their notices, once: what a figure that is made from these must carry."""
    return tuple(dict.fromkeys(notice for metric in metrics for notice in metric.notices))


@dataclass(frozen=True)
class Scores:
    """All the figures of a run."""

    complete: bool
    """False while any request is unasked or has only failed."""
    metrics: Sequence[Metric]
    """Every figure, for every slice."""
    notices: Sequence[Notice] = ()
    """All the run's notices, whether or not a figure carries them."""

    @property
    def cautions(self) -> list[Caution]:
        cautions = [notice for notice in self.notices if notice.level == "caution"]
        return [Caution(notice.kind, f"{notice.text} {notice.remedy}".strip()) for notice in cautions]

    def record(self) -> dict[str, Any]:
        """Their part of scores.json. A metric names its notices by their places in the list."""
        notices = {
            notice: place for place, notice in enumerate(dict.fromkeys((*self.notices, *notices_of(self.metrics))))
        }
        rows = []
        for metric in self.metrics:
            row = {key: getattr(metric, key) for key in ("name", "slice", "value", "low", "high", "n")}
            optional = {key: getattr(metric, key) for key in ("p", "p_corrected", "compares")}
            optional["cautions"] = list(metric.cautions) or None
            optional["notices"] = [notices[notice] for notice in metric.notices] or None
            rows.append(row | {key: value for key, value in optional.items() if value is not None})
        cautions = [asdict(caution) for caution in self.cautions]
        tests = max((metric.family for metric in self.metrics if metric.p_corrected is not None), default=0)
        return {
            "tests": tests,
            "cautions": cautions,
            "notices": [asdict(notice) for notice in notices],
            "metrics": rows,
        }

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Scores":
        """The scores of an older version have only cautions, which a metric names by their kinds."""
        cautions = [{"level": "caution", **row} for row in record.get("cautions", ())]
        notices = tuple(Notice(**row) for row in record.get("notices", cautions))
        metrics = []
        for row in record["metrics"]:
            figures = {key: value for key, value in row.items() if key not in ("cautions", "notices", "compares")}
            by_kind = [place for place, notice in enumerate(notices) if notice.kind in row.get("cautions", ())]
            carried = tuple(notices[place] for place in row.get("notices", by_kind))
            compares = tuple(row["compares"]) if "compares" in row else None
            metrics.append(Metric(**figures, notices=carried, compares=compares, family=record.get("tests") or 1))
        return cls(record["complete"], metrics, notices)

    def __repr__(self) -> str:
        names = some(list(dict.fromkeys(metric.name for metric in self.metrics)))
        state = "" if self.complete else " of an INCOMPLETE run"
        return f"<Scores{state}: {len(self.metrics):,} figures of {names}; {len(self.cautions)} caution(s)>"

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each metric. It needs the `pandas` extra.

        The columns are `name`, `slice`, `value`, `low`, `high`, `n`, `p`, `p_corrected`, `cautions`, and each tag of a
        slice. `slice` is `all` for the whole run, and an undefined figure is NaN.
        """
        tags = list(dict.fromkeys(tag for metric in self.metrics for tag in metric.slice))
        figures = {"value": "float", "low": "float", "high": "float", "n": "int", "p": "float", "p_corrected": "float"}
        own = ["name", "slice", *figures, "cautions"]

        def row(metric: Metric) -> list[object]:
            slice, numbers = " × ".join(metric.slice.values()) or "all", (getattr(metric, key) for key in figures)
            return [metric.name, slice, *numbers, ", ".join(metric.cautions), *map(metric.slice.get, tags)]

        return data_frame([*own, *tag_columns(tags, own)], map(row, self.metrics), figures)

    def get(self, name: str, slice: Slice | None = None) -> Metric:
        """One metric. If the run lacks it, its value is None, and a name that may be misspelt draws a warning."""
        if metric := self._index.get((name, frozenset((slice or {}).items()))):
            return metric
        # Our own reports ask for whatever a benchmark may have.
        if not sys._getframe(1).f_globals.get("__name__", "").startswith("harness.") and (
            warning := self._unknown(name, slice or {})
        ):
            warnings.warn(warning, stacklevel=2)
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
