"""Tables that are a grid of text under a header: delimited text, and workbooks."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import date
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from harness.errors import InputError
from harness.inputs.embedded import holds_images, namer
from harness.inputs.limits import MAX_CELLS, MAX_CHARACTERS, MAX_LINE, MAX_ROWS, check_limit
from harness.inputs.rows import Row, check_distinct, column_name, map_rows
from harness.inputs.text import CHUNK, check_counts, lines_of, open_bytes, open_text

DELIMITERS = ",\t;|"
HEAD_ROWS = 60  # the header is among these
MAX_SPAN = 2_000_000
"""Cells between the corners of a workbook's sheet, where under a tenth of them are filled."""

_NUMBERING = re.compile(r"\d+$|^[a-z]$")
# A cell of an .xlsx sheet that is not empty: its column, its row, and the number of its shared string.
_CELL = re.compile(
    rb"""[<:]c (?:[^>]* )?r=["']([A-Z]{1,3})(\d{1,9})["'](?:[^>]*t="s"><v>(\d{1,9})|[^>]*(?<!/)>(?!</))"""
)

# An error cell, or a style for percentages or short dates.
_FORMATTED = re.compile(rb' t="e"|numFmtId="(?:9|10|16|17)"|formatCode="[^"]*0%"')
_SHORT_DATES = {"d-mmm": "%d-%b", "mmm-yy": "%b-%y"}

Grid = Iterable[list[str]]
Uses = Callable[[Row], bool]


def delimited_rows(path: Path, known: Collection[str], uses: Uses) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    with open_text(path) as file:
        start = file.read(CHUNK)
    heads = {mark: list(islice(_split(io.StringIO(start, newline=""), mark), HEAD_ROWS)) for mark in DELIMITERS}
    delimiter = max(DELIMITERS, key=lambda mark: _header(heads[mark], known)[0])
    _, above = _header(heads[delimiter], known)
    counts = {"rows": ("\n", MAX_ROWS), "cells": (f"{delimiter}\n", MAX_CELLS)}
    check_counts(path, counts, quotes="csv", skip=above + 1, streamed=holds_images(start))
    with open_text(path) as file:
        list(islice(_split(lines_of(file, path), delimiter), above))  # not strictly: a title may hold stray quotes
        yield from _rows(path, _records(file, path, delimiter, above), above, uses)


def workbook_rows(path: Path, known: Collection[str]) -> Iterator[Row]:
    """The visible sheet that has most of the known columns, and the first among equals."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    best: tuple[int, int, list[list[str]], str] = (-1, 0, [], "")
    named = namer(path)
    try:
        formatted = False
        if zipfile.is_zipfile(path):  # an .xls is not, and its form bounds its size
            _check_workbook(path)
            formatted = _has_formats(path)
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        for about in workbook.sheets_metadata:
            if about.visible != SheetVisibleEnum.Visible or about.typ != SheetTypeEnum.WorkSheet:
                continue
            sheet = workbook.get_sheet_by_name(about.name)
            if sheet.end:
                check_limit(path, (sheet.end[0] + 1) * (sheet.end[1] + 1), MAX_CELLS, "cells")
                grid = [
                    [named(_shown(cell), None) for cell in cells] for cells in sheet.to_python(skip_empty_area=False)
                ]
                (known_columns, *_), above = _header(grid[:HEAD_ROWS], known)
                best = max(best, (known_columns, above, grid, about.name), key=lambda each: each[0])
        _, above, grid, name = best
        if formatted and grid:
            _apply_formats(path, name, grid)
    except (CalamineError, OSError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as cause:
        raise InputError(f"cannot read {path} as a workbook ({cause}). Save it again, as .xlsx or CSV.") from None
    return _rows(path, grid[above:], above)


def _check_workbook(path: Path) -> None:
    """calamine fills in every cell between a sheet's corners, and copies a shared string into each cell that has it."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.namelist()
        check_limit(path, sum(part.file_size for part in archive.infolist()), MAX_CHARACTERS, "bytes, unpacked")
        if not any(name.lower().endswith("workbook.xml") for name in parts):
            raise InputError(f"{path} is a zip archive, but no .xlsx workbook. Unpack it, or save it as .xlsx or CSV.")
        strings = next((archive.read(name) for name in parts if name.lower().endswith("sharedstrings.xml")), b"")
        check_limit(path, strings.count(b"si>") // 2, MAX_CELLS, "cells")
        lengths = {b"%d" % n: len(text[0]) for n, text in enumerate(re.finditer(rb"(?s).+?</(?:\w+:)?si>", strings))}
        characters = 0
        for name in (name for name in parts if "sheets/" in name):
            filled, lowest, widest = 0, (0, b""), (0, b"", 0)
            for match in _CELL.finditer(archive.read(name)):
                column, row = match[1], int(match[2])
                filled, characters = filled + 1, characters + lengths.get(match[3], 0)
                lowest, widest = max(lowest, (row, column)), max(widest, (len(column), column, row))
            width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(widest[1])))
            if width * lowest[0] > max(MAX_SPAN, 10 * filled):
                far = dict.fromkeys([f"{lowest[1].decode()}{lowest[0]}", f"{widest[1].decode()}{widest[2]}"])
                raise InputError(
                    f"{path}: {Path(name).stem} has {filled:,} filled cells, but reaches to {' and '.join(far)}. "
                    "Clear what is astray there (it may be a space), or save the table as CSV."
                )
            check_limit(path, width * lowest[0], MAX_CELLS, "cells")
            check_limit(path, characters, MAX_CHARACTERS, "characters")


