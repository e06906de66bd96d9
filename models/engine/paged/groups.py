"""A sequence group: the requests about one image, and their pages of the cache. They share their prefix's slots."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError
from harness.model import Answer

from ...network import Features, Pixels, shared
from ..limits import PAGE
from .cache import pages_for
from .tasks import Generation, Task

CHUNK = 256  # tokens of prompts that enter a group together. It bounds attention, however many prompts an image has

Slots = NDArray[np.intp]  # counted through a group's own pages


@dataclass(frozen=True)
class Chunk:
    """One group's new tokens in a step."""

    group: "Group"
    tokens: list[int]
    positions: list[int]
    slots: Slots
    mask: NDArray[np.bool_]  # tokens × the group's slots: what each attends to
    reads: dict[Task, Sequence[int]]  # the tokens at which each task reads the logits


class Group:
    def __init__(self, image: Pixels | Features | None, tasks: Iterable[Task]) -> None:
        self.image = image
        self.waiting = deque(sorted(tasks, key=lambda task: task.sequences[0]))  # each shares most with the one before
        self.running: dict[Task, int] = {}  # with the number of its sequences
        self.restart()

    def restart(self) -> None:
        """Hold no slots. The tasks that were running are prefilled again, with their replies so far."""
        self.waiting.extendleft(reversed(self.running))
        self.running = {}
        self.pages: list[int] = []
        self.held = np.zeros((0, 0), dtype=bool)  # running sequences × slots: where each has its tokens
        self.prefix = 0  # the first slots hold what all prompts start with, once it is computed
        sequences = [[], *(sequence for task in self.waiting for sequence in task.sequences)]
        distinct = sum(len(sequence) - shared(before, sequence) for before, sequence in pairwise(sequences))
        self.demand = min(distinct, max(map(len, sequences)) + CHUNK)  # about the tokens of one prefill

    @property
    def size(self) -> int:
        """The pages that it needs. The scheduler makes `pages` as long before each step."""
        return self.held.shape[1] // PAGE

    def prefill(self, most: int) -> Chunk:
        """Start waiting tasks, up to so many running. Their prompts enter as a tree."""
        old, prefix = self.prefix, self.prefix if self.size else self._common()
        previous, tokens, positions = self.waiting[0].sequences[0][:old], list[int](), list[int]()
        path, paths = np.arange(old), []  # here the prefix's tokens are numbered first, and then the new ones
        reads: dict[Task, Sequence[int]] = {}
        while self.waiting and len(self.running) < most and old + len(tokens) < prefix + CHUNK:
            task, rows = self.waiting.popleft(), []
            for sequence, count in zip(task.sequences, task.reads, strict=True):
                kept = shared(previous, sequence)
                new = old + len(tokens) + np.arange(len(sequence) - kept)
                previous, path = sequence, np.concatenate([path[:kept], new])
                tokens += sequence[kept:]
                positions += range(kept, len(sequence))
                paths.append((path, kept))
                rows += (path[-count:] - old).tolist()
            self.running[task], reads[task] = len(task.reads), rows
        slots = np.concatenate([np.arange(old), self._allocate(len(tokens))])
        mask, held = (np.zeros((count, self.held.shape[1]), dtype=bool) for count in (len(tokens), len(paths)))
        for row, (path, kept) in zip(held, paths, strict=True):
            row[slots[path]] = True
            mask[np.ix_(path[kept:] - old, slots[path])] = np.tri(len(path) - kept, len(path), kept, dtype=bool)
        self.held, self.prefix = np.concatenate([self.held, held]), prefix
        return Chunk(self, tokens, positions, slots[old:], mask, reads)

    def decode(self) -> Chunk:
        """Give each beam's newest token a slot."""
        slots = self._allocate(len(self.held))
        self.held[np.arange(len(slots)), slots] = True
        tokens: list[int] = []
        positions: list[int] = []
        reads: dict[Task, Sequence[int]] = {}
        for task, count in self.running.items():
            assert isinstance(task, Generation)
            reads[task] = range(len(tokens), len(tokens) + count)
            for beam in task.search.beams:
                tokens.append(beam.tokens[-1])
                positions.append(len(task.prompt) + len(beam.tokens) - 1)
        return Chunk(self, tokens, positions, slots, self.held, reads)

    def advance(self, results: Mapping[Task, Sequence[Any]], done: dict[Task, Answer]) -> None:
        """Move on the tasks that this step read for, and add those that are finished to `done`."""
        start, rows = 0, list[int]()
        for task, count in list(self.running.items()):
            outcome = _advanced(task, results[task]) if task in results else range(count)
            if isinstance(outcome, Answer):
                done[task] = outcome
                del self.running[task]
            else:
                rows += [start + parent for parent in outcome]
                self.running[task] = len(outcome)
            start += count
        self.held = self.held[rows]

    def trim(self) -> list[int]:
        """Give up the pages that hold no living token: those of a finished reply, or of a dropped beam."""
        used = self._used().reshape(-1, PAGE).any(1)
        if used.all():
            return []
        pages = np.array(self.pages)
        self.pages, self.held = pages[used].tolist(), self.held[:, used.repeat(PAGE)]
        return list(pages[~used].tolist())

    def _used(self) -> NDArray[np.bool_]:
        used: NDArray[np.bool_] = np.logical_or.reduce(self.held)
        used[: self.prefix] = True
        return used

    def _allocate(self, count: int) -> Slots:
        """The lowest free slots, in new pages if need be."""
        free = np.flatnonzero(~self._used())[:count]
        if missing := count - len(free):
            free = np.concatenate([free, self.size * PAGE + np.arange(missing)])
            self.held = np.hstack([self.held, np.zeros((len(self.held), pages_for(missing) * PAGE), dtype=bool)])
        return free

    def _common(self) -> int:
        """The length of the start that all sequences share, short of the tokens whose logits are read."""
        ends = [pair for task in self.waiting for pair in zip(task.sequences, task.reads, strict=True)]
        return min(shared(min(ends)[0], max(ends)[0]), *(len(sequence) - count for sequence, count in ends))


def _advanced(task: Task, result: Sequence[Any]) -> Sequence[int] | Answer:
    try:
        return task.advance(result)
    except InputError:
        raise
    except Exception as cause:  # such as a token that the tokenizer cannot write
        return Answer.failed(task.id, cause)
