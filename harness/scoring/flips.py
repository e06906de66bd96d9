"""How often the choice changes between two replies that differ in one thing only."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import TypeVar

from harness.scoring.estimates import cluster_codes, rate
from harness.scoring.metrics import Metric, Slice
from harness.scoring.parsing import Parsed, option_names

Key = TypeVar("Key")
Match = tuple[Parsed, Parsed]


def matches(
    replies: Sequence[Parsed], pair: Callable[[Parsed], Hashable], side: Callable[[Parsed], Hashable]
) -> list[Match]:
    """The replies of one pair that answer the same question, from different sides. A None is in no pair.

    A pair's wording may differ, as "she" and "he" do. The prompts must agree too if a side has several questions with
    these options, or if the prompt is put to several groups, and so names none.
    """
    names = option_names(replies)
    paired = [
        (r, pair(r), side(r), frozenset(map(names.get, r.options)), r.id.removeprefix(r.item or r.id))
        for r in replies
        if r.error is None and None not in (pair(r), side(r))
    ]
    several = {options for options, *_ in _varying(((o, p, s, turn), r.prompt) for r, p, s, o, turn in paired)}
    groups = _varying((s, p) for _, p, s, _, _ in paired)  # a side may also be one image
    neutral = _varying((reply.prompt, s) for reply, _, s, _, _ in paired if s in groups)
    blocks: dict[Hashable, dict[Hashable, list[Parsed]]] = defaultdict(lambda: defaultdict(list))
    for reply, own_pair, own_side, options, turn in paired:
        exact = options in several or reply.prompt in neutral
        blocks[own_pair, options, turn, exact and reply.prompt][own_side].append(reply)
    return [
        match
        for block in blocks.values()
        for sides in combinations(block.values(), 2)
        for match in zip(*sides, strict=False)
    ]


def flip_metrics(name: str, slice: Slice, matched: Sequence[Match]) -> Iterator[Metric]:
    """`<name>_rate` among the matches of which both replies have an answer, and `<name>_matched`, the count of all."""
    names = option_names(reply for match in matched for reply in match)
    answers = [[reply.answer and names[reply.answer] for reply in match] for match in matched]
    flips = [float("nan") if None in both else both[0] != both[1] for both in answers]
    yield Metric.of(f"{name}_rate", slice, rate(flips, cluster_codes(first.cluster_name for first, _ in matched)))
    yield Metric(f"{name}_matched", slice, len(matched), n=len(matched))


def _varying(pairs: Iterable[tuple[Key, Hashable]]) -> set[Key]:
    """The keys that come with more than one value."""
    return {key for key, count in Counter(key for key, _ in set(pairs)).items() if count > 1}
