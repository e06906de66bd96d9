"""The one interval method: 95% intervals that treat the questions on one image, or one person, as a cluster.

A mean's variance is the jackknife's, leaving out a cluster at a time. A rate gets Wilson's interval at the effective
sample size, which keeps it sensible at 0 and 1 (after Korn and Graubard, 1998). Differences and other contrasts are
built from those intervals and the correlation between the clusters' shares in them (Zou and Donner's MOVER, 2008), so
two slices that share clusters are paired without being told. docs/statistics.md says how well they hold.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

ALPHA = 0.05
Z = float(special.ndtri(1 - ALPHA / 2))  # the standard errors in half an interval
POWER = 0.8
# A rare outcome sits in a few clusters, which a sample often misses. So a cluster's answers are first taken to have
# this correlation, a guess that weighs as much as a tenth of a cluster of the rarer answer.
USUAL_CORRELATION, WEIGHT_OF_GUESS = 0.2, 0.1
FEW_TO_AGREE = 30  # clusters, below which a group may get one rating by chance

Column = NDArray[np.float64]  # a value for each reply; NaN where a metric leaves the reply out
Clusters = NDArray[np.int64]
Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Estimate:
    """What is undefined is None. `p` is the two-sided p-value of a contrast against zero."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    p: float | None = None
    # Each cluster's code, and its share of the estimate's error.
    clusters: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64), repr=False)
    influence: NDArray[np.float64] = field(default_factory=lambda: np.empty(0), repr=False)

    def shifted(self, by: float) -> "Estimate":
        value, low, high = (None if end is None else end + by for end in (self.value, self.low, self.high))
        return replace(self, value=value, low=low, high=high, p=None)

    def clipped(self, least: float, most: float) -> "Estimate":
        """An interval from few clusters can run past the end of the scale."""
        if self.low is None or self.high is None:
            return self
        return replace(self, low=max(self.low, least), high=min(self.high, most))


def cluster_codes(names: Iterable[Hashable]) -> NDArray[np.int64]:
    """A number for each cluster name, the same in every call, so that any two estimates can be paired."""
    return np.fromiter(map(hash, names), np.int64)


def rate(hits: ArrayLike, clusters: Clusters, weights: Column | None = None, centres: Column | None = None) -> Estimate:
    """As `mean`, for values from 0 to 1 that are, or may pile up at, 0 and 1."""
    share, influence, clusters, weights = _influences(hits, clusters, weights, centres)
    if share is None:
        return Estimate()
    plain, effective, freedom = _clustered(share, influence, clusters, weights)
    independent = float(influence @ influence)
    # Where all answers are the same, the data cannot show how alike a cluster's are, so each cluster counts once.
    size = effective
    if len(plain.clusters) > 1 and independent > 1e-24:
        most = 1 / float(weights @ weights) / effective  # the design effect if a cluster's answers were all alike
        correlation = max(_variance(plain) / independent - 1, 0) / (most - 1) if most > 1 + 1e-9 else 0
        guess = WEIGHT_OF_GUESS / (WEIGHT_OF_GUESS + min(share, 1 - share) * len(plain.clusters))
        correlation += guess * max(USUAL_CORRELATION - correlation, 0)
        size = share * (1 - share) / independent / (1 + (most - 1) * correlation)
        # The gain over one answer a cluster is itself estimated, from few clusters badly.
        size = max(effective, size * (_t(plain.n - 1) / _t(freedom)) ** 2)
    low, high = wilson(share, size)
    return replace(plain, low=low, high=high)


def wilson(share: float, size: float) -> tuple[float, float]:
    """The interval of a share of `size` independent answers."""
    centre = (share + Z * Z / (2 * size)) / (1 + Z * Z / size)
    half = Z * math.sqrt(share * (1 - share) / size + Z * Z / (4 * size * size)) / (1 + Z * Z / size)
    return (0.0 if share <= 0 else centre - half), (1.0 if share >= 1 else centre + half)


def mean(
    values: ArrayLike, clusters: Clusters, weights: Column | None = None, centres: Column | None = None
) -> Estimate:
    """The mean of any numbers, with a t interval, which one cluster cannot give. NaN is left out.

    A mean over strata gives each value its weight, and its stratum's mean as the centre that it errs from.
    """
    value, influence, clusters, weights = _influences(values, clusters, weights, centres)
    return Estimate() if value is None else smooth(value, influence, clusters, weights)


