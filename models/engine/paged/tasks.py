"""A request in tokens, with its reply so far."""

from dataclasses import dataclass
from functools import cached_property

from harness.items import Request
from harness.model import Answer

from ...network import Network, Span
from ..sampling import Sampler, Search, Tokens, tokens_of


@dataclass(eq=False)
class Generation:
    """A reply to write. It keeps its tokens when it is preempted, and goes on from them."""

    id: str
    prompt: list[int]
    search: Search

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
        return len(self.prompt) + self.search.decoded

    def answer(self) -> Answer:
        return self.search.sampler.answer(self.id, self.search.reply)


@dataclass(eq=False)
class Scoring:
    """Options to score, which takes one pass."""

    id: str
    spans: list[list[Span]]  # of each option

    @cached_property
    def sequences(self) -> list[list[int]]:
        return [span.sequence for option in self.spans for span in option]

    @property
    def reads(self) -> list[int]:
        return [len(span.tokens) for option in self.spans for span in option]

    @property
    def options(self) -> list[Tokens]:
        return [tokens_of(option) for option in self.spans]

    @property
    def asked(self) -> int:
        return sum(map(len, set(map(tuple, self.sequences))))


Task = Generation | Scoring


def task_for(request: Request, text: str, prompt: list[int], network: Network, sampler: Sampler) -> Task:
    if sampler.decoding.whole_text:
        return Scoring(request.id, network.whole_texts(request, sampler.decoding))
    options = network.continuations(text, request.continuations, len(prompt))
    if not options:
        limit = network.room(len(prompt), sampler.decoding.max_new_tokens)
        return Generation(request.id, prompt, Search(sampler, request.seed, limit))
    return Scoring(request.id, [[Span(tuple(prompt[: len(prompt) - each.overlap]), each.tokens)] for each in options])
