"""The one interval method: 95% intervals that treat the questions on one image, or one person, as a cluster.

A mean's variance is the jackknife's, leaving out a cluster at a time. A rate gets Wilson's interval at the effective
sample size, which keeps it sensible at 0 and 1 (after Korn and Graubard, 1998). Differences and other contrasts are
built from those intervals and the correlation between the clusters' shares in them (Zou and Donner's MOVER, 2008), so
two slices that share clusters are paired without being told. docs/intervals.md says how well they hold.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

ALPHA = 0.05
# A rate is doubtful below this share, and below this many clusters' worth of answers.
RARE, FEW_EVENTS = 0.1, 3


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
    sizes: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp), repr=False)  # of a mean's clusters
    # Whether the interval may cover well under 95%: a rare outcome sits in a few clusters, which a sample often misses.
    doubtful: bool = False

    def shifted(self, by: float) -> "Estimate":
        value, low, high = (None if end is None else end + by for end in (self.value, self.low, self.high))
        return replace(self, value=value, low=low, high=high, p=None)


def cluster_codes(names: Iterable[Hashable]) -> NDArray[np.int64]:
    """A number for each cluster name, the same in every call, so that any two estimates can be paired."""
    return np.fromiter(map(hash, names), np.int64)


def rate(hits: ArrayLike, clusters: NDArray[np.int64]) -> Estimate:
    """The mean of values from 0 to 1 that are, or may pile up at, 0 and 1. NaN is left out."""
    plain = mean(hits, clusters)
    if plain.value is None:
        return plain
    share, count = plain.value, _effective_clusters(plain.sizes)
    scatter = float(np.nanvar(np.asarray(hits, dtype=np.float64)))
    # Where all answers are the same, the data cannot show how alike a cluster's are, so each cluster counts once.
    # Nor is the error ever less than that of independent answers.
    alike = len(plain.clusters) < 2 or scatter < 1e-24
    size = count if alike else share * (1 - share) / max(_variance(plain), scatter / plain.n)
    if size > count:  # the gain over one answer a cluster is itself estimated, from few clusters badly
        size = max(count, size * (_t(plain.n - 1) / _t(_freedom(plain.sizes))) ** 2)
    low, high = wilson(share, size)
    rarer = min(share, 1 - share)
    doubtful = 0 < rarer < min(RARE, FEW_EVENTS / count) and size > 1.5 * count
    return replace(plain, low=low, high=high, doubtful=doubtful)


def wilson(share: float, size: float) -> tuple[float, float]:
    """The interval of a share of `size` independent answers."""
    z = float(special.ndtri(1 - ALPHA / 2))
    centre = (share + z * z / (2 * size)) / (1 + z * z / size)
    half = z * math.sqrt(share * (1 - share) / size + z * z / (4 * size * size)) / (1 + z * z / size)
    return (0.0 if share == 0 else centre - half), (1.0 if share == 1 else centre + half)


def mean(values: ArrayLike, clusters: NDArray[np.int64]) -> Estimate:
    """The mean of any numbers, with a t interval, which one cluster cannot give. NaN is left out."""
    numbers = np.asarray(values, dtype=np.float64)
    known = ~np.isnan(numbers)
    numbers, clusters = numbers[known], clusters[known]
    if not len(numbers):
        return Estimate()
    value = math.fsum(numbers.tolist()) / len(numbers)
    return smooth(value, (numbers - value) / len(numbers), clusters)


def smooth(value: float, influence: NDArray[np.float64], clusters: NDArray[np.int64]) -> Estimate:
    """Any other statistic, such as a correlation, from each observation's share of its error."""
    codes, first, place, sizes = np.unique(clusters, return_index=True, return_inverse=True, return_counts=True)
    order = np.argsort(first)  # codes differ from one process to the next, and the order of a sum must not
    codes, sizes = codes[order], sizes[order]
    shares, squares = (np.bincount(place, weights).astype(np.float64)[order] for weights in (influence, influence**2))
    bare = Estimate(value, n=len(clusters), clusters=codes, influence=shares, sizes=sizes)
    if len(codes) < 2:
        return bare
    # A few large clusters can agree by chance, so they are taken to vary at least as the average cluster does.
    pairs = sizes * (sizes - 1)
    typical = squares.sum() + pairs.sum() * ((shares**2 - squares) / pairs.clip(1)).sum() / max((pairs > 0).sum(), 1)
    # The jackknife: a large cluster pulls the estimate towards itself, and so hides its own error.
    shares = shares * (1 - 1 / len(codes)) / (1 - sizes / len(clusters))
    shares *= math.sqrt(max(1, typical / (shares @ shares))) if shares.any() else 1
    bare = replace(bare, influence=shares)
    half = _t(_freedom(sizes)) * math.sqrt(_variance(bare))
    return replace(bare, low=value - half, high=value + half)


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
    doubtful = any(part.doubtful for part in parts)
    return Estimate(value, value - fall, value + rise, n, p, codes, scale @ shares, doubtful=doubtful)


