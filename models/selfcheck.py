"""Tiny checkpoints cannot show everything, so each run checks its shortcuts against the plain path on its first image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from harness.errors import InputError
from harness.inputs.images import Picture
from harness.items import Request
from harness.model import Batch, Decoding

from .engine import Engine
from .limits import limits_for
from .network import BLANK, Network
from .plain import Plain, Tally
from .sampling import Beam, Sampler, Tokens

# The largest distance between two rows of logits, relative to their spread, that rounding explains.
TOLERANCE = {torch.float32: 1e-3, torch.float16: 0.03, torch.bfloat16: 0.15}


@dataclass(frozen=True)
class Route:
    """The way that a run goes, and why."""

    path: str  # fast; reuse, which is the plain loop with each image encoded once; or plain
    reason: str


def choose_route(network: Network, batch: Batch, decoding: Decoding) -> Route | None:
    """The fastest way that gives the plain path's logits. None if the plain path itself fails on this batch."""
    image = batch.picture.pixels if batch.picture else BLANK
    by_length = sorted(batch.requests, key=lambda request: len(request.prompt))
    pair = [replace(by_length[end], id=str(seed), seed=seed, continuations=()) for seed, end in enumerate((0, -1))]
    # Two tokens, so that the second is read through the cache.
    decoding = Decoding(max_new_tokens=2, system=decoding.system, image_first=decoding.image_first)
    plain, tolerance = Plain(network, Tally()), TOLERANCE[network.dtype]
    obstacle, found = network.obstacle, {}
    if not obstacle:
        try:
            found = _fast_logits(network, image, pair, decoding)
        except InputError:
            raise
        except Exception as cause:  # an architecture that nobody has tried may break in any way
            obstacle = f"it failed on the first image ({type(cause).__name__}: {cause})"
    memory: dict[str, Any] = {}
    try:
        with plain.remembering(memory):
            expected = [_plain_logits(plain, image, each, decoding, found.get(each.seed)) for each in pair]
        if not obstacle:
            gap = max(_distance(found[seed][1], logits) for seed, logits in enumerate(expected))
            if gap <= tolerance:
                return Route("fast", f"its logits are within {gap:.1e} of the plain path's (tolerance {tolerance:g})")
            why = f"the fast path's logits differ from the plain path's by {gap:.1e} (tolerance {tolerance:g})"
            return Route("plain", why)
        afresh = _plain_logits(plain, image, pair[1], decoding, None)
    except InputError:
        raise
    except Exception:  # answering this batch the plain way will record the cause
        return None
    reusable = _distance(expected[1][:1], afresh) <= tolerance
    return Route("reuse" if reusable else "plain", f"the fast path does not cover this model: {obstacle}")


class _Recorder(Sampler):
    """Keeps each request's last tokens and all its logits."""

    def __init__(self, network: Network, decoding: Decoding) -> None:
        super().__init__(network, decoding)
        self.stop_ids = frozenset()
        self.seen: dict[int, tuple[Tokens, Tensor]] = {}
        self.image_id = network.module.config.image_token_id

    def candidates(self, logits: Tensor, beams: Sequence[Beam]) -> Tensor:
        for beam, row in zip(beams, logits.split(1), strict=True):
            self.seen[beam.seed] = beam.tokens, torch.cat([self.seen[beam.seed][1], row]) if beam.tokens else row
        # The plain path would take an image token in the reply for a part of the image.
        return super().candidates(logits.masked_fill(self._is_image(logits), torch.finfo(logits.dtype).min), beams)

    def _is_image(self, logits: Tensor) -> Tensor:
        return torch.arange(logits.shape[1], device=logits.device) == int(self.image_id)


def _fast_logits(
    network: Network, image: Image.Image, requests: list[Request], decoding: Decoding
) -> dict[int, tuple[Tokens, Tensor]]:
    recorder = _Recorder(network, decoding)
    engine = Engine(network, recorder, limits_for(network, images=1), Tally())
    for answer in engine.answer([Batch(Picture(image), tuple(requests))]):
        if answer.error:
            raise RuntimeError(answer.error)
    return recorder.seen


def _plain_logits(
    plain: Plain, image: Image.Image, request: Request, decoding: Decoding, fast: tuple[Tokens, Tensor] | None
) -> Tensor:
    inputs = plain.inputs(plain.text(request, image, decoding), image)
    plain.network.room(inputs["input_ids"].shape[1], 1)
    return plain.logits(inputs, fast[0] if fast else ())


def _distance(found: Tensor, expected: Tensor) -> float:
    """A constant added to a row changes no probability, so it counts for nothing here."""
    return float(((found - expected).std(-1) / expected.std(-1).clamp(min=1e-9)).max())
