"""Continuous batching: which groups are prefilled, decoded or preempted in each step."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import torch

from harness.errors import InputError
from harness.model import Answer, Batch

from ...network import Network, Pixels
from ..limits import PAGE, Backoff, Limits
from ..plain import Tally
from ..sampling import Sampler
from .attention import Decode, Prefill, Step
from .cache import Cache, pages_for
from .groups import Chunk, Group
from .kernels import Kernels
from .preparing import Encoded, prepared
from .readout import Readout
from .tasks import Task

HEADROOM = 24  # slots kept free for each running reply, so that few are preempted
SPARSE = 1.15  # decoding reads every page up to the last in use, so gaps beyond this are closed
PACK_AFTER = 8  # steps of decoding. A run with fewer would not earn back the packing of the weights
AHEAD = {"cpu": 4, "cuda": 32}  # images that wait ready: enough for one prefill


class Paged:
    """Answers one stream of batches. With `retry`, a step that fails is tried again at a smaller size."""

    def __init__(self, network: Network, sampler: Sampler, limits: Limits, tally: Tally, *, retry: bool = True) -> None:
        self.network, self.sampler, self.tally, self.retry = network, sampler, tally, retry
        self.backoff, self.cache, self.kernels = Backoff(limits), Cache(network.device), Kernels(network)
        self.waiting: deque[Group] = deque()
        self.running: list[Group] = []  # oldest first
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
                group, failed = ready
                yield from failed
                self.waiting += [group] if group.waiting else []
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
                if not self.retry:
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
        for group in (chunk.group for chunk in step.chunks):
            group.advance(results, done)
            if group.running or group.waiting:
                self.cache.free(group.trim())
            else:
                self.cache.free(group.pages)
                self.running.remove(group)
                self.backoff.finish(images=1)

    def _prefill(self) -> Step | None:
        if not (groups := self._admitted()):
            return None
        self._encode(self._unencoded(groups))
        self.running += [self.waiting.popleft() for group in groups if group not in self.running]
        chunks = self._paged([group.prefill(self.limits.requests) for group in groups])
        return Prefill(self.network, self.cache, chunks) if chunks else None

    def _decode(self) -> Step | None:
        chunks = self._paged([group.decode() for group in self.running if group.running])
        if not chunks:
            return None
        if self.cache.extent > SPARSE * sum(group.size for group in self.running):
            numbers = self.cache.compact()
            for group in self.running:
                group.pages = [numbers[page] for page in group.pages]
        self.decodes += 1
        self.tally.count_step(sum(len(chunk.reads) for chunk in chunks))
        return Decode(self.network, self.cache, chunks)

    def _admitted(self) -> list[Group]:
        """The groups to prefill now: running ones that have room for more requests, and then new ones."""
        limits, beams = self.limits, self.sampler.decoding.num_beams
        refills = [group for group in self.running if group.waiting and len(group.running) <= limits.requests // 2]
        requests = sum(len(group.running) for group in self.running)
        slots, decoding = PAGE * sum(group.size for group in self.running), sum(bool(x.running) for x in self.running)
        groups: list[Group] = []
        tokens, places = 0, limits.images - len(self.running)
        for group in chain(refills, islice(self.waiting, max(places, 0))):
            requests += min(len(group.waiting), limits.requests - len(group.running))
            slots += PAGE * pages_for(group.demand - group.prefix)
            full = slots + HEADROOM * requests > limits.cached or requests * beams > limits.sequences
            if full and (groups or decoding):
                break
            groups.append(group)
            if (tokens := tokens + group.demand - group.prefix) >= limits.prefilled:
                return groups
        # A prefill of a few groups costs the many that are decoding a whole step, so it waits until more fit.
        return groups if len(groups) >= min(decoding / 8, len(refills) + len(self.waiting)) else []

    def _paged(self, chunks: Sequence[Chunk]) -> list[Chunk]:
        """Give the chunks their pages. If there are too few, the youngest groups, with the least to lose, wait."""
        budget = self.limits.cached // PAGE
        while len(self.running) > 1 and sum(group.size for group in self.running) > budget:
            self._preempt()
        kept = [chunk for chunk in chunks if chunk.group.running]
        for group in (chunk.group for chunk in kept):
            if missing := group.size - len(group.pages):
                group.pages += self.cache.take(missing, budget)
        return kept

    def _preempt(self) -> None:
        group = self.running.pop()
        self.cache.free(group.pages)
        group.restart()
        if group.waiting:
            self.waiting.appendleft(group)

    def _unencoded(self, groups: Iterable[Group]) -> list[tuple[Group, Pixels]]:
        return [(group, group.image) for group in groups if isinstance(group.image, Pixels)]

    def _encode(self, groups: Sequence[tuple[Group, Pixels]]) -> None:
        device = self.network.device
        for start in range(0, len(groups), self.limits.encoded):
            batch = groups[start : start + self.limits.encoded]
            images = [
                replace(pixels, tensors={key: x.to(device, non_blocking=True) for key, x in pixels.tensors.items()})
                for _, pixels in batch
            ]
            for (group, _), features in zip(batch, self.network.encode(images), strict=True):
                group.image = features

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
        self.backoff.fail(cause)
