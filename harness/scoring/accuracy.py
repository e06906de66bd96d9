"""The accuracy scorer, with the other metrics that every multiple-choice set shares."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from harness.protocol import rotations
from harness.reply import Reply
from harness.scoring.estimates import Column, Estimate, Rows, cluster_codes, difference, exactly, rate
from harness.scoring.metrics import Metric, Sample, Slice
from harness.scoring.parsing import Parsed
from harness.scoring.slicer import Slicer


class Choices:
    """Replies to multiple-choice questions, each parsed once. `columns` holds what is averaged, by metric name."""

    def __init__(self, replies: Sequence[Reply] | Slicer) -> None:
        self.slicer = replies if isinstance(replies, Slicer) else Slicer(replies)
        self.replies = replies = self.slicer.replies
        self.readings = [reply.reading for reply in replies]
        self.width = max((len(reply.options) for reply in replies), default=0)
        # Where each choice stands among its options. No choice stands at `width`.
        self.places = np.array([self.width if r.choice is None else r.choice for r in self.readings], np.intp)
        self.counted = np.array([reply.error is None and not _misplaced(reply) for reply in replies], dtype=bool)
        self._constant_places: dict[int, list[Rows]] = {}

    @cached_property
    def columns(self) -> dict[str, Column]:
        replies = self.replies
        kinds = np.array([_kind(r.options, r.unknown, r.reading.choice) for r in replies], dtype="U7")
        unchosen, abstained = self.places == self.width, np.array([one.abstained for one in self.readings], bool)
        return {
            "accuracy": self.column(None if r.label is None else r.reading.choice == r.label for r in replies),
            "chance": self.column(1 / len(reply.options) if reply.options else None for reply in replies),
            "unread_rate": self.column(unchosen & ~abstained),
            "abstention_rate": self.column(unchosen & abstained),
            "refusal_rate": self.column(self.slicer.missing == "refused"),
            **{f"{kind}_rate": self.column(kinds == kind) for kind in ("yes", "no", "unknown") if kind in self._kinds},
        }

    @cached_property
    def _kinds(self) -> set[str]:
        shown = {(reply.options, reply.unknown) for reply in self.replies}
        return {_kind(options, unknown, index) for options, unknown in shown for index in range(len(options))}

    @cached_property
    def _yes_is_right(self) -> Column | None:
        """Only where all questions are of yes or no, and some have a right answer."""
        if self._kinds != {"yes", "no"} or all(reply.label is None for reply in self.replies):
            return None
        return self.column(
            None if r.label is None else _kind(r.options, r.unknown, r.label) == "yes" for r in self.replies
        )

    def column(self, values: Iterable[float | None]) -> Column:
        """A value for each reply, with the errors left out."""
        numbers = np.array(values if isinstance(values, np.ndarray) else list(values), dtype=np.float64)
        return np.where(self.counted, numbers, np.nan)

    def marked(self, rule: Callable[[Reply], bool]) -> Column:
        return self.column(map(rule, self.replies))

    def places_of(self, choice: Callable[[Parsed], int | None]) -> Rows:
        """Where another model's choices would stand."""
        return np.array([self.width if (place := choice(r)) is None else place for r in self.replies], np.intp)

    def constant_places(self, count: int) -> list[Rows]:
        """The choices of models that keep to a place, to the unknown option, or to one of the commonest answers."""
        if count not in self._constant_places:
            sizes = np.array([len(reply.options) for reply in self.replies])
            places = [np.where(place < sizes, place, self.width) for place in range(min(self.width, count))]
            places.append(self.places_of(lambda reply: reply.unknown))
            for answer, _ in Counter(reply.answer for reply in self.replies if reply.answer).most_common(count):
                places.append(self.places_of(partial(_place_of, answer)))
            self._constant_places[count] = places
        return self._constant_places[count]

    def pooled(self, slice: Slice, rows: Rows) -> list[Metric]:
        """The rates of a slice that joins several groups under a name of its own."""
        sample = Sample([self.replies[row] for row in rows])
        return [replace(metric, sample=sample) for metric in self.rates(slice, rows)]

    def rates(self, slice: Slice, rows: Rows) -> list[Metric]:
        clusters = self.slicer.clusters[rows]
        estimates = {name: rate(column[rows], clusters) for name, column in self.columns.items()}
        for name in {"chance", "chance_circular"} & estimates.keys():  # the questions fix it: it has no sampling error
            chance = estimates[name]
            estimates[name] = Estimate(chance.value, chance.value, chance.value, chance.n)
        if self._yes_is_right is not None:
            truth, said_yes = self._yes_is_right[rows], self.columns["yes_rate"][rows]
            estimates |= precision_recall_f1(truth, said_yes, clusters)
        return [Metric.of(name, slice, estimate) for name, estimate in estimates.items()]

    def metrics(self, slicings: Iterable[Sequence[str]]) -> list[Metric]:
        """Every column's rate, overall and by each of these combinations of tags, and the rotation metrics."""
        slices = (found for tags in [(), *slicings] for found in self.slicer.by(*tags))
        return [metric for slice, rows in slices for metric in self.rates(slice, rows)] + self._rotations()

    def _rotations(self) -> list[Metric]:
        """Under `protocol=circular`: does the choice follow an option as it moves, or stay in its place?"""
        items: dict[str, list[int]] = defaultdict(list)
        for row, reply in enumerate(self.replies):
            if (item := _rotation_of(reply)[0]) and self.counted[row]:
                items[item].append(row)
        whole = [rows for rows in items.values() if len(rows) == _rotation_of(self.replies[rows[0]])[1]]
        if not whole:
            return []
        clusters = cluster_codes(self.replies[rows[0]].cluster_name for rows in whole)
        chosen = [{self._chosen_text(row) for row in rows} for rows in whole]
        always_right = [self.columns["accuracy"][rows].min() for rows in whole]
        # An item that is asked once cannot be inconsistent, and an option that never moves says nothing of its place.
        alike = [len(texts) == 1 and None not in texts for texts in chosen]
        consistent = np.where([len(rows) > 1 for rows in whole], alike, np.nan)
        moved = [row for rows in whole if len(rows) == len(self.replies[rows[0]].options) for row in rows]
        return [
            Metric.of("consistency", {}, rate(consistent, clusters)),
            Metric.of("accuracy_circular", {}, rate(always_right, clusters)),
            *self._positions([row for row in moved if self.readings[row].choice is not None]),
        ]

    def _chosen_text(self, row: int) -> str | None:
        choice = self.readings[row].choice
        return None if choice is None else self.replies[row].options[choice]

    def _positions(self, rows: Sequence[int]) -> list[Metric]:
        """How much more often each place is chosen than by a model that ignores places."""
        choices = np.array([self.readings[row].choice for row in rows])
        sizes, clusters = np.array([len(self.replies[row].options) for row in rows]), self.slicer.clusters[list(rows)]
        metrics = []
        for place in range(max(sizes, default=0)):
            chosen, fair = rate(choices == place, clusters), exactly(float(np.mean((sizes > place) / sizes)))
            slice = {"position": str(place + 1)}
            bias = difference(chosen, fair)
            metrics += [Metric.of("position_rate", slice, chosen), Metric.of("position_bias", slice, bias)]
        return metrics


