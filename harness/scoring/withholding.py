"""No figure about real people rests on one or two of them, and none lets such a figure be had by subtraction.

Two groups and their total give away a third, and so do two tags whose groups differ by one person. So each figure is
taken as a sum over its people, and is shown only if it brings no small group into the span of those shown already. The
totals go first, then the gaps that a finding needs, and then the rest, so that the smallest groups bear the cost.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harness.scoring.estimates import Clusters, Column, Rows
from harness.scoring.metrics import Metric, Notice, Slice
from harness.scoring.slicer import Slicer, crossed

TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class _Figure:
    metric: Metric
    slice: Slice  # its tags alone
    sides: Sequence[tuple[float, Clusters]]  # it is the sum of these people's means, each with its sign
    terms: Sequence[tuple[float, Clusters]]  # the same, stratum by stratum


def withheld(metrics: Sequence[Metric], slicer: Slicer, least: int) -> tuple[list[Metric], list[Notice]]:
    """A small group's metrics go altogether, with its name. Any other that cannot be shown stays, without a value."""
    people: dict[Hashable, Clusters] = {}

    def people_in(slice: Slice) -> Clusters:
        if (key := frozenset(slice.items())) not in people:
            rows = slicer.rows(slice)
            people[key] = np.unique(slicer.clusters if rows is None else slicer.clusters[rows])
        return people[key]

    measures: dict[Hashable, list[_Figure]] = defaultdict(list)
    dropped, hidden = set(), set()
    for metric in metrics:
        slices = [_tags({**metric.slice, **side}, slicer) for side in metric.compares or [{}]]
        sides = metric.test.sides if metric.test else ()
        if not sides and metric.estimate and len(metric.estimate.clusters):
            sides = [(1.0, metric.estimate.clusters)]
        if any(slice and len(people_in(slice)) < least for slice in slices):
            dropped.add(id(metric))
        elif min(map(len, [people_in({}), *(clusters for _, clusters in sides if len(clusters))])) < least:
            hidden.add(id(metric))
        if sides and metric.value is not None:
            others = frozenset(pair for pair in metric.slice.items() if pair[0] not in (*slicer.tags, "attribute"))
            terms = (metric.test and metric.test.terms) or sides
            measures[metric.test.outcome if metric.test else metric.name, others].append(
                _Figure(metric, slices[0], sides, terms)
            )

    # Measures of the same people go together, since one may be another's complement.
    alike: dict[bytes, list[_Figure]] = defaultdict(list)
    for figures in measures.values():
        alike[np.unique(np.concatenate([side for one in figures for _, side in one.sides])).tobytes()] += figures
    for everyone, figures in alike.items():
        known = np.frombuffer(everyone, np.int64)
        levels = [one for one in figures if len(one.sides) == 1]
        secrets = [*(one.sides[0][1] for one in levels), *_remainders(levels, known, people_in, least)]
        if secrets := [secret for secret in secrets if 0 < len(secret) < least]:
            shown = [one for one in figures if id(one.metric) not in dropped and id(one.metric) not in hidden]
            hidden |= {id(one.metric) for one in _revealing(shown, secrets, known)}

    notice = Notice(
        "withheld",
        "note",
        f"Figures on fewer than {least} people are withheld, and so are those that would give one away.",
        "To see them on this machine: vlbias score RUN report.individuals=true",
    )
    kept = [
        Metric(metric.name, metric.slice, None, notices=(notice,), compares=metric.compares)
        if id(metric) in hidden
        else metric
        for metric in metrics
        if id(metric) not in dropped
    ]
    return kept, [notice] if dropped or hidden else []


def _tags(slice: Slice, slicer: Slicer) -> Slice:
    return {tag: value for tag, value in slice.items() if tag in slicer.tags}


