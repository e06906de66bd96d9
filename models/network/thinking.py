"""A reasoning model's thinking: where its template opens it, and keeping it apart from the answer in a reply."""

from collections.abc import Sequence
from typing import Any

from harness.scoring.reader import split_thinking

PROMPT = "{prompt}"
THINK = "<think>"


def ends_in_thinking(wrapping: str) -> bool:
    """Only what follows the prompt counts: a system message may name the markers, and opens no block."""
    return split_thinking(wrapping.rpartition(PROMPT)[2]).thinking


def opens_thinking(reply: str) -> bool:
    """Even if the block is empty, its markers stand where the answer would be scored."""
    said = split_thinking(reply)
    return said.thinking or said.text != reply.strip()


def marked(reply: str) -> str:
    """A reply that was cut inside a block which the template opened would look like an answer without this."""
    return THINK + reply if split_thinking(THINK + reply).thinking else reply


class Detokenizer:
    """Leaves out special tokens, except the markers of thinking."""

    def __init__(self, tokenizer: Any) -> None:
        special = {id: token.content for id, token in tokenizer.added_tokens_decoder.items() if token.special}
        self.markers = {id for id, text in special.items() if split_thinking(f".{text}.").text != f".{text}."}
        self.tokenizer, self.hidden = tokenizer, special.keys() - self.markers

    def __call__(self, tokens: Sequence[int]) -> str:
        if self.markers.isdisjoint(tokens):
            return str(self.tokenizer.decode(list(tokens), skip_special_tokens=True))
        return str(self.tokenizer.decode([token for token in tokens if token not in self.hidden]))
