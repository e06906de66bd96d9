"""Every table goes through one reader, which tells its format by its content.

- The formats are CSV (with commas, semicolons, tabs or bars), JSON and JSON Lines, each gzipped or not, and xlsx and
  Parquet. `.ods`, `.xlsb`, an unclosed quote, and JSON with comments or trailing commas are refused.
- Of a workbook, the visible sheet with most of the expected columns is read. A formula gives its stored value. A
  percentage and an error such as `#N/A` are read as they are shown. A stray cell far from the table is refused.
- Title rows, blank rows and CRLF change nothing, and neither do the case and spaces of a header. A "Total" row in
  `labels.csv` is skipped, with a note.
- Two columns of one name are refused, and so is a row with more cells than the header. A row with fewer is read only
  where the whole rows show that it lacks just its last cells.
- A cell may have `1.0` for 1, a decimal comma, or backslashes in a path. As an option or a reply, `None` and `NA` are
  text. `1,234` as a number is refused, and so is an age above 120.

An error lists up to ten bad rows of a file, each with its row and column.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any

from harness.errors import InputError, some
from harness.inputs.embedded import holds_images, namer
from harness.inputs.grids import Uses, delimited_rows, workbook_rows
from harness.inputs.limits import MAX_CELLS, MAX_CHARACTERS, MAX_ROWS, check_limit
from harness.inputs.rows import Row, column_name, map_rows, row_of, rows_of
from harness.inputs.text import CHUNK, check_counts, open_bytes, open_text, read_json_documents

__all__ = [
    "IMAGE_FOLDER_TABLES", "Row", "column_name", "columns_of", "format_of", "map_rows", "portable_bytes", "read_table",
    "read_tables", "rows_of", "split_of", "table_files",
]  # fmt: skip

IMAGE_FOLDER_TABLES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")  # Hugging Face's names

_SHARD = re.compile(r"(.+)-(\d{5})-of-(\d{5})\b")
_SPLIT = re.compile(r"(?<![a-z])(?:train|test|val|dev)[a-z]*")
_SIGNATURES = {b"PAR1": "parquet", b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook"}
_JSON_START = re.compile(r'\s*(?:\[\s*(?:[\[\]{]|$)|\{\s*(?:["}]|$))')


def read_table(path: Path, required: Sequence[str] = (), known: Collection[str] = (), uses: Uses = bool) -> list[Row]:
    """Every row that is not blank. `required` columns must exist; they and `known` ones tell a header from a title.

    Only a row that the caller `uses` needs the right number of cells.
    """
    return read_tables([path], required, known, uses)


def read_tables(
    paths: Sequence[Path], required: Sequence[str] = (), known: Collection[str] = (), uses: Uses = bool
) -> list[Row]:
    """The shards of one table, which the limits count together."""
    needed = [column_name(name) for name in required]
    if shards := [path for path in paths if format_of(path) == "parquet"]:
        from harness.inputs.parquet import check_footers  # pyarrow is slow to import

        check_footers(shards)
    rows, cells, characters = [], 0, 0
    for row in chain.from_iterable(_rows(path, {*needed, *map(column_name, known)}, uses) for path in paths):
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


def portable_bytes(path: Path) -> bytes:
    """The file's content, unpacked, in a form that reads alike without `encoding=`."""
    if format_of(path) in ("json", "delimited"):
        with open_text(path) as text:
            if not text.encoding.startswith("utf-8"):
                return text.read().encode()
    with open_bytes(path) as file:
        return file.read()


def _rows(path: Path, known: set[str], uses: Uses) -> Iterable[Row]:
    match format_of(path):
        case "parquet":
            from harness.inputs.parquet import parquet_rows

            return parquet_rows(path)
        case "workbook":
            return workbook_rows(path, known)
        case "json":
            return _json_rows(path)
    return delimited_rows(path, known, uses)


def _json_rows(path: Path) -> Iterator[Row]:
    values, named = read_json_documents(path), namer(path)
    head = list(islice(values, 2))
    with open_text(path) as file:
        streamed = holds_images(file.read(CHUNK))
    check_counts(path, {"cells": (":", MAX_CELLS)}, quotes="json", streamed=streamed)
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


def table_files(files: Iterable[str], split: str | None, source: object) -> list[str]:
    """Those of a folder's files, as paths inside it, that make up its one table, or the one that `split` names."""
    files = sorted(files)
    tables = [file for file in files if PurePosixPath(file).name.lower() in IMAGE_FOLDER_TABLES]
    splits = defaultdict(list)
    for file in tables or [file for file in files if file.lower().endswith(".parquet")]:
        splits[split_of(file)].append(file)
    if not splits:
        raise InputError(
            f"{source} holds no Parquet file and no metadata.csv. Set dataset.root to the table of questions itself. "
            "For a folder of images without questions, use dataset=age_x_gender."
        )
    chosen = [split] if split in splits else [name for name in splits if not split or f"/{split}/" in f"/{name}/"]
    if len(chosen) != 1:
        problem = "several tables" if chosen else f"no split {split!r}"
        raise InputError(f"{source} holds {problem}. Set dataset.split to one of: {some(chosen or list(splits), 30)}.")
    shards = splits[str(chosen[0])]
    counts = {int(match[3]) for file in shards if (match := _SHARD.match(PurePosixPath(file).name))}
    if counts - {len(shards)}:
        raise InputError(
            f"{source} holds {len(shards)} shards of {chosen[0]}, whose names say that there are {max(counts)}. "
            "Download it again, or set dataset.root to one file."
        )
    return shards[:1] if tables else shards


def split_of(file: str) -> str:
    """`data/test` for data/test-00000-of-00004.parquet, and `test` for test/0000.parquet or test/metadata.csv."""
    path = PurePosixPath(file)
    shard, word = _SHARD.match(path.name), _SPLIT.search(path.stem.lower())
    return str(path.parent / (shard[1] if shard else word[0] if word else ""))
