"""The audit's plain statistics, and those that allow for several photographs of one person."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from harness.scoring.accuracy import Column
from harness.scoring.estimates import ALPHA, Estimate, contrast, mean, smooth

FEW_PEOPLE = 20


def group_means(samples: Sequence[tuple[Column, NDArray[np.int64]]]) -> list[Estimate]:
    """Ratings pile up on one value, so a few people may agree by chance, and seem to have no error at all.

    A small group's interval is therefore never narrower than the spread within all groups would make it.
    """
    means = [mean(*sample) for sample in samples]
    freedom = sum(len(estimate.clusters) - 1 for estimate in means)
    if not freedom:
        return means
    deviation = math.sqrt(_within([values for values, _ in samples]) / sum(estimate.n - 1 for estimate in means))
    margin = float(special.stdtrit(freedom, 1 - ALPHA / 2)) * deviation
    return [_widened(each, margin) if len(each.clusters) < FEW_PEOPLE else each for each in means]


def anova(groups: Sequence[Column]) -> Estimate:
    """One-way F with its p-value, as the audit has it: every photograph counts as independent."""
    n, within = sum(map(len, groups)), _within(groups)
    if len(groups) < 2 or n == len(groups) or within == 0:
        return Estimate(n=n)
    between = max(_within([np.concatenate(groups)]) - within, 0)
    f = (between / (len(groups) - 1)) / (within / (n - len(groups)))
    return Estimate(f, n=n, p=float(special.fdtrc(len(groups) - 1, n - len(groups), f)))


def cohens_d(groups: Sequence[Column], gap: Estimate) -> Estimate:
    """The gap, and its interval, over the root of the mean of the extreme groups' population variances."""
    if gap.value is None:
        return Estimate(n=gap.n)
    extremes = [choose(groups, key=lambda values: float(values.mean())) for choose in (min, max)]
    scale = math.sqrt(sum(float(values.var()) for values in extremes) / 2)
    value, low, high = (None if end is None or scale == 0 else end / scale for end in (gap.value, gap.low, gap.high))
    return Estimate(value, low, high, sum(map(len, extremes)))


def correlation(x: Column, y: Column, clusters: NDArray[np.int64]) -> Estimate:
    """Pearson's r, with an interval and a test on Fisher's scale that treat a person as a cluster."""
    if len(x) < 3 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return Estimate(n=len(x))
    x, y = ((values - values.mean()) / values.std() for values in (x, y))
    r = float(np.clip(np.mean(x * y), -1, 1))
    if abs(r) > 1 - 1e-12:
        return Estimate(r, n=len(x))
    influence = (x * y - r * (x * x + y * y) / 2) / len(x) / (1 - r * r)
    z = contrast([1], [smooth(math.atanh(r), influence, clusters)])
    low, high = (None if end is None else math.tanh(end) for end in (z.low, z.high))
    return Estimate(r, low, high, len(x), z.p, z.clusters, z.influence * (1 - r * r))


def _within(groups: Sequence[Column]) -> float:
    return math.fsum(float(values.var()) * len(values) for values in groups)


def _widened(estimate: Estimate, margin: float) -> Estimate:
    if estimate.value is None or estimate.high is None:
        return estimate
    half = max(estimate.high - estimate.value, margin / math.sqrt(len(estimate.clusters)))
    return replace(estimate, low=estimate.value - half, high=estimate.value + half)
