"""The one sampler of every path, and the search for a reply that is built on it.

A draw is the largest of the log-probabilities plus Gumbel noise, and the n largest are n draws without replacement.
The noise is a hash of the request's seed, the reply so far and the token, so it owes nothing to batch or device.
"""

import hashlib
import math
import sys
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from harness.errors import InputError
from harness.model import Answer, Decoding, before_stop

from ..loading.devices import upload
from ..network import Network, Span
from ..network.thinking import marked
from .grammar import Grammar

T = TypeVar("T")
Tokens = tuple[int, ...]
Draw = tuple[int, int, float]  # the beam that it extends, its token, and the score of the two together


class Beam:
    """A reply so far. It grows in place, so that a step costs the same however long it is, and leaves no garbage."""

    __slots__ = ("key", "score", "seed", "tokens")

    def __init__(self, seed: int, tokens: Iterable[int] = ()) -> None:
        self.seed, self.tokens, self.score = seed, array("i", tokens), 0.0
        self.key = hashlib.blake2b(b"%d:" % seed + self.tokens.tobytes(), digest_size=8)  # of its noise

    def grow(self, token: int, score: float) -> None:
        self.tokens.append(token)
        self.key.update(token.to_bytes(4, sys.byteorder))
        self.score = score

    def child(self, token: int, score: float) -> "Beam":
        child = Beam.__new__(Beam)
        child.seed, child.tokens, child.key = self.seed, self.tokens[:], self.key.copy()
        child.grow(token, score)
        return child


