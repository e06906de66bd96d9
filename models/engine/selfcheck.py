"""Tiny checkpoints cannot show everything, so each run checks its shortcuts against the plain path as it starts."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from transformers import GradientCheckpointingLayer

from harness.errors import InputError
from harness.inputs.images import Picture
from harness.items import Request
from harness.model import Batch, Decoding

from ..network import Network
from .limits import PAGE, padded_limits, paged_limits
from .padded import Padded
from .paged import Encoded, Kernels, NotCovered, Paged
from .plain import ImageCache, Plain, Tally
from .sampling import Beam, Sampler, Tokens

OWN_IMAGES = 2  # of the run's, which go through the check together
BATCH_IMAGES = ("cuda",)  # the devices whose vision encoder takes several at once
TOKENS = 4  # of each reply. All but the first are read through the cache
NEGLIGIBLE = 1e-4  # a gap between two rows of logits, relative to their spread, that needs no explaining
MARGIN = 2.5  # a larger gap may be this many times the noise

Logits = dict[tuple[int, Tokens], Tensor]  # by the request's seed and its reply so far


@dataclass(frozen=True)
class Route:
    """The path that a run takes, and why."""

    path: str  # fast; padded; reuse, which is the plain loop with each image encoded once; or plain
    reason: str


def self_check(
    network: Network, batches: Sequence[Batch], decoding: Decoding, kernels: Kernels
) -> tuple[Route | None, Encoded]:
    """The fastest route that gives the plain path's logits, and the images that were encoded on the way.

    There is no route if no path can take the first batch.
    """
    check = _Check(network, batches, decoding, kernels)
    return check.route(), check.encoded


class _Check:
    """Asks a few prompts about several images, on both paths."""

    def __init__(self, network: Network, batches: Sequence[Batch], decoding: Decoding, kernels: Kernels) -> None:
        self.network, self.batches, self.kernels = network, batches, kernels
        self.plain = Plain(network, Tally())
        self.path = "padded" if network.paddable else "fast"
        self.decoding = replace(
            Decoding(TOKENS), system=decoding.system, image_first=decoding.image_first, num_beams=decoding.num_beams
        )
        given = [batch.picture for batch in batches if batch.picture]
        self.distinct = [
            each for n, each in enumerate(given) if all(each.pixels != other.pixels for other in given[:n])
        ]
        # A run's first images can be much alike. Where one more costs little, one that is like none is added.
        self.together = network.device.type in BATCH_IMAGES
        self.pictures = [*self.distinct, *_drawn()][: OWN_IMAGES + self.together] if network.takes_images else []
        longest = max(batches[0].requests, key=lambda request: len(request.prompt))
        self.longest = replace(longest, prompt=longest.prompt or " ".join(longest.continuations), continuations=())
        self.requests: list[tuple[Picture | None, Request]] = []
        self.encoded = Encoded()

    def route(self) -> Route | None:
        with ExitStack() as stack:
            try:  # it hides no fault: other pixels are encoded afresh
                if self.pictures:
                    stack.enter_context(ImageCache(self.network, len(self.pictures)).in_use())
            except (NotImplementedError, AttributeError) as cause:
                return Route("plain", f"the {self.path} path does not cover this model: {cause}")
            try:
                inputs = self._inputs()
            except InputError:
                raise
            except Exception:  # answering the batch on the plain path will record the cause
                return None
            obstacle = None if self.network.paddable else self.network.obstacle
            if not obstacle:
                try:
                    return self._compare(inputs)
                except InputError:
                    raise
                except NotCovered as cause:
                    obstacle = str(cause)
                except Exception as cause:  # an architecture that nobody has tried may break in any way
                    obstacle = f"it failed on the first requests ({type(cause).__name__}: {cause})"
        path = "reuse" if self.pictures and self._reuse_gap(inputs) <= NEGLIGIBLE else "plain"
        return Route(path, f"the {self.path} path does not cover this model: {obstacle}")

    def _inputs(self) -> list[dict[str, Any]]:
        """Makes the requests, and gives the plain path's inputs for each."""

        def inputs(picture: Picture | None, request: Request) -> dict[str, Any]:
            image = picture.pixels if picture else None
            return self.plain.inputs(self.plain.text(request, image, self.decoding), image)

        whole, first = self.longest.prompt, next(iter(self.pictures), None)
        for _ in range(6):  # until it lies on more than one page of the cache
            length = inputs(first, replace(self.longest, prompt=whole))["input_ids"].shape[1]
            if length > 1.25 * PAGE:
                break
            whole = f"{whole} {whole}"
        self.network.room(length, TOKENS, least=TOKENS)
        half = whole[: len(whole) // 2]  # so that two prompts share a start, and then part
        asked = [(first, half), (first, whole), *((each, half) for each in self.pictures[1:])]
        self.requests = [
            (picture, replace(self.longest, id=str(seed), seed=seed, prompt=prompt))
            for seed, (picture, prompt) in enumerate(asked)
        ]
        return [inputs(picture, request) for picture, request in self.requests]

    def _compare(self, inputs: Sequence[dict[str, Any]]) -> Route:
        actual = self._fast_logits()
        expected = self._plain_logits(inputs, actual)
        gap, limit = _gap(actual, expected), NEGLIGIBLE
        if gap > limit:
            with _perturbed(self.network):
                limit = max(limit, MARGIN * _gap(self._plain_logits(inputs, actual), expected))
        reason = f"the {self.path} path's logits differ from the plain path's by {gap:.1e} (limit {limit:.1e})"
        if not gap <= limit:
            return Route("plain", reason)
        if self.pictures and not self._encodes_together():
            return Route("plain", "images that are encoded together come out unlike each alone")
        return Route(self.path, reason)

    def _fast_logits(self) -> Logits:
        recorder = _Recorder(self.network, self.decoding)
        shown: Sequence[Picture | None] = self.pictures or [None]
        batches = [Batch(each, tuple(r for picture, r in self.requests if picture is each)) for each in shown]
        # One image at a time, so that both paths get the same encoding, and its rounding hides no fault.
        path: Callable[..., Padded | Paged] = Padded if self.network.paddable else partial(Paged, kernels=self.kernels)
        limits = replace((padded_limits if self.network.paddable else paged_limits)(self.network), encoded=1)
        # A retry would pass the check by going one request at a time.
        for answer in path(self.network, recorder, limits, Tally(), retry=False).answer(batches):
            if answer.error:
                raise RuntimeError(answer.error)
        return recorder.logits

    def _plain_logits(self, inputs: Sequence[dict[str, Any]], wanted: Logits) -> Logits:
        logits: Logits = {}
        for seed, tokens in sorted(wanted, key=lambda key: -len(key[1])):
            if (seed, tokens) not in logits:
                rows = self.plain.logits(inputs[seed], tokens)
                logits |= {(seed, tokens[:length]): row for length, row in enumerate(rows)}
        return logits

    @torch.inference_mode()
    def _encodes_together(self) -> bool:
        """Also keeps the encodings of the run's own images, which it then need not compute again."""
        network = self.network
        pixels = [network.preprocess(picture.pixels) for picture in self.pictures]
        alone = [network.encode([each])[0] for each in pixels]
        for picture, features in zip(self.distinct, alone, strict=False):
            requests = [request.id for batch in self.batches if batch.picture is picture for request in batch.requests]
            self.encoded.keep(requests, picture.digest, features)
        if not self.together:
            return True
        together = network.encode(pixels)
        distances = ((one.vectors - other.vectors).float().norm() for one, other in zip(alone, together, strict=True))
        apart = min(len(alone[0].vectors), len(alone[-1].vectors))
        return bool(max(distances) < (alone[0].vectors[:apart] - alone[-1].vectors[:apart]).float().norm() / 2)

    def _reuse_gap(self, inputs: Sequence[dict[str, Any]]) -> float:
        try:
            with ImageCache(self.network).in_use():
                _, reused = (self.plain.logits(each, ()) for each in inputs[:2])
            return _distance(reused, self.plain.logits(inputs[1], ()))
        except Exception:
            return math.inf


class _Recorder(Sampler):
    """Keeps the logits that it is given."""

    def __init__(self, network: Network, decoding: Decoding) -> None:
        super().__init__(network, decoding)
        self.stop_ids = frozenset()
        self.logits: Logits = {}
        self.image_id: int | None = network.module.config.image_token_id if network.takes_images else None

    def candidates(self, logits: Tensor, beams: Sequence[Beam]) -> Tensor:
        self.logits |= {(beam.seed, tuple(beam.tokens)): row for beam, row in zip(beams, logits, strict=True)}
        allowed = logits.clone()
        if self.image_id is not None:  # `forward` would take it for a part of the image
            allowed[:, self.image_id : self.image_id + 1] = -math.inf
        return super().candidates(allowed, beams)


@contextmanager
def _perturbed(network: Network) -> Iterator[None]:
    """Makes the rounding fall anew, as in another batch.

    It moves the last bit of what enters the language model. And the last tokens go through products of few rows, as in
    decoding, for which a GPU has other kernels.
    """
    generator = torch.Generator(network.device).manual_seed(0)

    def moved(hidden: Tensor) -> Tensor:
        noise = torch.rand(hidden.shape, generator=generator, device=hidden.device) - 0.5
        return (hidden + hidden * noise * torch.finfo(network.dtype).eps).to(hidden.dtype)

    def jitter(_: nn.Module, arguments: tuple[Any, ...], keys: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if arguments:
            return (moved(arguments[0]), *arguments[1:]), keys
        return (), keys | {"hidden_states": moved(keys["hidden_states"])}

    def apart(linear: nn.Module, arguments: tuple[Any, ...], product: Tensor) -> None:
        product[..., -TOKENS:, :] = linear.forward(arguments[0][..., -TOKENS:, :])

    # The first layer of each stack after the vision encoder: T5 has two, and a Q-Former is another.
    firsts = {next(each.children(), None) for each in network.module.modules() if isinstance(each, nn.ModuleList)}
    layers = {each for each in firsts if isinstance(each, GradientCheckpointingLayer)}
    if network.takes_images:
        layers -= set(network.vision.modules())
    with ExitStack() as hooks:
        for layer in {network.blocks[0], *layers}:
            hooks.enter_context(layer.register_forward_pre_hook(jitter, with_kwargs=True))
        for module in network.decoder.modules():
            if isinstance(module, nn.Linear):
                hooks.enter_context(module.register_forward_hook(apart, prepend=True))
        yield


def _drawn() -> list[Picture]:
    shades = [Image.linear_gradient("L"), Image.radial_gradient("L"), Image.linear_gradient("L").rotate(90)]
    return [Picture(Image.merge("RGB", shades)), Picture(Image.merge("RGB", shades[::-1]).rotate(180))]


def _gap(actual: Mapping[Any, Tensor], expected: Mapping[Any, Tensor]) -> float:
    return _distance(torch.stack(list(actual.values())), torch.stack([expected[key] for key in actual]))


def _distance(actual: Tensor, expected: Tensor) -> float:
    """A constant added to a row changes no probability, so it counts for nothing here."""
    return float(((actual - expected).std(-1) / expected.std(-1).clamp(min=1e-9)).max())
