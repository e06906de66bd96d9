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

CAUTIONS = "cautions"  # a last column, where a figure has one

Line = list[str | float | None]
# The columns' names, the suffixes of each, and every line with the figures whose cautions it carries.
Parts = tuple[list[str], list[str], list[tuple[Line, list[Metric]]]]


def as_csv(table: SideBySide) -> str:
    header, lines = rectangle(table)
    body = [
        [cell if isinstance(cell, str) else "" if cell is None else f"{cell:z.6g}" for cell in own] for own in lines
    ]
    return "".join(csv_line(line, "\n") for line in (header, *body))


def rectangle(table: SideBySide) -> tuple[list[str], list[Line]]:
    """Each column with the ends of its interval. Pools, published rows and a pair's difference are further rows."""
    names, ends, lines = _leaderboard(table.leaderboard) if table.leaderboard else _side_by_side(table)
    header = ["run", "source", *(name + end for name in names for end in ends)]
    marks = [
        "; ".join(
            f"{name}: {', '.join(own.cautions)}" for name, own in zip(names, metrics, strict=False) if own.cautions
        )
        for _, metrics in lines
    ]
    if any(marks):
        return [*header, CAUTIONS], [[*line, mark] for (line, _), mark in zip(lines, marks, strict=True)]
    return header, [line for line, _ in lines]


def _side_by_side(table: SideBySide) -> Parts:
    lines: list[tuple[Line, list[Metric]]] = []
    pools = [row for row in rows_of(table.entries) if len(row.entries) > 1]
    for row in (*map(alone, table.entries), *pools):
        cells = [row.at(column) for column in table.columns]
        means, pooled = [cell.mean for cell in cells], len(row.entries) > 1
        lines.append(([row.label, "pooled" if pooled else "run", *_ends(means)], means))
        if pooled:
            lines.append(([f"{row.label}: sd", "pooled", *_bare(cell.deviation for cell in cells)], []))
    lines += [([own.name, own.source.name, *_bare(own.values)], []) for own in table.published]
    if isinstance(table.paired, Pair):
        gaps = table.paired.differences(table.tested)[-len(table.columns) :]  # the same family as in the report
        lines.append((["first minus second", "paired", *_ends(gaps)], gaps))
        lines.append((["p", "paired", *_bare(gap.p for gap in gaps)], []))
        lines.append((["p corrected", "paired", *_bare(gap.p_corrected for gap in gaps)], []))
    names = [f"{c.metric}: {slice_name(c.slice)}" if c.slice else c.metric for c in table.columns]
    counts = Counter(names)
    names = [f"{name} ({c.title})" if counts[name] > 1 else name for name, c in zip(names, table.columns, strict=True)]
    return names, ["", " low", " high"], lines


def _leaderboard(board: Leaderboard) -> Parts:
    lines = []
    for row in board.rows:
        complete = all(board.complete(row, heading) for heading in board.headings)
        line: Line = [row + " (INCOMPLETE)" * (not complete), "run"]
        cells = [board.at(row, heading) for heading in board.headings]
        for cell in cells:
            line += [*_ends([cell.mean]), cell.deviation, len(cell.metrics)] if cell else [None, None, None, None, 0]
        lines.append((line, [cell.mean if cell else Metric("", {}, None) for cell in cells]))
    return list(map(str, board.headings)), ["", " low", " high", " sd", " runs"], lines


def _ends(metrics: Iterable[Metric]) -> Line:
    return [end for metric in metrics for end in (metric.value, metric.low, metric.high)]


def _bare(values: Iterable[float | None]) -> Line:
    return [end for value in values for end in (value, None, None)]