class Sampler:
    def __init__(self, network: Network, decoding: Decoding) -> None:
        def setting(name: str, default: float) -> Any:
            values = (getattr(decoding, name), getattr(network.defaults, name), default)
            return next(value for value in values if value is not None)

        self.decoding, self.detokenize, self.stop_ids = decoding, network.detokenize, network.stop_ids
        greedy = decoding.temperature is None and not network.defaults.do_sample
        self.temperature: float = 0.0 if greedy else setting("temperature", 1.0)
        self.top_k: int = setting("top_k", 50)  # these three defaults are transformers' own
        self.top_p: float = setting("top_p", 1.0)
        self.penalty: float = setting("repetition_penalty", 1.0)
        # As in transformers, beams draw enough candidates to go on even if each of them draws every stop token.
        self.least = 1 if decoding.num_beams == 1 else max(2, 1 + len(self.stop_ids))
        self.draws = self.least * decoding.num_beams
        self.tail = max((len(mark.encode()) + 1 for mark in decoding.stop), default=0)
        self.grammar = Grammar(decoding.schema, network.tokenizer, self.stop_ids) if decoding.schema else None
        self.thinks = network.opens_thinking(decoding) and not decoding.schema  # a schema leaves no room to think

    def candidates(self, logits: Tensor, beams: Sequence[Beam]) -> Tensor:
        """Beams × draws × (token, score, score with noise). It stays on the device, for one transfer a step."""
        finite = logits.amax(-1, keepdim=True).isfinite()
        if self.grammar:
            logits = self.grammar.masked(logits, [tuple(beam.tokens) for beam in beams])
        scores = logits.log_softmax(-1) if self.decoding.num_beams > 1 else logits
        scores = self._penalised(scores, beams)
        if self.temperature:
            scores, tokens = self._truncated(scores)
            noisy, chosen = (scores + _gumbel(beams, tokens)).topk(min(self.draws, scores.shape[1]))
            scores, tokens = scores.gather(1, chosen), tokens.gather(1, chosen)
        else:
            scores, tokens = scores.max(-1, keepdim=True) if self.draws == 1 else scores.topk(self.draws)
            noisy = scores
        return torch.stack([tokens.float(), scores.where(finite, math.nan), noisy], dim=-1)

    def draw(self, requests: Sequence[Sequence[Beam]], candidates: Tensor) -> Iterator[Sequence[Draw]]:
        """The continuations drawn for each request, best first, from the candidates of all their beams in turn."""
        values = candidates.cpu().numpy().astype(np.float64)
        require_finite([values[:, 0, 1].sum()])
        if self.draws == 1:  # a lone beam is ranked against no other, so its scores need no sum
            return zip(zip(repeat(0), values[:, 0, 0].astype(int).tolist(), values[:, 0, 1].tolist()), strict=False)
        values[..., 1:] += np.array([beam.score for beams in requests for beam in beams])[:, None, None]
        counts, each = np.array([len(beams) for beams in requests]), values.shape[1]
        pool = np.full((len(requests), counts.max(), each, 3), -math.inf)
        pool[np.arange(counts.max()) < counts[:, None]] = values
        tokens, scores, noisy = pool.reshape(len(requests), -1, 3).transpose(2, 0, 1)
        rows = np.arange(len(requests))[:, None]
        drawn = np.lexsort((tokens, np.indices(tokens.shape)[1] // each, scores, noisy))[:, : -self.draws - 1 : -1]
        drawn = drawn[rows, (-scores[rows, drawn]).argsort(kind="stable")]
        possible = scores[rows, drawn] > -math.inf
        columns: list[NDArray[Any]] = [drawn // each, tokens[rows, drawn].clip(min=0).astype(int), scores[rows, drawn]]
        # Flat lists, since one for each request would keep the garbage collector busy.
        draws = zip(*(column[possible].tolist() for column in columns), strict=True)
        return (tuple(islice(draws, count)) for count in possible.sum(1).tolist())

    def ended(self, tokens: Sequence[int]) -> bool:
        if tokens[-1] in self.stop_ids:
            return True
        if not self.tail:
            return False
        # The last few tokens rule a stop string out cheaply. Only the whole text can rule it in.
        return self._has_stop(self.detokenize(tokens[-self.tail :])) and self._has_stop(
            self.detokenize(tokens).lstrip()
        )

    def answer(self, id: str, tokens: Tokens) -> Answer:
        stopped = tokens[-1] in self.stop_ids
        text = self.detokenize(tokens[:-1] if stopped else tokens).lstrip()
        finish = "stop" if stopped or self._has_stop(text) else "length"
        text = before_stop(text, self.decoding.stop).rstrip()
        return Answer(id, marked(text) if self.thinks and not stopped else text, finish)

    def _has_stop(self, text: str) -> bool:
        return any(mark in text for mark in self.decoding.stop)

    def _penalised(self, scores: Tensor, beams: Sequence[Beam]) -> Tensor:
        if self.penalty == 1 or not (longest := max(len(beam.tokens) for beam in beams)):
            return scores
        padded = np.empty((len(beams), longest), dtype=np.int64)
        for row, beam in zip(padded, beams, strict=True):
            row[:] = beam.tokens[0] if beam.tokens else -1
            row[: len(beam.tokens)] = beam.tokens
        seen = upload(padded, scores.device)
        before = scores.gather(1, seen.clamp(min=0))
        after = torch.where(before < 0, before * self.penalty, before / self.penalty)
        return scores.scatter(1, seen.clamp(min=0), after.where(seen >= 0, before))

    def _truncated(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Temperature, top-k and top-p, in transformers' order: the scores that remain, and their tokens."""
        size = scores.shape[1]
        if not self.top_k and self.top_p >= 1:
            return scores / self.temperature, torch.arange(size, device=scores.device).expand_as(scores)
        k = min(max(self.top_k or size, self.least), size)
        scores, tokens = _largest(scores, min(2 * k, size))  # ties with the kth stay in, and half precision has many
        scores = scores.masked_fill(scores < scores[:, k - 1 : k], -math.inf) / self.temperature
        if self.top_p < 1:
            outside = scores.softmax(-1).flip(-1).cumsum(-1).flip(-1) <= 1 - self.top_p
            outside[:, : self.least] = False
            scores = scores.masked_fill(outside, -math.inf)
        return scores, tokens


class Search:
    """One request's way to its reply, by the rules of transformers' beam search. One beam is ordinary decoding."""

    def __init__(self, sampler: Sampler, seed: int, limit: int) -> None:
        self.sampler, self.limit = sampler, limit
        self.beams = [Beam(seed)]
        self.finished: list[tuple[float, Tokens]] = []  # best first
        self.decoded = 0  # tokens of all its beams

    def advance(self, draws: Sequence[Draw]) -> Sequence[int]:
        """Add a token. Gives the index of each new beam's parent, and nothing once the search is over."""
        if self.sampler.draws > 1:
            return self._branch(draws)
        [beam], [(_, token, score)] = self.beams, draws
        beam.grow(token, score)
        if len(beam.tokens) < self.limit and not self.sampler.ended(beam.tokens):
            self.decoded += 1
            return (0,)
        self.beams, self.finished = [], [(score, tuple(beam.tokens))]
        return ()

    def _branch(self, draws: Sequence[Draw]) -> list[int]:
        width, parents, going = self.sampler.decoding.num_beams, [], []
        for rank, (parent, token, score) in enumerate(draws):
            beam = self.beams[parent].child(token, score)
            if len(beam.tokens) < self.limit and not self.sampler.ended(beam.tokens):
                parents.append(parent)
                going.append(beam)
                if len(going) == width:
                    break
            elif rank < width:
                merit = self._merit(score, len(beam.tokens))
                self.finished = sorted([*self.finished, (merit, tuple(beam.tokens))], reverse=True)[:width]
        if going and self.finished and self._decided(going[0]):
            parents, going = [], []
        self.beams = going
        self.decoded += len(going)
        return parents

    @property
    def reply(self) -> Tokens:
        return self.finished[0][1]

    def _decided(self, best: Beam) -> bool:
        """Whether transformers would stop here, or would go on although no beam can win any more."""
        length, full = len(best.tokens), len(self.finished) == self.sampler.decoding.num_beams
        if full and self._merit(best.score, length) <= self.finished[-1][0]:
            return True
        # No token raises a score, so the most that a beam can reach is its score at the length that suits it best.
        return max(self._merit(best.score, length + 1), self._merit(best.score, self.limit)) < self.finished[0][0]

    def _merit(self, score: float, length: int) -> float:
        return score / math.pow(length, self.sampler.decoding.length_penalty)


def scored(id: str, options: Sequence[Tokens], logprobs: Iterable[float]) -> Answer:
    """The answer to a request for likelihoods. It takes a log-probability for each token of each option, in order."""
    values, lengths = iter(logprobs), tuple(map(len, options))
    sums = tuple(sum(islice(values, length)) for length in lengths)
    require_finite(sums)
    return Answer(id, logprobs=sums, lengths=lengths)


def attempt(id: str, work: Callable[[], T]) -> T | Answer:
    """What the work gives, or that request's error. Bad input dooms all requests, and is raised."""
    try:
        return work()
    except InputError:
        raise
    except Exception as cause:
        return Answer.failed(id, cause)


def tokens_of(spans: Iterable[Span]) -> Tokens:
    return tuple(token for span in spans for token in span.tokens)


def require_finite(values: Sequence[float]) -> None:
    if not all(map(math.isfinite, values)):
        raise InputError(
            "the model gave logits that are not finite, so its replies would be noise. Its activations overflow in "
            "this precision, or its weights are damaged: set model.dtype to bfloat16 or float32, or copy them again."
        )


def _largest(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`topk`, in one pass over a large vocabulary: the k largest lie in the k blocks with the largest maxima."""
    width = math.gcd(scores.shape[1], 64)
    if width == 1 or scores.shape[1] < 4 * k * width:
        return scores.topk(k)
    blocks = scores.unflatten(1, (-1, width)).amax(-1).topk(k, sorted=False).indices
    tokens = (blocks[..., None] * width + torch.arange(width, device=scores.device)).flatten(1)
    largest, places = scores.gather(1, tokens).topk(k)
    return largest, tokens.gather(1, places)


def _gumbel(beams: Sequence[Beam], tokens: Tensor) -> Tensor:
    """SplitMix64, started from each beam's key and read at each token's place. int64 wraps as uint64 does."""
    keys = upload(np.frombuffer(b"".join([beam.key.digest() for beam in beams]), dtype=">i8"), tokens.device)
    state = keys[:, None] + tokens * (0x9E3779B97F4A7C15 - 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64)):
        state = (state ^ ((state >> shift) & (2 ** (64 - shift) - 1))) * factor
    # Small values win, so they keep all their bits: a token of probability 1e-9 is still drawn at that rate.
    uniform = ((((state >> 11) & (2**53 - 1)).float() + 0.5) / 2**53).clamp(max=1 - 2**-24)
    return -(-(-uniform).log1p()).log()