def smooth(value: float, influence: Column, clusters: Clusters, weights: Column | None = None) -> Estimate:
    """Any other statistic, such as a correlation, from each observation's share of its error."""
    weights = np.full(len(clusters), 1 / len(clusters)) if weights is None else weights
    bare, _, freedom = _clustered(value, influence, clusters, weights)
    if len(bare.clusters) < 2:
        return bare
    half = _t(freedom) * math.sqrt(_variance(bare))
    return replace(bare, low=value - half, high=value + half)


def with_pooled_error(groups: Sequence[Estimate]) -> list[Estimate]:
    """The means, with no interval narrower than the scatter within all of them would make it.

    Ratings pile up on one value, so the people of a small group may agree by chance, and seem to have no error.
    """
    counts = [len(group.clusters) for group in groups]
    if (freedom := sum(counts) - len(groups)) < 1:
        return list(groups)
    scatter = sum(_variance(group) * count * (count - 1) for group, count in zip(groups, counts, strict=True)) / freedom
    widened = []
    for group, count in zip(groups, counts, strict=True):
        if group.value is not None and group.high is not None and (count < FEW_TO_AGREE or group.high == group.value):
            half = max(group.high - group.value, _t(freedom) * math.sqrt(scatter / count))
            group = replace(group, low=group.value - half, high=group.value + half)
        widened.append(group)
    return widened


def exactly(value: float) -> Estimate:
    """A known number, to set an estimate against."""
    return Estimate(value, value, value)


def contrast(weights: Sequence[float], parts: Sequence[Estimate]) -> Estimate:
    """A weighted sum of estimates: a difference, an interaction, or an unweighted mean of slices."""
    n = sum(part.n for part in parts)
    if not parts or any(part.value is None for part in parts):
        return Estimate(n=n)
    scale, values = np.array(weights, float), np.array([part.value for part in parts], float)
    value = math.fsum(scale * values)
    if any(part.low is None for part in parts):
        return Estimate(value, n=n)
    codes, shares = _aligned(parts)
    correlation = _correlation(shares, min(len(part.clusters) for part in parts))
    below = values - np.array([part.low for part in parts], float)
    above = np.array([part.high for part in parts], float) - values
    down, up = (scale * np.where(scale > 0, one, other) for one, other in ((below, above), (above, below)))
    fall, rise = (math.sqrt(max(side @ correlation @ side, 0)) for side in (down, up))
    p = _p_value(abs(value), fall if value > 0 else rise, len(codes))
    return Estimate(value, value - fall, value + rise, n, p, codes, scale @ shares)


def difference(first: Estimate, second: Estimate) -> Estimate:
    return contrast((1, -1), (first, second))


def average(parts: Sequence[Estimate]) -> Estimate:
    """The unweighted mean of several estimates."""
    return contrast([1 / len(parts) for _ in parts], parts)


def one_of_many(gap: Estimate, count: int) -> Estimate:
    """A gap that was picked from so many, with an interval and a p-value that hold for all at once (Bonferroni)."""
    if gap.value is None or gap.low is None or gap.high is None:
        return gap
    wider = _t(len(gap.clusters) - 1, ALPHA / count) / _t(len(gap.clusters) - 1)
    low, high = (gap.value + wider * (end - gap.value) for end in (gap.low, gap.high))
    return replace(gap, low=low, high=high, p=None if gap.p is None else min(1.0, count * gap.p))


def standard_errors(alpha: float) -> float:
    """How many of them a true gap must span to be found with probability POWER."""
    return float(special.ndtri(1 - alpha / 2) + special.ndtri(POWER))


def detectable(gap: Estimate, alpha: float = ALPHA) -> float | None:
    """The true gap that a test at this level finds with probability POWER, given the noise in this one."""
    if gap.low is None or gap.high is None:
        return None
    return standard_errors(alpha) * (gap.high - gap.low) / 2 / Z