def _has_formats(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        parts = [name for name in archive.namelist() if name.endswith("styles.xml") or "sheets/" in name]
        return any(_FORMATTED.search(archive.read(name)) for name in parts)


def _apply_formats(path: Path, name: str, grid: list[list[str]]) -> None:
    """calamine gives 50% as 0.5, 9-Mar as a day of some year and #N/A as nothing. openpyxl knows, but is slow."""
    from openpyxl import load_workbook

    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        sheet = load_workbook(file, read_only=True, data_only=True)[name]
        for texts, cells in zip(grid, sheet.iter_rows(1, len(grid), 1, len(grid[0])), strict=False):
            for place, cell in enumerate(cells):
                if cell.data_type == "e":
                    texts[place] = str(cell.value)
                elif isinstance(cell.value, int | float) and cell.number_format.endswith("0%"):
                    texts[place] = f"{cell.value * 100:.15g}%"
                elif isinstance(cell.value, date) and cell.number_format in _SHORT_DATES:
                    texts[place] = cell.value.strftime(_SHORT_DATES[cell.number_format]).lstrip("0")


def _shown(cell: object) -> str:
    """As the spreadsheet would write it into a CSV file."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def _split(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _records(file: io.TextIOWrapper, path: Path, delimiter: str, position: int) -> Iterator[list[str]]:
    encoding, named = file.encoding, namer(path)

    def block(start: int) -> Grid:
        with open_bytes(path) as raw, io.TextIOWrapper(raw, encoding, newline="") as again:
            again.seek(start)
            yield from _split(again, delimiter)

    start = file.tell()
    try:
        for cells in _split(lines_of(file, path), delimiter, strict=True):
            position += 1
            if max(map(len, cells), default=0) >= 32:
                here = partial(block, start)
                if (short := [named(cell, here) for cell in cells]) != cells:
                    cells, start = [str(cell) for cell in short], file.tell()
            yield cells
    except csv.Error as cause:
        raise InputError(
            f"{path}, row {position + 1}: a quoted cell is not closed properly ({cause}). "
            'Put quotes round the whole cell, and write a quote inside it as "".'
        ) from None


def _header(head: Sequence[list[str]], known: Collection[str]) -> tuple[tuple[int, ...], int]:
    """How well these rows read as a table, and how many stand above its header.

    That is the row with most known names, or else the first that is no title. A title fills one cell, or is narrower
    than the table: by two cells, or by one if it has gaps or a blank row below.
    """
    rows = [_names(cells) if not "".join(cells).startswith("sep=") else [] for cells in head]
    widths = Counter(len(names) for names in rows if names)
    width = max(widths, key=lambda width: (widths[width], width), default=0)

    def rank(place: int) -> tuple[int, bool, bool]:
        names, adjoins = rows[place], all(rows[place]) and any(rows[place + 1 : place + 2])
        no_title = sum(map(bool, names)) >= min(width - 1, 2) and len(names) >= min(width, 2)
        return len(set(known).intersection(names)), no_title and len(names) + adjoins >= width, bool(names)

    place = max(range(len(rows)), key=rank, default=0)
    alike = sum(len(cells) == len(head[place]) > 1 for cells in head)
    return (*(rank(place)[:2] if rows else (0, False)), width > 1, alike, width), place


def _names(cells: list[str]) -> list[str]:
    names = [column_name(cell[:200]) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _rows(path: Path, grid: Grid, above: int, uses: Uses = bool) -> Iterator[Row]:
    records = iter(grid)
    if not (header := _names(next(records, []))):
        return
    check_distinct(header, f"{path}, row {above + 1}")
    named = [(index, name) for index, name in enumerate(header) if name]
    first, width = named[0][0], len(header)
    shared = lru_cache(1 << 14)(str)  # most cells repeat, and one copy will do
    whole: list[Row] = []
    uneven: list[tuple[Row, int]] = []
    for position, cells in enumerate(records, above + 2):
        if not any(map(str.strip, cells)) or cells == ["```"]:  # the end of a table that was copied from Markdown
            continue
        count = len(cells) if "".join(cells[width:]).strip() else min(len(cells), width)
        cells += [""] * (width - len(cells))
        if column_name(cells[first][:200]) == header[first] and _names(cells) == header:
            continue  # two files were joined, each with its header
        row = Row({name: shared(cells[index]) for index, name in named}, path, position)
        if count == width:
            whole.append(row)
        elif uses(row):
            uneven.append((row, count))
        yield row
    if uneven:
        _check_uneven(uneven, whole, width)


def _check_uneven(uneven: Sequence[tuple[Row, int]], whole: Sequence[Row], width: int) -> None:
    """A row may lack its last cells, where the whole rows show that it lacks no other."""
    seen = defaultdict(set)
    for row in whole:
        for name, cell in row.cells.items():
            if cell.strip():
                seen[name].add(cell.strip())

    def check(counted: tuple[Row, int]) -> None:
        row, count = counted
        fault = f"{row.place}: {count} cells under a header of {width}"
        if count > width:
            raise InputError(f'{fault}. Name every column, and put "quotes" round any cell that holds the separator.')
        names, filled = list(row.cells), [name for name, cell in row.cells.items() if cell.strip()]
        if len(filled) < 2 or row.is_total:
            return
        last, cell = filled[-1], row.cells[filled[-1]].strip()
        # Columns such as ans2 and ans3, or C and D, are filled from the left.
        later = [n for n in names[names.index(last) + 1 :] if _NUMBERING.sub("", n) != _NUMBERING.sub("", last)]
        rivals = [name for name in later if seen[name] or not whole]
        if rivals and [name for name in (last, *rivals) if cell in seen[name]] != [last]:
            doubt = f"{cell[:40]!r} may be its `{last}` or its `{rivals[0]}`"
            raise InputError(f"{fault}, so {doubt}. Add a separator for each empty cell.")

    map_rows(check, uneven)
