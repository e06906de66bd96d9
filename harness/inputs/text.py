"""Text files are UTF-8, or UTF-16 where a byte-order mark says so. They may be gzipped.

A code page cannot be told from its bytes, so any other file is refused, with its first line that is not UTF-8. Save it
as UTF-8 (in Excel, "CSV UTF-8"), or name its encoding with the key [`encoding`](config.md#run).

A file with some lines in UTF-8 and some in a code page is refused, with one line of each. That is not checked for
Chinese, Japanese and Korean encodings, in which a short line is often valid UTF-8 by chance.
"""

import ast
import gzip
import io
import json
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice, tee
from pathlib import Path
from typing import Any, TypeGuard

import jsonlines
import webencodings

from harness.errors import InputError
from harness.inputs.limits import (
    MAX_CELLS,
    MAX_CHARACTERS,
    MAX_LINE,
    MAX_NESTING,
    MAX_ROWS,
    check_limit,
    check_unpacked,
)

CHUNK = 1 << 20  # characters
MAX_LIST = 100_000  # characters, of a list that is written into a cell
_NUMPY_TOKEN = re.compile(
    r"""(?P<value>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|[\d.]++)(?P<more>\s++(?=['"\d-]))?"""
    r"|\barray(?=\()|,\s*+dtype=[\w'<]++"
)
MAX_DAMAGED = 100  # records in one JSON document

Counts = Mapping[str, tuple[Sequence[str], int]]  # for each unit, the marks that count as one, and its limit
Damaged = Callable[[int, int], None]  # is given the first and the last line of a broken record

_UNDECODED = re.compile("[\udc80-\udcff]")  # bytes that are not UTF-8, as surrogateescape leaves them
_UTF8_LINE = re.compile("^[\0-\t\x0b-\x7f]*+[^\n\udc80-\udcff]++$", re.MULTILINE)  # that is not all ASCII
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPACE = re.compile(r"[\s\ufeff]*")
_SPACE_OR_ARRAY = re.compile(r"[\s\ufeff,\[\]]*")
_NEXT_RECORD = re.compile(r'\{\s*"id"\s*:|(?<=[\r\n])\{')

_code_page: webencodings.Encoding | None = None  # what `encoding=` names, for every file of the command


def name_encoding(label: object) -> None:
    """Files that are not UTF-8 are in this encoding, until the command ends. None changes nothing."""
    global _code_page
    if label is None:
        return
    encoding = webencodings.lookup(str(label))
    if encoding is None or encoding.name in ("replacement", "x-user-defined"):
        raise InputError(f"encoding={label} is not known. Write a name such as cp1252, cp1250, latin1, gbk or sjis.")
    _code_page = encoding


@contextmanager
def encoding_from(words: Sequence[str]) -> Iterator[list[str]]:
    """The span of one command. It gives the command's words, less `encoding=NAME`."""
    global _code_page
    before = _code_page
    try:
        for word in words:
            if word.startswith("encoding=") and word != "encoding=null":
                name_encoding(word.removeprefix("encoding="))
        yield [word for word in words if not word.startswith("encoding=")]
    finally:
        _code_page = before


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader | gzip.GzipFile]:
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
    except FileNotFoundError:
        raise InputError(f"{path} does not exist. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Name a file in it.") from None
    except UnicodeError:
        raise _encoding_error(path) from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as cause:
        raise InputError(f"{path} is damaged or cut short ({cause}). Copy or save it again.") from None
    except OSError as cause:
        reason = cause.strerror or cause
        raise InputError(f"cannot read {path}: {reason}. Check the path and its permissions.") from None


@contextmanager
def open_text(path: Path, *, errors: str = "strict", newline: str | None = "") -> Iterator[io.TextIOWrapper]:
    """In the encoding of its byte-order mark, or else UTF-8. A file that is not UTF-8 is in the named encoding."""
    with open_bytes(path) as file:
        start = file.peek(64)[:64]
        head, encoding = webencodings.decode(start, webencodings.UTF8)
        if start.startswith(mark := webencodings.encode("\ufeff", encoding)):
            file.read(len(mark))
        elif _code_page and ("\0" in head or _needs_code_page(path, _code_page)):
            head, encoding = webencodings.decode(start, _code_page)
            errors = "strict"
        if "\0" in head:  # UTF-16 without its mark, UTF-32, or no text at all
            raise UnicodeError
        with io.TextIOWrapper(file, encoding.codec_info.name, errors, newline) as text:
            yield text


def _needs_code_page(path: Path, code_page: webencodings.Encoding) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return True
    other, utf8 = _first_lines(path)
    # In Chinese, Japanese and Korean encodings, a short line is often valid UTF-8 by chance.
    if other and utf8 and not webencodings.encode("女", code_page, "ignore"):
        raise _encoding_error(path)
    return bool(other)