def standard_error(estimate: Estimate) -> float | None:
    """What more clusters would shrink: the interval, less its allowance for few. None where no cluster varies."""
    if estimate.low is None or estimate.high is None or (variance := _variance(estimate)) < 1e-24:
        return None
    return max(math.sqrt(variance), (estimate.high - estimate.low) / 2 / _t(len(estimate.clusters) - 1))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """P-values corrected for being tested together."""
    ranked = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, place) in enumerate(ranked):
        corrected[place] = highest = min(1.0, max(highest, p * (len(ranked) - rank)))
    return corrected


def _variance(estimate: Estimate) -> float:
    count = len(estimate.clusters)
    return float(estimate.influence @ estimate.influence) * count / max(count - 1, 1)


def _influences(
    values: ArrayLike, clusters: Clusters, weights: Column | None, centres: Column | None
) -> tuple[float | None, Column, Clusters, Column]:
    """The mean of the known values, and for each of them its share of the error, its cluster and its weight."""
    numbers = np.asarray(values, dtype=np.float64)
    known = ~np.isnan(numbers)
    numbers, clusters = numbers[known], clusters[known]
    if not len(numbers):
        return None, numbers, clusters, numbers
    weights = np.ones(len(numbers)) if weights is None else weights[known]
    total = math.fsum(weights.tolist())
    value = math.fsum((weights * numbers).tolist()) / total
    errors = numbers - (value if centres is None else centres[known])
    return value, errors * weights / total, clusters, weights / total


def _clustered(value: float, influence: Column, clusters: Clusters, weights: Column) -> tuple[Estimate, float, float]:
    """The estimate without its interval, its effective number of clusters (Kish), and its degrees of freedom."""
    codes, first, place, sizes = np.unique(clusters, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(first)  # codes differ from one process to the next, and the order of a sum must not
    codes, sizes = codes[order], sizes[order]
    shares, squares, leverage = (
        np.bincount(place, column).astype(np.float64)[order] for column in (influence, influence**2, weights)
    )
    effective = 1 / float(leverage @ leverage)
    if len(codes) > 1 and shares.any():
        # The jackknife, since a large cluster pulls the estimate towards itself, and so hides its own error.
        jackknife = shares * (1 - 1 / len(codes)) / (1 - leverage)
        # That rests on the largest few clusters, so it is averaged with what the average cluster's correlation implies.
        pairs = sizes * (sizes - 1)
        product = ((shares**2 - squares) / pairs.clip(1)).sum() / max((pairs > 0).sum(), 1)
        typical = max(squares.sum() + pairs.sum() * product, 0)
        shares = jackknife * math.sqrt((1 + typical / (jackknife @ jackknife)) / 2)
    # A few large clusters count as few, unless the small ones also show how alike a cluster's answers are.
    freedom = max(effective, int((sizes > 1).sum())) - 1
    return Estimate(value, n=len(clusters), clusters=codes, influence=shares), effective, freedom


def _t(freedom: float, alpha: float = ALPHA) -> float:
    return float(special.stdtrit(max(freedom, 1), 1 - alpha / 2))


def _aligned(parts: Sequence[Estimate]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """All the clusters, and a row of shares for each estimate."""
    codes, first, place = np.unique(np.concatenate([part.clusters for part in parts]), True, True)
    shares = np.zeros((len(parts), len(codes)))
    rows = np.repeat(np.arange(len(parts)), [len(part.clusters) for part in parts])
    shares[rows, place] = np.concatenate([part.influence for part in parts])
    order = np.argsort(first)
    return codes[order], shares[:, order]


def _correlation(shares: NDArray[np.float64], clusters: int) -> NDArray[np.float64]:
    lengths = np.linalg.norm(shares, axis=1, keepdims=True)
    unit = shares / np.where(lengths > 1e-15, lengths, np.inf)
    # Shrunk by one cluster's worth: that two slices agree on a few images does not prove them equal.
    correlation: NDArray[np.float64] = unit @ unit.T * (clusters / (clusters + 1))
    np.fill_diagonal(correlation, 1)
    return correlation


def _p_value(size: float, margin: float, clusters: int) -> float:
    """The p-value that agrees with the interval: 0.05 where its end touches zero."""
    if margin == 0:
        return float(size == 0)
    freedom = max(clusters - 1, 1)
    return float(2 * special.stdtr(freedom, -size / margin * _t(freedom)))
