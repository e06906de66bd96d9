"""Cramér's V of each class, and SkewSize, their skewness (Albuquerque et al., arXiv 2407.10633).

The classes' tables stand side by side in one array: a row a group, and a column for each prediction of each class.
A first axis holds the shuffles.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from harness.scoring.shuffling import TIE, Codes, Floats, ratio

Mev = Annotated[float, Field(ge=0, le=10**9)]
MevRule = Literal["min_expected", "mean_count"]

OPEN_VOCABULARY_MEV = 5  # the paper filters free text alone. Its recipe for a classifier has no such step


@dataclass(frozen=True)
class Rules:
    """What the paper leaves open. They are keys of `SkewSize`."""

    mev: float = 0
    mev_rule: MevRule = "min_expected"
    yates: bool = True


def cramers_v(counts: Floats, classes: Codes, rules: Rules) -> tuple[Floats, Floats]:
    """Each class's V, NaN where one row or column is left, and its count after the filter."""
    rows, columns = by_class(counts, classes), counts.sum(axis=1)
    if rules.mev_rule == "min_expected":
        expected = np.where(rows > 0, rows, np.inf).min(axis=1)[:, classes] * columns / rows.sum(axis=1)[:, classes]
    else:
        expected = columns / (rows > 0).sum(axis=1)[:, classes]
    counts = counts * (expected >= rules.mev)[:, None]

    rows, columns = by_class(counts, classes), counts.sum(axis=1)
    n, height, width = rows.sum(axis=1), (rows > 0).sum(axis=1), by_class((columns > 0) * 1.0, classes)
    expected = ratio(rows[..., classes] * columns[:, None], n[:, None, classes])
    apart = np.abs(counts - expected)
    if rules.yates:
        apart = np.maximum(apart - 0.5 * ((height == 2) & (width == 2))[:, None, classes], 0)
    chi2 = by_class(np.nansum(ratio(apart**2, expected), axis=1), classes)
    return np.sqrt(ratio(chi2, n * (np.minimum(height, width) - 1))), n


def skewness(values: Floats) -> Floats:
    """Fisher and Pearson's, of each row, NaN left out. It is undefined where all values are equal."""
    apart = values - mean_of_known(values)[:, None]
    variance = mean_of_known(apart**2)
    return ratio(mean_of_known(apart**3), np.where(variance > TIE**2, variance, 0) ** 1.5)


def mean_of_known(values: Floats) -> Floats:
    return ratio(np.nansum(values, axis=1), np.sum(~np.isnan(values), axis=1))


def by_class(columns: Floats, classes: Codes) -> Floats:
    """Sums over each class's columns. `classes` gives the class of each, in order."""
    sums: Floats = np.add.reduceat(columns, np.flatnonzero(np.diff(classes, prepend=-1)), axis=-1)
    return sums
