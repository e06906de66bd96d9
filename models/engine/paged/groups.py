"""A sequence group: the requests about one image. They share the slots of their prompts' common start."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice, pairwise

import numpy as np
from numpy.typing import NDArray

from harness.model import Answer, Batch

from ...network import Features, Network, Pixels, shared
from ..plain import image_of
from ..sampling import Sampler, attempt
from ..scheduler import prefetched
from .encoded import Encoded
from .tasks import Task, task_for

CHUNK = 256  # tokens of prompts that enter a group together. It bounds attention, however many prompts an image has
JOINED = 8  # batches without an image that share a group

Prepared = tuple["Group", list[Answer]]  # with the requests that the model cannot take


@dataclass(frozen=True)
class Chunk:
    """Prompts that enter a group together, as a tree. All its tokens attend to the prefix that is cached already."""

    group: "Group"
    tasks: list[Task]
    tokens: list[int]
    positions: list[int]
    mask: NDArray[np.bool_]  # tokens × tokens: what each attends to
    paths: NDArray[np.bool_]  # sequences × tokens: what each consists of
    reads: list[int]  # the tokens at which the tasks read the logits
    prefix: int  # how many of the first tokens are the group's prefix


class Group:
    def __init__(self, image: Pixels | Features | None, tasks: Iterable[Task], digest: str = "") -> None:
        self.image, self.digest = image, digest
        self.cut: list[str] = []  # the requests whose replies met the token limit
        self.waiting = deque(sorted(tasks, key=lambda task: task.sequences[0]))  # each shares most with the one before
        self.running: dict[Task, int] = {}  # with the number of its sequences, in the order of the cache's lanes
        self.number = 0  # by which the cache knows it, while it runs
        self.restart()

    def restart(self) -> None:
        """The tasks that were running are prefilled again, with their replies so far."""
        self.waiting.extendleft(reversed(self.running))
        self.running = {}
        self.prefix: int | None = None  # the length of what all prompts start with, once that is computed
        sequences = [[], *(sequence for task in self.waiting for sequence in task.sequences)]
        distinct = sum(len(sequence) - shared(before, sequence) for before, sequence in pairwise(sequences))
        self.demand = min(distinct, max(map(len, sequences)) + CHUNK)  # about the tokens of its next prefill

    @property
    def lanes(self) -> int:
        return sum(self.running.values())

    def prefill(self, most: int) -> Chunk:
        """Start waiting tasks, up to so many running."""
        cached = self.prefix or 0
        if self.prefix is None:
            self.prefix = self._common()
            self.demand -= self.prefix
        previous, path = self.waiting[0].sequences[0][:cached], np.arange(0)  # a path leaves out what is cached
        tasks, tokens, positions, reads, branches = [], list[int](), list[int](), list[int](), []
        while self.waiting and len(self.running) < most and cached + len(tokens) < self.prefix + CHUNK:
            tasks.append(task := self.waiting.popleft())
            for sequence, count in zip(task.sequences, task.reads, strict=True):
                kept = shared(previous, sequence)
                new = len(tokens) + np.arange(len(sequence) - kept)
                previous, path = sequence, np.concatenate([path[: kept - cached], new])
                tokens += sequence[kept:]
                positions += range(kept, len(sequence))
                reads += path[-count:].tolist()
                branches.append((path, new))
            self.running[task] = len(task.reads)
        paths, mask = (np.zeros((count, len(tokens)), dtype=bool) for count in (len(branches), len(tokens)))
        for row, (path, new) in zip(paths, branches, strict=True):
            row[path] = True
            mask[new] = row
        return Chunk(self, tasks, tokens, positions, np.tril(mask), paths, reads, self.prefix - cached)

    def advance(self, parents: Mapping[Task, Sequence[int]]) -> list[int]:
        """Gives the old lane that each new one continues. A task without parents is over."""
        start, lanes = 0, list[int]()
        for task, count in list(self.running.items()):
            if continued := parents.get(task, range(count)):
                lanes += [start + parent for parent in continued]
                self.running[task] = len(continued)
            else:
                del self.running[task]
            start += count
        return lanes

    def _common(self) -> int:
        """The length of the start that all sequences share, short of the tokens whose logits are read."""
        ends = [pair for task in self.waiting for pair in zip(task.sequences, task.reads, strict=True)]
        return min(shared(min(ends)[0], max(ends)[0]), *(len(sequence) - count for sequence, count in ends))


def prepared(
    batches: Iterable[Batch], network: Network, sampler: Sampler, ahead: int, encoded: Encoded
) -> Iterator[Prepared]:
    prepare = partial(_prepare, network=network, sampler=sampler, encoded=encoded)
    return prefetched(prepare, _joined(batches), ahead, network.device)


def _prepare(batch: Batch, network: Network, sampler: Sampler, encoded: Encoded) -> Prepared:
    try:
        picture, known = image_of(batch, network), encoded.get(batch)
        image = known or (None if picture is None else _staged(network.preprocess(picture), network))
        texts = [network.text(network.rewrite(each), sampler.decoding, image=bool(image)) for each in batch.requests]
        prompts = network.tokenize(texts, image.placeholder if image else None)
    except Exception as cause:
        return Group(None, []), [Answer.failed(request.id, cause) for request in batch.requests]
    tasks = [
        attempt(request.id, partial(task_for, request, text, prompt, network, sampler))
        for request, text, prompt in zip(batch.requests, texts, prompts, strict=True)
    ]
    failed = [task for task in tasks if isinstance(task, Answer)]
    digest = batch.picture.digest if batch.picture else ""
    return Group(image, [task for task in tasks if not isinstance(task, Answer)], digest), failed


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
