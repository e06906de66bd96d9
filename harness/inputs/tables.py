"""The one table reader: CSV, TSV, JSON and JSON Lines, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from statistics import multimode
from typing import Any

from harness.errors import InputError, some
from harness.inputs.rows import Row, check_distinct, column_name, row_of, rows_of
from harness.inputs.text import MAX_BYTES, MAX_LINE, read_json_documents, read_lines

__all__ = ["Row", "column_name", "read_table", "rows_of"]

DELIMITERS = ",\t;|"
HEAD_LINES = 60  # the header is looked for in these
_JSON_START = re.compile(r'\s*(?:\[\s*(?:[\[\]{]|$)|\{\s*(?:["}]|$))')


def read_table(path: Path, required: Sequence[str] = ()) -> list[Row]:
    """Every row that is not blank. `required` columns must exist, and help to find a header under a title."""
    names = [column_name(name) for name in required]
    rows = _json_rows(path) if _is_json(path) else list(_delimited_rows(path, names))
    if not rows:
        raise InputError(f"{path} has no rows. It should hold a header, and data under it.")
    if not all(any(name in row.cells for row in rows) for name in names):
        raise _lacking(path, names, dict.fromkeys(name for row in rows for name in row.cells))
    return rows


def _is_json(path: Path) -> bool:
    if {".json", ".jsonl", ".ndjson"} & {suffix.lower() for suffix in path.suffixes[-2:]}:
        return not path.name.lower().endswith((".csv", ".tsv"))
    return bool(_JSON_START.match(next(filter(str.strip, read_lines(path)), "")))


def _json_rows(path: Path) -> list[Row]:
    documents = list(read_json_documents(path))
    if len(documents) == 1 and (records := _records(documents[0][1])) is not None:
        return rows_of(records, path)
    return [row_of(record, path, line, "line") for line, record in documents if record != {}]


def _records(document: Any) -> list[Any] | None:
    """The records of a whole-file document: a list, a list under one key, or pandas' object of columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    values = list(document.values())
    lists = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if len(lists) == 1:
        return lists[0]
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        indices = list(values[0])
        if all(index.isdecimal() for index in indices):
            return [{name: column[index] for name, column in document.items()} for index in indices]
    return None


def _delimited_rows(path: Path, required: list[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))  # one polygon can pass the default
    lines = read_lines(path, max_bytes=MAX_BYTES)
    head = list(islice(lines, HEAD_LINES))
    delimiter, skipped, header = _layout(head, required)
    if not header:
        return
    if not set(required) <= set(header):
        raise _lacking(path, required, header)
    check_distinct(header, f"{path}, row {skipped + 1}")
    named = [(index, name) for index, name in enumerate(header) if name]
    first, width = named[0][0], len(header)
    position = skipped + 1
    try:
        reader = csv.reader(chain(head[skipped:], lines), delimiter=delimiter, skipinitialspace=True, strict=True)
        next(reader)
        for position, cells in enumerate(reader, skipped + 2):
            if len(cells) > width and "".join(cells[width:]).strip():
                raise InputError(
                    f"{path}, row {position}: {len(cells)} cells under a header of {width}. "
                    f'Put "quotes" round any cell that contains {delimiter!r}, and name every column.'
                )
            if not any(map(str.strip, cells)) or cells == ["```"]:  # the end of a table that was copied from Markdown
                continue
            cells += [""] * (width - len(cells))
            if column_name(cells[first][:200]) == header[first] and _names(cells) == header:
                continue  # two files were joined, each with its header
            yield Row({name: cells[index] for index, name in named}, path, position)
    except csv.Error as cause:
        raise InputError(
            f"{path}, row {position + 1}: a quoted cell is not closed properly ({cause}). "
            'Put quotes round the whole cell, and write a quote inside it as "".'
        ) from None


def _layout(head: list[str], required: list[str]) -> tuple[str, int, list[str]]:
    """The delimiter, the number of lines above the header, and the column names."""
    best: tuple[tuple[int, ...], tuple[str, int, list[str]]] = ((), (",", 0, []))
    for delimiter in DELIMITERS:
        rows = list(_head_rows(head, delimiter))
        if not rows:
            continue
        # A title is narrower than the table under it, or fills a single cell.
        usual = max(multimode(len(names) for _, _, names in rows))
        for line, count, names in rows:
            found = len(set(required) & set(names))
            full = len(names) >= usual and sum(map(bool, names)) >= min(usual - 1, 2)
            alike = sum(other == count for _, other, _ in rows) if len(names) > 1 else 0
            rank = (found, full, len(names) > 1 and usual > 1, -line, alike, len(names))
            if rank > best[0]:
                best = rank, (delimiter, line, names)
    return best[1]


def _head_rows(head: list[str], delimiter: str) -> Iterator[tuple[int, int, list[str]]]:
    """For each row with content: the lines above it, its count of cells, and those cells as names."""
    reader, line = csv.reader(head, delimiter=delimiter, skipinitialspace=True), 0
    try:
        for cells in reader:
            if (names := _names(cells)) and not names[0].startswith("sep="):  # Excel's hint is no header
                yield line, len(cells), names
            line = reader.line_num
    except csv.Error:  # the strict reading will say where
        return


def _names(cells: list[str]) -> list[str]:
    names = [column_name(cell[:200]) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _lacking(path: Path, required: list[str], columns: Iterable[str]) -> InputError:
    present = [name[:40] for name in columns if name]
    missing = " or ".join(f"`{name}`" for name in required if name not in present)
    return InputError(f"{path} has no column {missing}. Its columns are {some(present, 20)}. Add or rename one.")
