"""Which replies lie in each slice, as rows of arrays."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, product

import numpy as np
from numpy.typing import NDArray

from harness.reply import Reply
from harness.scoring.estimates import Clusters, Rows, cluster_codes
from harness.scoring.metrics import Metric, Slice
from harness.scoring.parsing import parse


class Slicer:
    """Finds the rows of each slice of some replies, so that a metric is `rate(hits[rows], slicer.clusters[rows])`."""

    def __init__(self, replies: Sequence[Reply]) -> None:
        self.replies = parse(replies)
        self.codes, self.slices = cache(self._codes), cache(self._slices)
        self.unanswered: dict[str, list[Metric]] = {}  # the gaps in who was answered, which every outcome shares

    def by(self, *tags: str) -> Iterator[tuple[Slice, Rows]]:
        """Each combination of these tags' values that occurs, with its rows. Without tags, the whole run."""
        for values, rows in self.slices(*tags).items():
            yield dict(zip(tags, values, strict=True)), rows

    def rows(self, slice: Slice) -> Rows | None:
        """Those of one slice, whatever in it is no tag. None if no reply has these values."""
        tags = sorted(tag for tag in slice if tag in self.tags)
        return self.slices(*tags).get(tuple(slice[tag] for tag in tags))

    @cached_property
    def clusters(self) -> Clusters:
        """Each reply's cluster, as a number."""
        return cluster_codes([reply.cluster_name for reply in self.replies])

    @cached_property
    def tags(self) -> list[str]:
        """Those that any reply has."""
        return list(dict.fromkeys(chain.from_iterable([reply.tags for reply in self.replies])))

    @cached_property
    def overlapping(self) -> set[str]:
        """The tags by which a reply may be in several slices."""
        return {tag for reply in self.replies if reply.lists for tag in reply.lists}

    @cached_property
    def missing(self) -> NDArray[np.str_]:
        """Why each reply holds no answer. Empty where it has one."""
        return np.array([reply.missing or "" for reply in self.replies], dtype="U9")

    @cached_property
    def questions(self) -> Rows:
        return encode([repr((reply.prompt, reply.options)) for reply in self.replies])[1]

    @cached_property
    def one_answer(self) -> bool:
        """Whether the model said the same to everything. The text of a scored reply is only its likeliest option."""
        answers = ((reply.logprobs or reply.reply, reply.finish) for reply in self.replies if reply.error is None)
        first = next(answers, None)
        return first is not None and all(answer == first for answer in answers)

    def _codes(self, tag: str) -> tuple[list[str], Rows]:
        """A tag's values, sorted, and each reply's place among them: −1 if it lacks the tag."""
        values = [reply.tags.get(tag) for reply in self.replies]
        names = sorted(name for name in set(values) if name is not None)
        places = {name: place for place, name in enumerate((None, *names), -1)}
        return names, np.fromiter(map(places.__getitem__, values), np.intp, len(values))

    def _slices(self, *tags: str) -> dict[tuple[str, ...], Rows]:
        if self.overlapping.intersection(tags):
            slices = defaultdict(list)
            for row, reply in enumerate(self.replies):
                if all(tag in reply.tags for tag in tags):
                    for values in product(*((reply.lists or {}).get(tag, [reply.tags[tag]]) for tag in tags)):
                        slices[values].append(row)
            return {values: np.array(slices[values]) for values in sorted(slices)}
        columns = [self.codes(tag) for tag in tags]
        tagged = np.ones(len(self.replies), bool)
        for _, codes in columns:
            tagged &= codes >= 0
        rows = np.flatnonzero(tagged)
        members = split(rows, crossed([codes[rows] for _, codes in columns], len(rows)))
        return {tuple(names[codes[part[0]]] for names, codes in columns): part for part in members}


def encode(names: Sequence[str]) -> tuple[list[str], Rows]:
    """The distinct names, sorted, and each name's place among them."""
    places = {name: place for place, name in enumerate(sorted(set(names)))}
    return list(places), np.fromiter(map(places.__getitem__, names), np.intp, len(names))


def crossed(columns: Iterable[NDArray[np.integer]], length: int) -> Rows:
    """A code for each combination of these columns' values, from 0 up and in their order."""
    codes = np.zeros(length, np.intp)
    for column in columns:
        places = _ranks(column)
        codes = _ranks(codes * (places.max(initial=0) + 1) + places)
    return codes


def _ranks(column: NDArray[np.integer]) -> Rows:
    """Each value's place among the distinct ones. Values that lie close together need no sorting."""
    if not len(column) or int(column.max()) - int(column.min()) > 4 * len(column):
        return np.unique(column, return_inverse=True)[1]
    offsets = column.astype(np.intp) - int(column.min())
    ranks: Rows = (np.cumsum(np.bincount(offsets) > 0) - 1)[offsets]
    return ranks


def split(rows: Rows, codes: Rows) -> list[Rows]:
    """The rows under each code from 0 up."""
    return np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1]) if len(rows) else []
