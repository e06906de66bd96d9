"""Threads that prepare images and prompts ahead of the model."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import torch

from harness.cpus import job_cpus
from harness.model import Batch

MOST_WORKERS = 8

T = TypeVar("T")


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
