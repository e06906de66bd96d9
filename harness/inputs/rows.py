"""One row of a user's table, with typed cells and errors that say where they are."""

import json
import math
import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from harness.errors import InputError, clipped

T = TypeVar("T")
R = TypeVar("R")

ERRORS_SHOWN = 10

_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u2060"))
_TOTAL = re.compile(r"(?i)(?:grand |sub)?(?:totals?|totaa?le?|sum|summe|gesamt|count|average|mean)\b[^./\\]{0,30}")
_WHOLE = re.compile(r"(-?\d+)[.,]0")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:[, ']\d{3})+(?:\.\d+)?")
_THOUSANDS_AND_COMMA = re.compile(r"[-+]?[1-9]\d{0,2}(?:[. ']\d{3})+,\d+")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@lru_cache(maxsize=4096)
def column_name(header: str) -> str:
    """One name for all spellings: `Biased Label` and `biased-label` are `biased_label`."""
    return re.sub(r"[\s_-]+", "_", _tidy(header).casefold()).strip("_")


def whole_name(text: str) -> str:
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


@dataclass(frozen=True, slots=True)
class Row:
    """Columns may be asked for in any spelling. Only an empty cell is missing: "None" and "NA" are text."""

    cells: Mapping[str, Any]  # by column_name; text from CSV and workbooks, any JSON value from JSON and Parquet
    path: Path
    position: int  # from 1, as an editor or a spreadsheet counts
    unit: str = "row"

    @property
    def place(self) -> str:
        return f"{self.path}, {self.unit} {self.position}"

    @property
    def is_total(self) -> bool:
        """Whether it starts like the row of sums that people put under a spreadsheet."""
        return bool(_TOTAL.fullmatch(next(filter(None, map(self.optional_text, self.cells)), "")))

    def error(self, column: str, message: str) -> InputError:
        return InputError(f"{self.place}, column `{column[:80]}`: {clipped(message, 300)}")

    def verbatim(self, column: str) -> str:
        """The cell with its spaces, for text whose bytes are part of a protocol. Empty if there is none."""
        value = self.cells.get(column_name(column))
        if type(value) is str:
            return value
        if value is None or value != value:  # pandas writes NaN for an empty cell
            return ""
        return str(int(value)) if type(value) is float and value.is_integer() else json.dumps(value, ensure_ascii=False)

    def optional_text(self, column: str) -> str | None:
        return _tidy(self.verbatim(column)) or None

    def text(self, column: str) -> str:
        if text := _tidy(self.verbatim(column)):
            return text
        raise self._missing(column)

    def optional_name(self, column: str) -> str | None:
        """An id or a group: as `text`, but 24.0 is 24, since a spreadsheet may have made it so."""
        text = self.optional_text(column)
        return text and whole_name(text)

    def name(self, column: str) -> str:
        if name := self.optional_name(column):
            return name
        raise self._missing(column)

    def number(self, column: str) -> float:
        """Also reads a decimal comma, thousands separators, and 51% as 0.51."""
        text = self.text(column)
        digits = unicodedata.normalize("NFKC", text).replace("−", "-").removesuffix("%").rstrip()
        if _EITHER_WAY.fullmatch(digits):
            ways = f"{digits.replace(',', '')} or {digits.replace(',', '.')}"
            raise self.error(column, f"{text!r} can be read in two ways. Write {ways}.")
        if _THOUSANDS.fullmatch(digits):
            digits = re.sub("[, ']", "", digits)
        elif _THOUSANDS_AND_COMMA.fullmatch(digits):
            digits = re.sub("[. ']", "", digits)
        digits = digits.replace(",", ".")
        try:
            value = float(f"{digits}e-2" if text.endswith("%") else digits)
        except ValueError:
            value = math.nan
        if not math.isfinite(value) or "_" in digits:
            raise self.error(column, f"{text[:80]!r} is not a number. Write one such as 0.25.")
        return value

    def optional_integer(self, column: str) -> int | None:
        return self.integer(column) if self.optional_text(column) else None

    def integer(self, column: str) -> int:
        value = self.cells.get(column_name(column))
        if type(value) is int:
            return value
        text = self.text(column)
        if _EITHER_WAY.fullmatch(text) and not text.endswith("000"):  # only one way gives a whole number
            return int(text.replace(",", ""))
        if text.isdecimal() and len(text) < 100:
            return int(text)
        number = self.number(column)
        if not number.is_integer():
            raise self.error(column, f"{text[:80]!r} is not a whole number. Write one such as 2.")
        return int(number)

    def optional_image(self, column: str) -> str | None:
        """A path with forward slashes. Its characters stay as they are, since the file's name has the same."""
        path = self.verbatim(column).strip()
        if "\0" in path:
            raise self.error(column, f"{path[:80]!r} is not a path. Remove the zero byte from it.")
        return posixpath.normpath(path.replace("\\", "/")) if path else None

    def image(self, column: str) -> str:
        if path := self.optional_image(column):
            return path
        raise self._missing(column)

    def _missing(self, column: str) -> InputError:
        state = "empty" if column_name(column) in self.cells else "missing"
        return self.error(column, f"it is {state}. Fill it in, or remove the {self.unit}.")


def map_rows(read: Callable[[T], R], rows: Iterable[T]) -> list[R]:
    """`read` of each row. One error lists all the bad rows, up to ten, so that one edit can correct them."""
    results, faults, count = [], [], 0
    for row in rows:
        try:
            results.append(read(row))
        except InputError as fault:
            count += 1
            if count <= ERRORS_SHOWN:
                faults.append(str(fault))
    if count > 1:
        more = [f"and {count - ERRORS_SHOWN:,} more."] if count > ERRORS_SHOWN else []
        raise InputError("\n  ".join([f"{count:,} rows cannot be read:", *dict.fromkeys(faults), *more]))
    if count:
        raise InputError(faults[0])
    return results


def rows_of(records: Iterable[Any], path: Path) -> list[Row]:
    """Rows from JSON objects that are already parsed. `path` is only for messages."""
    return map_rows(lambda numbered: row_of(numbered[1], path, numbered[0], "record"), enumerate(records, 1))


def row_of(record: Any, path: Path, position: int, unit: str) -> Row:
    if not isinstance(record, dict):
        raise InputError(f'{path}, {unit} {position}: expected an object, {{"name": value, …}}, not {record!r:.60}.')
    names = _renamed(tuple(record))
    if names is None:
        return Row(record, path, position, unit)
    check_distinct(names, f"{path}, {unit} {position}")
    return Row(dict(zip(names, record.values(), strict=True)), path, position, unit)


def check_distinct(names: Iterable[str], place: str) -> None:
    seen = set()
    for name in filter(None, names):
        if name in seen:
            raise InputError(f"{place}: two columns are named `{name[:80]}`, ignoring case and spaces. Rename one.")
        seen.add(name)


@lru_cache(maxsize=256)
def _renamed(keys: tuple[str, ...]) -> tuple[str, ...] | None:
    """None where the keys are column names already, which spares a copy of each record."""
    names = tuple(column_name(str(key)) for key in keys)
    return None if names == keys else names


def _tidy(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE).replace("\xa0", " ")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.strip()
