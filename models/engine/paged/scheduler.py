"""Continuous batching: which groups are prefilled, decoded or preempted in each step."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import torch

from harness.errors import InputError
from harness.model import Answer, Batch

from ...network import Features, Network, Pixels
from ..limits import PAGE, Limits
from ..plain import Tally
from ..sampling import Sampler
from ..scheduler import Scheduler
from .attention import Decode, Prefill, SparseDecode, Step
from .cache import Cache, pages_for
from .encoded import Encoded
from .groups import Group, prepared
from .kernels import Kernels
from .readout import Readout
from .tasks import Task

HEADROOM = 24  # slots kept free for each running reply, so that few are preempted
GAPS = 1.15  # decoding reads every page up to the last in use, so gaps beyond this are closed
AHEAD = {"cpu": 4, "cuda": 32}  # images that wait ready: enough for one prefill


class Paged(Scheduler):
    def __init__(
        self,
        network: Network,
        sampler: Sampler,
        limits: Limits,
        tally: Tally,
        *,
        retry: bool = True,
        kernels: Kernels | None = None,
    ) -> None:
        super().__init__(network, sampler, limits, tally, retry=retry)
        self.cache, self.kernels = Cache(network, limits.images), kernels or Kernels(network)
        self.cut = Encoded()  # the images of replies that may be asked again, with more room
        self.waiting: deque[Group] = deque()
        self.running: list[Group] = []  # oldest first

    def answer(self, batches: Iterable[Batch], encoded: Encoded | None = None) -> Iterator[Answer]:
        """`encoded` holds pictures that have been through the vision encoder already."""
        ahead = min(self.limits.images, AHEAD[self.network.device.type])
        upcoming = prepared(batches, self.network, self.sampler, ahead, encoded or Encoded())
        while True:
            while len(self.waiting) < ahead and (ready := next(upcoming, None)):
                group, failed = ready
                yield from failed
                self.waiting += [group] if group.waiting else []
            if not self.waiting and not self.running:
                return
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
        readout = Readout(step, step.run(), self.sampler, self.limits.logits)
        self.tally.computed += len(step.members)
        # A GPU encodes these while Python moves the replies on. Not where a failure is being traced to its request.
        if self.limits.images > 1 and not self.halvings:
            self._encode(self._unencoded(self.waiting)[: self.limits.encoded])
        self._advance(step.groups, readout.advance(done), done)

    def _advance(
        self, groups: Sequence[Group], parents: Mapping[Task, Sequence[int]], done: Mapping[Task, Answer]
    ) -> None:
        """Follow the tasks that have ended, or whose beams have other parents than themselves."""
        changed = {}
        for group in groups:
            if parents.keys().isdisjoint(group.running):
                continue
            group.cut += [task.id for task in group.running if task in done and done[task].finish == "length"]
            lanes = group.advance(parents)
            if group.running or group.waiting:
                changed[group.number] = lanes
            else:
                self.cache.free(group.number)
                self.running.remove(group)
                self.finish(images=1)
                if group.cut and group.digest and isinstance(group.image, Features):
                    self.cut.keep(group.cut, group.digest, group.image)
        if changed:
            self.cache.inherit(changed)

    def _prefill(self) -> Step | None:
        if not (groups := self._admitted()):
            return None
        self._encode(self._unencoded(groups))
        numbers = iter(sorted(set(range(self.cache.groups)) - {group.number for group in self.running}))
        while self.waiting and self.waiting[0] in groups:
            self.running.append(self.waiting.popleft())
            self.running[-1].number = next(numbers)
        chunks = [group.prefill(self.limits.requests) for group in groups]
        self._make_room({chunk.group.number: len(chunk.tokens) for chunk in chunks})
        chunks = [chunk for chunk in chunks if chunk.group.running]
        return Prefill(self.network, self.cache, chunks, self.limits.cached // PAGE) if chunks else None

    def _decode(self) -> Step | None:
        self._make_room({group.number: group.lanes for group in self.running})
        if not (groups := [group for group in self.running if group.running]):
            return None
        if self.cache.extent > GAPS * self.cache.taken:
            self.cache.compact()
        kind = SparseDecode if self.cache.sparse else Decode
        step = kind(self.network, self.cache, groups, self.limits.cached // PAGE)
        self.tally.count_step(len(step.tasks))
        return step

    def _admitted(self) -> list[Group]:
        """The groups to prefill now: running ones that have room for more requests, and then new ones."""
        limits, beams = self.limits, self.sampler.decoding.num_beams
        refills = [group for group in self.running if group.waiting and len(group.running) <= limits.requests // 2]
        requests = sum(len(group.running) for group in self.running)
        slots, decoding = PAGE * self.cache.taken, sum(bool(group.running) for group in self.running)
        groups: list[Group] = []
        tokens, places = 0, limits.images - len(self.running)
        for group in chain(refills, islice(self.waiting, max(places, 0))):
            requests += min(len(group.waiting), limits.requests - len(group.running))
            slots += PAGE * pages_for(group.demand)
            full = slots + HEADROOM * requests > limits.cached or requests * beams > limits.sequences
            if full and (groups or decoding):
                break
            groups.append(group)
            if (tokens := tokens + group.demand) >= limits.prefilled:
                return groups
        # A prefill of a few groups costs the many that are decoding a whole step, so it waits until more fit.
        return groups if len(groups) >= min(decoding / 8, len(refills) + len(self.waiting)) else []

    def _make_room(self, tokens: Mapping[int, int]) -> None:
        """For so many more tokens of each group. If pages are short, the youngest, with the least to lose, wait."""
        added = np.zeros(self.cache.groups, dtype=np.intp)
        added[list(tokens)] = list(tokens.values())
        _, needed = self.cache.sizes(added)
        while len(self.running) > 1 and needed.sum() > self.limits.cached // PAGE:
            needed[self.running[-1].number] = 0
            self._preempt()

    def _preempt(self) -> None:
        group = self.running.pop()
        self.cache.free(group.number)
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
        for group in self.running:
            group.running = {task: count for task, count in group.running.items() if task not in done}
        while self.running:
            self._preempt()
        self.cache = Cache(self.network, self.full.images)
        if self.alone:
            task = self.waiting[0].waiting.popleft()
            done[task] = Answer.failed(task.id, cause)
            if not self.waiting[0].waiting:
                self.waiting.popleft()
        self.back_off(cause)
