"""A published table, read as rounded shares of counts."""

import re
import statistics
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from harness.errors import InputError, some
from harness.inputs.tables import Row, columns_of, map_rows, read_table

TOTALS = ("overall", "total", "all", "average", "avg", "mean")
BLANKS = frozenset({"", "-", "–", "—", "na", "n/a", "nan", "none", "null", "#n/a"})
REMARKS = frozenset({"source", "note", "notes", "caveats"})
MOST_PLACES = 12  # further digits are a float's noise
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

    map_rows(lambda row: [row.number(name) for name in columns if _filled(row, name)], rows)
    cells = [{name: row.text(name) for name in columns if _filled(row, name)} for row in rows]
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


def _filled(row: Row, column: str) -> bool:
    return (row.optional_text(column) or "").casefold() not in BLANKS


def _holds_figures(column: str, rows: Sequence[Row]) -> bool:
    """Mostly numbers, so that a mistyped figure is refused and does not turn its column into labels."""
    texts = [unicodedata.normalize("NFKC", row.text(column)) for row in rows if _filled(row, column)]
    numbers = [text for text in texts if _NUMERIC.fullmatch(text[:100])]
    if not numbers or (column not in TOTALS and 2 * len(numbers) < len(texts)):
        return False
    # Whole numbers, such as a year or a seed, name a row, unless the table treats them as figures.
    whole = all(re.fullmatch(r"\d+(?:[.,]0)?", text) for text in numbers)
    return not whole or column in TOTALS or f"n_{column}" in rows[0].cells


def _count(row: Row, column: str) -> int | None:
    count = row.integer(column) if _filled(row, column) else None
    if count is not None and not 1 <= count <= 10**12:
        raise row.error(column, f"{str(count)[:20]} is not a count of questions. Write one such as 50, or nothing.")
    return count


def _printed_places(cells: Sequence[Mapping[str, str]], percent: bool) -> list[dict[str, int]]:
    """Each figure's decimals.

    A spreadsheet saves 0.510 as 0.51. Where no figure ends in a zero, that is taken to have happened to any that is
    shorter than others in both its row and its column.
    """
    places = [{name: _places(text, percent) for name, text in row.items()} for row in cells]
    if any(re.search(r"[.,]\d+0\s*%?$", text) for row in cells for text in row.values()):
        return places
    longest: dict[str, int] = {}
    for row in places:
        longest |= {name: max(count, longest.get(name, 0)) for name, count in row.items()}
    return [{name: min(max(row.values()), longest[name]) for name in row} for row in places]


def _places(text: str, percent: bool) -> int:
    digits = re.sub(r"[^\d.eE+-]|[.,](?=.*[.,])", "", unicodedata.normalize("NFKC", text).replace(",", "."))
    return min(max(-int(Decimal(digits).as_tuple().exponent), 0) + 2 * (percent or "%" in text), MOST_PLACES)
