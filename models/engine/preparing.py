"""The work on an image and its prompts that needs no device. Threads do it ahead of the model."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby, islice
from typing import TypeVar

import torch

from harness.cpus import job_cpus
from harness.inputs.images import Picture
from harness.model import Answer, Batch

from ..network import Features, Network, Pixels
from ..plain import image_of
from ..sampling import Sampler
from .lanes import Lane
from .tasks import task_for

JOINED = 8  # batches without an image that share a lane
MOST_WORKERS = 8

T = TypeVar("T")
Encoded = Sequence[tuple[Picture, Features]]
Prepared = tuple[Lane, list[Answer]]  # with the requests that the model cannot take


def prepared(
    batches: Iterable[Batch], network: Network, sampler: Sampler, ahead: int, encoded: Encoded
) -> Iterator[Prepared]:
    def prepare(batch: Batch) -> Prepared:
        known = next((features for picture, features in encoded if picture is batch.picture), None)
        return _prepare(batch, network, sampler, known)

    return in_threads(prepare, _joined(batches), ahead, network.device)


def in_threads(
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


def _prepare(batch: Batch, network: Network, sampler: Sampler, known: Features | None) -> Prepared:
    try:
        picture = image_of(batch, network)
        image = known or (None if picture is None else _staged(network.preprocess(picture), network))
        texts = [network.text(network.rewrite(each), sampler.decoding, image=bool(image)) for each in batch.requests]
        prompts = network.tokenize(texts, image.placeholder if image else None)
    except Exception as cause:
        return Lane(None, []), [Answer.failed(request.id, cause) for request in batch.requests]
    tasks, failed = [], []
    for request, text, prompt in zip(batch.requests, texts, prompts, strict=True):
        try:
            tasks.append(task_for(request, text, prompt, network, sampler))
        except Exception as cause:
            failed.append(Answer.failed(request.id, cause))
    return Lane(image, tasks), failed


def _staged(pixels: Pixels, network: Network) -> Pixels:
    """In the model's precision and in pinned memory, so that the copy to the GPU holds up no step."""
    if network.device.type != "cuda":
        return pixels
    tensors = {
        key: tensor.to(network.dtype if tensor.is_floating_point() else tensor.dtype).pin_memory()
        for key, tensor in pixels.tensors.items()
    }
    return replace(pixels, tensors=tensors)


def _joined(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Neighbours without an image go together, so that what their prompts share is computed once for them all."""
    for blind, neighbours in groupby(batches, lambda batch: batch.picture is None):
        for first in neighbours:
            others = islice(neighbours, JOINED - 1 if blind else 0)  # noqa: B031 (it takes the next few)
            yield replace(first, requests=first.requests + tuple(each for one in others for each in one.requests))
