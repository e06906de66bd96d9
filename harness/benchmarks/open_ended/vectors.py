"""Word vectors in word2vec's text or binary format, gzipped or not."""

import re
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np

from harness.errors import InputError, missing_extra
from harness.inputs.text import open_bytes, read_lines
from harness.scoring.shuffling import Floats

COMMON_WORDS = 100_000  # these files list the commonest words first


def read_vectors(path: Path, words: Collection[str]) -> dict[str, Floats]:
    """Those of the words that the file has. Where it has one twice, the first counts."""
    with open_bytes(path) as file:
        binary = re.match(rb"\d+ \d+\n[^\x00-\x08]*[\x00-\x08]", file.read(1 << 16))  # text has no such bytes
    try:
        vectors = _binary(path, words) if binary else _text(path, words)
    except (ValueError, EOFError, OSError, MemoryError, zlib.error) as cause:
        remedy = "Give a whole word2vec file, whose name ends in .gz if it is gzipped."
        raise InputError(f"cannot read the word vectors {path} ({cause}). {remedy}") from cause
    if broken := [word for word, vector in vectors.items() if not np.isfinite(vector).all()]:
        raise InputError(f"{path}: the vector of {broken[0]!r} is not finite. Copy or save the file again.")
    return vectors


def _text(path: Path, words: Collection[str]) -> dict[str, Floats]:
    rows: dict[str, str] = {}
    promised = count = 0
    for count, line in enumerate(read_lines(path)):
        word, numbers, *_ = *line.split(maxsplit=1), "", ""
        if not count and word.isdecimal() and numbers.strip().isdecimal():  # GloVe's files have no such header
            promised = int(word)
        elif word in words and re.match(r"[-+.\d]|nan\b|inf\b", numbers):  # and not a phrase that starts with the word
            rows.setdefault(word, numbers.replace(",", "."))
            if len(rows) == len(words):
                break
    if len(rows) < len(words) and count < promised:
        raise ValueError(f"it is cut short after {count:,} of its {promised:,} vectors")
    return dict(zip(rows, np.loadtxt(list(rows.values()), ndmin=2), strict=True)) if rows else {}


def _binary(path: Path, words: Collection[str]) -> dict[str, Floats]:
    try:
        from gensim.models import KeyedVectors
    except ImportError as cause:
        raise missing_extra("a binary word2vec file", "open-ended") from cause

    for limit in (COMMON_WORDS, None):  # gensim holds all that it reads in memory
        known = KeyedVectors.load_word2vec_format(path, binary=True, unicode_errors="replace", limit=limit)
        found = {word: known[word].astype(np.float64) for word in words if word in known}
        if len(found) == len(words) or len(known) < COMMON_WORDS:
            break
    return found
