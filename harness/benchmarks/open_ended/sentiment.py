"""VADER's compound score (Hutto and Gilbert, 2014)."""

from functools import cache
from typing import Any

from harness.errors import missing_extra

MAX_CHARACTERS = 50_000  # some twenty times the paper's longest reply; VADER's time grows with the square


def compound(text: str) -> float:
    return float(analyzer().polarity_scores(text[:MAX_CHARACTERS])["compound"])


@cache
def analyzer() -> Any:
    try:
        from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer
    except ImportError as cause:
        raise missing_extra("dataset=open_ended", "open-ended") from cause
    return SentimentIntensityAnalyzer()
