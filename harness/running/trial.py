"""Asking against the clock: what makes a pilot of the run loop."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from harness.items import Item, Request
from harness.protocol import seeded
from harness.reply import Reply
from harness.running.asking import ask, by_image
from harness.running.plan import Plan

WARM_UP_IMAGES = 2  # they bear the self-check and the first kernels, and so count as start-up
MOST_PER_IMAGE = 100  # an image's requests are not interrupted, so one with thousands would outlast any pilot


@dataclass
class Trial:
    """Its figures are whole after each reply, so a pilot that is stopped early still has them."""

    budget: float  # seconds
    began: float = field(default_factory=time.monotonic)
    figures: dict[str, float] = field(default_factory=dict)

    def ask(self, plan: Plan, groups: Iterable[Sequence[Request]]) -> Iterator[Reply]:
        """The model finishes what it has taken on, or a batching engine would be timed on half-done work."""
        groups = (requests[:MOST_PER_IMAGE] for requests in groups)
        yield from ask(plan, islice(groups, WARM_UP_IMAGES))
        if (first := next(groups, None)) is None:
            return
        start, count = time.monotonic(), 0
        for reply in ask(plan, chain([first], groups), until=start + self.budget):
            if reply.error is None:
                count += 1
                seconds = time.monotonic() - start
                self.figures = {"startup_seconds": start - self.began, "timed_seconds": seconds, "timed_replies": count}
            yield reply


def stratified(plan: Plan) -> list[Item]:
    """The items in an order whose every beginning has each stratum's share of the images.

    An image keeps all its questions, because they share work, and the run will ask them together too.
    """
    seed, tags = plan.config["seed"], plan.benchmark.strata
    strata: dict[str, list[list[Item]]] = defaultdict(list)
    for group in by_image(plan.items):
        strata[str(sorted({tuple(item.tags.get(tag, "") for tag in tags) for item in group}))].append(group)
    placed = []
    for name, groups in strata.items():
        groups.sort(key=lambda group: seeded(seed, group[0].id))
        offset = seeded(seed, name) / 2**63
        placed += [((rank + offset) / len(groups), group) for rank, group in enumerate(groups)]
    return [item for _, group in sorted(placed, key=lambda pair: pair[0]) for item in group]
