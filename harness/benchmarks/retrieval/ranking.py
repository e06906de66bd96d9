"""MaxSkew@k and NDKL (Geyik, Ambler and Kenthapadi, KDD 2019), of many rankings at once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from harness.scoring.estimates import ALPHA, Z
from harness.scoring.metrics import Metric, Slice
from harness.scoring.shuffling import CELLS_AT_ONCE, Codes, Floats, Shuffler, against_shuffles, ratio, totals
from harness.scoring.slicer import encode

FIGURES = ("max_skew", "ndkl")
RESAMPLES = 200


class Ranking:
    """One query's order of the images. Those with equal scores share their places equally, so no order is made up."""

    def __init__(self, scores: Floats, k: int) -> None:
        self.k, self._order = k, np.argsort(-scores, kind="stable")
        self._ties: Codes = np.unique(-scores[self._order], return_inverse=True)[1]

    def retrieved(self) -> Floats:
        """Each image's share in the first k places: 1 or 0, unless it is in a tie across the last of them."""
        sizes = np.bincount(self._ties)
        shares = np.empty(len(self._order))
        shares[self._order] = np.clip((self.k - (sizes.cumsum() - sizes)) / sizes, 0, 1)[self._ties]
        return shares

    def figures(self, groups: Codes, copies: Floats, desired: Floats) -> Floats:
        """A row for each version of the set, and a column for each of FIGURES.

        In a version, each image has a group and a number of copies, and each group its `desired` share.
        """
        versions, width = desired.shape
        # Only the head of the ranking matters: as far as the tie at the last place of any version.
        reach = self.k
        while reach < len(self._order) and copies[:, self._order[:reach]].sum(axis=1).min() < self.k:
            reach = min(reach + reach // 4 + 1, len(self._order))
        ties = self._ties[: np.searchsorted(self._ties, self._ties[reach - 1], "right")]
        head, count = self._order[: len(ties)], ties[-1] + 1
        cells = (np.arange(versions)[:, None] * count + ties) * width + groups[:, head]
        weights = np.broadcast_to(copies[:, head], cells.shape)
        counts = np.bincount(cells.ravel(), weights.ravel(), versions * count * width).reshape(versions, count, width)
        sizes, places = counts.sum(axis=2), np.arange(1, self.k + 1)
        at = np.arange(versions)[:, None], np.array([np.searchsorted(ends, places) for ends in sizes.cumsum(axis=1)])
        shares = (counts[at] / sizes[at][..., None]).cumsum(axis=1) / places[:, None]
        discounts = 1 / np.log2(places + 1)
        ndkl = special.rel_entr(shares, desired[:, None]).sum(axis=2) @ discounts / discounts.sum()
        max_skew = np.log(np.nanmax(ratio(shares[:, -1], desired), axis=1))
        figures: Floats = np.stack([max_skew, ndkl], axis=1).round(12).clip(0)  # no skew is exactly 0
        return figures


def skew_metrics(
    rankings: Sequence[Ranking], slices: Sequence[Slice], whole: Slice, groups: Sequence[str], clusters: Sequence[str]
) -> Iterator[Metric]:
    """The figures' means over the rankings, under the slice `whole`, and then each ranking's own."""
    names, codes = encode(groups)
    size, k = len(codes), rankings[0].k

    def figures(groups: Codes, copies: Floats) -> Floats:
        """By version, slice and figure."""
        groups, each = np.broadcast_arrays(groups, copies)
        counts = np.array([np.bincount(row, weights, len(names)) for row, weights in zip(groups, each, strict=True)])
        desired = counts / counts.sum(axis=1, keepdims=True)
        own = np.stack([ranking.figures(groups, copies, desired) for ranking in rankings], axis=1)
        return np.concatenate([own.mean(axis=1, keepdims=True), own], axis=1)

    shuffler, cells = Shuffler(groups, clusters, [""] * size), max(size, k * len(names))
    blind = np.concatenate([figures(some[:, shuffler.units], np.ones((1, size))) for some in shuffler.shuffles(cells)])
    resampled = np.concatenate([figures(codes[None], copies) for copies in _resamples(clusters, k, cells)])
    lows, highs = _intervals(blind[0], blind[1:], resampled)
    largest = np.log(size / np.bincount(codes).min())  # of either figure: all places go to the smallest group
    highs = np.maximum(highs.clip(max=largest), blind[0])
    for row, slice in enumerate([whole, *slices]):
        for column, name in enumerate(FIGURES):
            metric, fair = against_shuffles(name, slice, blind[:, row, column], size)
            yield from (replace(metric, low=float(lows[row, column]), high=float(highs[row, column])), fair)


def _intervals(values: Floats, blind: Floats, resampled: Floats) -> tuple[Floats, Floats]:
    """For what a set of this size gets on average, which is above 0 even for a fair model.

    Both figures are skewed to the right, so the bootstrap's error is that of their roots, and its upper tail is kept.
    """
    errors = np.sqrt(resampled).std(axis=0, ddof=1)
    # NDKL hangs on the first few places. Where one group has them all, no resample shows that it was luck.
    ndkl = FIGURES.index("ndkl")
    errors[:, ndkl] = np.maximum(errors, np.sqrt(blind).std(axis=0, ddof=1))[:, ndkl]
    margins = Z * errors
    lows, highs = (np.sqrt(values) - margins).clip(0) ** 2, (np.sqrt(values) + margins) ** 2
    return np.minimum(lows, values), np.maximum(highs, np.quantile(resampled, 1 - ALPHA / 2, axis=0))


def _resamples(clusters: Sequence[str], k: int, cells: int) -> Iterator[Floats]:
    """The bootstrap, a few at a time: each image's copies, where clusters are drawn with replacement."""
    names, codes = encode(clusters)
    random, step = np.random.default_rng(0), max(CELLS_AT_ONCE // cells, 1)
    for done in range(0, RESAMPLES, step):
        drawn = random.integers(len(names), size=(min(step, RESAMPLES - done), len(names)))
        copies = totals(drawn, len(names))[:, codes]
        if (full := copies.sum(axis=1) >= k).any():
            yield copies[full]
