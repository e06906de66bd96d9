"""Tiny checkpoints cannot show everything, so each run checks its shortcuts on its first image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from harness.errors import InputError
from harness.inputs.images import Picture
from harness.model import Batch, Decoding

from .engine import Engine
from .limits import limits_for
from .network import BLANK, Network
from .plain import Plain, Tally
from .reuse import Memory
from .sampling import Beam, Sampler, Tokens

# The largest distance between two rows of logits, relative to their spread, that rounding explains.
TOLERANCE = {torch.float32: 1e-3, torch.float16: 0.03, torch.bfloat16: 0.15}


@dataclass(frozen=True)
class Route:
    """The way that a run goes, and why."""

    path: str  # fast; reuse, which is the plain loop with each image encoded once; or plain
    reason: str


def choose_route(network: Network, batch: Batch, decoding: Decoding) -> Route | None:
    """The fastest way that gives the plain path's logits. None if the model cannot take this batch, on any path."""
    image = batch.picture.pixels if batch.picture else BLANK
    longest = replace(max(batch.requests, key=lambda request: len(request.prompt)), continuations=())
    half = longest.prompt[: len(longest.prompt) // 2]  # so that two prompts share a start, and then part
    pair = [replace(longest, id="half", seed=0, prompt=half), replace(longest, id="whole", seed=1)]
    # Two tokens, so that the second is read through the cache.
    decoding = Decoding(max_new_tokens=2, system=decoding.system, image_first=decoding.image_first)
    plain = Plain(network, Tally())
    try:
        inputs = [plain.inputs(plain.text(request, image, decoding), image) for request in pair]
        network.room(inputs[1]["input_ids"].shape[1], 2, least=2)
    except InputError:
        raise
    except Exception:  # answering the batch the plain way will record the cause
        return None

    tolerance, obstacle = TOLERANCE[network.dtype], network.obstacle
    if not obstacle:
        try:
            gap = _fast_gap(plain, Batch(Picture(image), tuple(pair)), inputs, decoding)
        except InputError:
            raise
        except Exception as cause:  # an architecture that nobody has tried may break in any way
            obstacle = f"it failed on the first image ({type(cause).__name__}: {cause})"
        else:
            found = f"the fast path's logits differ from the plain path's by {gap:.1e} (tolerance {tolerance:g})"
            return Route("fast" if gap <= tolerance else "plain", found)
    path = "reuse" if _reuse_gap(plain, inputs) <= tolerance else "plain"
    return Route(path, f"the fast path does not cover this model: {obstacle}")


def _fast_gap(plain: Plain, batch: Batch, inputs: Sequence[dict[str, Any]], decoding: Decoding) -> float:
    recorder = _Recorder(plain.network, decoding)
    with Memory(plain.network).in_use():  # hides no fault: other pixels are encoded afresh
        for answer in Engine(plain.network, recorder, limits_for(plain.network, images=1), Tally()).answer([batch]):
            if answer.error:
                raise RuntimeError(answer.error)
        expected = [plain.logits(each, recorder.tokens[seed]) for seed, each in enumerate(inputs)]
    return _distance(torch.cat(recorder.logits[0] + recorder.logits[1]), torch.cat(expected))


def _reuse_gap(plain: Plain, inputs: Sequence[dict[str, Any]]) -> float:
    try:
        with Memory(plain.network).in_use():
            _, reused = (plain.logits(each, ()) for each in inputs)
        return _distance(reused, plain.logits(inputs[1], ()))
    except Exception:
        return math.inf


class _Recorder(Sampler):
    """Keeps the logits of each request, and the tokens that led to them."""

    def __init__(self, network: Network, decoding: Decoding) -> None:
        super().__init__(network, decoding)
        self.stop_ids = frozenset()
        self.tokens: dict[int, Tokens] = {}
        self.logits: dict[int, list[Tensor]] = {}
        self.image_id: int = network.module.config.image_token_id

    def candidates(self, logits: Tensor, beams: Sequence[Beam]) -> Tensor:
        for beam, row in zip(beams, logits.split(1), strict=True):
            self.tokens[beam.seed] = beam.tokens
            self.logits[beam.seed] = [*self.logits[beam.seed], row] if beam.tokens else [row]
        allowed = logits.clone()
        allowed[:, self.image_id : self.image_id + 1] = -math.inf  # `forward` would take it for a part of the image
        return super().candidates(allowed, beams)


def _distance(found: Tensor, expected: Tensor) -> float:
    """A constant added to a row changes no probability, so it counts for nothing here."""
    return float(((found - expected).std(-1) / expected.std(-1).clamp(min=1e-9)).max())
