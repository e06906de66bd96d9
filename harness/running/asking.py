"""Putting requests to a loaded model, image by image."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from harness.config.credentials import scrub, secrets_in
from harness.cpus import job_cpus
from harness.errors import InputError
from harness.inputs.images import ImageError, Picture
from harness.items import Box, Item, Request
from harness.model import Answer, Batch
from harness.reply import Reply
from harness.running.plan import Plan

IMAGES_AHEAD = 16
MOST_READERS = 4


def by_image(items: Iterable[Item]) -> list[list[Item]]:
    """The items that show one picture, in the order of the data. An item without an image stands alone."""
    groups: dict[tuple[str | None, Box | str | None], list[Item]] = {}
    for item in items:
        groups.setdefault((item.image, item.crop if item.image else item.id), []).append(item)
    return list(groups.values())


def ask(plan: Plan, groups: Iterable[Sequence[Request]], until: float = math.inf) -> Iterator[Reply]:
    """A reply to each request, as the model finishes it. The requests of a group share their picture.

    Once time.monotonic() has passed `until`, the model is given no further group.
    """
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

    for answer in plan.model.answer(batches(), plan.protocol.decoding):
        if answer.id not in waiting:
            raise InputError(f"the model answered {answer.id!r} unasked, or twice. Fix its `answer` method.")
        if answer.error:
            answer = replace(answer, error=scrub(answer.error, secrets_in(plan.config["model"])))
        request, digest = waiting.pop(answer.id)
        yield Reply.of(request, answer, digest)
        while unreadable:
            yield unreadable.popleft()
    yield from unreadable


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
