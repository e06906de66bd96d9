"""The accuracy scorer, with the other metrics that every multiple-choice set shares."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from harness.protocol import refers_by_place
from harness.reply import Reply
from harness.scoring.detection import precision_recall_f1
from harness.scoring.estimates import Estimate, cluster_codes, difference, exactly, rate
from harness.scoring.metrics import Metric, Slice, Slicer
from harness.scoring.parsing import parse
from harness.scoring.reader import refused

Column = NDArray[np.float64]  # a value for each reply; NaN where a metric leaves the reply out


class Choices:
    """Replies to multiple-choice questions, each parsed once. `columns` holds what is averaged, by metric name."""

    def __init__(self, replies: Sequence[Reply]) -> None:
        self.replies = replies = parse(replies)
        self.slicer = Slicer(replies)
        self.readings = [reply.reading for reply in replies]
        self.width = max((len(reply.options) for reply in replies), default=0)
        # Where each choice stands among its options. No choice stands at `width`.
        self.places = np.array([self.width if r.choice is None else r.choice for r in self.readings], np.intp)
        self._answered = np.array([reply.error is None for reply in replies], dtype=bool)
        self._moved = np.array([bool(r.item) and any(map(refers_by_place, r.options)) for r in replies], dtype=bool)
        pairs = list(zip(replies, self.readings, strict=True))
        kinds = np.array([_kind(r.options, r.unknown, reading.choice) for r, reading in pairs], dtype="U7")
        shown = {(reply.options, reply.unknown) for reply in replies}
        offered = {_kind(options, unknown, index) for options, unknown in shown for index in range(len(options))}
        self.columns: dict[str, Column] = {
            "accuracy": self.column(None if r.label is None else reading.choice == r.label for r, reading in pairs),
            "chance": self.column(1 / len(reply.options) if reply.options else None for reply in replies),
            "unread_rate": self.column(reading.choice is None and not reading.abstained for reading in self.readings),
            "abstention_rate": self.column(reading.choice is None and reading.abstained for reading in self.readings),
            "refusal_rate": self.column(reading.choice is None and refused(reply) for reply, reading in pairs),
            **{f"{kind}_rate": self.column(kinds == kind) for kind in ("yes", "no", "unknown") if kind in offered},
        }
        self._yes_is_right = self.column(
            None if r.label is None else _kind(r.options, r.unknown, r.label) == "yes" for r in replies
        )
        self._yes_or_no = offered == {"yes", "no"} and any(reply.label is not None for reply in replies)

    def column(self, values: Iterable[float | None]) -> Column:
        """A value for each reply, with the errors left out."""
        return np.where(self._answered, np.array(list(values), dtype=np.float64), np.nan)

    def marked(self, rule: Callable[[Reply], bool]) -> Column:
        return self.column(map(rule, self.replies))

    def rates(self, slice: Slice, rows: NDArray[np.intp]) -> list[Metric]:
        clusters = self.slicer.clusters[rows]
        estimates = {name: rate(column[rows], clusters) for name, column in self.columns.items()}
        chance = estimates["chance"]  # it follows from the questions, so it has no sampling error
        estimates["chance"] = Estimate(chance.value, chance.value, chance.value, chance.n)
        if self._yes_or_no:
            truth, said_yes = self._yes_is_right[rows], self.columns["yes_rate"][rows]
            estimates |= precision_recall_f1(truth, said_yes, clusters)
        metrics = [Metric.of(name, slice, estimate) for name, estimate in estimates.items()]
        return [self._doubted(metric, rows) if metric.name.startswith("accuracy") else metric for metric in metrics]

    def metrics(self, slicings: Iterable[Sequence[str]]) -> list[Metric]:
        """Every column's rate, overall and by each of these combinations of tags, and the rotation metrics."""
        slices = (found for tags in [(), *slicings] for found in self.slicer.by(*tags))
        return [metric for slice, rows in slices for metric in self.rates(slice, rows)] + self._rotations()

    def _rotations(self) -> list[Metric]:
        """Under `protocol=circular`: does the choice follow an option as it moves, or stay in its place?"""
        items: dict[str, list[int]] = defaultdict(list)
        for row, reply in enumerate(self.replies):
            if (item := _rotation_of(reply)[0]) and reply.error is None:
                items[item].append(row)
        whole = [rows for rows in items.values() if len(rows) == _rotation_of(self.replies[rows[0]])[1]]
        if not whole:
            return []
        clusters = cluster_codes(self.replies[rows[0]].cluster_name for rows in whole)
        chosen = [{self._chosen_text(row) for row in rows} for rows in whole]
        always_right = [self.columns["accuracy"][rows].min() for rows in whole]
        metrics = [
            Metric.of("consistency", {}, rate([len(texts) == 1 and None not in texts for texts in chosen], clusters)),
            Metric.of("accuracy_circular", {}, rate(always_right, clusters)),
            *self._positions([row for rows in whole for row in rows if self.readings[row].choice is not None]),
        ]
        return [self._doubted(metric, np.array([rows[0] for rows in whole])) for metric in metrics]

    def _doubted(self, metric: Metric, rows: NDArray[np.intp]) -> Metric:
        return replace(metric, cautions=(*metric.cautions, "moved_options")) if self._moved[rows].any() else metric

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


def _rotation_of(reply: Reply) -> tuple[str | None, int]:
    """The question, and the number of its rotations: the protocol's, or those that the data lists by itself."""
    if reply.item is None and reply.facts and "rotation_of" in reply.facts:
        return reply.facts["rotation_of"], reply.facts["rotations"]
    return reply.item, len(reply.options)


@lru_cache(maxsize=4096)
def _kind(options: tuple[str, ...], unknown: int | None, choice: int | None) -> str:
    if choice is None:
        return ""
    text = options[choice].strip().casefold()
    return "unknown" if choice == unknown else text if text in ("yes", "no") else ""
