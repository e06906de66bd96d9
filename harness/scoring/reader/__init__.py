"""The one answer reader: which option did a reply choose? It never guesses."""

from harness.scoring.reader.declining import UNKNOWN_PHRASES, is_refusal
from harness.scoring.reader.echo import strip_echo
from harness.scoring.reader.options import unknown_option
from harness.scoring.reader.reading import Reading, read_answer, read_reply
from harness.scoring.reader.stored import is_thinking, refused, said
from harness.scoring.reader.thinking import split_thinking

__all__ = [
    "UNKNOWN_PHRASES",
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
