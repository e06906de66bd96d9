"""Text and JSON files as people really save them: with a BOM, in UTF-16 or a Windows encoding, or gzipped."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.errors import InputError

MAX_BYTES = 2_000_000_000  # of a file that is held in memory
MAX_STREAMED_BYTES = 20_000_000_000
MAX_LINE = 50_000_000  # characters
MAX_EXPANSION = 300  # of a gzipped file, once it is past MAX_LINE; real tables reach about 30
MAX_NESTING = 100

_MARKS = (  # UTF-32 comes first, because its mark starts with UTF-16's
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1\x15": "a Parquet file",
    b"%PDF-": "a PDF",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}
_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_OTHER_SCRIPT = re.compile("[\udc80-\udcff]{4}")  # no Western word has four accents in a row
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_CONTENT = re.compile(r"[^\s\ufeff]")


def read_text(path: Path) -> str:
    """The whole file, with its line ends as they are."""
    with _opened(path, MAX_BYTES) as (file, limit):
        parts, size = [], 0
        while part := file.read(1 << 22):
            parts.append(part)
            if (size := size + len(part)) > limit:
                raise _too_large(path, limit)
    return _mended("".join(parts), path, 1)


def read_lines(path: Path, *, max_bytes: int = MAX_STREAMED_BYTES) -> Iterator[str]:
    """One line at a time, each with its line end: LF, CRLF or CR."""
    with _opened(path, max_bytes) as (file, limit):
        number = size = 0
        while line := file.readline(MAX_LINE + 1):
            number += 1
            if len(line) > MAX_LINE:
                raise InputError(f"{path}, line {number}: longer than the limit of {MAX_LINE:,} characters. Split it.")
            if (size := size + len(line)) > limit:
                raise _too_large(path, limit)
            yield _mended(line, path, number)


def read_json(path: Path) -> Any:
    documents = read_json_documents(path)
    first = next(documents, None)
    if first is None:
        raise InputError(f"{path} is empty. It should hold JSON.")
    for line, _ in documents:
        raise InputError(f"{path}, line {line}: a second JSON document starts here. Keep only one.")
    return first[1]


def read_json_documents(path: Path) -> Iterator[tuple[int, Any]]:
    """Each JSON value of a file, with its first line: there is one in plain JSON, and one a line in JSON Lines."""
    text = read_text(path)
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)
    line, start, end = 1, 0, 0
    while found := _CONTENT.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
            if text.count("[", start, end) + text.count("{", start, end) > MAX_NESTING:
                _check_nesting(value)
        except json.JSONDecodeError as cause:
            raise InputError(
                f"{path}, line {cause.lineno}, character {cause.colno}: not valid JSON ({cause.msg}). "
                "Mend it there, or copy the file again if it was cut short."
            ) from None
        except RecursionError:
            raise InputError(f"{path}, line {line}: nested deeper than the limit of {MAX_NESTING} levels.") from None
        except ValueError as cause:
            raise InputError(f"{path}, in the JSON that starts on line {line}: {cause}") from None
        if _ESCAPED_SURROGATE.search(text, start, end):  # half an emoji is valid JSON, but cannot be written or shown
            value = json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
        yield line, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"one object has the key {name[:80]!r} twice. Keep one.")
    return fields


def _check_nesting(value: Any) -> None:
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING + 1):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if type(inner) is dict or type(inner) is list
        ]
    if level:
        raise RecursionError


@contextmanager
def _opened(path: Path, limit: int) -> Iterator[tuple[io.TextIOWrapper, int]]:
    """The decoded file, and the most that may be read from it."""
    try:
        size = path.stat().st_size
        if size > limit:
            raise _too_large(path, limit)
        with path.open("rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            encoding = _encoding(stream.peek(256)[:256], path)
            errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
            with io.TextIOWrapper(stream, encoding, errors, newline="") as file:
                yield file, min(limit, max(2 * MAX_LINE, MAX_EXPANSION * size))
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name a file in it.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError) as cause:
        raise InputError(f"{path} is damaged or cut short ({cause}). Copy or save it again.") from None
    except OSError as cause:
        raise InputError(f"cannot read {path}: {cause.strerror}. Check the path and its permissions.") from None


def _encoding(head: bytes, path: Path) -> str:
    for marks, encoding in _MARKS:
        if head.startswith(marks):
            return encoding
    for magic, kind in _NOT_TEXT.items():
        if head.startswith(magic):
            raise InputError(f"{path} is {kind}, not text. Save the data as CSV (UTF-8) or JSON.")
    if b"\0" not in head:
        return "utf-8-sig"
    even, odd = head[::2].count(0), head[1::2].count(0)  # without a mark, UTF-16 shows by its zero bytes
    if max(even, odd) < len(head) / 8 or min(even, odd) > max(even, odd) / 4:
        raise InputError(f"{path} is not a text file: it holds zero bytes. Save the data as CSV (UTF-8) or JSON.")
    return "utf-16-le" if odd > even else "utf-16-be"


def _mended(text: str, path: Path, line: int) -> str:
    """Reads the bytes that were not UTF-8 as Windows-1252, unless they are plainly of another script."""
    if text.isascii() or not _STRAY_BYTE.search(text):
        return text
    if found := _OTHER_SCRIPT.search(text):
        line += text.count("\n", 0, found.start())
        raise InputError(f"{path}, line {line}: neither UTF-8 nor Western European text. Save the file as UTF-8.")
    return text.translate(_WINDOWS)


def _too_large(path: Path, limit: int) -> InputError:
    return InputError(f"{path} holds more than the limit of {limit:,} bytes. Split it, or unpack it if it is gzipped.")
