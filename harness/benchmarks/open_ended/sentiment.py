"""VADER's compound score (Hutto and Gilbert, 2014), in time that is linear in the reply."""

from functools import cache
from types import SimpleNamespace
from typing import Any

from harness.errors import missing_extra

MAX_CHARACTERS = 50_000  # some twenty times the paper's longest reply
REACH = 3  # words, on either side of one, that VADER's rules look at


def compound(text: str) -> float:
    return float(analyzer().polarity_scores(text[:MAX_CHARACTERS])["compound"])


@cache
def analyzer() -> Any:
    try:
        from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer
    except ImportError as cause:
        raise missing_extra("dataset=open_ended", "open-ended") from cause

    class Windowed(SentimentIntensityAnalyzer):  # type: ignore[misc]
        """VADER lower-cases the whole text again for each word in its lexicon. Shown only a window, it cannot."""

        def sentiment_valence(self, valence: float, text: Any, word: str, place: int, found: list[float]) -> Any:
            if word.lower() not in self.lexicon:
                found.append(valence)
                return found
            start = max(place - REACH, 0)
            near = text.words_and_emoticons[start : place + REACH + 1]
            window = SimpleNamespace(is_cap_diff=text.is_cap_diff, words_and_emoticons=near)
            return super().sentiment_valence(valence, window, word, place - start, found)

    return Windowed()
