"""The fast path: each image is encoded once, and the requests of several images are decoded together."""

import logging
import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby, islice

import torch
from torch import Tensor

from harness.model import Answer, Batch

from .attention import Cache, Segment, Step, aligned
from .lanes import Lane, Task, prepare
from .limits import Limits
from .network import Features, Network, Pixels
from .plain import Tally
from .readout import Readout
from .sampling import Sampler

log = logging.getLogger(__name__)

HEADROOM = 32  # slots set aside for each beam at first. Most replies are far shorter than their limit
GROWTH = 1.2
CALM = 1024  # steps without a need for long lanes, after which they are shortened
JOINED = 8  # batches without an image that share a lane


class Engine:
    """Answers one stream of batches."""

    def __init__(self, network: Network, sampler: Sampler, limits: Limits, tally: Tally) -> None:
        self.network, self.sampler, self.tally = network, sampler, tally
        self.limits = self.first_limits = limits
        self.cache = Cache(network.device)
        self.queue: deque[Lane] = deque()  # ready, but with no place in the cache
        self.lanes: dict[int, Lane] = {}  # by their place in the cache
        self.needs: deque[int] = deque(maxlen=CALM)  # slots, in each of the last steps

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
            for batch in _joined(batches):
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
        return [place for place, lane in self.lanes.items() if lane.waiting and len(lane.tasks) <= half]

    def _vacancies(self) -> int:
        """How many images to take on now. Waiting for a few places keeps the vision encoder's batches full."""
        free = self._places - len(self.lanes)
        enough = free >= min(self.limits.encoded, self._places // 4)
        return min(free, self.limits.encoded) if enough and not self._hungry() else 0

    @torch.inference_mode()
    def _step(self) -> list[Answer]:
        """One pass of the language model: over new prompts if any wait, or else over each beam's newest token."""
        self._seat(min(self._vacancies(), len(self.queue)))
        hungry = self._hungry()
        work = self._admit(hungry) if hungry else {place: lane.extend() for place, lane in self.lanes.items()}
        extents = {place: self.lanes[place].extent for place in work}
        self.needs.append(max(extents[place] + (self._headroom(place) if hungry else 0) for place in work))
        self._reserve(self.needs[-1])
        if not hungry:  # every lane is at work, so none is longer than this step's need
            self._regain()
        if not (work := {place: segments for place, segments in work.items() if place in self.lanes}):
            return []
        step = Step(self.network, self.cache, work, max(extents[place] for place in work))
        hidden = step.run(self._vectors(work, prompts=bool(hungry)))
        tasks = [task for place in work for task in self.lanes[place].tasks if not (hungry and task.search)]
        done = Readout(step, hidden, self.sampler, self.limits.logits).answers(tasks)
        self.tally.computed += len(hidden)
        for task in done:
            self._release(task)
        return list(done.values())

    def _seat(self, count: int) -> None:
        newcomers = list(islice(self.queue, count))
        unseen = {lane: lane.image for lane in newcomers if isinstance(lane.image, Pixels)}
        for lane, features in zip(unseen, self.network.encode(list(unseen.values())), strict=True):
            lane.image = features
        for place in islice([place for place in range(self._places) if place not in self.lanes], count):
            self.lanes[place] = self.queue.popleft()

    def _admit(self, hungry: list[int]) -> dict[int, list[Segment]]:
        work, tokens = {}, 0
        for place in hungry:
            work[place] = self.lanes[place].admit(place, self.limits.requests)
            tokens += sum(len(segment.tokens) for segment in work[place])
            if tokens >= self.limits.prefilled:
                break
        return work

    def _headroom(self, place: int) -> int:
        replies = [min(task.question.limit - 1, HEADROOM) for task in self.lanes[place].tasks]
        return sum(replies) * self.sampler.decoding.num_beams

    def _reserve(self, slots: int) -> None:
        """Lengthen the lanes if need be. The budget then holds fewer, and the images in the last ones start again."""
        if slots > self.cache.slots:
            slots = aligned(slots * GROWTH)
            places = max(1, min(self._places, self.limits.cached // slots))
            self._unseat(places)
            self.cache.reshape(places, slots)

    def _regain(self) -> None:
        """Go back to more and shorter lanes, or one image's long replies would slow the rest of the run."""
        slots = aligned(max(self.needs) * GROWTH)
        places = min(self.limits.images, self.limits.cached // slots)
        if len(self.needs) == CALM and places >= 2 * self._places:
            self.cache.reshape(places, slots)

    def _unseat(self, places: int) -> None:
        for place in sorted((place for place in self.lanes if place >= places), reverse=True):
            self.queue.appendleft(self.lanes.pop(place))
            self.queue[0].restart()

    def _vectors(self, work: dict[int, list[Segment]], *, prompts: bool) -> Tensor:
        ids = {place: [token for segment in segments for token in segment.tokens] for place, segments in work.items()}
        if not prompts:
            return self.network.lookup([token for tokens in ids.values() for token in tokens], None)
        images = {place: image for place in work if isinstance(image := self.lanes[place].image, Features)}
        return torch.cat([self.network.lookup(tokens, images.get(place)) for place, tokens in ids.items()])

    def _release(self, task: Task) -> None:
        lane = self.lanes[task.place]
        lane.tasks.remove(task)
        if not lane.tasks and not lane.waiting:
            del self.lanes[task.place]
        self.tally.asked += task.asked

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


def _joined(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Neighbours without an image go together, so that what their prompts share is computed once for them all."""
    for blind, neighbours in groupby(batches, lambda batch: batch.picture is None):
        for first in neighbours:
            others = islice(neighbours, JOINED - 1 if blind else 0)  # noqa: B031 (it takes the next few)
            yield replace(first, requests=first.requests + tuple(each for one in others for each in one.requests))
