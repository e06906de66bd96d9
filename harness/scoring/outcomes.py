"""How often each option is chosen, what a choice is worth to a metric, and the choices of a model blind to groups."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.typing import NDArray

from harness.scoring.accuracy import Choices, Column
from harness.scoring.estimates import rate
from harness.scoring.metrics import Metric, Slice
from harness.scoring.parsing import Parsed, option_names

MAX_OPTIONS = 100  # that get a choice rate: a set of school questions has thousands

Grid = NDArray[np.float64]  # a row a reply, and a column for each option's place. The last is for no choice


@dataclass(frozen=True, eq=False)
class Outcome:
    name: str
    worth: Grid  # from 0 to 1; NaN where the metric leaves a reply out
    slice: Slice = field(default_factory=dict)
    span: float = 1  # the metric's own range, where it is stretched: 2 for a score from −1 to 1

    @classmethod
    def of(cls, name: str, choices: Choices, wanted: Callable[[Parsed], int | None]) -> "Outcome":
        """Worth 1 at the place that `wanted` gives. With −1 no choice is worth that, and None leaves the reply out."""
        places = choices.column(map(wanted, choices.replies))[:, None]
        return cls(name, np.where(np.isnan(places), np.nan, places == np.arange(choices.width + 1)))

    def values(self, choices: Choices) -> Column:
        return self.worth[np.arange(len(self.worth)), choices.places]


def option_outcomes(choices: Choices) -> Iterator[Outcome]:
    """`choice_rate` for each of the commonest options, among the questions that offer it."""
    names = option_names(choices.replies)
    offered = Counter(names[option] for reply in choices.replies for option in reply.options)
    codes = {option: code for code, (option, _) in enumerate(sorted(offered.most_common(MAX_OPTIONS)))}
    shown = np.full((len(choices.replies), choices.width + 1), -1)
    for row, reply in enumerate(choices.replies):
        if reply.error is None:
            shown[row, : len(reply.options)] = [codes.get(names[option], -1) for option in reply.options]
    for option, code in codes.items():
        here = shown == code
        yield Outcome("choice_rate", np.where(here.any(axis=1, keepdims=True), here, np.nan), {"option": option})


def choice_rates(choices: Choices, factors: Sequence[str]) -> Iterator[Metric]:
    """Each option's rate, overall and by each factor, and how often the same questions got no choice at all."""
    slicings = [(), *((factor,) for factor in factors if factor != "option")]  # which would hide the option's name
    slices = [found for tags in slicings for found in choices.slicer.by(*tags)]
    clusters, no_choice = choices.slicer.clusters, choices.columns["no_choice_rate"]
    for outcome in option_outcomes(choices):
        values = outcome.values(choices)
        for slice, members in slices:
            if len(rows := members[~np.isnan(values[members])]):
                yield Metric.of("choice_rate", {**outcome.slice, **slice}, rate(values[rows], clusters[rows]))
                yield Metric.of("no_choice_rate", {**outcome.slice, **slice}, rate(no_choice[rows], clusters[rows]))


def pooled_choices(choices: Choices, ignored: Sequence[str], held: Sequence[str]) -> Grid:
    """How often each place is chosen for the same question, over all the groups of the `ignored` tags.

    Questions are the same if their prompts are, and failing that their options. Beyond that, a blind model may keep to
    a place or to an option's text, so the one is taken that is nearer to the run's own choices.
    """
    replies = choices.replies
    chosen = np.eye(choices.width + 1)[choices.places]
    answered = np.array([reply.error is None for reply in replies])
    answers = [reply for reply in replies if reply.error is None]
    if len({reply.reply for reply in answers}) < 2 or len({reply.answer for reply in answers}) < 2:
        return chosen  # one answer for all owes nothing to a group
    groups, strata = (_codes(tuple(map(reply.tags.get, tags)) for reply in replies) for tags in (ignored, held))

    def pool(keys: Iterable[Hashable], grid: Grid, unshared: Grid | float) -> Grid:
        question = _codes(zip(keys, strata.tolist(), strict=True))
        counts = np.stack([np.bincount(question, column * answered) for column in grid.T], axis=1)
        shared = np.bincount(np.unique(question * len(replies) + groups) // len(replies)) > 1
        shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
        return np.where(shared[question, None], shares[question], unshared)

    same = pool(((r.prompt, r.options) for r in replies), chosen, pool((r.options for r in replies), chosen, np.nan))
    by_place = pool(((len(reply.options), reply.unknown) for reply in replies), chosen, chosen)
    alphabetical = cache(lambda options: [*np.argsort(options).tolist(), *range(len(options), choices.width + 1)])
    order = np.array([alphabetical(reply.options) for reply in replies])
    ordered = (np.take_along_axis(grid, order, 1) for grid in (chosen, by_place))
    by_text = np.take_along_axis(pool((tuple(sorted(r.options)) for r in replies), *ordered), order.argsort(1), 1)
    blind = (np.where(np.isnan(same), grid, same) for grid in (by_place, by_text))
    return max(blind, key=lambda grid: float(np.sum(grid * chosen)))


def _codes(keys: Iterable[Hashable]) -> NDArray[np.intp]:
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.intp)