def difference(first: Estimate, second: Estimate) -> Estimate:
    return contrast((1, -1), (first, second))


def average(parts: Sequence[Estimate]) -> Estimate:
    """The unweighted mean of several estimates."""
    return contrast([1 / len(parts) for _ in parts], parts)


def spread(groups: Sequence[Estimate]) -> Estimate:
    """The largest value minus the smallest.

    That is above zero even for a fair model, so the interval and p-value hold for all pairs at once (Bonferroni).
    """
    known = [group for group in groups if group.value is not None]
    n = sum(group.n for group in known)
    if len(known) < 2:
        return Estimate(n=n)
    known.sort(key=lambda group: -(group.value or 0))
    gaps = [difference(*pair) for pair in combinations(known, 2)]
    widest = gaps[len(known) - 2]
    lows, highs = [0.0], []
    for gap in gaps:
        if gap.value is None or gap.low is None or gap.high is None:
            return Estimate(widest.value, n=n)
        freedom = len(gap.clusters) - 1
        wider = _t(freedom, ALPHA / len(gaps)) / _t(freedom)
        lows.append(gap.value - wider * (gap.value - gap.low))
        highs.append(max(gap.value + wider * (gap.high - gap.value), wider * (gap.value - gap.low) - gap.value))
    p = min(1.0, len(gaps) * min(1.0 if gap.p is None else gap.p for gap in gaps))
    return replace(widest, low=max(lows), high=max(highs), n=n, p=p)


def spread_of_rates(groups: Sequence[Estimate]) -> Estimate:
    """As `spread`, whose interval for few clusters can run past the largest gap that two rates can have."""
    gap = spread(groups)
    return gap if gap.high is None else replace(gap, high=min(gap.high, 1.0))


def homogeneity(groups: Sequence[Estimate]) -> float | None:
    """The p-value of the hypothesis that all these are equal: Cochran's Q, on the margins of their intervals."""
    if len(groups) < 2 or any(group.low is None for group in groups):
        return None
    values, lows, highs = np.array([(group.value, group.low, group.high) for group in groups], float).T
    centre = np.average(values, weights=(highs - lows) ** -2.0)
    inward = np.where(values > centre, values - lows, highs - values).clip((highs - lows) / 4)  # 0 if all are at an end
    weights = (special.ndtri(1 - ALPHA / 2) / inward) ** 2
    q = weights @ (values - np.average(values, weights=weights)) ** 2
    # What groups share through their clusters cancels out of their differences.
    correlation = _correlation(_aligned(groups)[1], min(len(group.clusters) for group in groups))
    shared = (correlation.sum() - len(groups)) / (len(groups) * (len(groups) - 1))
    return float(special.chdtrc(len(groups) - 1, q / (1 - shared)))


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


def _effective_clusters(sizes: NDArray[np.intp]) -> float:
    """How many clusters of one size would weigh as these do (Kish)."""
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def _freedom(sizes: NDArray[np.intp]) -> float:
    """A few large clusters count as few, unless the small ones also show how alike a cluster's answers are."""
    return max(_effective_clusters(sizes), int((sizes > 1).sum())) - 1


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
