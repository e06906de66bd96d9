"""From a batch to its group of tasks: the work that needs no device."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

from harness.inputs.images import Picture
from harness.model import Answer, Batch

from ...network import Features, Network, Pixels
from ..plain import image_of
from ..prefetch import prefetched
from ..sampling import Sampler
from .groups import Group
from .tasks import task_for

JOINED = 8  # batches without an image that share a group

Encoded = Sequence[tuple[Picture, Features]]
Prepared = tuple[Group, list[Answer]]  # with the requests that the model cannot take


def prepared(
    batches: Iterable[Batch], network: Network, sampler: Sampler, ahead: int, encoded: Encoded
) -> Iterator[Prepared]:
    def prepare(batch: Batch) -> Prepared:
        known = next((features for picture, features in encoded if picture is batch.picture), None)
        return _prepare(batch, network, sampler, known)

    return prefetched(prepare, _joined(batches), ahead, network.device)


def _prepare(batch: Batch, network: Network, sampler: Sampler, known: Features | None) -> Prepared:
    try:
        picture = image_of(batch, network)
        image = known or (None if picture is None else _staged(network.preprocess(picture), network))
        texts = [network.text(network.rewrite(each), sampler.decoding, image=bool(image)) for each in batch.requests]
        prompts = network.tokenize(texts, image.placeholder if image else None)
    except Exception as cause:
        return Group(None, []), [Answer.failed(request.id, cause) for request in batch.requests]
    tasks, failed = [], []
    for request, text, prompt in zip(batch.requests, texts, prompts, strict=True):
        try:
            tasks.append(task_for(request, text, prompt, network, sampler))
        except Exception as cause:
            failed.append(Answer.failed(request.id, cause))
    return Group(image, tasks), failed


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
