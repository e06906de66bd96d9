"""The two groups that a gap lies between, as a cell of a table."""

from collections.abc import Iterable

from harness.reporting.document import UNDEFINED
from harness.scoring.metrics import Scores, Slice

EXTREMES_HEADER = "highest > lowest"


def extremes(scores: Scores, name: str, tag: str, groups: Iterable[Slice]) -> str:
    return " > ".join(ends(scores, name, tag, groups)) or UNDEFINED


def ends(scores: Scores, name: str, tag: str, groups: Iterable[Slice]) -> list[str]:
    """The highest group and the lowest, unless all are level."""
    ranked = sorted((value, group[tag]) for group in groups if (value := scores.get(name, group).value) is not None)
    return [ranked[-1][1], ranked[0][1]] if ranked and ranked[0][0] < ranked[-1][0] else []


def between(scores: Scores, name: str, tag: str, groups: Iterable[Slice]) -> str:
    return "for " + " than for ".join(ends(scores, name, tag, groups))
