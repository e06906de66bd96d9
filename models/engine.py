"""The fast path: each image is encoded once, and the requests of several images are decoded together."""

import logging
import os
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

import torch
from torch import Tensor

from harness.model import Answer, Batch

from .attention import Cache, Segment, Step, aligned
from .lanes import Lane, Task, prepare
from .limits import Limits
from .network import Features, Network, Pixels
from .plain import Tally
from .sampling import Sampler, Search, require_finite

log = logging.getLogger(__name__)

HEADROOM = 32  # slots set aside for each beam at first. Most replies are far shorter than their limit
GROWTH = 1.2


class Engine:
    """Answers one stream of batches."""

    def __init__(self, network: Network, sampler: Sampler, limits: Limits, tally: Tally) -> None:
        self.network, self.sampler, self.tally = network, sampler, tally
        self.limits = self.first_limits = limits
        self.cache = Cache(network.device)
        self.queue: deque[Lane] = deque()  # ready, but with no place in the cache
        self.lanes: dict[int, Lane] = {}

    def answer(self, batches: Iterable[Batch]) -> Iterator[Answer]:
        upcoming = self._prepared(batches)
        while True:
            while len(self.queue) < self._vacancies() and (lane := next(upcoming, None)):
                yield from lane.failed
                self.queue += [lane] if lane.waiting else []
            if not self.queue and not self.lanes:
                return
            try:
                answers = self._step()
            except torch.OutOfMemoryError as cause:
                answers = self._retreat(cause)
            if not self.cache.slots and self.network.device.type == "cuda":
                torch.cuda.empty_cache()  # only now has the exception let go of the failed step's tensors
            yield from answers

    def _prepared(self, batches: Iterable[Batch]) -> Iterator[Lane]:
        """Preprocess and tokenize in threads, a little ahead of the model."""
        workers = 1 if self.network.device.type == "cpu" else min(os.cpu_count() or 1, 8)
        ahead: deque[Future[Lane]] = deque()
        with ThreadPoolExecutor(workers) as pool:
            for batch in batches:
                ahead.append(pool.submit(prepare, batch, self.network, self.sampler.decoding))
                if len(ahead) > 2 * self.limits.encoded:
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    @property
    def _places(self) -> int:
        return len(self.cache.positions) or self.limits.images

    def _hungry(self) -> list[int]:
        half = self.limits.requests // 2
        return [index for index, lane in self.lanes.items() if lane.waiting and len(lane.tasks) <= half]

    def _vacancies(self) -> int:
        """How many images to take on now. Waiting for a few places keeps the vision encoder's batches full."""
        free = self._places - len(self.lanes)
        enough = free >= min(self.limits.encoded, self._places // 4)
        return min(free, self.limits.encoded) if enough and not self._hungry() else 0

    @torch.inference_mode()
    def _step(self) -> list[Answer]:
        self._seat(min(self._vacancies(), len(self.queue)))
        hungry = self._hungry()
        work, tasks = self._prefill(hungry) if hungry else self._decode()
        beams, reply = self.sampler.decoding.num_beams, min(self.sampler.decoding.max_new_tokens - 1, HEADROOM)
        extents = {index: self.lanes[index].extent for index in work}
        spare = {index: sum(not task.question.options for _, task in tasks[index]) * beams * reply for index in work}
        self._reserve(max(extents[index] + (spare[index] if hungry else 0) for index in work))
        work = {index: segments for index, segments in work.items() if index in self.lanes}
        if not work:
            return []
        step = Step(self.network, self.cache, work, max(extents[index] for index in work))
        hidden = step.run(self._vectors(work, prompts=bool(hungry)))
        self.tally.computed += len(hidden)
        stepped = [entry for index in work for entry in tasks[index]]
        scored = self._scored(hidden, step, [entry for entry in stepped if entry[1].question.options])
        generated = self._generated(hidden, step, [entry for entry in stepped if not entry[1].question.options])
        return [self._finish(*entry) for entry in scored + generated]

    def _seat(self, count: int) -> None:
        newcomers = list(islice(self.queue, count))
        unseen = {lane: lane.image for lane in newcomers if isinstance(lane.image, Pixels)}
        for lane, features in zip(unseen, self.network.encode(list(unseen.values())), strict=True):
            lane.image = features
        for index in islice([index for index in range(self._places) if index not in self.lanes], count):
            self.lanes[index] = self.queue.popleft()

    def _prefill(self, hungry: list[int]) -> tuple[dict[int, list[Segment]], dict[int, list[tuple[int, Task]]]]:
        work, tasks, tokens = {}, {}, 0
        for index in hungry:
            lane = self.lanes[index]
            running = len(lane.tasks)
            work[index] = lane.admit(self.limits.requests)
            tasks[index] = [(index, task) for task in lane.tasks[running:]]
            tokens += sum(len(segment.tokens) for segment in work[index])
            if tokens >= self.limits.prefilled:
                break
        return work, tasks

    def _decode(self) -> tuple[dict[int, list[Segment]], dict[int, list[tuple[int, Task]]]]:
        work = {index: lane.extend() for index, lane in self.lanes.items()}
        return work, {index: [(index, task) for task in lane.tasks] for index, lane in self.lanes.items()}

    def _reserve(self, slots: int) -> None:
        """Lengthen the lanes if need be. The budget then holds fewer, and the images in the last ones start again."""
        if slots > self.cache.slots:
            slots = aligned(slots * GROWTH)
            places = max(1, min(self._places, self.limits.cached // slots))
            self._unseat(places)
            self.cache.reshape(places, slots)

    def _unseat(self, places: int) -> None:
        for index in sorted((index for index in self.lanes if index >= places), reverse=True):
            self.queue.appendleft(self.lanes.pop(index))
            self.queue[0].restart()

    def _vectors(self, work: dict[int, list[Segment]], *, prompts: bool) -> Tensor:
        ids = {index: [token for segment in segments for token in segment.tokens] for index, segments in work.items()}
        if not prompts:
            return self.network.lookup([token for tokens in ids.values() for token in tokens], None)
        images = {index: image for index in work if isinstance(image := self.lanes[index].image, Features)}
        return torch.cat([self.network.lookup(tokens, images.get(index)) for index, tokens in ids.items()])

    def _logits(self, hidden: Tensor, rows: list[int]) -> Iterator[tuple[slice, Tensor]]:
        """Only the rows that are read, a few at a time: one row of Gemma 3's logits is a megabyte."""
        for start in range(0, len(rows), self.limits.logits):
            part = slice(start, start + self.limits.logits)
            yield part, self.network.logits(hidden[rows[part]])

    def _scored(self, hidden: Tensor, step: Step, tasks: list[tuple[int, Task]]) -> list[tuple[int, Task, Answer]]:
        if not tasks:
            return []
        reads = [
            (step.rows[index, slot], token)
            for index, task in tasks
            for path, option in zip(task.paths, task.question.options, strict=True)
            for slot, token in zip(path[-len(option) :].tolist(), option, strict=True)
        ]
        wanted, rows = sorted(set(reads)), sorted({row for row, _ in reads})
        picked = []
        for part, logits in self._logits(hidden, rows):
            local = {row: number for number, row in enumerate(rows[part])}
            here = wanted[bisect_left(wanted, (rows[part][0], 0)) : bisect_left(wanted, (rows[part][-1] + 1, 0))]
            picked.append(logits.log_softmax(-1)[[local[row] for row, _ in here], [token for _, token in here]])
        logprobs = dict(zip(wanted, torch.cat(picked).tolist(), strict=True))
        require_finite(list(logprobs.values()))
        values, done = (logprobs[read] for read in reads), []
        for index, task in tasks:
            lengths = tuple(map(len, task.question.options))
            sums = tuple(sum(islice(values, length)) for length in lengths)
            done.append((index, task, Answer(task.question.request.id, logprobs=sums, lengths=lengths)))
        return done

    def _generated(self, hidden: Tensor, step: Step, tasks: list[tuple[int, Task]]) -> list[tuple[int, Task, Answer]]:
        if not tasks:
            return []
        searches = [
            task.search or Search(self.sampler, task.question.request.seed, task.question.limit) for _, task in tasks
        ]
        beams = [beam for search in searches for beam in search.beams]
        rows = [step.rows[index, int(path[-1])] for index, task in tasks for path in task.paths]
        parts = [self.sampler.candidates(logits, beams[part]) for part, logits in self._logits(hidden, rows)]
        candidates, done = iter(torch.cat(parts).tolist()), []
        for (index, task), search in zip(tasks, searches, strict=True):
            parents = search.advance(list(islice(candidates, len(task.paths))))
            task.search, task.paths = search, [task.paths[parent] for parent in parents]
            if not parents:
                done.append((index, task, self.sampler.answer(task.question.request.id, search.reply)))
        return done

    def _finish(self, index: int, task: Task, answer: Answer) -> Answer:
        lane = self.lanes[index]
        lane.tasks.remove(task)
        if not lane.tasks and not lane.waiting:
            del self.lanes[index]
        self.tally.asked += task.asked
        return answer

    def _retreat(self, cause: torch.OutOfMemoryError) -> list[Answer]:
        """Start what was under way again, at half the size. A request that does not fit even alone has failed."""
        limits = replace(self.limits, images=self._places)
        self._unseat(0)
        self.cache = Cache(self.network.device)
        if not limits.smallest:
            self.limits = limits.halved()
            log.warning("Out of memory. Going on with half the batch: %d images at a time.", self.limits.images)
            return []
        self.limits = self.first_limits
        question = self.queue[0].waiting.popleft()
        if not self.queue[0].waiting:
            self.queue.popleft()
        return [Answer.failed(question.request.id, cause)]
