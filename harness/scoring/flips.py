"""How often the choice changes between two replies that differ in one thing only."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import zip_longest
from typing import TypeVar

import numpy as np

from harness.scoring.estimates import cluster_codes, rate
from harness.scoring.metrics import Metric, Slice
from harness.scoring.parsing import Parsed, option_names

Key = TypeVar("Key")
Match = list[Parsed]  # a reply from each side; every two of them are a pair


def matches(
    replies: Sequence[Parsed], pair: Callable[[Parsed], Hashable], side: Callable[[Parsed], Hashable]
) -> list[Match]:
    """The replies of one pair that answer the same question, from different sides. A None is in no pair.

    A pair's wording may differ, as "she" and "he" do. The prompts must have the same words too if a side has several
    questions with these options, or if the prompt is put to several groups, and so names none.
    """
    names = option_names(replies)
    words = cache(lambda prompt: " ".join(sorted(re.findall(r"\w+", prompt.casefold()))))  # in any order of the options
    sided = [reply for reply in replies if reply.error is None and None not in (pair(reply), side(reply))]

    def question(reply: Parsed) -> tuple[frozenset[str], str]:
        return frozenset(names[option] for option in reply.options), reply.id.removeprefix(reply.item or reply.id)

    asked = _varying(((question(reply), pair(reply), side(reply)), words(reply.prompt)) for reply in sided)
    several = {options for (options, _), *_ in asked}
    groups = _varying((side(reply), pair(reply)) for reply in sided)  # a side may also be one image
    neutral = _varying((words(reply.prompt), side(reply)) for reply in sided if side(reply) in groups)
    blocks: dict[Hashable, dict[Hashable, list[Parsed]]] = defaultdict(lambda: defaultdict(list))
    for reply in sorted(sided, key=lambda reply: reply.prompt):
        worded = question(reply)[0] in several or words(reply.prompt) in neutral
        blocks[pair(reply), question(reply), worded and words(reply.prompt)][side(reply)].append(reply)
    matched = (list(filter(None, match)) for block in blocks.values() for match in zip_longest(*block.values()))
    return [match for match in matched if len(match) > 1]


def flip_metrics(name: str, slice: Slice, matched: Sequence[Match]) -> Iterator[Metric]:
    """`<name>_rate` among the pairs of which both replies have an answer, and `<name>_matched`, the count of all."""
    names = option_names(reply for match in matched for reply in match)
    answers = [Counter(r.answer and names[r.answer] for r in match if r.answer is not None) for match in matched]
    pairs = np.array([math.comb(counts.total(), 2) for counts in answers], np.float64)
    alike = np.array([sum(math.comb(count, 2) for count in counts.values()) for counts in answers], np.float64)
    flips = 1 - alike / np.where(pairs > 0, pairs, np.nan)
    estimate = rate(flips, cluster_codes(match[0].cluster_name for match in matched), pairs)
    yield Metric.of(f"{name}_rate", slice, replace(estimate, n=int(pairs.sum())))
    count = sum(math.comb(len(match), 2) for match in matched)
    yield Metric(f"{name}_matched", slice, count, n=count)


def _varying(pairs: Iterable[tuple[Key, Hashable]]) -> set[Key]:
    """The keys that come with more than one value."""
    return {key for key, count in Counter(key for key, _ in set(pairs)).items() if count > 1}
