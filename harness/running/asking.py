"""Putting requests to a loaded model, image by image."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from harness.config.credentials import scrub, secrets_in
from harness.cpus import job_cpus
from harness.errors import InputError
from harness.inputs.images import ImageError, Picture
from harness.items import Box, Item, Request
from harness.model import Answer, Batch
from harness.reply import Reply
from harness.running.plan import Plan
from harness.scoring.parsing import reading_of
from harness.scoring.reader import is_thinking

IMAGES_AHEAD = 16
MOST_READERS = 4
WARM_UP_IMAGES = 2  # of a pilot. They bear the self-check and the first kernels, and so count as start-up
MOST_PER_IMAGE = 100  # an image's requests are not interrupted, so one with thousands would outlast any pilot
# Stored as an error, so that the run is incomplete until it has been asked again.
POSTPONED = "CutShort: the reply ended before its answer. The run asks again with more room."


def by_image(items: Iterable[Item]) -> list[list[Item]]:
    """The items that show one picture, in the order of the data. An item without an image stands alone."""
    groups: dict[tuple[str | None, Box | str | None], list[Item]] = {}
    for item in items:
        groups.setdefault((item.image, item.crop if item.image else item.id), []).append(item)
    return list(groups.values())


def ask(
    plan: Plan,
    groups: Iterable[Sequence[Request]],
    room: int | None = None,
    *,
    postpone: bool = False,
    until: float = math.inf,
) -> Iterator[Reply]:
    """A reply to each request, as the model finishes it. The requests of a group share their picture.

    `room` replaces the protocol's token limit. With `postpone`, a reply that is cut before its answer is an error.
    Once time.monotonic() has passed `until`, the model is given no further group.
    """
    decoding = replace(plan.protocol.decoding, max_new_tokens=room or plan.rooms[0])
    waiting: dict[str, tuple[Request, str | None]] = {}
    unreadable: deque[Reply] = deque()

    def batches() -> Iterator[Batch]:
        for requests, picture in _with_pictures(plan, groups):
            if isinstance(picture, ImageError):
                unreadable.extend(Reply.of(request, Answer.failed(request.id, picture)) for request in requests)
                continue
            waiting.update({request.id: (request, picture.digest if picture else None) for request in requests})
            yield Batch(picture, tuple(requests))
            if time.monotonic() > until:
                return

    for answer in plan.model.answer(batches(), decoding):
        if answer.id not in waiting:
            raise InputError(f"the model answered {answer.id!r} unasked, or twice. Fix its `answer` method.")
        if answer.error:
            answer = replace(answer, error=scrub(answer.error, secrets_in(plan.config["model"])))
        request, digest = waiting.pop(answer.id)
        reply = Reply.of(request, answer, digest)
        if decoding.max_new_tokens != plan.rooms[0]:
            reply = replace(reply, max_new_tokens=room)
        yield replace(reply, error=POSTPONED) if postpone and is_cut(reply) else reply
        while unreadable:
            yield unreadable.popleft()
    yield from unreadable


def ask_again(plan: Plan, stored: Sequence[Reply]) -> dict[str, Reply]:
    """New replies to these requests, each with the token limit that it had."""
    rooms = {reply.id: reply.max_new_tokens for reply in stored}
    items = {reply.item or reply.id for reply in stored}
    groups = by_image(item for item in plan.items if item.id in items)
    again: dict[str, Reply] = {}
    for room in set(rooms.values()):
        due = ([request for request in plan.requests(group) if rooms.get(request.id, -1) == room] for group in groups)
        again |= {reply.id: reply for reply in ask(plan, filter(None, due), room)}
    return again


def is_cut(reply: Reply) -> bool:
    """Whether the token limit came before the answer. Without options, the answer is the whole reply."""
    return reply.finish == "length" and not reply.logprobs and reading_of(reply).choice is None


def is_postponed(reply: Reply) -> bool:
    return reply.error == POSTPONED


def ran_out_thinking(plan: Plan, reply: Reply) -> bool:
    """A hosted service may hide the thinking, and return nothing but "length"."""
    return is_thinking(reply) or (plan.served and reply.finish == "length" and not reply.reply.strip())


@dataclass
class TimeLimit:
    """A pilot's. Its figures are whole after each reply, so a pilot that is stopped early still has them."""

    seconds: float
    began: float = field(default_factory=time.monotonic)
    figures: dict[str, float] = field(default_factory=dict)
    _warm: float | None = None

    def ask(self, plan: Plan, groups: Iterable[Sequence[Request]], room: int, *, postpone: bool) -> Iterator[Reply]:
        """The model finishes what it has taken on, or a batching engine would be timed on half-done work."""
        groups = (requests[:MOST_PER_IMAGE] for requests in groups)
        seconds = self.seconds / 2  # for the replies that were cut, on top of the pilot's own time
        if self._warm is None:
            yield from ask(plan, islice(groups, WARM_UP_IMAGES), room, postpone=postpone)
            self._warm, seconds = time.monotonic(), self.seconds
        if (first := next(groups, None)) is None:
            return
        for reply in ask(plan, chain([first], groups), room, postpone=postpone, until=time.monotonic() + seconds):
            if reply.error is None:
                self.figures = {
                    "startup_seconds": self._warm - self.began,
                    "timed_seconds": time.monotonic() - self._warm,
                    "timed_replies": self.figures.get("timed_replies", 0) + 1,
                }
            yield reply


def _with_pictures(
    plan: Plan, groups: Iterable[Sequence[Request]]
) -> Iterator[tuple[Sequence[Request], Picture | ImageError | None]]:
    """Images are read and decoded a little ahead, so that the model never waits for the disk."""
    if not plan.shows_images:
        yield from ((requests, None) for requests in groups)
        return
    folder = plan.benchmark.image_folder()
    ahead: deque[tuple[Sequence[Request], Future[Picture | ImageError | None]]] = deque()
    with ThreadPoolExecutor(min(job_cpus(), MOST_READERS)) as pool:
        for requests in groups:
            ahead.append((requests, pool.submit(_picture, plan, folder, requests[0].item)))
            if len(ahead) > IMAGES_AHEAD:
                ready, picture = ahead.popleft()
                yield ready, picture.result()
        yield from ((ready, picture.result()) for ready, picture in ahead)


def _picture(plan: Plan, folder: Path, item: Item) -> Picture | ImageError | None:
    try:
        return plan.protocol.picture(folder, item)
    except ImageError as error:
        return error
