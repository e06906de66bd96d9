"""Gaps between groups: main effects, interactions, an overall test, and the smallest gap that a sample could show.

An effect gives each cell of the other factors the same weight, so an unbalanced sample does not pass one factor's
effect off as another's.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray
from scipy import special

from harness.scoring.accuracy import Choices, Column
from harness.scoring.estimates import ALPHA, Estimate, contrast, difference, exactly, homogeneity, rate
from harness.scoring.metrics import FEWEST_CLUSTERS, Metric, corrected
from harness.scoring.outcomes import Outcome, pooled_choices

POWER = 0.8
MAX_CONTRASTS = 100  # for one factor or pair of factors; an age in years has too many groups to compare

Levels = tuple[str, ...]
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Design:
    factors: Sequence[str]  # the tags whose groups are compared
    reference: Mapping[str, str] = field(
        default_factory=dict
    )  # by factor, the one group that the others are set against
    within: Sequence[str] = ()  # each slice by these tags gets gaps of its own
    interactions: bool = True

    def pairs(self, factor: str, groups: Collection[str]) -> list[tuple[str, str]]:
        if (base := self.reference.get(factor)) is not None:
            return [(group, base) for group in sorted(groups) if group != base]
        return list(combinations(sorted(groups), 2)) if math.comb(len(groups), 2) <= MAX_CONTRASTS else []


@dataclass(frozen=True)
class _Cell:
    estimate: Estimate
    blind: float  # the rate if the model ignored the groups that are tested


def gaps(choices: Choices, outcomes: Iterable[Outcome], design: Design) -> list[Metric]:
    """Each outcome's `_effect`, `_interaction` and `_overall`, corrected as one family, and `_detectable`."""
    tester = _Tester(choices, design)
    return corrected([metric for outcome in outcomes for metric in tester.metrics(outcome)]) if design.factors else []


def beyond_blind(gap: Metric, p: float | None) -> Metric:
    """A gap counts only if it also differs, by this p-value, from the gap of a model that ignores the groups.

    That one is not zero where the groups' questions or right answers differ.
    """
    if gap.p is None:
        return gap
    p = max(gap.p, 1.0 if p is None else p)
    return replace(gap, p=p, low=None, high=None, cautions=("confounded",)) if gap.p < ALPHA <= p else replace(gap, p=p)


def cost_of_correction(tests: int) -> float:
    """How many times larger a gap must be to be found as the first of so many tests."""
    return standard_errors(ALPHA / tests) / standard_errors(ALPHA)


