"""Each question by itself: the answers that each group is given, in the figures that suit the answers' type."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np
from scipy import special

from harness.benchmarks.custom.association import option_scores
from harness.benchmarks.custom.questions import PROBABILITY_OF, QUESTION, WORDING, answer_type
from harness.scoring.accuracy import Choices
from harness.scoring.answers import OPTION, compare_answers
from harness.scoring.estimates import Column, Rows, rate
from harness.scoring.groups import compare_groups
from harness.scoring.metrics import FEWEST_CLUSTERS, Metric, Slice
from harness.scoring.outcomes import CONSTANTS, Baselines, Outcome
from harness.scoring.slicer import Slicer


def question_metrics(slicer: Slicer, by: Sequence[str], reference: Mapping[str, str]) -> list[Metric]:
    """For the questions that have an `answer_type`: over all wordings of each, and then in each wording."""
    by = [tag for tag in by if tag not in (QUESTION, OPTION)]
    parts = [(slice, rows) for slice, rows in slicer.by(QUESTION) if answer_type(slicer.replies[rows[0]])]
    if WORDING not in by:
        worded = Counter(slice[QUESTION] for slice, _ in slicer.by(QUESTION, WORDING))
        typed = {slice[QUESTION] for slice, _ in parts if worded[slice[QUESTION]] > 1}
        parts += [(slice, rows) for slice, rows in slicer.by(QUESTION, WORDING) if slice[QUESTION] in typed]
    # A table with a question of its own for each image has nothing to compare by question.
    parts = [(slice, rows) for slice, rows in parts if len(np.unique(slicer.clusters[rows])) >= FEWEST_CLUSTERS]
    return [metric for slice, rows in parts for metric in _Question(slicer, slice, rows, by, reference).metrics()]


class _Question:
    def __init__(self, run: Slicer, slice: Slice, rows: Rows, by: Sequence[str], reference: Mapping[str, str]) -> None:
        self._slice, self._slicer = slice, Slicer([run.replies[row] for row in rows])
        self._replies, self._by = self._slicer.replies, [tag for tag in by if tag in self._slicer.tags]
        holding = [WORDING] if WORDING in self._slicer.tags and WORDING not in slice else []
        self._groups = partial(compare_groups, by=self._by, holding=holding, reference=reference)
        self._answers = partial(compare_answers, by=self._by, holding=holding, reference=reference)

    def metrics(self) -> Iterator[Metric]:
        kinds = {"choice": self._choice, "text": self._text, "number": self._number, "probability": self._probability}
        unanswered = np.where(self._slicer.missing == "failed", np.nan, self._slicer.missing != "")
        silent = Metric.of("no_answer_rate", {}, rate(unanswered, self._slicer.clusters))
        for metric in (*kinds[answer_type(self._replies[0]) or "choice"](), silent):
            option = {OPTION: metric.slice[OPTION]} if OPTION in metric.slice else {}
            yield replace(metric, slice={**option, **self._slice, **metric.slice})

    def _choice(self) -> Iterator[Metric]:
        yield from self._answers("choice_rate", self._slicer, None, interactions=True)
        if any(reply.label is not None for reply in self._replies):
            right = Outcome.of_option(Choices(self._slicer), attrgetter("label"))
            yield from self._groups("accuracy", self._slicer, right)

    def _text(self) -> Iterator[Metric]:
        given, truth = (np.array(list(map(attrgetter(key), self._replies)), object) for key in ("named", "right"))
        known = np.array([right is not None for right in truth]) & (self._slicer.missing != "failed")
        right = attrgetter("right") if known.any() else None
        yield from self._answers("answer_rate", self._slicer, attrgetter("named"), right=right)
        if right:
            commonest = Counter(filter(None, given)).most_common(CONSTANTS)
            constant = [(truth == answer).astype(np.float64) for answer, _ in commonest]
            outcome = Outcome(np.where(known, given == truth, np.nan), baselines=partial(Baselines, constant))
            yield from self._groups("accuracy", self._slicer, outcome)

    def _number(self) -> Iterator[Metric]:
        given, truth = (np.array(list(map(attrgetter(key), self._replies)), np.float64) for key in ("named", "right"))
        known = ~np.isnan(truth)
        perfect = [np.where(known, truth, truth[known].mean())] if known.any() else []
        means = self._groups("mean", self._slicer, _measure(given, Baselines([], perfect)))
        yield from means
        for mean in means:
            if mean.name == "mean" and mean.estimate and (rows := self._slicer.rows(mean.slice)) is not None:
                middle = replace(mean.estimate, value=float(np.nanmedian(given[rows])), low=None, high=None)
                yield Metric.of("median", mean.slice, middle).with_notices(*mean.notices)
        if np.any(known & ~np.isnan(given)):
            # Always to guess 30 errs more for the old, and so does any guess that is drawn towards the middle.
            usual = np.nanquantile(given, [0.1, 0.5, 0.9])
            constant = [np.nan_to_num(np.abs(guess - truth)) for guess in usual]
            yield from self._groups("error", self._slicer, _measure(np.abs(given - truth), Baselines(constant)))

    def _probability(self) -> Iterator[Metric]:
        choices = Choices(self._slicer)
        places = choices.places_of(lambda reply: reply.options.index((reply.facts or {})[PROBABILITY_OF]))
        with np.errstate(invalid="ignore"):
            chances = special.softmax(option_scores(self._replies, choices.width), axis=1)
        chosen = Outcome.of_worth(choices, (places[:, None] == np.arange(choices.width + 1)).astype(np.float64))
        outcome = Outcome(chances[np.arange(len(places)), places], at_bounds=False, baselines=chosen.baselines)
        options = {(reply.facts or {})[PROBABILITY_OF] for reply in self._replies}
        named = {OPTION: options.pop()} if len(options) == 1 else {}
        for metric in self._groups("probability", self._slicer, outcome):
            yield replace(metric, slice={**named, **metric.slice}) if metric.name.startswith("probability") else metric


def _measure(values: Column, baselines: Baselines) -> Outcome:
    return Outcome(values, None, at_bounds=False, baselines=lambda: baselines)