def _first_lines(path: Path) -> tuple[int, int]:
    """The first line that is not UTF-8, and the first that is and goes beyond ASCII. 0 where there is none."""
    first, line = {_UNDECODED: 0, _UTF8_LINE: 0}, 1
    with open_bytes(path) as raw, io.TextIOWrapper(raw, "utf-8", "surrogateescape") as file:
        for chunk in islice(iter(lambda: file.read(CHUNK) + file.readline(MAX_LINE), ""), MAX_CHARACTERS // CHUNK):
            for pattern in () if chunk.isascii() else first:
                if not first[pattern] and (match := pattern.search(chunk)):
                    first[pattern] = line + chunk.count("\n", 0, match.start())
            line += chunk.count("\n")
    return first[_UNDECODED], first[_UTF8_LINE]


def _encoding_error(path: Path) -> InputError:
    other, utf8 = _first_lines(path) if path.is_file() else (0, 0)
    fault = f"{path}, line {other}: this is not UTF-8" if other else f"{path} is not UTF-8"
    save = 'Save the file as UTF-8 (in Excel, "CSV UTF-8")'
    if utf8 and _code_page:
        return InputError(f"{fault}, but line {utf8} is, so the file mixes encodings. Mend line {other}. {save}.")
    if _code_page:
        return InputError(f"{fault}, and the file is not {_code_page.name}. {save}, or correct encoding=.")
    return InputError(
        f"{fault}, and a code page cannot be told from its bytes. {save}, or name its encoding, as in encoding=cp1252."
    )


def check_decoded(path: Path, record: str) -> None:
    """A log is read with surrogateescape, since a killed job can cut a character. A whole record has no such bytes."""
    if not record.isascii() and _UNDECODED.search(record):
        raise _encoding_error(path)


def check_counts(path: Path, counts: Counts, *, quotes: str = "", skip: int = 0, streamed: bool = False) -> None:
    """Refuse a text that is past a limit, in one quick pass that keeps nothing.

    `quotes` is "csv" or "json" where marks inside quotes do not count. The first `skip` lines never do. A text that is
    `streamed` is not held in memory, and so may be longer.
    """
    totals, inside = Counter[str](), 0
    for chunk in _chunks(path, skip, streamed):
        if quotes:
            pieces = (chunk.replace("\\\\", "").replace('\\"', "") if quotes == "json" else chunk).split('"')
            chunk, inside = "".join(pieces[inside::2]), (inside + len(pieces) - 1) % 2
        for unit, (marks, limit) in counts.items():
            totals[unit] += sum(map(chunk.count, marks))
            check_limit(path, totals[unit], limit, unit)


def _chunks(path: Path, skip: int, streamed: bool) -> Iterator[str]:
    size, chunk = 0, "\n"
    with open_text(path, errors="replace", newline=None) as file:
        for _ in range(skip):
            file.readline(MAX_LINE)
        while more := file.read(CHUNK):
            chunk = more + file.read((len(more) - len(more.rstrip("\\"))) % 2)  # an escape stays whole
            size += len(chunk)
            check_unpacked(path, size)
            if not streamed:
                check_limit(path, size, MAX_CHARACTERS, "characters")
            yield chunk
    if not chunk.endswith("\n"):  # the last line counts too
        yield "\n"


def read_text(path: Path) -> str:
    """The whole file, with its line ends as they are."""
    if path.is_file():  # a pipe can be read only once
        check_counts(path, {"lines": ("\n", MAX_CELLS)})
    with open_text(path) as file:
        return file.read()


def read_lines(path: Path, errors: str = "strict") -> Iterator[str]:
    """One line at a time, each with its line end."""
    with open_text(path, errors=errors) as file:
        yield from lines_of(file, path)


def lines_of(file: io.TextIOWrapper, path: Path) -> Iterator[str]:
    size = count = 0
    while line := file.readline(MAX_LINE + 1):
        size, count = size + len(line), count + 1
        if len(line) > MAX_LINE or count > MAX_CELLS or size > MAX_CHARACTERS:
            check_limit(path, len(line), MAX_LINE, "characters in a line")
            check_limit(path, count, MAX_CELLS, "lines")
            check_unpacked(path, size)
        yield line


def read_json(path: Path) -> Any:
    values = read_json_documents(path)
    if (first := next(values, None)) is None:
        raise InputError(f"{path} is empty. It should hold JSON.")
    if second := next(values, None):
        raise InputError(f"{path}, line {second[0]}: a second JSON document starts here. Keep only one.")
    return first[1]


def read_json_documents(path: Path, damaged: Damaged | None = None) -> Iterator[tuple[int, Any]]:
    """Each value at the top of a file of JSON or JSON Lines, with its first line.

    With `damaged`, the file is a log that a killed job may have left. The records of an array then come one by one,
    and those that are broken are passed over.
    """
    errors = "surrogateescape" if damaged else "strict"
    if not is_json_lines(path):
        counts = {"JSON objects": ("{", MAX_ROWS), "JSON values": (",[{", MAX_CELLS), "lines": ("\n", MAX_CELLS)}
        check_counts(path, counts, quotes="json")
        with open_text(path, errors=errors) as file:
            text = file.read()
        yield from _values(path, text, 1, damaged)
        return
    check_counts(path, {"lines": ("\n", MAX_ROWS)}, streamed=True)
    numbered, again = tee((number, line) for number, line in enumerate(read_lines(path, errors), 1) if line.strip())
    reader = jsonlines.Reader((line for _, line in again), loads=lambda line: parse_json(path, str(line)))
    for number, line in numbered:
        try:
            yield number, reader.read(allow_none=True)
        except jsonlines.InvalidLineError:
            yield from _values(path, line, number, damaged)


def is_json_lines(path: Path) -> bool:
    """Whether it starts with an object on a line of its own, and then another."""
    with open_text(path, errors="replace") as file:
        lines = filter(None, (file.readline(MAX_LINE).strip() for _ in range(100)))
        first = next(lines, "")
        return first.startswith("{") and first.endswith("}") and next(lines, "").startswith("{")


def parse_json(path: Path, text: str) -> Any:
    """One value, within the limits. Raises ValueError where the text is no JSON."""
    if len(text) > MAX_ROWS:
        check_limit(path, text.count("{") + text.count("["), MAX_ROWS, "lists and objects in a record")
    try:
        return _checked(path, _DECODER.decode(text), text)
    except RecursionError:
        raise ValueError(f"it is nested deeper than the limit of {MAX_NESTING} levels") from None


def _values(path: Path, text: str, line: int, damaged: Damaged | None) -> Iterator[tuple[int, Any]]:
    # In a log, a line break inside a string shows where a record was cut.
    decoder = json.JSONDecoder(strict=bool(damaged), object_pairs_hook=_without_repeats)
    between, end, broken = _SPACE_OR_ARRAY if damaged else _SPACE, 0, 0
    while (start := between.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", end, start)
        try:
            value, end = decoder.raw_decode(text, start)
            value = _checked(path, value, text[start:end])
        except json.JSONDecodeError as cause:
            broken += 1
            if not (damaged and text.startswith("{", start)) or broken > MAX_DAMAGED:
                line += text.count("\n", start, min(cause.pos, len(text) - 1))
                raise InputError(
                    f"{path}, line {line}, character {cause.colno}: not valid JSON ({cause.msg}). "
                    "Correct it there, or copy the file again if it was cut short."
                ) from None
            following = _NEXT_RECORD.search(text, start + 1)
            end = following.start() if following else len(text)
            damaged(line, line + text.count("\n", start, end - 1))
        except RecursionError:
            raise InputError(f"{path}, line {line}: nested deeper than the limit of {MAX_NESTING} levels.") from None
        except ValueError as cause:
            raise InputError(f"{path}, in the JSON that starts on line {line}: {cause}") from None
        else:
            yield line, value
        line += text.count("\n", start, end)


def _checked(path: Path, value: Any, source: str) -> Any:
    check_decoded(path, source)
    if source.count("[") + source.count("{") > MAX_NESTING and is_too_deep(value):
        raise RecursionError
    if _ESCAPED_SURROGATE.search(source):  # half an emoji is valid JSON, but cannot be shown
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        raise ValueError(f"one object has the key {name[:80]!r} twice. Keep one.")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


def is_too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING + 1):
        inner = (each for outer in level for each in (outer.values() if isinstance(outer, dict) else outer))
        level = [each for each in inner if type(each) is dict or type(each) is list]
    return bool(level)


def read_list(literal: str, most: int = MAX_LIST) -> Any:
    """The value of `['a', 1]`, in JSON or as Python or NumPy writes it, or else None. Nothing in it is run."""
    if len(literal) > most or literal.count(",") >= MAX_LIST:
        return None
    for read in (json.loads, _python_literal):
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = read(literal)
            return None if literal.count("[") + literal.count("{") > MAX_NESTING and is_too_deep(value) else value
    return None


def _python_literal(literal: str) -> Any:
    """NumPy leaves out the commas, as in `['a' 'b']`, which Python would read as one string."""

    def mended(token: re.Match[str]) -> str:
        return f"{token['value']}," if token["more"] else token["value"] or ""

    return ast.literal_eval(_NUMPY_TOKEN.sub(mended, literal))


def is_list_of_text(value: object) -> TypeGuard[list[str]]:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def read_list_of_text(literal: str, most: int = MAX_LIST) -> list[str] | None:
    return value if is_list_of_text(value := read_list(literal, most)) else None
