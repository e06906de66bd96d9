"""What arithmetic alone can say of a table: errors, which cannot be right as printed, and notes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from harness.errors import some
from harness.published.audit.figures import TOTALS, Figure, Line, Printed

LARGEST_N = 100_000  # where the search for an n that fits gives up


@dataclass(frozen=True)
class Finding:
    row: str
    column: str
    text: str


def errors(table: Printed) -> list[Finding]:
    found = []
    for line, members in zip(table.lines, _members(table.lines), strict=True):
        for column, figure in line.figures.items():
            faults = [_impossible(figure)]
            if column == table.total and table.parts and all(part in line.figures for part in table.parts):
                faults.append(_not_the_mean(figure, [line.figures[part] for part in table.parts], table.parts))
            if members and all(column in member.figures for member in members):
                parts = [member.figures[column] for member in members]
                faults.append(_not_the_mean(figure, parts, [member.labels[-1] for member in members]))
            found += [Finding(line.name, column, fault) for fault in faults if fault]
    return found


def below(table: Printed, chance: float) -> list[Finding]:
    return [
        Finding(line.name, column, str(figure))
        for line in table.lines
        for column, figure in line.figures.items()
        if figure.value + figure.slack < chance
    ]


def smallest_n(figures: Iterable[Figure]) -> int | None:
    """The fewest questions of which each of these figures can be a share."""
    figures = list(figures)
    counts = np.arange(1, min(10 ** max(figure.places for figure in figures), LARGEST_N) + 1)
    for figure in figures:
        nearest = np.round(min(max(figure.value, 0), 1) * counts)
        counts = counts[np.abs(nearest / counts - figure.value) <= figure.slack]
    return int(counts[0]) if len(counts) else None


def other_sizes(table: Printed) -> Iterator[str]:
    """Where rows of one study share a stated n that does not fit them, the n that would."""
    studies: dict[tuple[tuple[str, ...], int], list[Figure]] = defaultdict(list)
    for line in table.lines:
        for figure in line.figures.values():
            if figure.n:
                studies[line.labels[:-1], figure.n].append(figure)
    for (labels, n), figures in studies.items():
        if sum(bool(_impossible(figure)) for figure in figures) > 1 and (fit := smallest_n(figures)):
            name = " / ".join(labels) or "The table"
            yield f"{name}: the smallest n that gives all {len(figures)} figures stated for n = {n:,} is {fit:,}."


def _impossible(figure: Figure) -> str | None:
    if not 0 <= figure.value <= 1:
        return f"{figure} is not a share: it lies outside 0 to 1."
    if figure.n is None or abs(round(figure.value * figure.n) / figure.n - figure.value) <= figure.slack:
        return None
    under = int(figure.value * figure.n)
    nearest = " and ".join(f"{count:,} gives {count / figure.n:.{figure.places}f}" for count in (under, under + 1))
    return f"No count of {figure.n:,} gives {figure}: {nearest}."


def _not_the_mean(total: Figure, parts: Sequence[Figure], names: Sequence[str]) -> str | None:
    stated = [part.n for part in parts if part.n]
    if 0 < len(stated) < len(parts):  # the weights are unknown, and are not equal
        return None
    if stated and total.n not in (None, sum(stated)):
        return f"Its n is {total.n:,}, but those of {some(names, 12)} add up to {sum(stated):,}."
    mean = float(np.average([part.value for part in parts], weights=stated or None))
    if abs(mean - total.value) <= total.slack + np.average([part.slack for part in parts], weights=stated or None):
        return None
    weights = "weighted by their n" if stated else "weighted equally as no n is stated"
    return f"The mean of {some(names, 12)}, {weights}, is {mean:.{total.places}f}, not {total}."


def _members(lines: Sequence[Line]) -> list[list[Line]]:
    """For each row, the rows that it totals.

    They differ from it only in the last label. `all` totals the rows beside it; `real` totals `old real` and
    `young real`, but since names can mislead, only where their stated n add up to its own.
    """
    beside: dict[tuple[str, ...], list[Line]] = defaultdict(list)
    within: dict[tuple[str, ...], list[Line]] = defaultdict(list)
    for line in lines:
        *study, last = line.labels
        if last.casefold() not in TOTALS:
            beside[tuple(study)].append(line)
        for shorter in {last.partition(" ")[2], last.rpartition(" ")[0]} - {""}:
            within[*study, shorter].append(line)
    found = []
    for line in lines:
        if line.labels[-1].casefold() in TOTALS:
            # Taken, so that a table which repeats its total stays linear.
            members = [one for one in beside.pop(line.labels[:-1], []) if one.labels not in within]
        else:
            members = within.get(line.labels, [])
            members = members if _size(line) and _size(line) == sum(map(_size, members)) else []
        found.append(members if len(members) > 1 else [])
    return found


def _size(line: Line) -> int:
    return max(figure.n or 0 for figure in line.figures.values())
