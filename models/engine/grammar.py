"""Holding a local model to `protocol.schema`, with llguidance."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from harness.errors import InputError

if TYPE_CHECKING:
    from llguidance import LLMatcher

REMEMBERED = 2048  # replies in progress; one that has been dropped is parsed again from its start
REMEDY = "or set protocol.schema=null to ask for the JSON in the prompt alone"


class Grammar:
    """What may follow depends on the reply so far alone, so all paths and all batch sizes agree."""

    def __init__(self, schema: Mapping[str, Any], tokenizer: Any, stop_ids: Collection[int]) -> None:
        try:
            from llguidance import LLMatcher
            from llguidance.hf import from_tokenizer
        except ImportError as cause:
            raise InputError(f"protocol.schema needs llguidance. Run `pip install llguidance`, {REMEDY}.") from cause
        try:
            words = from_tokenizer(tokenizer, eos_token=sorted(stop_ids) or None)
        except ValueError as cause:
            raise InputError(f"this tokenizer cannot follow a schema: {cause}. Serve the model, {REMEDY}.") from cause
        # The model may lay the object out as it likes, but cannot spend its tokens on endless white space.
        grammar = LLMatcher.grammar_from_json_schema(json.dumps(schema), {"whitespace_pattern": r"[ \n]{1,12}"})
        self._start = LLMatcher(words, grammar, log_level=0)
        if self._start.is_error():
            raise InputError(f"protocol.schema cannot be enforced: {self._start.get_error()}. Fix it, {REMEDY}.")
        self._size = words.vocab_size
        self._matchers: dict[tuple[int, ...], LLMatcher] = {}

    def masked(self, logits: Tensor, replies: Sequence[tuple[int, ...]]) -> Tensor:
        """The logits of each reply so far, less the tokens that would break the schema."""
        flags = bytearray().join(self._after(tokens).compute_logit_bias()[: self._size] for tokens in replies)
        allowed = torch.frombuffer(flags, dtype=torch.uint8).view(len(replies), -1).to(logits.device)
        # A model's output layer is often wider than its tokenizer.
        allowed = torch.nn.functional.pad(allowed, (0, logits.shape[1] - self._size))
        return logits.masked_fill(allowed == 0, -math.inf)

    def _after(self, tokens: tuple[int, ...]) -> "LLMatcher":
        parent = self._matchers.get(tokens[:-1]) if tokens else None
        matcher = (parent or self._start).deep_copy()
        matcher.consume_tokens(list(tokens[-1:] if parent else tokens))
        self._matchers[tokens] = matcher
        if len(self._matchers) > REMEMBERED:
            del self._matchers[next(iter(self._matchers))]
        return matcher
