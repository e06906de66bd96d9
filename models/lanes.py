"""The requests about one image, and which slots of its lane of the cache each of them holds."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from harness.items import Request
from harness.model import Answer, Batch, Decoding

from .attention import Segment, Slots
from .network import Features, Network, Pixels, shared
from .plain import image_of
from .sampling import Search, Tokens

CHUNK = 512  # tokens of prompts that enter a lane together. It bounds attention, however many prompts an image has


@dataclass(frozen=True, eq=False)
class Question:
    """A request, in tokens."""

    request: Request
    sequences: list[list[int]]  # the prompt; or for each option, the prompt and all of the option but its last token
    options: list[Tokens]
    limit: int = 1  # of new tokens

    @property
    def context(self) -> int:
        """How many tokens come before the first one whose logits are read."""
        reads = [len(option) for option in self.options] or [1]
        return min(len(sequence) - count for sequence, count in zip(self.sequences, reads, strict=True))


@dataclass(eq=False)
class Task:
    """A question that is under way."""

    question: Question
    place: int  # of its lane in the cache
    paths: list[Slots]  # one for each sequence, and later for each beam
    search: Search | None = None
    asked: int = 0  # tokens, had it been asked alone


@dataclass(eq=False)
class Lane:
    image: Pixels | Features | None
    waiting: deque[Question]
    failed: list[Answer]
    tasks: list[Task] = field(default_factory=list)
    stem: int = 0  # the first slots hold what all prompts start with, once it is computed

    def restart(self) -> None:
        """Give up the slots. A request's draws depend on its seed alone, so it comes to the same reply again."""
        self.waiting.extendleft(task.question for task in reversed(self.tasks))
        self.tasks, self.stem = [], 0

    def admit(self, place: int, most: int) -> list[Segment]:
        """Start some waiting questions. They are sorted, so each shares most with the one before it."""
        previous = self.waiting[0].sequences[0][: self.stem]
        path: Slots = np.arange(self.stem)
        held = self._held()
        if not self.stem and not self.tasks:
            self.stem = self._common()
        segments, budget = [], CHUNK + self.stem - len(previous)
        while self.waiting and len(self.tasks) < most and budget > 0:
            task = Task(self.waiting.popleft(), place, [])
            self.tasks.append(task)
            for sequence in task.question.sequences:
                kept = shared(previous, sequence)
                fresh, held = _take(held, len(sequence) - kept)
                previous, path = sequence, np.concatenate([path[:kept], fresh])
                task.paths.append(path)
                if len(fresh):
                    segments.append(Segment(sequence[kept:], path))
                    budget -= len(fresh)
            task.asked = sum(map(len, set(map(tuple, task.question.sequences))))
        return segments

    def extend(self) -> list[Segment]:
        """Give each beam's newest token a slot."""
        slots = iter(_take(self._held(), sum(len(task.paths) for task in self.tasks))[0][:, None])
        segments = []
        for task in self.tasks:
            assert task.search
            task.paths = [np.concatenate([path, next(slots)]) for path in task.paths]
            task.asked += len(task.paths)
            beams = zip(task.search.beams, task.paths, strict=True)
            segments += [Segment(beam.tokens[-1:], path) for beam, path in beams]
        return segments

    def _held(self) -> Slots:
        """The slots on some living path, with repeats. All others are free: a finished reply's, a dropped beam's."""
        return np.concatenate([np.arange(self.stem), *(path for task in self.tasks for path in task.paths)])

    def _common(self) -> int:
        sequences = [sequence for question in self.waiting for sequence in question.sequences]
        return min(shared(min(sequences), max(sequences)), *(question.context for question in self.waiting))

    @property
    def extent(self) -> int:
        """One more than the last slot in use."""
        return int(self._held().max()) + 1


def prepare(batch: Batch, network: Network, decoding: Decoding) -> Lane:
    """All the work on a batch that needs no device, so that it can be done ahead."""
    try:
        image = image_of(batch, network)
        pixels = None if image is None else network.preprocess(image)
        texts = [network.text(network.rewrite(each), decoding, image=image is not None) for each in batch.requests]
        prompts = network.tokenize(texts, pixels.placeholder if pixels else None)
    except Exception as cause:
        return Lane(None, deque(), [Answer.failed(request.id, cause) for request in batch.requests])
    questions, failed = [], []
    for request, text, prompt in zip(batch.requests, texts, prompts, strict=True):
        try:
            questions.append(_question(request, text, prompt, network, decoding))
        except ValueError as cause:
            failed.append(Answer.failed(request.id, cause))
    return Lane(pixels, deque(sorted(questions, key=lambda question: question.sequences[0])), failed)


def _question(request: Request, text: str, prompt: Sequence[int], network: Network, decoding: Decoding) -> Question:
    options = network.continuations(text, request.continuations)
    if not options:
        return Question(request, [list(prompt)], [], network.room(len(prompt), decoding.max_new_tokens))
    longest = max(len(option.tokens) for option in options)
    network.room(len(prompt), longest, least=longest)
    sequences = [[*prompt[: len(prompt) - option.overlap], *option.tokens[:-1]] for option in options]
    return Question(request, sequences, [option.tokens for option in options])


def _take(held: Slots, count: int) -> tuple[Slots, Slots]:
    """The lowest free slots, and what is held with them."""
    taken = np.zeros(held.max(initial=0) + 1 + count, dtype=bool)
    taken[held] = True
    fresh = np.flatnonzero(~taken)[:count]
    return fresh, np.concatenate([held, fresh])
