"""Parquet files, read a few rows at a time, since they may hold gigabytes of images."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow.parquet import ParquetFile

from harness.errors import InputError
from harness.inputs.embedded import namer
from harness.inputs.rows import Row, check_distinct, column_name

log = logging.getLogger(__name__)

BATCH_BYTES = 8_000_000
PAGE_ROWS = 1024  # pyarrow writes this many values to a page however large they are, and holds four pages to read one


def parquet_rows(path: Path) -> Iterator[Row]:
    named, position = namer(path), 0
    with _opened(path) as file:
        names = [column_name(name) for name in file.schema_arrow.names]
        check_distinct(names, str(path))
        _warn_of_large_pages(path, file)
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
    # At most 64, since a group that repeats one large image states a small size.
    size = min(BATCH_BYTES * about.num_rows // max(about.total_byte_size, 1) + 1, 64)
    for batch in file.iter_batches(size, row_groups=[group], use_threads=False):
        yield from zip(*(column.to_pylist() for column in batch.columns), strict=True)


def _warn_of_large_pages(path: Path, file: ParquetFile) -> None:
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    page = max((group.total_byte_size * PAGE_ROWS / max(group.num_rows, PAGE_ROWS) for group in groups), default=0)
    if (needed := 4 * page / 1e9) > 0.6:
        log.warning(
            f"{path} has large row groups, which may take {needed:.1f} GB of memory to read. If that is too much, "
            "write it again with row_group_size=100."
        )


def _plain(value: Any) -> Any:
    """A JSON value. An image cell without bytes is its path."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return value["path"] if value.keys() == {"bytes", "path"} else {key: _plain(own) for key, own in value.items()}
    return [_plain(each) for each in value] if isinstance(value, list | tuple) else str(value)


def _class_names(file: ParquetFile) -> dict[str, dict[int, str]]:
    """Hugging Face stores a ClassLabel as a number, and its names in the file's metadata."""
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        features = json.loads(file.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        labels = {name: kind for name, kind in features.items() if isinstance(kind, dict) and "names" in kind}
        return {column_name(name): dict(enumerate(kind["names"])) for name, kind in labels.items()}
    return {}
