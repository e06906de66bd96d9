"""Which figures must be withheld, so that a small group's cannot be worked out from them.

A mean is a linear function of the photographs' values. Two groups and their total give away a third; so do two
attributes whose groups differ by one person. So a figure is shown only if it brings no small group into the span
of those that are shown already.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float64]  # of each photograph in a figure
TOLERANCE = 1e-7


class Disclosure:
    def __init__(self, secrets: Sequence[Weights], size: int) -> None:
        self._shown = np.empty((0, size))  # an orthonormal basis
        self._unknown = np.array(secrets).reshape(len(secrets), size)  # the part of each secret that lies outside it

    def allows(self, weights: Weights) -> bool:
        """Whether this figure can be shown too. If so, it counts as shown from now on."""
        if not len(self._unknown):
            return True
        new = weights - self._shown.T @ (self._shown @ weights)
        if (length := np.linalg.norm(new)) <= TOLERANCE * np.linalg.norm(weights):
            return True
        new /= length
        unknown = self._unknown - np.outer(self._unknown @ new, new)
        if np.linalg.norm(unknown, axis=1).min() < TOLERANCE:
            return False
        self._shown, self._unknown = np.vstack([self._shown, new]), unknown
        return True
