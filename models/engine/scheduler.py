"""What the batched paths share: limits that fall for a while on failure, and threads that prepare batches ahead."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import astuple
from itertools import islice
from typing import TypeVar

import torch

from harness.cpus import job_cpus
from harness.model import Batch

from ..network import Network
from .limits import Limits
from .plain import Tally
from .sampling import Sampler

log = logging.getLogger(__name__)

MOST_WORKERS = 8
MOST_PATIENCE = 16

T = TypeVar("T")


class Scheduler:
    """Answers one stream of batches. With `retry`, a failed step halves the limits, and finished images double them."""

    def __init__(self, network: Network, sampler: Sampler, limits: Limits, tally: Tally, *, retry: bool = True) -> None:
        self.network, self.sampler, self.tally, self.retry = network, sampler, tally, retry
        self.full = self.limits = limits
        self.halvings = self.finished = 0
        self.patience = 1  # batches between two doublings. It grows when they fail, since a failure repeats work
        self.doubled = False

    @property
    def alone(self) -> bool:
        """Whether one request runs at a time, so that a failure is that request's own."""
        return self.limits.images == self.limits.requests == 1

    def back_off(self, cause: Exception) -> None:
        if not (self.halvings or self.alone):
            what = "Out of memory" if isinstance(cause, torch.OutOfMemoryError) else f"A step failed ({cause})"
            log.warning("%s. Going on with smaller batches for a while.", what)
        self.patience = 1 if self.alone else min(self.patience * (1 + self.doubled), MOST_PATIENCE)
        self._set(self.halvings + (not self.alone))

    def finish(self, images: int) -> None:
        self.finished += images
        if self.halvings and self.finished >= self.patience * self.limits.images:
            self._set(self.halvings - 1)

    def _set(self, halvings: int) -> None:
        self.halvings, self.doubled, self.finished = halvings, halvings < self.halvings, 0
        self.limits = Limits(*(max(1, value >> halvings) for value in astuple(self.full)))


def prefetched(
    prepare: Callable[[Batch], T], batches: Iterable[Batch], ahead: int, device: torch.device
) -> Iterator[T]:
    """In the order of the batches, however long each takes: timing must not decide what is computed together."""
    workers = max(1, min(job_cpus() - (device.type != "cpu"), MOST_WORKERS))
    futures: deque[Future[T]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        if device.type == "cpu":  # they take turns with the model, whose threads all stall when one loses its core
            stream = iter(batches)
            while some := list(islice(stream, workers)):
                yield from list(pool.map(prepare, some))
            return
        for batch in batches:
            futures.append(pool.submit(prepare, batch))
            if len(futures) > ahead:
                yield futures.popleft().result()
        while futures:
            yield futures.popleft().result()
