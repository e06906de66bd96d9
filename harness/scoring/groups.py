"""`compare_groups` makes the groups' figures and their gaps. A suffix names each, as in `accuracy_effect`.

An `_effect` has a slice such as `{"age": "old minus young"}`, holds the other tags fixed, and has its two groups under
`compares`. An `_interaction` has two such tags. An `_overall` is given for three groups or more, with a slice such as
`{"attribute": "race"}`, and its test is that of the clearest pair. A `_gap` is the same figure where a paper gives such
a range, and there each tag stands alone. `_authors` marks a figure under the scoring rule of the benchmark's authors.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, product
from typing import Literal

import numpy as np

from harness.config import listed
from harness.errors import InputError, suggest
from harness.reply import Reply
from harness.scoring.estimates import Estimate, Rows, detectable, difference, one_of_many, with_pooled_error
from harness.scoring.gaps import Gap
from harness.scoring.metrics import FEW_CLUSTERS, FEWEST_CLUSTERS, Metric, Slice, gap_slice
from harness.scoring.outcomes import Outcome, Value
from harness.scoring.slicer import Slicer

MAX_TAGS = 12
"""Tags whose groups are compared."""
MAX_GROUPS = 5_000
"""Groups that a run is sliced into."""
MAX_PAIRS = 100  # that are each tested, for one tag or two; an age in years has too many groups for that
EXTREMES = 3  # of more groups than that, so many of the highest are set against so many of the lowest


def compare_groups(
    name: str,
    replies: Sequence[Reply] | Slicer,
    value: Value | Outcome,
    by: str | Sequence[str],
    test: Literal["pairs", "range"] = "pairs",
    *,
    within: Sequence[str] = (),
    holding: Sequence[str] = (),
    reference: Mapping[str, str] | None = None,
    interactions: bool = True,
    fewest: int = FEWEST_CLUSTERS,
) -> list[Metric]:
    """The mean of `value(reply)` overall and in each group, and the gaps between the groups, with their tests and
    guards.

    The gaps get [derived names](metrics.md#derived-names), such as `NAME_effect`.

    Args:
        name: The name of the mean.
        replies: Every reply, the failed ones too, since refusals and failures are also compared.
        value: Gives a finite number, true or false, or None or NaN to leave the reply out. It is not called for a
            failed request. To learn what the right answers alone would give, it is also called on copies of the replies
            with other answers in them. So compute it from the reply, and let it change nothing.
        by: A tag, or several.
        test: With `pairs`, each two groups of a tag have a gap, with the other tags held fixed. With `range`, each tag
            stands alone and has one test, of its highest group minus its lowest.
        within: Tags whose slices are each compared apart.
        holding: Further tags to hold fixed.
        reference: By tag, the one group that the others are set against.
        interactions: Whether the interaction of two tags is tested.
        fewest: The fewest clusters that a group needs to take part in a range.
    """
    slicer = replies if isinstance(replies, Slicer) else Slicer(replies)
    if not isinstance(value, Outcome):
        value = Outcome.measured(slicer.replies, [None if r.error is not None else value for r in slicer.replies])
    design = Design(listed(by), test, within, holding, reference or {}, interactions, fewest)
    design.check(slicer)
    return [*GroupComparison(name, slicer, value, design).metrics(), *unanswered_gaps(slicer, design)]


@dataclass(frozen=True)
class Design:
    """The arguments of `compare_groups`."""

    by: Sequence[str]
    test: str = "pairs"
    within: Sequence[str] = ()
    holding: Sequence[str] = ()
    reference: Mapping[str, str] = field(default_factory=dict)
    interactions: bool = True
    fewest: int = FEWEST_CLUSTERS

    def check(self, slicer: Slicer) -> None:
        if self.test not in ("pairs", "range"):
            raise InputError(f"compare_groups: there is no test {self.test!r}. Choose pairs or range.")
        if len(self.by) > MAX_TAGS:
            raise InputError(f"{len(self.by)} tags are to be compared, and the limit is {MAX_TAGS}. Name fewer.")
        for tag in self.by:
            if slicer.replies and tag not in slicer.tags:
                raise InputError(f"compare_groups: no reply has the tag `{tag}`. {suggest(tag, slicer.tags)}")
            if (count := len(slicer.codes(tag)[0])) > MAX_GROUPS:
                raise InputError(f"`{tag}` has {count:,} groups, and the limit is {MAX_GROUPS:,}. Merge some.")

    def pairs(self, tag: str, groups: Sequence[str]) -> list[tuple[str, str]]:
        """Those that are each tested. Empty if they are too many."""
        if (base := self.reference.get(tag)) is not None:
            pairs = [(group, base) for group in groups if group != base and base in groups]
        else:
            pairs = list(combinations(groups, 2)) if math.comb(len(groups), 2) <= MAX_PAIRS else []
        return pairs if len(pairs) <= MAX_PAIRS else []


def renamed(metrics: Sequence[Metric], names: Mapping[str, str], without: str = "") -> list[Metric]:
    """Under a paper's own names, and with slices that leave out a tag which is the same in all of them."""
    return [
        replace(metric, name=names[metric.name], slice={tag: v for tag, v in metric.slice.items() if tag != without})
        if metric.name in names
        else metric
        for metric in metrics
    ]


def unanswered_gaps(slicer: Slicer, design: Design) -> list[Metric]:
    """Who was answered: the gaps in refusals, in failures, and in replies that hold no answer, where there are any."""
    design = replace(design, within=())
    if (key := repr(design)) in slicer.unanswered:
        return slicer.unanswered[key]
    failed, refused = slicer.missing == "failed", slicer.missing == "refused"
    silent = (slicer.missing != "") & ~failed
    outcomes = {}
    if failed.any():
        outcomes["failure_rate"] = Outcome(failed.astype(np.float64), about="failures")
    if refused.any():
        outcomes["refusal_rate"] = Outcome(np.where(failed, np.nan, refused), about="missing answers")
    if np.any(silent & ~refused):
        outcomes["no_answer_rate"] = Outcome(np.where(failed, np.nan, silent), about="missing answers")
    metrics = [
        one for name, outcome in outcomes.items() for one in GroupComparison(name, slicer, outcome, design).metrics()
    ]
    return slicer.unanswered.setdefault(key, metrics)


class GroupComparison:
    """One outcome under one design."""

    def __init__(self, name: str, slicer: Slicer, outcome: Outcome, design: Design) -> None:
        self._name, self._slicer, self._outcome, self._design = name, slicer, outcome, design
        self._limit = outcome.span if outcome.bounds else math.inf  # of a gap

    def metrics(self) -> Iterator[Metric]:
        design = self._design
        for part, rows in self._slicer.by(*design.within):
            if np.isnan(self._outcome.values[rows]).all():
                continue
            yield self._level(part, self._estimate(rows))
            members = {tag: self._members(tag, rows) for tag in design.by}
            for tag in design.by:
                yield from self._by_tag(part, tag, members[tag])
            if design.interactions and design.test == "pairs":
                for one, other in combinations(design.by, 2):
                    yield from self._interactions(part, {one: members[one], other: members[other]})

    def _members(self, tag: str, rows: Rows) -> dict[str, Rows]:
        """The rows of each group that has a value."""
        if tag in self._slicer.overlapping:
            parts = {group: np.intersect1d(rows, part) for (group,), part in self._slicer.slices(tag).items()}
            return {group: part for group, part in parts.items() if not np.isnan(self._outcome.values[part]).all()}
        names, codes = self._slicer.codes(tag)
        rows = rows[codes[rows] >= 0]
        order = rows[np.argsort(codes[rows], kind="stable")]
        groups = np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
        return {names[codes[group[0]]]: group for group in groups if not np.isnan(self._outcome.values[group]).all()}

    def _estimate(self, rows: Rows) -> Estimate:
        return self._outcome.estimate(self._outcome.values[rows], self._slicer.clusters[rows])

    def _level(self, slice: Slice, estimate: Estimate) -> Metric:
        return Metric.of(self._name, slice, estimate.clipped(*self._outcome.bounds or (-math.inf, math.inf)))

    def _by_tag(self, part: Slice, tag: str, members: Mapping[str, Rows]) -> Iterator[Metric]:
        estimates = [self._estimate(rows) for rows in members.values()]
        levels = dict(zip(members, estimates if self._outcome.at_bounds else with_pooled_error(estimates), strict=True))
        for group, estimate in levels.items():
            level = self._level({**part, tag: group}, estimate)
            yield level.with_notices(FEW_CLUSTERS) if len(estimate.clusters) < FEWEST_CLUSTERS else level
        ranked = {group: level for group, level in levels.items() if len(level.clusters) >= self._design.fewest}
        pairs = self._design.pairs(tag, list(members)) if self._design.test == "pairs" else []
        gaps = [self._gap(part, {tag: members}, [pair]) for pair in pairs]
        if not pairs and len(ranked) > 1:
            gaps = [self._clearest(part, tag, members, ranked)]
        for gap in gaps:
            yield from self._with_detectable(gap)
        if len(ranked) > (2 if self._design.test == "pairs" else 1):
            yield self._range(part, tag, ranked, gaps)

    def _clearest(self, part: Slice, tag: str, members: Mapping[str, Rows], levels: Mapping[str, Estimate]) -> Metric:
        """The clearest gap between any two groups. Its interval and its p allow for the choice."""
        tested = {group: level for group, level in levels.items() if len(level.clusters) >= FEWEST_CLUSTERS}
        candidates = tested if len(tested) > 1 else levels
        highest = sorted(candidates, key=lambda group: -(candidates[group].low or 0))[:EXTREMES]
        lowest = sorted(candidates, key=lambda group: candidates[group].high or 0)[:EXTREMES]
        pairs = sorted({(min(pair), max(pair)) for pair in product(highest, lowest) if pair[0] != pair[1]})
        gap = min((self._gap(part, {tag: members}, [pair]) for pair in pairs), key=_clearer)
        if not (gap.estimate and gap.test):
            return gap
        count = math.comb(len(levels), 2)
        chosen = one_of_many(replace(gap.estimate, p=gap.p), count).clipped(-self._limit, self._limit)
        test = replace(gap.test, p=chosen.p, unguarded=count * gap.test.unguarded)
        return replace(gap, low=chosen.low, high=chosen.high, p=chosen.p, estimate=chosen, test=test)

    def _range(self, part: Slice, tag: str, levels: Mapping[str, Estimate], gaps: Sequence[Metric]) -> Metric:
        """The highest group minus the lowest, with the test that all are alike.

        It is above zero even for a fair model, so its interval holds for all pairs at once.
        """
        order = sorted(levels, key=lambda group: levels[group].value or 0)
        ends = order if len(order) <= 4 * EXTREMES else [*order[: 2 * EXTREMES], *order[-2 * EXTREMES :]]
        count = math.comb(len(levels), 2)
        pairs = [one_of_many(difference(levels[high], levels[low]), count) for low, high in combinations(ends, 2)]
        widest, clearest = pairs[len(ends) - 2], min(gaps, key=_clearer)
        p = None if clearest.p is None else min(1.0, clearest.p * len(gaps))
        lows, highs = [pair.low for pair in pairs if pair.low is not None], [pair.high or 0 for pair in pairs]
        low = high = None
        if len(lows) == len(pairs):
            low, high = max(0, *lows), max(*highs, -min(lows))
        estimate = replace(widest, low=low, high=high, p=p, n=sum(level.n for level in levels.values()))
        name = f"{self._name}_{'overall' if self._design.test == 'pairs' else 'gap'}"
        metric = Metric.of(name, {**part, "attribute": tag}, estimate.clipped(0, self._limit))
        sides = [(1.0, levels[order[-1]].clusters), (-1.0, levels[order[0]].clusters)]
        test = clearest.test and replace(clearest.test, summary=True, sides=sides, terms=())
        return replace(metric, compares=({tag: order[-1]}, {tag: order[0]}), notices=clearest.notices, test=test)

    def _interactions(self, part: Slice, members: Mapping[str, Mapping[str, Rows]]) -> Iterator[Metric]:
        pairs = [self._design.pairs(tag, list(groups)) for tag, groups in members.items()]
        if math.prod(map(len, pairs)) <= MAX_PAIRS:
            for chosen in product(*pairs):
                if (gap := self._gap(part, members, chosen)).value is not None:
                    yield from self._with_detectable(gap)

    def _gap(self, part: Slice, members: Mapping[str, Mapping[str, Rows]], pairs: Sequence[tuple[str, str]]) -> Metric:
        """Between two groups of one tag. With a second tag, that gap in its first group minus that in its second."""
        design, tags = self._design, list(members)
        groups = [members[tags[0]][group] for group in pairs[0]]
        if tags[0] in self._slicer.overlapping:  # a row that is in both groups says nothing of their gap
            groups = [np.setdiff1d(groups[0], groups[1]), np.setdiff1d(groups[1], groups[0])]
        if len(tags) > 1:
            groups = [np.intersect1d(rows, members[tags[1]][other], True) for other in pairs[1] for rows in groups]
        others = [*design.holding, *(design.by if design.test == "pairs" else ())]
        strata = {tag: self._slicer.codes(tag)[1] for tag in others if tag not in tags}
        first, second = (dict(zip(tags, side, strict=True)) for side in zip(*pairs, strict=True))
        name = f"{self._name}_{'effect' if len(tags) == 1 else 'interaction'}"
        gap = Gap(self._slicer, self._outcome, groups, strata).metric(name, gap_slice(part, first, second), self._name)
        return replace(gap, compares=(first, second))

    def _with_detectable(self, gap: Metric) -> Iterator[Metric]:
        yield gap
        size = detectable(gap.estimate) if gap.estimate else None
        yield Metric(f"{self._name}_detectable", gap.slice, size, n=gap.n, compares=gap.compares)


def _clearer(gap: Metric) -> tuple[float, float]:
    return 2 if gap.p is None else gap.p, -abs(gap.value or 0)
