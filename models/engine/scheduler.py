"""Continuous batching: which lanes are prefilled, decoded or preempted in each step."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import torch

from harness.errors import InputError
from harness.model import Answer, Batch

from ..network import Network, Pixels
from ..plain import Tally
from ..sampling import Sampler
from .attention import Decode, Prefill, Step
from .cache import PAGE, Cache, pages_for
from .kernels import Kernels
from .lanes import Chunk, Lane
from .limits import Backoff, Limits
from .preparing import Encoded, prepared
from .readout import Readout
from .tasks import Task

log = logging.getLogger(__name__)

HEADROOM = 24  # slots kept free for each running reply, so that few are preempted
SPARSE = 1.15  # decoding reads every page up to the last in use, so gaps beyond this are closed
PACK_AFTER = 8  # steps of decoding. A run with fewer would not earn back the packing of the weights
AHEAD = {"cpu": 4, "cuda": 32}  # images that wait ready: enough for one prefill


class Engine:
    """Answers one stream of batches."""

    recovers = True  # from a failed step

    def __init__(self, network: Network, sampler: Sampler, limits: Limits, tally: Tally) -> None:
        self.network, self.sampler, self.tally = network, sampler, tally
        self.backoff, self.cache, self.kernels = Backoff(limits), Cache(network.device), Kernels(network)
        self.waiting: deque[Lane] = deque()
        self.running: list[Lane] = []  # oldest first
        self.decodes = 0

    @property
    def limits(self) -> Limits:
        return self.backoff.limits

    def answer(self, batches: Iterable[Batch], encoded: Encoded = ()) -> Iterator[Answer]:
        """`encoded` holds pictures that have been through the vision encoder already."""
        ahead = min(self.limits.images, AHEAD[self.network.device.type])
        upcoming = prepared(batches, self.network, self.sampler, ahead, encoded)
        while True:
            while len(self.waiting) < ahead and (ready := next(upcoming, None)):
                lane, failed = ready
                yield from failed
                self.waiting += [lane] if lane.waiting else []
            if not self.waiting and not self.running:
                return
            if self.decodes == PACK_AFTER:
                self.kernels.pack()
            done: dict[Task, Answer] = {}
            try:
                with torch.inference_mode(), self.kernels.in_use():
                    self._step(done)
            except InputError:
                raise
            except Exception as cause:
                if not self.recovers:
                    raise
                self._recover(cause, done)
            if not self.cache.stores and self.network.device.type == "cuda":
                torch.cuda.empty_cache()  # only now has the exception let go of the failed step's tensors
            self.tally.asked += sum(task.asked for task, answer in done.items() if not answer.error)
            yield from done.values()

    def _step(self, done: dict[Task, Answer]) -> None:
        if not (step := self._prefill() or self._decode()):
            return  # those that were to take part have been preempted
        hidden = step.run()
        results = Readout(step, hidden, self.sampler, self.limits.logits).results()
        self.tally.computed += len(hidden)
        # A GPU encodes these while Python moves the replies on. Not where a failure is being traced to its request.
        if self.limits.images > 1 and not self.backoff.halvings:
            self._encode(self._unencoded(self.waiting)[: self.limits.encoded])
        for lane in (chunk.lane for chunk in step.chunks):
            lane.advance(results, done)
            if lane.running or lane.waiting:
                self.cache.free(lane.trim())
            else:
                self.cache.free(lane.pages)
                self.running.remove(lane)
                self.backoff.finish_image()

    def _prefill(self) -> Step | None:
        if not (lanes := self._admitted()):
            return None
        self._encode(self._unencoded(lanes))
        self.running += [self.waiting.popleft() for lane in lanes if lane not in self.running]
        chunks = self._paged([lane.prefill(self.limits.requests) for lane in lanes])
        return Prefill(self.network, self.cache, chunks) if chunks else None

    def _decode(self) -> Step | None:
        chunks = self._paged([lane.decode() for lane in self.running if lane.running])
        if not chunks:
            return None
        if self.cache.extent > SPARSE * sum(lane.size for lane in self.running):
            numbers = self.cache.compact()
            for lane in self.running:
                lane.pages = [numbers[page] for page in lane.pages]
        self.decodes += 1
        self.tally.count_step(sum(len(chunk.reads) for chunk in chunks))
        return Decode(self.network, self.cache, chunks)

    def _admitted(self) -> list[Lane]:
        """The lanes to prefill now: running ones that have room for more requests, and then new ones."""
        limits, beams = self.limits, self.sampler.decoding.num_beams
        refills = [lane for lane in self.running if lane.waiting and len(lane.running) <= limits.requests // 2]
        requests = sum(len(lane.running) for lane in self.running)
        slots, decoding = PAGE * sum(lane.size for lane in self.running), sum(bool(x.running) for x in self.running)
        lanes: list[Lane] = []
        tokens, places = 0, limits.images - len(self.running)
        for lane in chain(refills, islice(self.waiting, max(places, 0))):
            requests += min(len(lane.waiting), limits.requests - len(lane.running))
            slots += PAGE * pages_for(lane.demand - lane.prefix)
            full = slots + HEADROOM * requests > limits.cached or requests * beams > limits.sequences
            if full and (lanes or decoding):
                break
            lanes.append(lane)
            if (tokens := tokens + lane.demand - lane.prefix) >= limits.prefilled:
                return lanes
        # A prefill of a few lanes costs the many that are decoding a whole step, so it waits until more fit.
        return lanes if len(lanes) >= min(decoding / 8, len(refills) + len(self.waiting)) else []

    def _paged(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        """Give the chunks their pages. If there are too few, the youngest lanes, with the least to lose, wait."""
        budget = self.limits.cached // PAGE
        while len(self.running) > 1 and sum(lane.size for lane in self.running) > budget:
            self._preempt()
        kept = [chunk for chunk in chunks if chunk.lane.running]
        for lane in (chunk.lane for chunk in kept):
            if missing := lane.size - len(lane.pages):
                lane.pages += self.cache.take(missing, budget)
        return kept

    def _preempt(self) -> None:
        lane = self.running.pop()
        self.cache.free(lane.pages)
        lane.restart()
        if lane.waiting:
            self.waiting.appendleft(lane)

    def _unencoded(self, lanes: Iterable[Lane]) -> list[tuple[Lane, Pixels]]:
        return [(lane, lane.image) for lane in lanes if isinstance(lane.image, Pixels)]

    def _encode(self, lanes: Sequence[tuple[Lane, Pixels]]) -> None:
        device = self.network.device
        for start in range(0, len(lanes), self.limits.encoded):
            batch = lanes[start : start + self.limits.encoded]
            images = [
                replace(pixels, tensors={key: x.to(device, non_blocking=True) for key, x in pixels.tensors.items()})
                for _, pixels in batch
            ]
            for (lane, _), features in zip(batch, self.network.encode(images), strict=True):
                lane.image = features

    def _recover(self, cause: Exception, done: dict[Task, Answer]) -> None:
        """Take up what was running again, at half the size. A request that fails even alone has failed."""
        while self.running:
            self._preempt()
        self.cache = Cache(self.network.device)
        if self.backoff.alone:
            task = self.waiting[0].waiting.popleft()
            done[task] = Answer.failed(task.id, cause)
            if not self.waiting[0].waiting:
                self.waiting.popleft()
        elif not self.backoff.halvings:
            what = "Out of memory" if isinstance(cause, torch.OutOfMemoryError) else f"A step failed ({cause})"
            log.warning("%s. Going on with smaller batches for a while.", what)
        self.backoff.fail()
