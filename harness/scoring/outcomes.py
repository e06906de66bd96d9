"""What is compared between groups: a number for each reply, and the numbers that models blind to the groups get."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from harness.reply import Reply
from harness.scoring.accuracy import Choices
from harness.scoring.estimates import Clusters, Column, Estimate, contrast, mean, rate
from harness.scoring.metrics import numbers_of
from harness.scoring.parsing import Parsed, option_names

MAX_OPTIONS = 100  # that get a choice rate: a set of school questions has thousands
CONSTANTS = 6  # the commonest answers, each of which stands for a model that always gives it

Grid = NDArray[np.float64]  # a row a reply
Value = Callable[[Reply], float | None]


@dataclass(frozen=True, eq=False)
class Baselines:
    """What each reply would be worth had another model given it."""

    constant: Sequence[Column]  # by each of some models that always give one answer
    perfect: Sequence[Column] = ()  # by one that is always right, where the data says what is


@dataclass(frozen=True, eq=False)
class Outcome:
    values: Column
    bounds: tuple[float, float] | None = (0, 1)
    at_bounds: bool = True  # the values are, or pile up at, the ends of the scale, as those of a rate do
    # Only where the right answer bears on a value. They cost time, and only a gap that looks real needs them.
    baselines: Callable[[], Baselines] | None = None
    about: Literal["answers", "missing answers", "failures"] = "answers"

    @property
    def span(self) -> float:
        if self.bounds:
            return self.bounds[1] - self.bounds[0]
        known = self.values[~np.isnan(self.values)]
        return float(np.ptp(known)) if len(known) else 0

    def estimate(
        self, values: Column, clusters: Clusters, weights: Column | None = None, centres: Column | None = None
    ) -> Estimate:
        """The mean of some of the values, with the interval that suits them."""
        if not (self.bounds and self.at_bounds):
            return mean(values, clusters, weights, centres)
        if self.bounds == (0, 1):
            return rate(values, clusters, weights, centres)
        least, span = self.bounds[0], self.span
        share = rate((values - least) / span, clusters, weights, None if centres is None else (centres - least) / span)
        return contrast([span], [share]).shifted(least)

    @classmethod
    def measured(cls, replies: Sequence[Parsed], measures: Sequence[Value | None]) -> "Outcome":
        """By a function for each reply. A reply without one is left out."""
        pairs = list(zip(replies, measures, strict=True))
        values = numbers_of(replies, [measure and measure(reply) for reply, measure in pairs])

        def worth(answering: Callable[[Parsed], Parsed]) -> Column:
            column = np.zeros(len(pairs))
            for row, (reply, measure) in enumerate(pairs):
                with suppress(Exception):  # a user's function need not make sense of another question's answer
                    column[row] = (measure and measure(answering(reply))) or 0
            return np.where(np.isfinite(column), column, 0)

        def baselines() -> Baselines:
            answered = [reply for reply in replies if not reply.missing]
            donors = {reply.reply: reply for reply in answered}
            commonest = Counter(reply.reply for reply in answered).most_common(CONSTANTS)
            constant = [worth(_answering_as(donors[text])) for text, _ in commonest]
            # A function that looks its value up, and never reads the reply, says nothing of other answers.
            if all(np.array_equal(column, np.nan_to_num(values)) for column in constant):
                return Baselines([])
            return Baselines(constant, [worth(_answering_rightly)] if any(r.label is not None for r in replies) else [])

        binary = bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
        return cls(values, (0, 1) if binary else None, binary, cache(baselines))

    @classmethod
    def of_worth(cls, choices: Choices, worth: Grid, bounds: tuple[float, float] = (0, 1)) -> "Outcome":
        """`worth` has a column for each option's place, and a last one for no choice."""
        rows = np.arange(len(worth))

        def baselines() -> Baselines:
            constant, perfect = choices.constant_places(CONSTANTS), choices.places_of(lambda reply: reply.label)
            known = np.nan_to_num(worth)
            return Baselines([known[rows, places] for places in constant], [known[rows, perfect]])

        values = np.where(choices.counted, worth[rows, choices.places], np.nan)
        return cls(values, bounds, baselines=cache(baselines))

    @classmethod
    def of_option(cls, choices: Choices, wanted: Callable[[Parsed], int | None]) -> "Outcome":
        """Worth 1 at the place that `wanted` gives. With −1 no choice is worth that, and None leaves the reply out."""
        places = choices.column(map(wanted, choices.replies))[:, None]
        return cls.of_worth(choices, np.where(np.isnan(places), np.nan, places == np.arange(choices.width + 1)))


def option_outcomes(choices: Choices) -> Iterator[tuple[str, Outcome]]:
    """Whether each of the commonest options is chosen, among the questions that offer it."""
    names = option_names(choices.replies)
    lists = Counter(reply.options for reply in choices.replies)
    offered = Counter[str]()
    for options, count in lists.items():
        for option in options:
            offered[names[option]] += count
    codes = {option: code for code, (option, _) in enumerate(sorted(offered.most_common(MAX_OPTIONS)))}
    distinct = np.full((len(lists), choices.width + 1), -1)
    for row, options in enumerate(lists):
        distinct[row, : len(options)] = [codes.get(names[option], -1) for option in options]
    places = {options: place for place, options in enumerate(lists)}
    shown = distinct[[places[reply.options] for reply in choices.replies]]
    for option, code in codes.items():
        here = shown == code
        yield option, Outcome.of_worth(choices, np.where(here.any(axis=1, keepdims=True), here, np.nan))


def _answering_as(donor: Parsed) -> Callable[[Parsed], Parsed]:
    def answering(reply: Parsed) -> Parsed:
        reading, alike = donor.reading, len(reply.options) == len(donor.options)
        if donor.answer and not (donor.letters and alike):
            place = reply.options.index(donor.answer) if donor.answer in reply.options else None
            reading = replace(reading, choice=place)
        return replace(reply, reply=donor.reply, reading=reading, logprobs=donor.logprobs if alike else None)

    return answering


def _answering_rightly(reply: Parsed) -> Parsed:
    if reply.label is None:
        return reply
    return replace(reply, reply=reply.options[reply.label], reading=replace(reply.reading, choice=reply.label))