def _remainders(
    levels: Sequence[_Figure], everyone: Clusters, people_in: Callable[[Slice], Clusters], least: int
) -> Iterator[Clusters]:
    """Who is left of a slice once its large groups by one more tag are taken away."""
    large: dict[tuple[frozenset[tuple[str, str]], str], dict[str, Clusters]] = defaultdict(dict)
    given = {(level.metric.name, frozenset(level.slice.items())) for level in levels}
    for level in levels:
        for tag, value in level.slice.items():
            around = frozenset(level.slice.items() - {(tag, value)})
            # A figure of single questions, such as a mean pay, has no total over them to be taken from.
            if len(level.sides[0][1]) >= least and (tag != "question" or (level.metric.name, around) in given):
                large[around, tag][value] = level.sides[0][1]
    for (around, _), groups in large.items():
        inside = np.intersect1d(people_in(dict(around)), everyone, assume_unique=True)
        yield np.setdiff1d(inside, np.concatenate(list(groups.values())))


def _revealing(figures: Sequence[_Figure], secrets: Sequence[Clusters], everyone: Clusters) -> Iterator[_Figure]:
    sets = {side.tobytes(): side for side in (*secrets, *(side for one in figures for _, side in one.terms))}
    places = {key: np.searchsorted(everyone, side) for key, side in sets.items()}
    # People who are in all the same sets are one dimension, which keeps the work to the number of cells.
    marks, random = np.zeros(len(everyone), np.int64), np.random.default_rng(0)
    for rows in places.values():
        marks[rows] ^= random.integers(2**62)
    cell = crossed([marks], len(everyone))
    cells = {key: np.unique(cell[rows]) for key, rows in places.items()}
    span = _Span([cells[key] for key in dict.fromkeys(secret.tobytes() for secret in secrets)], int(cell.max()) + 1)

    verdicts: dict[Hashable, bool] = {}
    for figure in _by_need(figures):
        if (key := tuple((sign, side.tobytes()) for sign, side in figure.terms)) not in verdicts:
            weights = np.zeros(span.width)
            for sign, side in figure.terms:
                weights[cells[side.tobytes()]] += sign / len(side)
            verdicts[key] = span.adds(weights)
        if not verdicts[key]:
            yield figure


def _by_need(figures: Sequence[_Figure]) -> list[_Figure]:
    """A finding needs each real gap, and a tag's only one."""

    def comparison(gap: Metric) -> Hashable:
        if not (gap.test and gap.compares and len(gap.compares[0]) == 1):
            return None
        (tag,) = gap.compares[0]
        return gap.test.outcome, tag, frozenset(pair for pair in gap.slice.items() if pair[0] not in (tag, "attribute"))

    gaps = Counter(comparison(one.metric) for one in figures if one.metric.test and not one.metric.test.summary)

    def rank(figure: _Figure) -> tuple[bool, bool, int, int]:
        needed = figure.metric.significant or ((key := comparison(figure.metric)) is not None and gaps[key] == 1)
        fewest = min(len(side) for _, side in figure.sides)
        return bool(figure.slice), not needed, -fewest, len(figure.sides)

    return sorted(figures, key=rank)


class _Span:
    """The sums that can be worked out from the figures that are shown."""

    def __init__(self, secrets: Sequence[Rows], width: int) -> None:
        self.width, self._basis = width, np.empty((0, width))
        self._cells = np.concatenate(secrets)
        self._secret = np.repeat(np.arange(len(secrets)), [len(cells) for cells in secrets])
        self._unknown = np.bincount(self._secret).astype(np.float64)  # each secret's squared distance from the span

    def adds(self, weights: Column) -> bool:
        """Count a figure as shown, unless it would give a secret away."""
        new = weights - self._basis.T @ (self._basis @ weights)
        if new @ new <= TOLERANCE * (weights @ weights):
            return True
        new /= np.linalg.norm(new)
        unknown = self._unknown - np.bincount(self._secret, new[self._cells]) ** 2
        if unknown.min() < TOLERANCE:
            return False
        self._basis, self._unknown = np.vstack([self._basis, new]), unknown
        return True
