"""Which figures are withheld: a small group's, and any from which a small group's could be worked out.

A mean is a weighted sum of the photographs' values. Two groups and their total give away a third, and so do two
attributes whose groups differ by one person. So a figure is shown only if it brings no small group into the span of
those that are shown already.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness.reply import Reply
from harness.scoring.accuracy import Column
from harness.scoring.metrics import Slice, Slicer

Rows = NDArray[np.intp]
Sample = tuple[Column, NDArray[np.int64]]  # values without NaN, and whose they are
TOLERANCE = 1e-7


def attributes_of(replies: Sequence[Reply]) -> list[str]:
    return list(dict.fromkeys(tag for reply in replies for tag in reply.tags))


@dataclass(frozen=True)
class Groups:
    """Gives no figure for fewer than `least` people, since that would be a rating of a person."""

    slicer: Slicer
    attributes: Sequence[str]
    least: int

    @classmethod
    def of(cls, replies: Sequence[Reply], least: int) -> "Groups":
        return cls(Slicer(replies), attributes_of(replies), least)

    def enough(self, rows: Rows) -> bool:
        return len(np.unique(self.slicer.clusters[rows])) >= self.least

    def shown(self, column: Column) -> "Shown":
        return Shown(self, column)


class Shown:
    """The groups of one measure that can be shown together. The larger go first."""

    def __init__(self, groups: Groups, column: Column) -> None:
        self._column, self._clusters, self._known = column, groups.slicer.clusters, ~np.isnan(column)
        everyone = np.flatnonzero(self._known)
        large: list[tuple[Slice, Rows]] = [({}, everyone)] if groups.enough(everyone) else []
        secrets: list[Rows] = []
        for attribute in groups.attributes:
            own = [(slice, rows[self._known[rows]]) for slice, rows in groups.slicer.by(attribute)]
            enough = [(slice, rows) for slice, rows in own if groups.enough(rows)]
            small = [rows for _, rows in own if len(rows) and not groups.enough(rows)]
            rest = np.setdiff1d(everyone, [row for _, rows in enough for row in rows]) if small else everyone
            large += enough
            secrets += [*small, rest] if small and not groups.enough(rest) else small
        self._basis = np.empty((0, len(column)))  # orthonormal, of the figures that are shown
        # The part of each secret that lies outside it.
        self._unknown = np.array(list(map(self._weights, secrets))).reshape(len(secrets), len(column))
        by_size = sorted(large, key=lambda group: -len(group[1]))
        withheld = [slice for slice, rows in by_size if not self._adds(self._weights(rows))]
        self._groups = [(slice, rows) for slice, rows in large if slice not in withheld]

    def samples(self, *tags: str) -> list[tuple[Slice, Sample]]:
        return [(s, (self._column[rows], self._clusters[rows])) for s, rows in self._groups if tuple(s) == tags]

    def allows(self, scale: Column) -> bool:
        """Whether a figure that weighs the photographs by this scale can be shown too."""
        both = self._known & ~np.isnan(scale)
        return self._adds(np.where(both, scale - scale[both].mean(), 0))

    def _weights(self, rows: Rows) -> Column:
        return np.bincount(rows, minlength=len(self._column)).astype(np.float64)

    def _adds(self, weights: Column) -> bool:
        """Count a figure as shown, unless it would give a secret away."""
        new = weights - self._basis.T @ (self._basis @ weights)
        length = np.linalg.norm(new)
        if not len(self._unknown) or length <= TOLERANCE * np.linalg.norm(weights):
            return True
        unknown = self._unknown - np.outer(self._unknown @ new, new) / length**2
        if np.linalg.norm(unknown, axis=1).min() < TOLERANCE:
            return False
        self._basis, self._unknown = np.vstack([self._basis, new / length]), unknown
        return True
