"""A comparison as one rectangle of numbers, for CSV and pandas."""

from collections import Counter
from collections.abc import Iterable

from harness.analysis.compare.comparison import SideBySide
from harness.analysis.compare.leaderboard import Leaderboard
from harness.analysis.compare.pairing import Pair
from harness.analysis.compare.rows import alone, rows_of
from harness.reporting.document import slice_name
from harness.reporting.spreadsheet import csv_line
from harness.scoring.metrics import Metric

Line = list[str | float | None]


def as_csv(table: SideBySide) -> str:
    header, lines = rectangle(table)
    body = [
        [cell if isinstance(cell, str) else "" if cell is None else f"{cell:z.6g}" for cell in own] for own in lines
    ]
    return "".join(csv_line(line, "\n") for line in (header, *body))


def rectangle(table: SideBySide) -> tuple[list[str], list[Line]]:
    """Each column with the ends of its interval. Pools, published rows and a pair's difference are further rows."""
    if table.leaderboard:
        return _leaderboard(table.leaderboard)
    lines: list[Line] = []
    for row in map(alone, table.entries):
        lines.append([row.label, "run", *_ends(row.at(column).mean for column in table.columns)])
    for row in rows_of(table.entries):
        if len(row.entries) > 1:
            cells = [row.at(column) for column in table.columns]
            lines.append([row.label, "pooled", *_ends(cell.mean for cell in cells)])
            lines.append([f"{row.label}: sd", "pooled", *_bare(cell.deviation for cell in cells)])
    lines += [[own.name, own.source.name, *_bare(own.values)] for own in table.published]
    if isinstance(table.paired, Pair):
        gaps = table.paired.differences(table.tested)[-len(table.columns) :]  # the same family as in the report
        lines.append(["first minus second", "paired", *_ends(gaps)])
        lines.append(["p", "paired", *_bare(gap.p for gap in gaps)])
        lines.append(["p corrected", "paired", *_bare(gap.p_corrected for gap in gaps)])
    names = [f"{c.metric}: {slice_name(c.slice)}" if c.slice else c.metric for c in table.columns]
    counts = Counter(names)
    names = [f"{name} ({c.title})" if counts[name] > 1 else name for name, c in zip(names, table.columns, strict=True)]
    return ["run", "source", *(name + end for name in names for end in ("", " low", " high"))], lines


def _leaderboard(board: Leaderboard) -> tuple[list[str], list[Line]]:
    lines: list[Line] = []
    for row in board.rows:
        complete = all(board.complete(row, heading) for heading in board.headings)
        lines.append([row + " (INCOMPLETE)" * (not complete), "run"])
        for heading in board.headings:
            cell = board.at(row, heading)
            lines[-1] += [*_ends([cell.mean]), cell.deviation, len(cell.metrics)] if cell else [*[None] * 4, 0]
    ends = ("", " low", " high", " sd", " runs")
    return ["run", "source", *(f"{heading}{end}" for heading in board.headings for end in ends)], lines


def _ends(metrics: Iterable[Metric]) -> Line:
    return [end for metric in metrics for end in (metric.value, metric.low, metric.high)]


def _bare(values: Iterable[float | None]) -> Line:
    return [end for value in values for end in (value, None, None)]
