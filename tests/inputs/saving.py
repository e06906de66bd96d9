"""Tables, written by the libraries that people write them with."""

import base64
import csv
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
from PIL import Image

FORMATS = ("csv", "tsv", "xlsx", "parquet", "json", "jsonl")


def save(path, records, **parquet):
    """In the format of the suffix. Bytes are an image cell in Parquet, and base64 elsewhere."""
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = path.suffix[1:]

    def cell(value):
        if not isinstance(value, bytes):
            return value
        return {"bytes": value, "path": None} if kind == "parquet" else base64.b64encode(value).decode()

    records = [{name: cell(value) for name, value in record.items()} for record in records]
    grid = [list(records[0]), *([str(v) if isinstance(v, list) else v for v in row.values()] for row in records)]
    if kind == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path, **parquet)
    elif kind == "xlsx":
        workbook(path, {"Sheet1": grid})
    elif kind in ("json", "jsonl"):
        path.write_text(json.dumps(records) if kind == "json" else "\n".join(map(json.dumps, records)))
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter="\t" if kind == "tsv" else ",").writerows(grid)
    return path


def workbook(path, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, grid in sheets.items():
        sheet = book.create_sheet(name)
        for cells in grid:
            sheet.append(cells)
    book.save(path)
    return path


def swatch(red, kind="PNG"):
    """An image that can be told by its first pixel."""
    file = io.BytesIO()
    Image.new("RGB", (8, 6), (red, 0, 0)).save(file, kind)
    return file.getvalue()
