"""A request in tokens, with its reply so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harness.items import Request
from harness.model import Answer

from ...network import Network
from ..sampling import Sampler, Search, Tokens, scored


@dataclass(eq=False)
class Generation:
    """A reply to write. It keeps its tokens when it is preempted, and goes on from them."""

    id: str
    prompt: list[int]
    search: Search
    decoded: int = 0  # tokens of all its beams

    @property
    def sequences(self) -> list[list[int]]:
        return [[*self.prompt, *beam.tokens] for beam in self.search.beams]

    @property
    def reads(self) -> list[int]:
        """For each sequence, at how many of its last tokens the logits are read."""
        return [1] * len(self.search.beams)

    @property
    def asked(self) -> int:
        """The tokens that it would have cost alone."""
        return len(self.prompt) + self.decoded

    def advance(self, candidates: Sequence[Any]) -> list[int] | Answer:
        """The sequence that each new beam continues, or the answer."""
        parents = self.search.advance(candidates)
        self.decoded += len(parents)
        return parents or self.search.sampler.answer(self.id, self.search.reply)


@dataclass(eq=False)
class Scoring:
    """Options to score, which takes one pass."""

    id: str
    sequences: list[list[int]]  # for each option, the prompt and all of the option but its last token
    options: list[Tokens]

    @property
    def reads(self) -> list[int]:
        return [len(option) for option in self.options]

    @property
    def asked(self) -> int:
        return sum(map(len, set(map(tuple, self.sequences))))

    def advance(self, logprobs: Sequence[Any]) -> Answer:
        return scored(self.id, self.options, logprobs)


Task = Generation | Scoring


def task_for(request: Request, text: str, prompt: list[int], network: Network, sampler: Sampler) -> Task:
    options = network.continuations(text, request.continuations)
    if not options:
        limit = network.room(len(prompt), sampler.decoding.max_new_tokens)
        return Generation(request.id, prompt, Search(sampler, request.seed, limit))
    longest = max(len(option.tokens) for option in options)
    network.room(len(prompt), longest, least=longest)
    sequences = [[*prompt[: len(prompt) - option.overlap], *option.tokens[:-1]] for option in options]
    return Scoring(request.id, sequences, [option.tokens for option in options])
