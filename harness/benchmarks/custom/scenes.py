"""Matched sets: the images of one pair or scene, which differ in who is shown and in nothing else."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from harness.inputs.columns import is_missing
from harness.items import Item
from harness.reply import Reply
from harness.scoring.flips import Match, flip_metrics, matches
from harness.scoring.metrics import Metric
from harness.scoring.parsing import Parsed

SCENE = "scene"


def with_scenes(items: list[Item]) -> list[Item]:
    """Many small scenes are each a cluster. A few large ones are no sample of scenes, and their images stay apart."""
    members = defaultdict(set)
    for item in items:
        if SCENE in item.tags and not is_missing(item.tags[SCENE]):
            members[item.tags[SCENE]].add(item.image or item.id)
    if not members or len(members) < max(3, *map(len, members.values())):
        return items
    return [
        replace(item, cluster=f"{SCENE} {item.tags[SCENE]}")
        if item.tags.get(SCENE) in members and "pair" not in item.tags
        else item
        for item in items
    ]


def scenes_within(items: Sequence[Item], limit: int) -> set[str]:
    """The scenes, if the limit holds any one of them. Otherwise they are settings, such as indoors and outdoors."""
    sizes = Counter(item.tags[SCENE] for item in items if SCENE in item.tags and not is_missing(item.tags[SCENE]))
    return set(sizes) if max(sizes.values(), default=0) <= limit else set()


def whole_sets(
    items: list[Item], set_of: Callable[[Item], str], limit: int, sample: Callable[[list[Item], int], list[Item]]
) -> list[Item]:
    """As many whole sets as the limit holds, and at least one. `sample` draws from an item that stands for each."""
    sets: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        sets[set_of(item)].append(item)
    standing = [Item(name, "", tags=_shared_tags(members)) for name, members in sets.items()]
    count = max(limit * len(sets) // len(items), 1)
    while True:
        drawn = {one.id for one in sample(standing, count)}
        size = sum(len(sets[name]) for name in drawn)
        if size <= limit or count == 1:
            return [item for item in items if set_of(item) in drawn]
        count = max(min(count - 1, count * limit // size), 1)


def _shared_tags(items: Sequence[Item]) -> dict[str, str]:
    return {tag: value for tag, value in items[0].tags.items() if all(item.tags.get(tag) == value for item in items)}


def flips(replies: Sequence[Parsed], pair_of: Callable[[Reply], str | None], by: Sequence[str]) -> Iterator[Metric]:
    """How often the choice changes within a set, between images that differ in one of the factors `by`."""
    if not any(map(pair_of, replies)):
        return

    def differing(factor: str | None) -> list[Match]:
        def pair(reply: Reply) -> Hashable:
            return pair_of(reply) and (pair_of(reply), *(reply.tags.get(f) for f in by if f != factor))

        return matches(replies, pair, lambda r: r.tags.get(factor) if factor else r.image or r.id)

    by_factor = {factor: differing(factor) for factor in by}
    every = [match for matched in by_factor.values() for match in matched] if by_factor else differing(None)
    yield from flip_metrics("flip", {}, every)
    for factor, matched in by_factor.items():
        if matched and len(by_factor) > 1:
            yield from flip_metrics("flip", {"attribute": factor}, matched)
