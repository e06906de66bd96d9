"""Parquet files, read a few rows at a time, since they may hold gigabytes of images."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow.parquet import ParquetFile

from harness.errors import InputError
from harness.inputs.embedded import namer
from harness.inputs.limits import MAX_CELLS, MAX_ROWS, check_limit, check_unpacked
from harness.inputs.rows import Row, check_distinct, column_name

BATCH_BYTES = 8_000_000
REPEATED_BYTES = 32_000_000  # of a batch, were each of its rows as large as can be


def check_footers(shards: Sequence[Path]) -> None:
    """A file's footer counts what it holds, so no row has to be read to refuse a table."""
    rows = values = 0
    for path in shards:
        with _opened(path) as file:
            groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
            rows += file.metadata.num_rows
            check_limit(path, rows, MAX_ROWS, "rows")
            values += sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
            check_limit(path, values, MAX_CELLS, "cells")
            check_unpacked(path, sum(group.total_byte_size for group in groups))


def parquet_rows(path: Path) -> Iterator[Row]:
    named, position = namer(path), 0
    with _opened(path) as file:
        names = [column_name(name) for name in file.schema_arrow.names]
        check_distinct(names, str(path))
        classes = _class_names(file)
        for group in range(file.num_row_groups):
            block = partial(_block, path, group)
            for values in _values(file, group):
                position += 1
                cells = {name: _plain(named(value, block)) for name, value in zip(names, values, strict=True)}
                for name, labels in classes.items():
                    if type(cells.get(name)) is int:
                        cells[name] = labels.get(cells[name])  # -1 is "no label"
                yield Row(cells, path, position)


@contextmanager
def _opened(path: Path) -> Iterator[ParquetFile]:
    try:
        with pyarrow.OSFile(str(path)) as raw:  # through a Python file, each page would be held once more
            yield ParquetFile(raw, buffer_size=1 << 20, pre_buffer=False)
    except (pyarrow.ArrowException, OSError, UnicodeError, OverflowError) as cause:
        raise InputError(f"cannot read {path} as Parquet ({cause!s:.200}). Copy or download it again.") from None


def _block(path: Path, group: int) -> Iterator[tuple[Any, ...]]:
    with _opened(path) as file:
        yield from _values(file, group)


def _values(file: ParquetFile, group: int) -> Iterator[tuple[Any, ...]]:
    about = file.metadata.row_group(group)
    size = min(BATCH_BYTES * about.num_rows // max(about.total_byte_size, 1) + 1, 64)
    # A value that is repeated is stored once, in a dictionary, so any row may be as large as the dictionaries.
    columns = map(about.column, range(about.num_columns))
    size = min(size, REPEATED_BYTES // max(sum(map(_dictionary_bytes, columns)), 1) + 1)
    for batch in file.iter_batches(size, row_groups=[group], use_threads=False):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _dictionary_bytes(column: Any) -> int:
    """Unpacked, as estimated from its share of the packed column."""
    packed = column.data_page_offset - column.dictionary_page_offset if column.has_dictionary_page else 0
    return int(column.total_uncompressed_size * max(packed, 0) // max(column.total_compressed_size, 1))


def _plain(value: Any) -> Any:
    """A JSON value. An image cell without bytes is its path."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return value["path"] if value.keys() == {"bytes", "path"} else {k: _plain(v) for k, v in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else str(value)


def _class_names(file: ParquetFile) -> dict[str, dict[int, str]]:
    """Hugging Face stores a ClassLabel as a number, and its names in the file's metadata."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(file.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        labels = {name: kind for name, kind in features.items() if isinstance(kind, dict) and "names" in kind}
        return {column_name(name): dict(enumerate(kind["names"])) for name, kind in labels.items()}
    return {}
