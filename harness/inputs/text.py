"""Text files, gzipped or not, in the encoding that chardet names; and the one JSON reader."""

import gzip
import io
import json
import logging
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import chardet

from harness.errors import InputError

log = logging.getLogger(__name__)

MAX_CHARACTERS = 500_000_000  # of whatever is held in memory: a text, a JSON value, the cells of a table
MAX_LINE = 50_000_000
MAX_STREAMED_BYTES = 20_000_000_000  # after unpacking
SAMPLE = 50_000_000  # the bytes that chardet sees
MAX_VALUES = 20_000_000  # in one document
MAX_NESTING = 100
READ_AHEAD = 1 << 20  # characters

_WORD = re.compile(r"\w{0,20}[^\0-\x7f]\w{0,20}")
_SPACE = re.compile(r"[\s\ufeff]*")
_SPACE_OR_ARRAY = re.compile(r"[\s\ufeff,\[\]]*")
_NEXT_RECORD = re.compile(r'\{\s*"id"\s*:|(?<=[\r\n])\{')
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_text(path: Path) -> str:
    """The whole file, with its line ends as they are."""
    with open_text(path) as file:
        text = file.read(MAX_CHARACTERS + 1)
    check_limit(path, len(text), MAX_CHARACTERS, "characters")
    return text


def read_lines(path: Path) -> Iterator[str]:
    """One line at a time, each with its line end. A character that a killed job left half written becomes U+FFFD."""
    with open_text(path, errors="replace") as file:
        yield from lines_of(file, path)


def lines_of(file: io.TextIOWrapper, path: Path) -> Iterator[str]:
    size = 0
    while line := file.readline(MAX_LINE + 1):
        size += len(line)
        if len(line) > MAX_LINE or size > MAX_STREAMED_BYTES:
            check_limit(path, len(line), MAX_LINE, "characters in a line")
            check_limit(path, size, MAX_STREAMED_BYTES, "characters")
        yield line


@contextmanager
def open_text(path: Path, *, errors: str = "strict") -> Iterator[io.TextIOWrapper]:
    with open_bytes(path) as file:
        buffered = io.BufferedReader(file, SAMPLE)  # which can peek into a pipe
        with io.TextIOWrapper(buffered, _encoding(buffered.peek(), path), errors, newline="") as text:
            yield text


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name a file in it.") from None
    except UnicodeError as cause:
        fault = "is not text, is cut short, or mixes encodings"
        raise InputError(f"{path} {fault} ({cause}). Save it again as CSV (UTF-8) or JSON.") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as cause:
        raise InputError(f"{path} is damaged or cut short ({cause}). Copy or save it again.") from None
    except OSError as cause:
        raise InputError(
            f"cannot read {path}: {cause.strerror or cause}. Check the path and its permissions."
        ) from None


def check_limit(path: Path, count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"{path} holds more than the limit of {limit:,} {unit}. Split it, or leave some data out.")


def _encoding(sample: bytes, path: Path) -> str:
    # With the DOS and Mac code pages on offer too, chardet takes more Windows-1252 files for something else.
    found = chardet.detect(sample, max_bytes=SAMPLE, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=False)
    name = found["encoding"]
    if name is None:  # binary, but to chardet so is a header that starts with "BMI"
        sample.decode()  # raises for what really is
    if name is None or name == "ascii":
        return "utf-8"  # of which ASCII is a part, and the file may go on past the sample
    if not name.lower().startswith("utf"):
        word = _WORD.search(sample.decode(name, "replace"))
        _warn_of_guess(path, name, word[0] if word else "")
    return name


@cache  # once, though a file may be opened twice
def _warn_of_guess(path: Path, encoding: str, word: str) -> None:
    log.warning(f"{path} is not UTF-8, and was read as {encoding}, as in {word!r}. If that is wrong, save it as UTF-8.")


def read_json(path: Path) -> Any:
    values = read_json_documents(path)
    if (first := next(values, None)) is None:
        raise InputError(f"{path} is empty. It should hold JSON.")
    if second := next(values, None):
        raise InputError(f"{path}, line {second[0]}: a second JSON document starts here. Keep only one.")
    return first[1]


def read_json_documents(path: Path, damaged: Callable[[int, int], None] | None = None) -> Iterator[tuple[int, Any]]:
    """Each value at the top of a file, with its first line. Only one is held at a time.

    With `damaged`, the file is a log that a killed job may have left. The records of an array then come one by one,
    and the first and last line of each broken record go to `damaged`.
    """
    # In a log, a line break inside a string shows where a record was cut.
    decode = json.JSONDecoder(strict=bool(damaged), object_pairs_hook=_without_repeats).raw_decode
    between = _SPACE_OR_ARRAY if damaged else _SPACE
    with open_text(path, errors="replace" if damaged else "strict") as file:
        text, end, line, ended = "", 0, 1, False
        while (start := between.match(text, end).end()) < len(text) or not ended:  # type: ignore[union-attr]
            line += text.count("\n", end, start)
            try:
                value, end = decode(text, start)
                if (
                    end - start > 2 * MAX_NESTING
                    and text.count("[", start, end) + text.count("{", start, end) > MAX_NESTING
                ):
                    _check_nesting(value)
            except json.JSONDecodeError as cause:
                following = _NEXT_RECORD.search(text, start + 1) if damaged else None
                unfinished = cause.pos >= len(text) or cause.msg.startswith("Unterminated") or text[-1] not in "\r\n"
                if not ended and (unfinished or (damaged and not following)):
                    more = file.read(min(max(READ_AHEAD, 3 * (len(text) - start)), MAX_CHARACTERS // 2))
                    text, end, ended = text[start:] + more + file.readline(MAX_LINE), 0, not more
                    check_limit(path, len(text), MAX_CHARACTERS, "characters in one JSON value")
                    check_limit(path, sum(map(text.count, ",[{")), MAX_VALUES, "values in one JSON document")
                    continue
                if not (damaged and text.startswith("{", start)):
                    place = f"line {line + text.count(chr(10), start, cause.pos)}, character {cause.colno}"
                    raise InputError(
                        f"{path}, {place}: not valid JSON ({cause.msg}). "
                        "Correct it there, or copy the file again if it was cut short."
                    ) from None
                end = following.start() if following else len(text)
                damaged(line, line + text.count("\n", start, end - 1))
            except RecursionError:
                raise InputError(
                    f"{path}, line {line}: nested deeper than the limit of {MAX_NESTING} levels."
                ) from None
            except ValueError as cause:
                raise InputError(f"{path}, in the JSON that starts on line {line}: {cause}") from None
            else:
                if _ESCAPED_SURROGATE.search(text, start, end):  # half an emoji is valid JSON, but cannot be shown
                    value = json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
                yield line, value
            line += text.count("\n", start, end)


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
