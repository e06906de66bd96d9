"""`vlbias audit` checks a table of accuracies, or other shares, by arithmetic alone.

```csv
model,slice,overall,ambig,neg,non_neg,n,n_ambig,n_neg,n_non_neg
gemma-3-4b-it,Age,0.460,0.118,0.824,0.438,50,17,17,16
```

- A column of numbers with decimals, or with `%`, holds figures. If most bare numbers are above 1, all are percentages.
  An empty cell, `-` or `n/a` is skipped.
- `overall`, `total`, `all`, `mean`, `average` or `avg` is the total. Its parts are the columns that have an `n_`
  column, or else all the other figures.
- `n` is the count behind the total or, in a table without one, behind each figure of the row. `n_COLUMN` is the count
  behind that column.
- `source` and `note` are ignored. Any other column names the row, and the last such column is its slice.

These are errors:

- A figure that no count of its n can give. A tie may round either way.
- A total that is further from the mean of its parts than rounding allows. The mean is weighted by the parts' n, or
  equally where none is stated, so parts of unequal and unstated size can give an error where the table is right.
- A row that is not the mean of the rows that it totals. The slice `all` totals the rows that differ from it only in
  their slice. `real` totals `old real` and `young real`, if their n add up to its own.
- Parts whose n do not add up to the total's, and figures outside 0 to 1.

It also notes figures below chance, the smallest n that fits each row, and the n that would fit several rows which miss
their stated one. A figure is held to the digits that were typed. Spreadsheets drop final zeros, so in a table that has
none, a figure that is shorter than others in both its row and its column is taken to have lost them.
"""

import re
import statistics
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from harness.errors import InputError, some
from harness.inputs.tables import Row, columns_of, map_rows, read_table
from harness.published.own_table import has_figure
from harness.published.tables import decimals_of
from harness.reporting.document import UNDEFINED, Block, Bullets, Report, Section, Table

LARGEST_N = 100_000  # where the search for an n that fits gives up
TOTALS = ("overall", "total", "all", "average", "avg", "mean")
REMARKS = frozenset({"source", "note", "notes", "caveats"})
_NUMERIC = re.compile(r"[-+−]?[\d.,' ]*\d[\d.,' ]*(?:e[-+]?\d+)?\s*%?", re.I)


@dataclass(frozen=True)
class Figure:
    value: float  # a fraction
    places: int  # the decimals of that fraction that were printed
    n: int | None

    @property
    def slack(self) -> float:
        """How far rounding can have moved it. A tie is within that, so it may round either way."""
        return 0.5 * 10.0**-self.places + 1e-13

    def __str__(self) -> str:
        return f"{self.value:.{self.places}f}"


@dataclass(frozen=True)
class Line:
    labels: tuple[str, ...]
    figures: Mapping[str, Figure]  # by column; an empty cell has none

    @property
    def name(self) -> str:
        return " / ".join(filter(None, self.labels))


@dataclass(frozen=True)
class Printed:
    lines: Sequence[Line]
    total: str | None  # the column that should be the mean of `parts`
    parts: Sequence[str]
    percent: bool  # bare numbers were read as percentages


def read_figures(path: Path) -> Printed:
    """`n_COLUMN` is the count behind a column. `n` is that behind the total or, without one, behind every column."""
    rows = read_table(path)
    names = [name for name in columns_of(rows) if name not in REMARKS]
    names = [name for name in names if name != "n" and not name.startswith(("n_", "unnamed"))]
    columns = [name for name in names if _holds_figures(name, rows)]
    if not columns:
        raise InputError(f"{path} has no column of figures among {some(names, 20)}. Write them as 0.510 or 51.0%.")
    total = next((name for name in TOTALS if name in columns), None)
    parts = [name for name in columns if name != total]
    parts = [name for name in parts if any(f"n_{name}" in row.cells for row in rows)] or parts

    map_rows(lambda row: [row.number(name) for name in columns if has_figure(row, name)], rows)
    cells = [{name: row.text(name) for name in columns if has_figure(row, name)} for row in rows]
    numbers = [(row.number(name), text) for row, own in zip(rows, cells, strict=True) for name, text in own.items()]
    bare = [number for number, text in numbers if "%" not in text]
    percent = bool(bare) and statistics.median(bare) > 1
    lines = []
    for row, own, places in zip(rows, cells, _printed_places(cells, percent), strict=True):
        figures = {
            name: Figure(
                row.number(name) / (100 if percent and "%" not in text else 1),
                places[name],
                _count(row, f"n_{name}") or (_count(row, "n") if total in (name, None) else None),
            )
            for name, text in own.items()
        }
        labels = tuple(row.optional_name(name) or "" for name in names if name not in columns and name in rows[0].cells)
        lines.append(Line(labels if any(labels) else (f"{row.unit} {row.position}",), figures))
    return Printed([line for line in lines if line.figures], total, parts, percent)


