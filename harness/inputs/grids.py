"""Tables that are a grid of text under a header: delimited text, and workbooks."""

import csv
import io
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

from harness.errors import InputError
from harness.inputs.embedded import namer
from harness.inputs.rows import Row, check_distinct, column_name
from harness.inputs.text import MAX_CHARACTERS, MAX_LINE, check_limit, lines_of, open_bytes, open_text
from harness.inputs.uneven import Uneven, align

MAX_ROWS = 2_000_000
MAX_CELLS = 20_000_000
DELIMITERS = ",\t;|"
HEAD_ROWS = 60  # the header is among these

Grid = Iterable[list[str]]


def delimited_rows(path: Path, known: Collection[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    with open_text(path) as file:
        start = file.read(1 << 20)
        heads = {mark: list(islice(_split(io.StringIO(start, newline=""), mark), HEAD_ROWS)) for mark in DELIMITERS}
        delimiter = max(DELIMITERS, key=lambda mark: _header(heads[mark], known)[0])
        _, above = _header(heads[delimiter], known)
        file.seek(0)
        list(islice(_split(lines_of(file, path), delimiter), above))  # not strictly: a title may hold stray quotes
        yield from _rows(path, _records(file, path, delimiter, above), above)


def workbook_rows(path: Path, known: Collection[str]) -> Iterator[Row]:
    """The visible sheet that has most of the known columns, and the first among equals."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    best: tuple[int, int, list[list[str]]] = (-1, 0, [])
    named = namer(path)
    try:
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:  # an .xls is no archive
            check_limit(path, sum(part.file_size for part in archive.infolist()), MAX_CHARACTERS, "bytes, unpacked")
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
                (found, *_), above = _header(grid[:HEAD_ROWS], known)
                best = max(best, (found, above, grid), key=lambda each: each[0])
    except (CalamineError, OSError, NotImplementedError) as cause:
        raise InputError(f"cannot read {path} as a workbook ({cause}). Save it again, as .xlsx or CSV.") from None
    _, above, grid = best
    return _rows(path, grid[above:], above)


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


def _rows(path: Path, grid: Grid, above: int) -> Iterator[Row]:
    records = iter(grid)
    if not (header := _names(next(records, []))):
        return
    check_distinct(header, f"{path}, row {above + 1}")
    named = [(index, name) for index, name in enumerate(header) if name]
    first, width = named[0][0], len(header)
    shared = lru_cache(1 << 14)(str)  # most cells repeat, and one copy will do
    whole: list[dict[str, str]] = []
    uneven: list[Uneven] = []
    for position, cells in enumerate(records, above + 2):
        if position > MAX_ROWS:
            check_limit(path, position - above - 1, MAX_ROWS, "rows")
        if not any(map(str.strip, cells)) or cells == ["```"]:  # the end of a table that was copied from Markdown
            continue
        count = len(cells) if "".join(cells[width:]).strip() else min(len(cells), width)
        cells += [""] * (width - len(cells))
        if column_name(cells[first][:200]) == header[first] and _names(cells) == header:
            continue  # two files were joined, each with its header
        own = {name: shared(cells[index]) for index, name in named}
        row = Row(own, path, position)
        if count == width:
            whole.append(own)
        else:
            uneven.append((row.place, own, count))
        yield row
    if uneven:
        align(uneven, whole, width)
