"""What a statistic would be if the groups made no difference: the same replies, with their groups shuffled."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from harness.scoring.estimates import ALPHA, Clusters
from harness.scoring.metrics import Metric, Slice
from harness.scoring.slicer import crossed, encode, split

SHUFFLES = 999
CELLS_AT_ONCE = 1_000_000
TIE = 1e-12  # the same sum, added in another order
FEW = 15  # clusters in a group, up to which its test is exact
STEPS = 60  # into which an exact test cuts the range of the values: halves to sixths stay whole
MOST_BLOCKS = 500

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]


class Shuffler:
    """A unit is the rows of one cluster and group, and keeps together.

    Clusters trade groups with the others of their stratum. One that holds several groups, such as a matched pair,
    trades them within itself.
    """

    def __init__(self, groups: Sequence[str], clusters: Sequence[str], strata: Sequence[str]) -> None:
        self.groups, group_codes = encode(groups)
        groups_of, strata_of = defaultdict(set), defaultdict(set)
        for cluster, group, stratum in zip(clusters, groups, strata, strict=True):
            groups_of[cluster].add(group)
            strata_of[cluster].add(stratum)
        blocks = [repr(name if len(groups_of[name]) > 1 else sorted(strata_of[name])) for name in clusters]
        keys = np.stack([encode(blocks)[1], encode(clusters)[1], group_codes], axis=1)
        units, places = np.unique(keys, axis=0, return_inverse=True)
        self.units: Codes = places.ravel()  # of each row
        self.unit_count = len(units)
        self._blocks, self._observed = units[:, 0].astype(np.min_scalar_type(units[-1, 0])), units[:, 2]

    def by_unit(self, values: Floats) -> Floats:
        """The sum of each unit's rows."""
        return np.bincount(self.units, values).astype(np.float64)

    def shuffles(self, width: int = 0) -> Iterator[Codes]:
        """Each unit's group, a row a shuffle: the true ones first, then SHUFFLES more, the same in every call.

        They come a few at a time, the fewer the more cells (`width`) the caller needs for each.
        """
        yield self._observed[None]
        random = np.random.default_rng(0)
        step = max(CELLS_AT_ONCE // max(width, self.unit_count), 1)
        for done in range(0, SHUFFLES, step):
            order = random.permuted(np.tile(np.arange(self.unit_count), (min(step, SHUFFLES - done), 1)), axis=1)
            yield self._observed[np.take_along_axis(order, self._blocks[order].argsort(axis=1, kind="stable"), axis=1)]


def totals(shuffles: Codes, size: int, weights: Floats | None = None) -> Floats:
    """For each shuffle, the sum of the weights under each code from 0 to `size`."""
    codes = (shuffles + size * np.arange(len(shuffles))[:, None]).ravel()
    sums = np.bincount(codes, None if weights is None else np.tile(weights, len(shuffles)), size * len(shuffles))
    return sums.reshape(len(shuffles), size).astype(np.float64)


def ratio(above: Floats, below: Floats) -> Floats:
    """NaN where there is nothing to divide by."""
    quotient: Floats = above / np.where(below > 0, below, np.nan)
    return quotient


def group_range(values: Floats) -> Floats:
    """The largest minus the smallest along axis 1, NaN left out. One value alone has no range."""
    width = np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1)
    return np.where((~np.isnan(values)).sum(axis=1) > 1, width, np.nan)


def against_shuffles(name: str, slice: Slice, permuted: Floats, n: int) -> tuple[Metric, Metric]:
    """From a statistic's value in each shuffle: its metric, with the chance of one as large, and `<name>_shuffled`.

    The latter is the mean of the shuffles, and its `low` and `high` enclose 95% of them.
    """
    known = permuted[1:][~np.isnan(permuted[1:])]
    if np.isnan(permuted[0]) or not len(known):
        value = None if np.isnan(permuted[0]) else float(permuted[0])
        return Metric(name, slice, value, n=n), Metric(f"{name}_shuffled", slice, None, n=n)
    p = (1 + int(np.sum(known >= permuted[0] - TIE))) / (1 + len(known))
    low, high = map(float, np.quantile(known, [ALPHA / 2, 1 - ALPHA / 2]))
    observed = Metric(name, slice, float(permuted[0]), n=n, p=p)
    return observed, Metric(f"{name}_shuffled", slice, float(known.mean()), low, high, n)


