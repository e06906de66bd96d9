"""The one table reader: CSV, TSV, workbooks, Parquet, JSON and JSON Lines."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from harness.errors import InputError, some
from harness.inputs.embedded import namer
from harness.inputs.grids import MAX_CELLS, MAX_ROWS, delimited_rows, workbook_rows
from harness.inputs.rows import Row, column_name, map_rows, row_of, rows_of
from harness.inputs.text import MAX_CHARACTERS, check_limit, open_bytes, open_text, read_json_documents

__all__ = ["Row", "column_name", "columns_of", "format_of", "map_rows", "read_table", "read_tables", "rows_of"]

_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}
_JSON_START = re.compile(r'\s*(?:\[\s*(?:[\[\]{]|$)|\{\s*(?:["}]|$))')


def read_table(path: Path, required: Sequence[str] = (), known: Collection[str] = ()) -> list[Row]:
    """Every row that is not blank. `required` columns must exist; they and `known` ones tell a header from a title."""
    return read_tables([path], required, known)


def read_tables(paths: Sequence[Path], required: Sequence[str] = (), known: Collection[str] = ()) -> list[Row]:
    """The shards of one table, which the limits count together."""
    needed = [column_name(name) for name in required]
    rows, cells, characters = [], 0, 0
    for row in chain.from_iterable(_rows(path, {*needed, *map(column_name, known)}) for path in paths):
        rows.append(row)
        for cell in row.cells.values():
            if type(cell) is str:
                characters += len(cell)
            elif type(cell) in (list, dict):
                cells, characters = cells + (text := repr(cell)).count(","), characters + len(text)
        cells += len(row.cells)
        if len(rows) > MAX_ROWS or cells > MAX_CELLS or characters > MAX_CHARACTERS:
            check_limit(row.path, len(rows), MAX_ROWS, "rows")
            check_limit(row.path, cells, MAX_CELLS, "cells")
            check_limit(row.path, characters, MAX_CHARACTERS, "characters")
    if not rows:
        raise InputError(f"{paths[0]} has no rows. It should hold a header, and data under it.")
    if missing := [f"`{name}`" for name in needed if not any(name in row.cells for row in rows)]:
        columns = some(columns_of(rows), 20)
        raise InputError(
            f"{paths[0]} has no column {' or '.join(missing)}. Its columns are {columns}. Add or rename one."
        )
    return rows


def columns_of(rows: Iterable[Row]) -> list[str]:
    """In their order. The records of a JSON file need not all have the same."""
    return list(filter(None, dict.fromkeys(name for row in rows for name in row.cells)))


def format_of(path: Path) -> str:
    """`parquet`, `workbook`, `json` or `delimited`, by the content: people misname files."""
    with open_bytes(path) as file:
        if kind := _SIGNATURES.get(file.read(4)):
            return kind
    if path.name.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson")):
        return "json"
    with open_text(path, errors="replace") as text:
        return "json" if _JSON_START.match(text.read(10_000).strip() or "none") else "delimited"


def _rows(path: Path, known: set[str]) -> Iterable[Row]:
    match format_of(path):
        case "parquet":
            from harness.inputs.parquet import parquet_rows  # pyarrow is slow to import

            return parquet_rows(path)
        case "workbook":
            return workbook_rows(path, known)
        case "json":
            return _json_rows(path)
    return delimited_rows(path, known)


def _json_rows(path: Path) -> Iterator[Row]:
    values, named = read_json_documents(path), namer(path)
    head = list(islice(values, 2))
    rows: Iterable[Row]
    if len(head) == 1 and (records := _records(head[0][1])) is not None:
        check_limit(path, len(records), MAX_ROWS, "rows")
        rows = rows_of(records, path)
    else:
        rows = (row_of(record, path, line, "line") for line, record in chain(head, values) if record != {})
    for row in rows:
        yield Row({name: named(cell, None) for name, cell in row.cells.items()}, path, row.position, row.unit)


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
