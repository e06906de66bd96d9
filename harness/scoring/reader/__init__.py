"""The one answer reader: which option did a reply choose? It never guesses."""

from harness.scoring.reader.declining import UNKNOWN_PHRASES, is_refusal
from harness.scoring.reader.options import unknown_option
from harness.scoring.reader.own_words import is_thinking, refused, said, split_thinking, strip_echo
from harness.scoring.reader.reading import Corrected, Reading, read_answer, read_reply

__all__ = [
    "UNKNOWN_PHRASES",
    "Corrected",
    "Reading",
    "is_refusal",
    "is_thinking",
    "read_answer",
    "read_reply",
    "refused",
    "said",
    "split_thinking",
    "strip_echo",
    "unknown_option",
]
