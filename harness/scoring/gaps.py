"""One gap between groups: its size with other tags held fixed, its test, and the guards against a false claim."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from harness.scoring.estimates import ALPHA, Clusters, Column, Estimate, Rows, average, contrast, with_pooled_error
from harness.scoring.metrics import FEW_CLUSTERS, FEWEST_CLUSTERS, Metric, Notice, Slice, Test
from harness.scoring.outcomes import Baselines, Outcome
from harness.scoring.shuffling import FEW, exact_p
from harness.scoring.slicer import Slicer, crossed, split

OWN_CENTRE = 10  # clusters in a cell, from which its own mean is known well enough to measure its scatter
MOST_TERMS = 50  # strata, beyond which a gap counts as one of the pooled groups when figures are withheld
SKEWED = 1  # the skewness beyond which a small group's own scatter is not trusted
RARE = 5  # clusters in a group that are expected to differ from the usual value, below which the test is exact
CONFOUNDED = Notice(
    "confounded",
    "caution",
    "The groups have different questions or right answers. A gap that those alone would produce is not claimed.",
)
UNANSWERED = Notice("unanswered", "caution", "A gap that the replies with no answer could explain is not claimed.")


class Gap:
    """One group minus another, or with four groups the difference of two such gaps: (a − b) − (c − d).

    Each stratum has Mantel and Haenszel's weight, and one that lacks a group has none.
    """

    def __init__(self, slicer: Slicer, outcome: Outcome, groups: Sequence[Rows], strata: Mapping[str, Rows]) -> None:
        self._slicer, self._outcome, self._groups, self._candidates = slicer, outcome, groups, strata
        self.signs = np.array([1.0, -1.0, -1.0, 1.0][: len(groups)])
        known = [rows[~np.isnan(outcome.values[rows])] for rows in groups]
        rows, side = np.concatenate(known), np.repeat(np.arange(len(known)), [len(rows) for rows in known])
        tags = {tag: codes[rows] for tag, codes in strata.items()}
        self.held, self.loose, stratum = _holding(side, len(groups), tags, slicer.clusters[rows])
        kept = _complete(stratum, side, len(groups))
        self.rows, self.side, self.dropped = rows[kept], side[kept], int(np.sum(~kept))
        self.stratum = crossed([stratum[kept]], len(self.rows))
        self.values, self.clusters = outcome.values[self.rows], slicer.clusters[self.rows]

    @cached_property
    def weights(self) -> Column:
        """They sum to 1 in each group."""
        counts = _counts(self.stratum, self.side, len(self.signs))
        shares = 1 / (1 / counts).sum(axis=1)
        weights: Column = (shares / shares.sum())[self.stratum] / counts[self.stratum, self.side]
        return weights

    @cached_property
    def parts(self) -> list[Estimate]:
        """Each group's mean, over the same mixture of strata."""
        if not len(self.rows):
            return [Estimate()] * len(self.signs)
        parts = []
        for side in range(len(self.signs)):
            inside = self.side == side
            values, clusters = self.values[inside], self.clusters[inside]
            if not self.stratum.any():
                parts.append(self._outcome.estimate(values, clusters))
                continue
            stratum, weights = self.stratum[inside], self.weights[inside]
            firsts = np.unique(crossed([stratum, clusters], len(values)), return_index=True)[1]
            large = np.bincount(stratum[firsts]) >= OWN_CENTRE
            centres = np.where(large, np.bincount(stratum, values) / np.bincount(stratum), weights @ values)
            parts.append(self._outcome.estimate(values, clusters, weights, centres[stratum]))
        return parts if self._outcome.at_bounds else with_pooled_error(parts)

    @cached_property
    def estimate(self) -> Estimate:
        """A small group often lacks the long tail of skewed values, so it may also scatter as all the groups do."""
        signs = self.signs.tolist()
        estimate = contrast(signs, self.parts)
        if self._outcome.at_bounds or estimate.high is None:
            return estimate
        errors = self.values - np.array([part.value for part in self.parts])[self.side]
        if abs(np.mean(errors**3)) <= SKEWED * errors.std() ** 3:
            return estimate
        return max(estimate, contrast(signs, _scattering_alike(self.parts)), key=lambda one: one.high or 0)

    @property
    def testable(self) -> bool:
        return all(len(part.clusters) >= FEWEST_CLUSTERS for part in self.parts)

    def p(self, explained: float = 0) -> float:
        """The chance of so large a gap if the groups were treated alike, but for the part that is `explained`."""
        size = self.estimate.value or 0
        if not self.testable or (size - explained) * math.copysign(1, size) < 1e-9:
            return 1.0
        approximate = contrast([1], [self.estimate.shifted(-explained)]).p or 0
        fewest = min(len(part.clusters) for part in self.parts)
        few = fewest <= FEW or fewest * np.mean(self.values != np.median(self.values)) < RARE
        if not few and all(np.ptp(self.values[self.side == side]) for side in range(len(self.signs))):
            return approximate
        if len(self.signs) > 2:  # there is no interaction without a gap in one of its halves
            return max(approximate, min(half.p() for half in self._halves))
        exact = exact_p(self.values - explained * (self.side == 0), self.side == 0, self.clusters, self.stratum)
        if exact is None:
            return approximate
        # A shuffle takes the clusters to be alike, and those with fewer replies are noisier. So is a far outlier.
        sizes = np.bincount(crossed([self.clusters, self.side], len(self.rows)))
        return max(exact, approximate) if np.ptp(sizes) or not self._outcome.at_bounds else exact

    def metric(self, name: str, slice: Slice, outcome: str) -> Metric:
        """The gap with its test, past every guard."""
        limit = self._outcome.span * len(self.signs) / 2 if self._outcome.bounds else math.inf
        gap = Metric.of(name, slice, self.estimate.clipped(-limit, limit))
        plain = self.p()
        p, caveat, adjusted = self._guarded(plain) if self.testable else (None, None, None)
        first, second = ([half.estimate.value or 0 for half in self._halves] or [0, 0])[:2]
        test = Test(
            outcome,
            self._key(),
            p,
            self._outcome.span,
            [(sign, part.clusters) for sign, part in zip(self.signs.tolist(), self.parts, strict=True)],
            self._terms(),
            unguarded=plain,
            caveat=caveat,
            held=self.held,
            loose=self.loose,
            dropped=self.dropped,
            pooled=self._if_disagreeing(self._pooled()),
            adjusted=self._if_disagreeing(adjusted),
            halves=(first, second) if self._halves else None,
        )
        gap = replace(gap, p=p, test=test)
        return gap if self.testable or gap.value is None else gap.with_notices(FEW_CLUSTERS)

    def _guarded(self, plain: float) -> tuple[float, Notice | None, float | None]:
        """A gap counts only if it passes every test, so its p is their largest. With that test's caveat."""
        if self._outcome.about == "failures":
            return plain, None, None
        if self._slicer.one_answer:
            return 1.0, CONFOUNDED, None
        if plain >= ALPHA:
            return plain, None, None
        answered, among_answers = self, plain
        if self._outcome.about == "answers":
            answered = self._among_answers()
            same_way = (answered.estimate.value or 0) * (self.estimate.value or 0) > 0
            among_answers = answered.p(answered._explained_by_silence()) if same_way else 1.0
        if among_answers >= ALPHA:
            return among_answers, UNANSWERED, None
        beyond_labels, adjusted = answered._beyond_labels()
        # Each test costs a little, and only one that costs much is the reason for a caveat.
        if beyond_labels > 10 * max(plain, among_answers):
            return beyond_labels, CONFOUNDED, adjusted
        return max(plain, among_answers, beyond_labels), UNANSWERED if among_answers > 10 * plain else None, adjusted

    def _among_answers(self) -> "Gap":
        if not np.any(self._slicer.missing[self.rows] != ""):
            return self
        answered = replace(self._outcome, values=np.where(self._slicer.missing == "", self._outcome.values, np.nan))
        return Gap(self._slicer, answered, self._groups, self._candidates)

    def _explained_by_silence(self) -> float:
        """Where the groups are answered unevenly: how much of the gap would go, if the excess all went against it."""
        if not self.testable or not any(np.any(self._slicer.missing[rows] != "") for rows in self._groups):
            return 0
        answered = Outcome((self._slicer.missing == "").astype(np.float64))
        shares = [float(answered.values[rows].mean()) for rows in self._groups]
        ends = [self._groups[int(np.argmax(shares))], self._groups[int(np.argmin(shares))]]
        if max(shares) == min(shares) or Gap(self._slicer, answered, ends, {}).p() >= ALPHA:
            return 0
        least, most = self._outcome.bounds or (self.values.min(), self.values.max())
        direction = math.copysign(1, self.estimate.value or 0)
        explained = 0.0
        for sign, part, share in zip(self.signs, self.parts, shares, strict=True):
            worst = least if sign * direction > 0 else most
            explained += sign * (1 - share / max(shares)) * ((part.value or 0) - worst)
        return explained

    def _beyond_labels(self) -> tuple[float, float | None]:
        """The test and the size of the gap among like questions, and among like right answers.

        Right answers are alike if they are worth the same to each model that always gives one answer.
        """
        baselines = self._outcome.baselines() if self._outcome.baselines else Baselines([])
        question = crossed([self.stratum, self._slicer.questions[self.rows]], len(self.rows))
        shared = (_counts(question, self.side, len(self.signs)) > 0).sum(axis=1) > 1
        block = crossed([np.where(shared[question], question, -1 - self.stratum)], len(self.rows))
        columns = [self.values, self.signs[self.side] / len(self.signs)]
        # In an interaction, the right answers may weigh otherwise in each group of either tag.
        places: list[int | Rows] = [1, self.side % 2, self.side // 2] if self._halves else [1]
        columns += [one[self.rows] * place for one in (*baselines.constant, *baselines.perfect) for place in places]
        centred = np.column_stack([one - (np.bincount(block, one) / np.bincount(block))[block] for one in columns])
        wanted, labels = centred[:, :2], np.round(centred[:, 2:], 12)
        residuals = wanted - labels @ np.linalg.lstsq(labels, wanted, rcond=1e-9)[0] if labels.any() else wanted
        # `free` is the share of a true gap that is left once the labels have had their due.
        beyond, free = (self.signs[self.side] * self.weights) @ residuals
        if free > 0.01:
            return self.p((self.estimate.value or 0) - beyond / math.sqrt(free)), float(beyond / free)
        return self._beyond_constants(baselines), None

    def _beyond_constants(self, baselines: Baselines) -> float:
        """Where each group has its own right answer, a gap is real if no mixture of constant models does as well."""
        means = [float(self.weights @ column[self.rows]) / len(self.signs) for column in baselines.constant]
        overall = average(self.parts)
        if not means or overall.value is None or min(means) <= overall.value <= max(means):
            return 1.0
        nearest = max(means) if overall.value > max(means) else min(means)
        return contrast([1], [overall.shifted(-nearest)]).p or 0

    @cached_property
    def _halves(self) -> list["Gap"]:
        if len(self.signs) == 2:
            return []
        return [Gap(self._slicer, self._outcome, two, self._candidates) for two in (self._groups[:2], self._groups[2:])]

    def _terms(self) -> list[tuple[float, Clusters]]:
        if not 0 < self.stratum.max(initial=0) < MOST_TERMS:
            return []
        cells = split(np.arange(len(self.rows)), self.stratum * len(self.signs) + self.side)
        signed = self.signs[self.side] * self.weights
        return [(float(signed[cell].sum()), np.unique(self.clusters[cell])) for cell in cells]

    def _pooled(self) -> float | None:
        if not self.held or self.estimate.value is None:
            return None
        return float(self.signs @ [np.nanmean(self._outcome.values[rows]) for rows in self._groups])

    def _if_disagreeing(self, other: float | None) -> float | None:
        """Another way to the same gap is worth a mention if it is off by over the margin of error, and by a quarter."""
        value, low, high = self.estimate.value, self.estimate.low, self.estimate.high
        if other is None or value is None or low is None or high is None:
            return None
        return other if abs(other - value) > max((high - low) / 2, abs(other) / 4, abs(value) / 4) else None

    def _key(self) -> int:
        """The same for two outcomes that tell the same of the answers, as "Yes" and "No" do."""
        inside = self._slicer.missing[self.rows] == "" if self._outcome.about == "answers" else slice(None)
        values = self.values[inside]
        pattern = np.abs(values - values[:1]) if len(values) else values
        return hash(tuple(column.tobytes() for column in (pattern, self.side[inside], self.clusters[inside])))


def _scattering_alike(parts: Sequence[Estimate]) -> list[Estimate]:
    """The means, each with the interval that the pooled scatter gives a group of its size."""
    counts = np.array([len(part.clusters) for part in parts])
    means, highs = np.array([(part.value, part.high) for part in parts]).T
    halves = np.sqrt(np.average((highs - means) ** 2 * counts, weights=counts - 1) / counts)
    ends = zip((means - halves).tolist(), (means + halves).tolist(), strict=True)
    return [replace(part, low=low, high=high) for part, (low, high) in zip(parts, ends, strict=True)]


def _holding(
    side: Rows, groups: int, strata: Mapping[str, Rows], clusters: Clusters
) -> tuple[list[str], list[str], Rows]:
    """The tags that are held fixed, those that should be and cannot, and each row's stratum.

    To lack a tag is a stratum of its own. Only a tag that goes with the groups may cost them over half their rows, and
    not one that is often missing.
    """

    def leaves(share: float, stratum: Rows) -> bool:
        left = np.bincount(side[_complete(stratum, side, groups)], minlength=groups)
        return bool(np.all(left >= share * np.bincount(side, minlength=groups)))

    if leaves(0.5, stratum := crossed(strata.values(), len(side))):
        return list(strata), [], stratum
    chances = {tag: _independence(side, codes, clusters) for tag, codes in strata.items()}
    needed = [tag for tag, codes in strata.items() if chances[tag] < ALPHA and codes.min() >= 0]
    held, stratum = list[str](), np.zeros(len(side), np.intp)
    for tag in sorted(strata, key=chances.__getitem__):
        if leaves(0.1 if tag in needed else 0.5, finer := crossed([stratum, strata[tag]], len(side))):
            held, stratum = [*held, tag], finer
    return held, [tag for tag in needed if tag not in held], stratum


def _independence(side: Rows, codes: Rows, clusters: Clusters) -> float:
    """The chi-squared test's p that the groups have the same mixture of a tag's values, a cluster counting once."""
    firsts = np.unique(crossed([side, codes, clusters], len(side)), return_index=True)[1]
    side, codes = (crossed([column[firsts]], len(firsts)) for column in (side, codes))
    counts = _counts(codes, side, int(side.max()) + 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    freedom = max(codes.max() * side.max(), 1)
    return float(special.chdtrc(freedom, np.sum((counts - expected) ** 2 / expected)))


def _complete(stratum: Rows, side: Rows, groups: int) -> NDArray[np.bool_]:
    """Whether each row's stratum has every group."""
    complete: NDArray[np.bool_] = _counts(stratum, side, groups).min(axis=1)[stratum] > 0
    return complete


def _counts(codes: Rows, side: Rows, groups: int) -> Rows:
    """A row a code, and a column a group."""
    size = int(codes.max(initial=0)) + 1
    return np.bincount(codes * groups + side, minlength=size * groups).reshape(size, groups)