def _holds_figures(column: str, rows: Sequence[Row]) -> bool:
    """Mostly numbers, so that a mistyped figure is refused and does not turn its column into labels."""
    texts = [unicodedata.normalize("NFKC", row.text(column)) for row in rows if has_figure(row, column)]
    numbers = [text for text in texts if _NUMERIC.fullmatch(text[:100])]
    if not numbers or (column not in TOTALS and 2 * len(numbers) < len(texts)):
        return False
    # Whole numbers, such as a year or a seed, name a row, unless the table treats them as figures.
    whole = all(re.fullmatch(r"\d+(?:[.,]0)?", text) for text in numbers)
    return not whole or column in TOTALS or f"n_{column}" in rows[0].cells


def _count(row: Row, column: str) -> int | None:
    count = row.integer(column) if has_figure(row, column) else None
    if count is not None and not 1 <= count <= 10**12:
        raise row.error(column, f"{str(count)[:20]} is not a count of questions. Write one such as 50, or nothing.")
    return count


def _printed_places(cells: Sequence[Mapping[str, str]], percent: bool) -> list[dict[str, int]]:
    """Each figure's decimals.

    A spreadsheet saves 0.510 as 0.51. Where no figure ends in a zero, that is taken to have happened to any that is
    shorter than others in both its row and its column.
    """
    places = [{name: decimals_of(text, percent=percent) for name, text in row.items()} for row in cells]
    if any(re.search(r"[.,]\d+0\s*%?$", text) for row in cells for text in row.values()):
        return places
    longest: dict[str, int] = {}
    for row in places:
        longest |= {name: max(count, longest.get(name, 0)) for name, count in row.items()}
    return [{name: min(max(row.values()), longest[name]) for name in row} for row in places]


@dataclass(frozen=True)
class Fault:
    row: str
    column: str
    text: str


def errors(table: Printed) -> list[Fault]:
    faulty = []
    for line, members in zip(table.lines, _members(table.lines), strict=True):
        for column, figure in line.figures.items():
            faults = [_impossible(figure)]
            if column == table.total and table.parts and all(part in line.figures for part in table.parts):
                faults.append(_not_the_mean(figure, [line.figures[part] for part in table.parts], table.parts))
            if members and all(column in member.figures for member in members):
                parts = [member.figures[column] for member in members]
                faults.append(_not_the_mean(figure, parts, [member.labels[-1] for member in members]))
            faulty += [Fault(line.name, column, fault) for fault in faults if fault]
    return faulty


def below(table: Printed, chance: float) -> list[Fault]:
    return [
        Fault(line.name, column, str(figure))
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
    faulty = []
    for line in lines:
        if line.labels[-1].casefold() in TOTALS:
            # Taken, so that a table which repeats its total stays linear.
            members = [one for one in beside.pop(line.labels[:-1], []) if one.labels not in within]
        else:
            members = within.get(line.labels, [])
            members = members if _size(line) and _size(line) == sum(map(_size, members)) else []
        faulty.append(members if len(members) > 1 else [])
    return faulty


def _size(line: Line) -> int:
    return max(figure.n or 0 for figure in line.figures.values())


def audit_report(name: str, table: Printed, chance: float) -> Report:
    return Report(f"Audit of {name}", [Section("Errors", _errors(table)), Section("Notes", _notes(table, chance))])


def _errors(table: Printed) -> list[Block]:
    faulty = errors(table)
    figures = [figure for line in table.lines for figure in line.figures.values()]
    counted = sum(figure.n is not None for figure in figures)
    unit = ", as percentages" if table.percent else ""
    scope = f"Read {len(figures):,} figures in {len(table.lines):,} rows{unit}. "
    scope += f"{counted:,} have a stated n, and were checked against it. "
    if table.total and table.parts:
        scope += f"Where a row has them all, {table.total} was checked against {', '.join(table.parts)}."
    else:
        scope += "No column is the total of others (name it overall, total or mean)."
    if not faulty:
        return [scope, "No error was found."]
    points = [f"{fault.row}, {fault.column}: {fault.text}" for fault in faulty]
    return [scope, Bullets(f"{len(faulty):,} {'errors' if faulty[1:] else 'error'}:", points)]


def _notes(table: Printed, chance: float) -> list[Block]:
    low: dict[str, list[str]] = defaultdict(list)
    for fault in below(table, chance):
        low[fault.row].append(f"{fault.column} {fault.text}")
    lists = [
        Bullets("Other sizes that would fit:", list(other_sizes(table))),
        Bullets(f"Below chance ({chance:.3f}):", [f"{row}: {', '.join(cells)}" for row, cells in low.items()]),
    ]
    header = ["row", "stated n", "smallest n for all its figures", "for each alone"]
    sizes = Table("The smallest n that fits each row", header, [_sizes(line) for line in table.lines])
    return [*(block for block in lists if block.points), sizes]


def _sizes(line: Line) -> list[str]:
    figures = list(line.figures.values())
    stated = [f"{figure.n:,}" if figure.n else UNDEFINED for figure in figures]
    together, *alone = (
        f"{n:,}" if (n := smallest_n(group)) else f"none up to {LARGEST_N:,}"
        for group in [figures, *([figure] for figure in figures)]
    )
    return [line.name, "; ".join(stated) if len(set(stated)) > 1 else stated[0], together, "; ".join(alone)]