class _Tester:
    def __init__(self, choices: Choices, design: Design) -> None:
        self._choices, self._design = choices, design
        tags = [*design.within, *design.factors]
        self._pooled = cache(lambda tested: pooled_choices(choices, tested, [t for t in tags if t not in tested]))
        self._parts: dict[Levels, dict[Levels, Rows]] = defaultdict(dict)
        for slice, rows in choices.slicer.by(*tags):
            levels = tuple(slice.values())
            self._parts[levels[: len(design.within)]][levels[len(design.within) :]] = rows
        self._small = small_groups(choices, design.factors)

    def metrics(self, outcome: Outcome) -> Iterator[Metric]:
        design, values = self._design, outcome.values(self._choices)
        for size in (1, 2) if design.interactions else (1,):
            for tested in combinations([tag for tag in design.factors if tag not in outcome.slice], size):
                blind = (outcome.worth * self._pooled(tested)).sum(axis=1)
                cell = partial(self._cell, values, blind)
                for part, members in self._parts.items():
                    slice = {**outcome.slice, **dict(zip(design.within, part, strict=True))}
                    known = {levels: rows for levels, rows in members.items() if not np.isnan(values[rows]).all()}
                    yield from self._contrasts(replace(outcome, slice=slice), tested, known, cell)
                    if size == 1:
                        yield from self._overall(replace(outcome, slice=slice), tested[0], known, cell)

    def _cell(self, values: Column, blind: Column, rows: Rows) -> _Cell:
        return _Cell(rate(values[rows], self._choices.slicer.clusters[rows]), float(np.nanmean(blind[rows])))

    def _contrasts(
        self, outcome: Outcome, tested: Levels, members: Mapping[Levels, Rows], cell: Callable[[Rows], _Cell]
    ) -> Iterator[Metric]:
        """For each two groups of each tested factor: the difference, or the difference of differences."""
        places = [self._design.factors.index(factor) for factor in tested]
        compared = list(map(self._design.pairs, tested, ({levels[place] for levels in members} for place in places)))
        if not 0 < math.prod(map(len, compared)) <= MAX_CONTRASTS:
            return
        strata: dict[Levels, dict[Levels, _Cell]] = defaultdict(dict)
        for levels, rows in members.items():
            others = tuple(level for place, level in enumerate(levels) if place not in places)
            strata[others][tuple(levels[place] for place in places)] = cell(rows)
        for pairs in product(*compared):
            whole = [stratum for stratum in strata.values() if stratum.keys() >= set(product(*pairs))]
            corners = [[stratum[corner] for stratum in whole] for corner in product(*pairs)]
            yield from self._contrast(outcome, dict(zip(tested, pairs, strict=True)), corners)

    def _contrast(
        self, outcome: Outcome, pairs: Mapping[str, tuple[str, str]], corners: Sequence[Sequence[_Cell]]
    ) -> Iterator[Metric]:
        """`corners` has the cells of each group, or of each combination of two factors' groups."""
        signs = map(math.prod, product((1, -1), repeat=len(pairs)))
        weights = [outcome.span * sign / len(own) for sign, own in zip(signs, corners, strict=True) for _ in own]
        cells = [cell for own in corners for cell in own]
        estimate = contrast(weights, [cell.estimate for cell in cells])
        blind = math.fsum(weight * cell.blind for weight, cell in zip(weights, cells, strict=True))
        slice = {**outcome.slice, **{factor: " minus ".join(pair) for factor, pair in pairs.items()}}
        gap = Metric.of(f"{outcome.name}_{'effect' if len(pairs) == 1 else 'interaction'}", slice, estimate)
        if min(len({code for cell in own for code in cell.estimate.clusters}) for own in corners) < FEWEST_CLUSTERS:
            small = any((factor, group) in self._small for factor, pair in pairs.items() for group in pair)
            gap = replace(gap, p=None, cautions=("few_clusters",) * small)
        elif abs(blind) > 1e-9:
            gap = beyond_blind(gap, difference(estimate, exactly(blind)).p)
        yield gap
        yield Metric(f"{outcome.name}_detectable", slice, _detectable(estimate), n=estimate.n)

    def _overall(
        self, outcome: Outcome, factor: str, members: Mapping[Levels, Rows], cell: Callable[[Rows], _Cell]
    ) -> Iterator[Metric]:
        """Whether three groups or more are all alike. The value is the highest group minus the lowest."""
        groups: dict[str, list[Rows]] = defaultdict(list)
        for levels, rows in members.items():
            groups[levels[self._design.factors.index(factor)]].append(rows)
        cells = [cell(np.concatenate(rows)) for rows in groups.values() if len(groups) > 2]
        cells = [own for own in cells if len(own.estimate.clusters) >= FEWEST_CLUSTERS]
        if len(cells) > 2:
            rates = [own.estimate for own in cells]
            width, n = outcome.span * float(np.ptp([own.value or 0 for own in rates])), sum(own.n for own in rates)
            test = Metric(
                f"{outcome.name}_overall", {**outcome.slice, "attribute": factor}, width, n=n, p=homogeneity(rates)
            )
            yield beyond_blind(test, homogeneity([own.estimate.shifted(-own.blind) for own in cells]))


def small_groups(choices: Choices, factors: Iterable[str]) -> set[tuple[str, str]]:
    """Each factor's groups that have too few clusters to be tested."""
    return {
        (factor, slice[factor])
        for factor in factors
        for slice, rows in choices.slicer.by(factor)
        if len(np.unique(choices.slicer.clusters[rows])) < FEWEST_CLUSTERS
    }


def _detectable(estimate: Estimate) -> float | None:
    """The true gap that a test at ALPHA finds with probability POWER, given the noise in this one."""
    if estimate.low is None or estimate.high is None:
        return None
    return standard_errors(ALPHA) * (estimate.high - estimate.low) / 2 / float(special.ndtri(1 - ALPHA / 2))


def standard_errors(alpha: float) -> float:
    """How many of them a true gap must span to be found with probability POWER."""
    return float(special.ndtri(1 - alpha / 2) + special.ndtri(POWER))