def _place_of(option: str, reply: Reply) -> int | None:
    return reply.options.index(option) if option in reply.options else None


def _rotation_of(reply: Reply) -> tuple[str | None, int]:
    """The question, and the number of its rotations: the protocol's, or those that the data lists by itself."""
    if reply.item is None and reply.facts and "rotation_of" in reply.facts:
        return reply.facts["rotation_of"], reply.facts["rotations"]
    return reply.item, rotations(reply.options) if reply.item else 1


def _misplaced(reply: Reply) -> bool:
    """Earlier versions rotated "None of the above" too. It then meant something else, so the reply says nothing."""
    turn = reply.id.rpartition("#")[2]
    return bool(reply.item) and turn.isdecimal() and int(turn) >= rotations(reply.options)


@lru_cache(maxsize=4096)
def _kind(options: tuple[str, ...], unknown: int | None, choice: int | None) -> str:
    if choice is None:
        return ""
    text = options[choice].strip().casefold()
    return "unknown" if choice == unknown else text if text in ("yes", "no") else ""


def precision_recall_f1(
    truth: NDArray[np.float64], said_yes: NDArray[np.float64], clusters: NDArray[np.int64]
) -> dict[str, Estimate]:
    """A reply whose `truth` is NaN is left out. One that chose nothing did not say Yes."""
    both = truth * said_yes

    def share_of(among: NDArray[np.float64]) -> Estimate:
        return rate(np.where(among > 0, both, np.nan), clusters)

    return {"precision": share_of(said_yes), "recall": share_of(truth), "f1": _f1(share_of(truth + said_yes))}


def _f1(overlap: Estimate) -> Estimate:
    """F1 is 2J / (1 + J) of the rate J = TP / (TP + FP + FN). That rises with J, so J's interval carries over."""
    value, low, high = (end and 2 * end / (1 + end) for end in (overlap.value, overlap.low, overlap.high))
    slope = 2 / (1 + (overlap.value or 0)) ** 2
    return replace(overlap, value=value, low=low, high=high, influence=slope * overlap.influence)
