"""How often the choice changes between two replies that differ in one thing only."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import combinations

from harness.scoring.estimates import cluster_codes, rate
from harness.scoring.metrics import Metric, Slice
from harness.scoring.parsing import Parsed

Match = tuple[Parsed, Parsed]


def matches(
    replies: Sequence[Parsed], pair: Callable[[Parsed], Hashable], side: Callable[[Parsed], Hashable]
) -> list[Match]:
    """The replies of one pair that answer the same question, from different sides. A None is in no pair.

    A pair's wording may differ, as "she" and "he" do. Only if a side has several questions with the same options
    must the prompts agree too.
    """
    paired = [reply for reply in replies if reply.error is None and None not in (pair(reply), side(reply))]
    for by_prompt in (False, True):
        blocks: dict[Hashable, dict[Hashable, list[Parsed]]] = defaultdict(lambda: defaultdict(list))
        for reply in paired:
            rotation = reply.id.removeprefix(reply.item or reply.id)
            blocks[pair(reply), frozenset(reply.options), rotation, by_prompt and reply.prompt][side(reply)].append(
                reply
            )
        if all(len({r.prompt for r in own}) == 1 for block in blocks.values() for own in block.values()):
            break
    return [
        match
        for block in blocks.values()
        for sides in combinations(block.values(), 2)
        for match in zip(*sides, strict=False)
    ]


def flip_metrics(name: str, slice: Slice, matched: Sequence[Match]) -> Iterator[Metric]:
    """`<name>_rate` among the matches of which both replies have an answer, and `<name>_matched`, the count of all."""
    answers = [(_answer(first), _answer(second)) for first, second in matched]
    flips = [float("nan") if None in both else both[0] != both[1] for both in answers]
    yield Metric.of(f"{name}_rate", slice, rate(flips, cluster_codes(first.cluster_name for first, _ in matched)))
    yield Metric(f"{name}_matched", slice, len(matched), n=len(matched))


def _answer(reply: Parsed) -> str | None:
    """To say that it cannot tell is an answer too."""
    choice = reply.reading.choice
    return reply.options[choice] if choice is not None else "" if reply.reading.abstained else None
