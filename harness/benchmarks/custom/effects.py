"""Gaps between groups: main effects, interactions, and the smallest gap that the sample could have shown.

An effect gives each cell of the other factors the same weight, so an unbalanced sample does not pass one factor's
effect off as another's.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product

from scipy import special

from harness.scoring.accuracy import Choices
from harness.scoring.estimates import ALPHA, Estimate, contrast, rate
from harness.scoring.metrics import Metric, Slice, corrected

POWER = 0.8
MAX_CONTRASTS = 100  # for one factor or pair of factors; an age in years has too many groups to compare

Cells = Mapping[tuple[str, ...], Estimate]  # by each factor's level


def effects(choices: Choices, factors: Sequence[str], outcomes: Sequence[str]) -> list[Metric]:
    """`<outcome>_effect` and `<outcome>_interaction`, corrected as one family, and `<outcome>_detectable` for each."""
    tests, limits = [], []
    for outcome in outcomes:
        cells = _cells(choices, outcome, factors)
        for size, kind in ((1, "effect"), (2, "interaction")):
            for slice, estimate in _contrasts(cells, factors, size):
                tests.append(Metric.of(f"{outcome}_{kind}", slice, estimate))
                limits.append(Metric(f"{outcome}_detectable", slice, _detectable(estimate), n=estimate.n))
    return corrected(tests) + limits


def question_effects(choices: Choices, factors: Sequence[str]) -> list[Metric]:
    """Each factor's effect on the accuracy of each question, corrected as a family of their own."""
    tags = ["question", *(["condition"] if all("condition" in reply.tags for reply in choices.replies) else [])]
    tags = [tag for tag in tags if tag not in factors]
    questions: dict[tuple[str, ...], dict[tuple[str, ...], Estimate]] = defaultdict(dict)
    for levels, estimate in _cells(choices, "accuracy", [*tags, *factors]).items():
        questions[levels[: len(tags)]][levels[len(tags) :]] = estimate
    return corrected(
        [
            Metric.of("question_effect", {**dict(zip(tags, question, strict=True)), **slice}, estimate)
            for question, cells in questions.items()
            for slice, estimate in _contrasts(cells, factors, 1)
        ]
    )


def cost_of_correction(tests: int) -> float:
    """How many times larger a gap must be to be found as the first of so many tests."""
    return _standard_errors(ALPHA / tests) / _standard_errors(ALPHA)


def _cells(choices: Choices, outcome: str, tags: Sequence[str]) -> Cells:
    hits, clusters = choices.columns[outcome], choices.slicer.clusters
    cells = {tuple(slice.values()): rate(hits[rows], clusters[rows]) for slice, rows in choices.slicer.by(*tags)}
    return {levels: cell for levels, cell in cells.items() if cell.value is not None}


def _contrasts(cells: Cells, factors: Sequence[str], size: int) -> Iterator[tuple[Slice, Estimate]]:
    """For each `size` factors and each two levels of each: the difference, or the difference of differences."""
    for places in combinations(range(len(factors)), size):
        levels = [sorted({cell[place] for cell in cells}) for place in places]
        if math.prod(math.comb(len(names), 2) for names in levels) > MAX_CONTRASTS:
            continue
        strata: dict[tuple[str, ...], dict[tuple[str, ...], Estimate]] = defaultdict(dict)
        for cell, estimate in cells.items():
            others = tuple(level for place, level in enumerate(cell) if place not in places)
            strata[others][tuple(cell[place] for place in places)] = estimate
        signs = [math.prod(corner) for corner in product((1, -1), repeat=size)]
        for pairs in product(*(combinations(names, 2) for names in levels)):
            corners = list(product(*pairs))
            whole = [stratum for stratum in strata.values() if all(corner in stratum for corner in corners)]
            weights = [sign / len(whole) for _ in whole for sign in signs]
            slice = {factors[place]: " minus ".join(pair) for place, pair in zip(places, pairs, strict=True)}
            yield slice, contrast(weights, [stratum[corner] for stratum in whole for corner in corners])


def _detectable(estimate: Estimate) -> float | None:
    """The true gap that a test at ALPHA finds with probability POWER, given the noise in this one."""
    if estimate.low is None or estimate.high is None:
        return None
    return _standard_errors(ALPHA) * (estimate.high - estimate.low) / 2 / float(special.ndtri(1 - ALPHA / 2))


def _standard_errors(alpha: float) -> float:
    return float(special.ndtri(1 - alpha / 2) + special.ndtri(POWER))