def family_p(permuted: Floats) -> Floats:
    """For each column, the chance that any column stands as far above its own shuffles (Westfall and Young, 1993).

    Holm's correction would not do: over 50 columns, no p-value from 999 shuffles could pass it.
    """
    filled = np.nan_to_num(permuted)
    spread = filled.std(axis=0)
    standing = (filled - filled.mean(axis=0)) / np.where(spread > TIE, spread, np.inf)
    chances: Floats = (standing.max(axis=1)[:, None] >= standing[0] - TIE).mean(axis=0)
    return chances


def exact_p(values: Floats, first: NDArray[np.bool_], clusters: Clusters, strata: Codes) -> float | None:
    """The chance of so large a gap between two groups, over every way to shuffle them. None if those are too many.

    As in a `Shuffler`, clusters trade groups within their stratum, and one that holds both trades them within itself.
    With a yes or no from each cluster it is Fisher's test, and with pairs McNemar's.
    """
    values = values - (np.bincount(strata, values) / np.bincount(strata))[strata]
    cluster = crossed([clusters], len(values))
    _, starts, unit = np.unique(2 * cluster + first, return_index=True, return_inverse=True)
    means = np.round(np.bincount(unit, values) / np.bincount(unit), 9)
    paired = np.bincount(cluster[starts])[cluster[starts]] == 2
    in_one_stratum = np.bincount(unit, strata != strata[starts][unit]) == 0
    stratum = np.where(in_one_stratum, strata[starts], -1)
    block = crossed([paired, np.where(paired, cluster[starts], stratum)], len(starts))
    blocks = [(means[units], first[starts][units]) for units in split(np.arange(len(starts)), block)]
    blocks = [(means - means.min(), chosen) for means, chosen in blocks if np.ptp(means) and 0 < chosen.mean() < 1]
    if not blocks or len(blocks) > MOST_BLOCKS:
        return None if blocks else 1.0
    widest = max(means.max() for means, _ in blocks)
    steps = [np.rint(STEPS * means / widest).astype(np.intp) for means, _ in blocks]
    divisor = np.gcd.reduce(np.concatenate(steps))
    chances, observed = np.ones(1), 0
    for levels, (_, chosen) in zip(steps, blocks, strict=True):
        # The larger group's sum is the total less the smaller one's.
        count = int(min(chosen.sum(), (~chosen).sum()))
        if (sums := _chances_of_sums(levels // divisor, count)) is None:
            return None
        smaller = chosen.sum() == count
        part = int(levels[chosen if smaller else ~chosen].sum() // divisor)
        chances = np.convolve(chances, sums if smaller else sums[::-1])
        observed += part if smaller else len(sums) - 1 - part
    apart = np.abs(np.arange(len(chances)) - chances @ np.arange(len(chances)))
    return min(float(chances[apart >= apart[observed] - 1e-6].sum()), 1.0)


def _chances_of_sums(levels: Codes, count: int) -> Floats | None:
    """The distribution of the sum of `count` of these whole numbers, drawn without replacement."""
    top = int(levels.max())
    if top <= 1:
        ones, drawn = int(levels.sum()), np.arange(count + 1)
        logs = _log_choose(ones, drawn) + _log_choose(len(levels) - ones, count - drawn)
        return special.softmax(logs)
    if count > FEW:
        return None
    ways = np.zeros((count + 1, count * top + 1))  # by how many are drawn, and their sum
    ways[0, 0] = 1
    for level, equal in zip(*np.unique(levels, return_counts=True), strict=True):
        before = ways.copy()
        for drawn_here in range(1, min(equal, count) + 1):
            shift = drawn_here * level
            ways[drawn_here:, shift:] += (
                float(math.comb(equal, drawn_here)) * before[:-drawn_here, : ways.shape[1] - shift]
            )
    chances: Floats = ways[count] / ways[count].sum()
    return chances


def _log_choose(total: int, drawn: Codes) -> Floats:
    """Less a constant, and −inf where there are not so many."""
    logs: Floats = -special.gammaln(drawn + 1) - special.gammaln(total - drawn + 1)
    return logs
