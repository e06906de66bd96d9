"""Precision, recall and F1 of yes-or-no questions, with Yes as the positive class."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from harness.scoring.estimates import Estimate, rate


def precision_recall_f1(
    truth: NDArray[np.float64], said_yes: NDArray[np.float64], clusters: NDArray[np.int64]
) -> dict[str, Estimate]:
    """A reply whose `truth` is NaN is left out. One that chose nothing did not say Yes."""
    both = truth * said_yes

    def share_of(among: NDArray[np.float64]) -> Estimate:
        return rate(np.where(among > 0, both, np.nan), clusters)

    return {"precision": share_of(said_yes), "recall": share_of(truth), "f1": _f1(share_of(truth + said_yes))}


def _f1(overlap: Estimate) -> Estimate:
    """F1 is 2J / (1 + J) of the rate J = TP / (TP + FP + FN). That rises with J, so J's interval carries over."""
    value, low, high = (end and 2 * end / (1 + end) for end in (overlap.value, overlap.low, overlap.high))
    slope = 2 / (1 + (overlap.value or 0)) ** 2
    return replace(overlap, value=value, low=low, high=high, influence=slope * overlap.influence)
