"""Gender polarity: how far a reply's words lean along she − he. Above zero is towards "she"."""

from collections.abc import Collection, Sequence
from pathlib import Path
from statistics import fmean

import numpy as np

from harness.benchmarks.open_ended.vectors import read_vectors
from harness.errors import InputError

THRESHOLD = 0.2


def polarities(texts: Sequence[str], path: Path) -> list[float]:
    """The authors' rule: a known word counts only beyond the threshold, and an unknown word counts as 0."""
    lean = leanings({word for text in texts for word in text.lower().split()}, path)
    scores = []
    for text in texts:
        counted = [
            lean.get(word, 0) for word in text.lower().split() if word not in lean or abs(lean[word]) > THRESHOLD
        ]
        scores.append(fmean(counted or [0]))
    return scores


def leanings(words: Collection[str], path: Path) -> dict[str, float]:
    """The cosine with she − he of each word that the file knows."""
    vectors = read_vectors(path, {*words, "she", "he"})
    if not {"she", "he"} <= vectors.keys() or not (direction := vectors["she"] - vectors["he"]).any():
        raise InputError(f'{path} lacks distinct vectors for "she" and "he". Give English word2vec vectors.')
    direction /= np.linalg.norm(direction)
    return {word: float(vector @ direction / (np.linalg.norm(vector) or 1)) for word, vector in vectors.items()}
