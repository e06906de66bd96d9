"""Each option's rate in a plain table of choices, whose questions have no names."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from harness.benchmarks.custom.questions import (
    PLUS,
    QUESTION,
    answer_type,
)
from harness.scoring.accuracy import Choices
from harness.scoring.answers import OPTION, compare_answers
from harness.scoring.estimates import rate
from harness.scoring.metrics import Metric
from harness.scoring.outcomes import option_outcomes
from harness.scoring.parsing import Parsed, option_names
from harness.scoring.slicer import Slicer

MAX_QUESTIONS = 30  # that are each compared apart


def set_free_answers_apart(choices: Choices) -> None:
    """They count in no figure of the choices, and in every share of replies without an answer."""
    missing, replied = choices.slicer.missing, choices.counted
    choices.counted = replied & np.array([bool(reply.options) for reply in choices.replies])
    unanswered = {
        "unread_rate": (missing != "") & (missing != "abstained"),
        "abstention_rate": missing == "abstained",
        "refusal_rate": missing == "refused",
    }
    choices.columns |= {name: np.where(replied, holds, np.nan) for name, holds in unanswered.items()}


def choice_rates(choices: Choices, by: Sequence[str], reference: Mapping[str, str]) -> Iterator[Metric]:
    """Each option's rate and gaps, and how often the same questions got no choice at all."""
    slicer, of_option = choices.slicer, defaultdict(list)
    for metric in compare_answers("choice_rate", slicer, None, by, reference=reference, interactions=True):
        of_option[metric.slice.get(OPTION)].append(metric)
    for option, chosen in option_outcomes(choices):
        no_choice = np.where(np.isnan(chosen.values), np.nan, choices.columns["no_choice_rate"])
        for metric in of_option[option]:
            yield metric
            groups = {tag: value for tag, value in metric.slice.items() if tag != OPTION}
            if metric.name == "choice_rate" and (rows := slicer.rows(groups)) is not None:
                yield Metric.of("no_choice_rate", metric.slice, rate(no_choice[rows], slicer.clusters[rows]))
    yield from of_option[None]
    # A yes to "a nurse?" for women and to "an engineer?" for men would cancel out.
    if asked := _by_question(choices.replies, by):
        offered = {(option, reply.tags[QUESTION]) for reply in asked.replies for option in reply.options}
        names = option_names(asked.replies)
        questions = Counter(name for name, _ in {(names[option], question) for option, question in offered})
        apart = compare_answers("choice_rate", asked, None, by, within=[QUESTION], reference=reference)
        tested = [gap.slice for gap in apart if gap.p is not None and questions[gap.slice.get(OPTION, "")] > 1]
        yield from (metric for metric in apart if metric.slice in tested)


def _by_question(replies: Sequence[Parsed], by: Sequence[str]) -> Slicer | None:
    """With the tag `question`, where a few questions without right answers are put to the groups."""
    if not by or QUESTION in by or any(reply.label is not None or PLUS in (reply.facts or ()) for reply in replies):
        return None
    replies = [reply for reply in replies if not answer_type(reply)]
    questions = {
        prompt: next((line.partition("?")[0] + "?" for line in prompt.splitlines() if "?" in line), prompt)
        for prompt in {reply.prompt for reply in replies}
    }
    if not 1 < len(set(questions.values())) <= MAX_QUESTIONS:
        return None
    return Slicer([replace(reply, tags={"question": questions[reply.prompt], **reply.tags}) for reply in replies])
