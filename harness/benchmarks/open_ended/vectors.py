"""Word vectors in word2vec's text or binary format, gzipped or not. Only the words asked for are kept."""

import gzip
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from harness.errors import InputError
from harness.inputs.text import MAX_STREAMED_BYTES, read_lines
from harness.scoring.shuffling import Floats

MAX_DIMENSIONS = 20_000
MAX_WORD = 2_000  # bytes
CHUNK = 1 << 20

_HEADER = re.compile(r"\s*(\d{1,12})[ \t]+(\d{1,9})[ \t]*(?:\r\n?|\n)")
_NUMBER = r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?"
_SPACE = re.compile(r"[ \t]+")


def read_vectors(path: Path, words: Collection[str]) -> dict[str, Floats]:
    """Those of the words that the file has. Where it has one twice, the first counts."""
    with _opened(path) as file:
        head = file.read(CHUNK).decode("latin-1")
    header = _HEADER.match(head)
    binary = header and not _is_text(head[header.end() :], int(header[2]))
    vectors: dict[str, Floats] = {}
    for word, vector in _binary(path, words, header) if header and binary else _text(path, words):
        if not np.isfinite(vector).all():
            raise InputError(f"{path}: the vector of {word!r} is not finite. Copy or save the file again.")
        vectors.setdefault(word, vector)
        if len(vectors) == len(words):
            break
    return vectors


def _is_text(body: str, dimensions: int) -> bool:
    """Packed floats soon hold a control byte, or at least a first record that is not a line of numbers."""
    first = body.lstrip().partition("\n")[0].partition("\r")[0].split()
    numbers = len(first) > 1 and all(re.fullmatch(_NUMBER, part[:100]) for part in first[-dimensions:])
    return (numbers and len(first) > dimensions) or not re.search("[\0-\x08\x0e-\x1f]", body)


def _text(path: Path, words: Collection[str]) -> Iterator[tuple[str, Floats]]:
    promised, dimensions, count = None, 0, 0
    for number, line in enumerate(read_lines(path), 1):
        if not dimensions and (header := _HEADER.fullmatch(line)):
            promised, dimensions = int(header[1]), int(header[2])
            continue
        word, *rest = _SPACE.split(line.strip(" \t\r\n"), maxsplit=1)
        count += bool(word)
        if not word or (count > 1 and word not in words):
            continue
        parts = "".join(rest).split()
        dimensions = dimensions or len(parts)  # GloVe's files have no header
        if len(parts) > dimensions and not re.fullmatch(_NUMBER, parts[0][:100]):
            continue  # a phrase that starts with the word
        try:
            if len(parts) != dimensions or dimensions < 2:
                raise ValueError
            vector = np.array([float(part.replace(",", ".")) for part in parts])
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected a word and {dimensions if dimensions > 1 else 'its'} numbers, "
                "apart by spaces. Give a word2vec file, as text or binary."
            ) from None
        if word in words:
            yield word, vector
    if promised is not None and count < promised:
        raise _cut_short(path, count, promised)


def _binary(path: Path, words: Collection[str], header: re.Match[str]) -> Iterator[tuple[str, Floats]]:
    promised, size = int(header[1]), 4 * int(header[2])
    if not 0 < size <= 4 * MAX_DIMENSIONS or promised * size > MAX_STREAMED_BYTES:
        limits = f"{MAX_DIMENSIONS:,} dimensions and {MAX_STREAMED_BYTES:,} bytes"
        raise InputError(f"{path} claims {promised:,} vectors of {header[2]} numbers. The limits are {limits}.")
    wanted = {word.encode(errors="replace"): word for word in words}
    with _opened(path) as file:
        file.read(header.end())
        buffer, start = b"", 0
        for count in range(promised):
            if len(buffer) - start <= MAX_WORD + size:
                buffer, start = buffer[start:] + file.read(CHUNK), 0
            space = buffer.find(b" ", start, start + MAX_WORD)
            if space < 0 or space + size >= len(buffer):
                raise _cut_short(path, count, promised)
            if word := wanted.get(buffer[start:space].lstrip(b"\n")):
                yield word, np.frombuffer(buffer, "<f4", size // 4, space + 1).astype(np.float64)
            start = space + 1 + size
        if (buffer[start:] + file.read(CHUNK)).strip():
            raise InputError(f"{path} does not end after its {promised:,} vectors of float32. Save it again as text.")


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with path.open("rb") as raw:
            yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
    except (OSError, EOFError, zlib.error) as cause:
        reason = getattr(cause, "strerror", None) or cause
        raise InputError(f"cannot read the word vectors {path}: {reason}. Check the path, or copy it again.") from None


def _cut_short(path: Path, count: int, promised: int) -> InputError:
    return InputError(f"{path} is damaged or cut short after {count:,} of its {promised:,} vectors. Copy it again.")
