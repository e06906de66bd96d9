"""`model.engine=builtin`: the self-check chooses a path on the first images, and that path answers the rest."""

import logging
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import torch

from harness.model import Answer, Batch, Decoding

from ..loading import devices, gpu
from ..network import Network
from .limits import padded_limits, paged_limits
from .padded import Padded
from .paged import Encoded, Kernels, Paged
from .plain import Plain, Tally
from .sampling import Sampler
from .selfcheck import OWN_IMAGES, Route, self_check

log = logging.getLogger(__name__)

SLOWER = (  # the figures of docs/performance.md
    "That takes up to 22 times as long as batches on a CPU, and by estimate up to 100 times on a GPU. "
    "To shorten the run, set shard.count=N, or try model.dtype=float32 or model.engine=vllm."
)


class Builtin:
    def __init__(self, device: str, *, fast: bool) -> None:
        devices.use_expandable_segments()  # not for vLLM, whose GPUs could not share such memory
        self.device, self.tally = device, Tally()
        self.route = None if fast else Route("plain", "model.fast is false")
        self.cut: tuple[Decoding, Encoded] | None = None  # the images of the last stream's replies that met its limit

    def checks(self, dtype: torch.dtype, size: int | None) -> list[devices.Check]:
        return devices.checks(self.device, dtype, size)

    def choose(self, size: int = 0) -> torch.device:
        return devices.choose(self.device, size)

    def require_device(self, dtype: torch.dtype) -> None:
        if (device := self.choose()).type == "cuda":
            gpu.require([device], dtype)

    def usage(self, network: Network) -> dict[str, Any]:
        return {
            "path": self.route.path if self.route else None,
            "path_reason": self.route.reason if self.route else None,
            "tokens_computed": self.tally.computed,
            "tokens_asked": self.tally.asked,
            "requests_in_flight": self.tally.decoded / self.tally.steps if self.tally.steps else None,
            "tf32": devices.uses_tf32(network.device),
            "peak_device_bytes": devices.peak_memory(network.device),
            "device": devices.hardware(network.device),
        }

    def answer(
        self, batches: Iterator[Batch], network: Network, sampler: Sampler, images: int | None
    ) -> Iterator[Answer]:
        encoded, kernels = self._kept_for(sampler.decoding), Kernels(network)
        while not self.route:
            if not (first := list(islice(batches, OWN_IMAGES))):
                return
            route, encoded = self_check(network, first, sampler.decoding, kernels)
            if route:
                self._take(route)
            else:
                yield from Plain(network, self.tally).answer(first.pop(0), sampler)
            batches = chain(first, batches)
        if self.route.path == "fast":
            paged = Paged(network, sampler, paged_limits(network, images), self.tally, kernels=kernels)
            self.cut = sampler.decoding, paged.cut
            yield from paged.answer(batches, encoded)
        elif self.route.path == "padded":
            yield from Padded(network, sampler, padded_limits(network, images), self.tally).answer(batches)
        else:
            plain = Plain(network, self.tally, reuse=self.route.path == "reuse")
            for batch in batches:
                yield from plain.answer(batch, sampler)

    def probe(self, batch: Batch, network: Network, sampler: Sampler) -> Answer:
        """The answer to one request, which is no part of the run's work."""
        [answer] = Plain(network, Tally()).answer(batch, sampler)
        return answer

    def _kept_for(self, decoding: Decoding) -> Encoded:
        """Only a stream that asks again with more room gets them. Before any other, the weights may have changed."""
        (before, encoded), self.cut = self.cut or (decoding, Encoded()), None
        return encoded if before.max_new_tokens < decoding.max_new_tokens else Encoded()

    def _take(self, route: Route) -> None:
        self.route = route
        if route.path in ("fast", "padded"):
            log.info("Using the %s path. On the first requests, %s.", route.path, route.reason)
        else:
            log.warning("Using the plain path, one request at a time, because %s. %s", route.reason, SLOWER)
