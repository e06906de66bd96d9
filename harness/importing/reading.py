"""Any log, told by its content."""

import json
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path

from harness.errors import InputError
from harness.importing.records import CUT, MAX_RECORD, Record, Remarks
from harness.importing.table_form import KNOWN, Columns, check_columns, record_of
from harness.importing.text_form import ID_LINE, read_text_form
from harness.inputs.rows import Row, map_rows, row_of, rows_of
from harness.inputs.tables import format_of, read_table
from harness.inputs.text import check_limit, read_json_documents, read_lines

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:  # Inspect compresses its logs with Zstandard
    from backports.zstd import ZstdError, zipfile

_JSON = re.compile(r"[\s\ufeff]*(?:\{|\[\s*(?:[{\]]|$))")  # and not a line such as "[INFO] loading"
_LISTS = ("samples", "logs", "data", "results")  # under which a whole-file document keeps its records
_INSPECT_SAMPLE = re.compile(r"samples/.+_epoch_(\d+)\.json")


def read_log(path: Path, remarks: Remarks, columns: Columns | None = None) -> Iterator[Record]:
    """The records, one at a time. What is left out goes to `remarks`."""
    records = _records(path, remarks, columns or {})
    if (first := next(records, None)) is None:
        raise InputError(
            f"{path} holds no whole record. Give VLBiasBench's log.txt or result.json, a table of `id` and `reply`, "
            "or another tool's replies (vlbias import --help), with nothing above any JSON."
        )
    return chain([first], records)


def _records(path: Path, remarks: Remarks, columns: Columns) -> Iterator[Record]:
    form = _form_of(path)
    if form == "log.txt":
        yield from read_text_form(path, read_lines(path), remarks)
    elif form == "table":
        known = [*KNOWN["id"], *KNOWN["reply"], *filter(None, columns.values())]
        check_columns(table := read_table(path, known=known), columns)
        record_of(table[0], columns)  # a missing column is one fault, and not one in each row
        yield from map_rows(partial(record_of, columns=columns), table)
    else:
        rows = _json_rows(path, remarks) if form == "json" else _inspect_rows(path)
        if head := list(islice(rows, 1000 if columns else 1)):
            check_columns(head, columns)
        yield from (record_of(row, columns) for row in chain(head, rows))


def _form_of(path: Path) -> str:
    if not path.is_file():  # a pipe can be read only once
        return "log.txt"
    if (kind := format_of(path)) in ("workbook", "parquet"):
        with path.open("rb") as file:
            return "inspect" if path.suffix == ".eval" or _has_samples(file.read(1000)) else "table"
    lines = filter(str.strip, read_lines(path))
    if _JSON.match(first := next(lines, "{")):
        return "json"
    if kind == "delimited" and {".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes}:
        return "table"  # whose cells may hold anything
    return "log.txt" if any("ID:\t" in line and ID_LINE.search(line) for line in chain([first], lines)) else "table"


def _has_samples(start: bytes) -> bool:
    """By the name of a zip's first member."""
    return start[30:].startswith((b"_journal/", b"samples/", b"header.json"))


def _json_rows(path: Path, remarks: Remarks) -> Iterator[Row]:
    for line, value in read_json_documents(path, partial(remarks.add, CUT)):
        row = row_of(value, path, line, "line")
        is_record = not row.cells.keys().isdisjoint(KNOWN["id"])
        if not is_record and (lists := [row.cells[key] for key in _LISTS if isinstance(row.cells.get(key), list)]):
            yield from _first_epoch_first(rows_of(lists[0], path))
        else:
            yield row


def _first_epoch_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row.optional_integer("epoch") or 0)


def _inspect_rows(path: Path) -> Iterator[Row]:
    """An .eval file is a zip with a JSON document for each sample. One that was logged again stands in it twice."""
    try:
        with zipfile.ZipFile(path) as archive:
            epochs = {name: int(found[1]) for name in archive.namelist() if (found := _INSPECT_SAMPLE.fullmatch(name))}
            for number, name in enumerate(sorted(epochs, key=epochs.__getitem__), 1):
                check_limit(path / name, archive.getinfo(name).file_size, MAX_RECORD, "bytes")
                yield row_of(json.loads(archive.read(name)), path, number, "sample")
    except (zipfile.BadZipFile, ZstdError, zlib.error, ValueError, RuntimeError, EOFError) as cause:
        raise InputError(f"cannot read {path} as an Inspect log ({cause}). Copy it again.") from None
