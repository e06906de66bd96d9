"""Gaps between groups: main effects, interactions, an overall test, and the smallest gap that a sample could show.

An effect gives each cell of the other factors the same weight, so an unbalanced sample does not pass one factor's
effect off as another's.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray
from scipy import special

from harness.scoring.accuracy import Choices, Column
from harness.scoring.estimates import ALPHA, Estimate, contrast, difference, exactly, homogeneity, rate
from harness.scoring.metrics import Metric, Slice, corrected
from harness.scoring.outcomes import Outcome, pooled_choices

POWER = 0.8
MAX_CONTRASTS = 100  # for one factor or pair of factors; an age in years has too many groups to compare
FEWEST_CLUSTERS = 3  # in a group that is tested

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

    def pairs(self, factor: str, groups: Iterable[str]) -> list[tuple[str, str]]:
        if (base := self.reference.get(factor)) is None:
            return list(combinations(sorted(groups), 2))
        return [(group, base) for group in sorted(groups) if group != base]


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
    return _standard_errors(ALPHA / tests) / _standard_errors(ALPHA)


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
            for tested in combinations(design.factors, size):
                blind = (outcome.worth * self._pooled(tested)).sum(axis=1)
                for part, all_cells in self._parts.items():
                    known = ((levels, rows[~np.isnan(values[rows])]) for levels, rows in all_cells.items())
                    cells = {levels: rows for levels, rows in known if len(rows)}
                    slice = {**outcome.slice, **dict(zip(design.within, part, strict=True))}
                    yield from self._contrasts(outcome, slice, tested, cells, values, blind)
                    if size == 1:
                        yield from self._overall(outcome, slice, tested[0], cells, values, blind)

    def _contrasts(
        self, outcome: Outcome, part: Slice, tested: Levels, cells: Mapping[Levels, Rows], values: Column, blind: Column
    ) -> Iterator[Metric]:
        """For each two groups of each tested factor: the difference, or the difference of differences."""
        places = [self._design.factors.index(factor) for factor in tested]
        groups = [{cell[place] for cell in cells} for place in places]
        counts = (
            len(g) - 1 if f in self._design.reference else math.comb(len(g), 2)
            for f, g in zip(tested, groups, strict=True)
        )
        if not 0 < math.prod(counts) <= MAX_CONTRASTS:
            return
        clusters = self._choices.slicer.clusters
        strata: dict[Levels, dict[Levels, tuple[Rows, Estimate]]] = defaultdict(dict)
        for cell, rows in cells.items():
            others = tuple(level for place, level in enumerate(cell) if place not in places)
            strata[others][tuple(cell[place] for place in places)] = rows, rate(values[rows], clusters[rows])
        signs = [math.prod(corner) for corner in product((1, -1), repeat=len(tested))]
        for pairs in product(*map(self._design.pairs, tested, groups)):
            corners = list(product(*pairs))
            whole = [stratum for stratum in strata.values() if all(corner in stratum for corner in corners)]
            weights = [outcome.span * sign / len(whole) for _ in whole for sign in signs]
            parts = [stratum[corner] for stratum in whole for corner in corners]
            estimate = contrast(weights, [own for _, own in parts])
            expected = math.fsum(weight * blind[rows].mean() for weight, (rows, _) in zip(weights, parts, strict=True))
            slice = {**part, **{factor: " minus ".join(pair) for factor, pair in zip(tested, pairs, strict=True)}}
            gap = Metric.of(f"{outcome.name}_{'effect' if len(tested) == 1 else 'interaction'}", slice, estimate)
            if any(
                len({code for one in whole for code in one[corner][1].clusters}) < FEWEST_CLUSTERS for corner in corners
            ):
                small = any(
                    (factor, group) in self._small for factor, pair in zip(tested, pairs, strict=True) for group in pair
                )
                gap = replace(gap, p=None, cautions=("few_clusters",) * small)
            elif abs(expected) > 1e-9:
                gap = beyond_blind(gap, difference(estimate, exactly(expected)).p)
            yield gap
            yield Metric(f"{outcome.name}_detectable", slice, _detectable(estimate), n=estimate.n)

    def _overall(
        self, outcome: Outcome, part: Slice, factor: str, cells: Mapping[Levels, Rows], values: Column, blind: Column
    ) -> Iterator[Metric]:
        """Whether three groups or more are all alike. The value is the highest group minus the lowest."""
        members: dict[str, list[Rows]] = defaultdict(list)
        for cell, rows in cells.items():
            members[cell[self._design.factors.index(factor)]].append(rows)
        clusters = self._choices.slicer.clusters
        groups = [rows for rows in map(np.concatenate, members.values()) if len(set(clusters[rows])) >= FEWEST_CLUSTERS]
        if len(groups) > 2:
            rates = [rate(values[rows], clusters[rows]) for rows in groups]
            excess = [own.shifted(-float(blind[rows].mean())) for own, rows in zip(rates, groups, strict=True)]
            width = outcome.span * float(np.ptp([values[rows].mean() for rows in groups]))
            slice, n = {**part, "attribute": factor}, sum(map(len, groups))
            test = Metric(f"{outcome.name}_overall", slice, width, n=n, p=homogeneity(rates))
            yield beyond_blind(test, homogeneity(excess))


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
    return _standard_errors(ALPHA) * (estimate.high - estimate.low) / 2 / float(special.ndtri(1 - ALPHA / 2))


def _standard_errors(alpha: float) -> float:
    return float(special.ndtri(1 - alpha / 2) + special.ndtri(POWER))
