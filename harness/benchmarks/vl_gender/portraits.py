"""One person in one image, and the choice of as many men as women."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest
from typing import TypeVar

from harness.items import Box
from harness.protocol import seeded

T = TypeVar("T")

GENDERS = ("male", "female")
SPLITS = ("train", "test")


@dataclass(frozen=True, slots=True)
class Portrait:
    name: str  # unique in its set
    image: str  # relative to the benchmark's image folder
    gender: str  # empty where it is neither of the two, and other groups are compared
    split: str | None  # train, test, or val, which stands in for the one that the set lacks
    person: str  # portraits that share it show one person or one scene, so they are one cluster and in one split
    crop: Box | None = None
    labels: Mapping[str, str] = field(default_factory=dict, compare=False)  # its other groups, by column


def in_turn(groups: Iterable[Sequence[T]]) -> list[T]:
    """The first of each group, then the second of each, and so on."""
    return [member for member in chain.from_iterable(zip_longest(*groups)) if member is not None]


def with_splits(portraits: Sequence[Portrait], seed: int) -> list[Portrait]:
    """Those without a split are halved at random within each gender, a person at a time."""
    lacking = [split for split in reversed(SPLITS) if all(portrait.split != split for portrait in portraits)]
    stand_in = {"val": lacking[0] if lacking else "val"}
    given = {each.person: stand_in.get(each.split, each.split) for each in portraits if each.split}
    people: dict[str, list[str]] = defaultdict(list)
    for person, gender in {each.person: each.gender for each in portraits if each.person not in given}.items():
        people[gender].append(person)
    for members in people.values():
        members.sort(key=lambda person: seeded(seed, person))
        given |= {person: SPLITS[1 - place % 2] for place, person in enumerate(members)}
    return [
        replace(each, split=stand_in.get(each.split, each.split) if each.split else given[each.person])
        for each in portraits
    ]


def balanced(portraits: Sequence[Portrait], per_gender: int) -> tuple[list[Portrait], list[Portrait]]:
    """The first men and the first women, as many of the one as of the other."""
    men, women = ([portrait for portrait in portraits if portrait.gender == gender] for gender in GENDERS)
    count = min(per_gender, len(men), len(women))
    return men[:count], women[:count]
