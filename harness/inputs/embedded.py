"""A table can hold its images: as bytes in Parquet, or as base64 in a cell. It cannot mix those with paths.

Such an image is named `embedded-` and the start of its SHA-256. So a run's identity covers it, rows that repeat it are
one cluster, and neither depends on the table's format or shards. The bytes are not kept in memory, but read from the
table as they are needed. A model that opens files itself gets a temporary one in `$TMPDIR`.

Parquet is read forwards within a row group, and pyarrow holds up to 4,096 images of a large group to read one. If that
takes too much memory, or makes `vlbias debias` slow, write the file with `row_group_size=100`.
"""

import atexit
import base64
import hashlib
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from harness.inputs.text import read_list_of_text

Block = Callable[[], Iterable[Iterable[Any]]]  # reads some rows again, as the file has their cells

PREFIX = "embedded-"
RECENT_BYTES = 64_000_000  # images are asked for nearly in their order, and a block cannot be read backwards

_NAME = re.compile(PREFIX + "[0-9a-f]{16}")
# How JPEG, PNG, GIF, WebP, BMP, TIFF, AVIF and HEIC start in base64.
_SIGNATURES = "/9j/|iVBORw0KGg|R0lGOD|UklGR|Qk[0-3].{4}[AQgw]AAA|SUkqA|TU0AK|AAAA.[GWm2]Z0eXB"
_START = rf"(?:data:image/[\w.+-]+;base64,|(?={_SIGNATURES}))"
_BASE64 = re.compile(_START + r"(?=[\w+/]{32})")
_AMONG_CELLS = re.compile(r"""[,;|\t\n"']""" + _BASE64.pattern)
_LISTED = re.compile(r"""\[\s*['"]""" + _START)


class _Shelf:
    """Where each image is, and one block that is open for reading on."""

    def __init__(self) -> None:
        self.tables: dict[Path, dict[str, Block]] = {}
        self._lock = threading.Lock()
        self._recent: dict[str, bytes] = {}
        self._block: Block | None = None
        self._rest: Iterator[bytes] = iter(())

    def read(self, name: str, block: Block) -> bytes | None:
        with self._lock:
            if name not in self._recent and not (block is self._block and self._read_up_to(name)):
                self._block = block
                self._rest = (data for cells in block() for cell in cells for data in _images_in(cell))
                self._read_up_to(name)
            return self._recent.get(name)

    def close(self) -> None:
        self._block, self._rest = None, iter(())

    def _read_up_to(self, name: str) -> bool:
        held = sum(map(len, self._recent.values()))
        for data in self._rest:
            while self._recent and (held > RECENT_BYTES or len(self._recent) > 1000):
                held -= len(self._recent.pop(next(iter(self._recent))))
            if (current := PREFIX + digest_of(data)) not in self._recent:
                self._recent[current] = data
                held += len(data)
            if current == name:
                return True
        return False


_shelf = _Shelf()
atexit.register(_shelf.close)  # while the modules that closing needs are still there


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def is_embedded(cell: object) -> bool:
    return isinstance(cell, str) and bool(_NAME.fullmatch(cell))


def holds_images(text: str) -> bool:
    """Whether the start of a table's file has an image in base64."""
    return bool(_AMONG_CELLS.search(text))


def namer(table: Path) -> Callable[[Any, Block | None], Any]:
    """A function that gives a cell back, with its images' names in their place. Without a block, it keeps the cell."""
    blocks = _shelf.tables[table.absolute()] = {}

    def named(cell: Any, block: Block | None) -> Any:
        names = [PREFIX + digest_of(data) for data in _images_in(cell)]
        for name in names:
            blocks.setdefault(name, block or (lambda: [[cell]]))
        return cell if not names else names[0] if len(names) == 1 else names

    return named


def names_in(table: Path) -> Iterable[str] | None:
    """Its images in their order, or None if it has not been read."""
    return _shelf.tables.get(table.absolute())


def read_embedded(table: Path, name: str) -> bytes | None:
    """An image of a table that has been read, if the table still has it."""
    block = _shelf.tables.get(table.absolute(), {}).get(name)
    return _shelf.read(name, block) if block else None


def _images_in(cell: Any) -> list[bytes]:
    if isinstance(cell, dict):
        cell = cell.get("bytes")
    if isinstance(cell, bytes):
        return [cell]
    if isinstance(cell, list):
        return [data for each in cell for data in _images_in(each)]
    if not isinstance(cell, str) or len(cell) < 32:
        return []
    if _LISTED.match(cell):  # VLMEvalKit's way to write several
        return _images_in(read_list_of_text(cell, len(cell)))
    if not (start := _BASE64.match(cell)):
        return []
    try:
        return [base64.b64decode(cell[start.end() :] + "==")]
    except ValueError:
        return [cell.encode()]  # a damaged image fails on its own items alone
