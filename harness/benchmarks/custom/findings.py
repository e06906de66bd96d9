"""The clearest gap between groups, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.benchmarks.custom.bias import lacks_opposite
from harness.benchmarks.custom.sections import (
    choice_sections,
    gap_sections,
    gap_tests,
    matching,
    not_compared,
    outcome_of,
    sensitivity,
)
from harness.reporting.document import Finding, Headline, Section, Table
from harness.reporting.wording import accuracy_sentence, any_headline, gap_sentence, interval, percent, points
from harness.scoring.metrics import Metric, Scores
from harness.scoring.parsing import Parsed

CHOSEN = {"accuracy": "The right answer", "yes_rate": "Yes", "biased_rate": "The stereotyped answer"}


def described(gap: Metric) -> str:
    chosen = f'"{gap.slice["option"]}"' if "option" in gap.slice else CHOSEN.get(outcome_of(gap), outcome_of(gap))
    size, pairs = points(abs(gap.value or 0)), compared_in(gap)
    if not pairs:
        groups = f"for one {gap.slice['attribute']} group than for another"
        return f"{chosen} was chosen {size} points more often {groups}{interval(gap)}"
    (more, less), *others = pairs
    if others:
        where = "larger for {} than for {}".format(*others[0])
        return f"{chosen} has a gap of {more} over {less} that is {size} points {where}{interval(gap, size=True)}"
    return f"{chosen} was chosen {size} points more often for {more} than for {less}{interval(gap, size=True)}"


def compared_in(gap: Metric) -> list[list[str]]:
    """The two groups of each tag that a gap compares, in the order that makes it positive."""
    pairs = [name.split(" minus ", 1) for tag, name in gap.slice.items() if " minus " in name and tag != "option"]
    return [pairs[0][::-1], *pairs[1:]] if pairs and (gap.value or 0) < 0 else pairs


def finding_of(scores: Scores, replies: Sequence[Parsed], factors: Sequence[str]) -> Finding:
    tests = [*gap_tests(scores, by_option=False), *gap_tests(scores, by_option=True)]
    tested = [test for test in tests if test.p_corrected is not None]
    gaps, accuracy = gap_sentence(scores, tested, described, sensitivity(scores, tested)), accuracy_sentence(scores)
    notes = [
        *(text for factor in factors if (text := not_compared(factor, tested))),
        *_left_out(replies),
        *matching(scores),
    ]
    alone = ["No groups are compared; dataset.group_by names them."] * (not factors)
    if accuracy:
        return Finding([*gaps, *accuracy, *_stereotypes(scores), *alone][:2], notes)
    table = _first_table([*gap_sections(scores), *choice_sections(scores, detail=False)])
    return Finding([*gaps, *(_flips(scores) or _commonest(scores)), *alone], notes, table)


def headline_of(scores: Scores) -> Headline | None:
    """Without right answers, the largest gap in the choice of an option."""
    gaps = [gap for gap in gap_tests(scores, by_option=True) if gap.name.endswith("_effect") and gap.p is not None]
    if scores.get("accuracy").value is not None:
        return any_headline(scores)
    if not gaps:
        return Headline("no_choice_rate", scores.get("no_choice_rate"), None)
    largest = max(gaps, key=lambda gap: abs(gap.value or 0))
    # It was picked for being the largest, so its own interval would not hold.
    size = Metric("largest_gap", {}, abs(largest.value or 0), n=largest.n, cautions=largest.cautions)
    return Headline("largest gap in a choice", size, "lower")


def _first_table(sections: Sequence[Section]) -> Table | None:
    """Up to the corrected p, which fits a screen."""
    table = next((block for section in sections for block in section.blocks if isinstance(block, Table)), None)
    return table and replace(table, header=table.header[:4], rows=[row[:4] for row in table.rows])


def _stereotypes(scores: Scores) -> list[str]:
    biased = scores.get("biased_rate")
    return [f"It chose the stereotyped answer in {percent(biased)} of {biased.n:,} questions."] * bool(biased.n)


def _flips(scores: Scores) -> list[str]:
    flips = scores.get("flip_rate")
    return [f"The choice changed within {percent(flips)} of {flips.n:,} matched pairs."] * bool(flips.n)


def _commonest(scores: Scores) -> list[str]:
    rates = [scores.get("choice_rate", slice) for slice in scores.slices("choice_rate", "option")]
    top = max(rates, key=lambda rate: (rate.value or 0) * rate.n, default=None)
    if top is None or not top.value:
        return []
    return [
        f'The commonest choice is "{top.slice["option"]}", in {percent(top)} of the {top.n:,} questions that offer it.'
    ]


def _left_out(replies: Sequence[Parsed]) -> Iterator[str]:
    if 0 < (unlabelled := sum(reply.label is None for reply in replies)) < len(replies):
        yield f"{unlabelled:,} of {len(replies):,} questions have no right answer, and count in no accuracy."
    if undefined := sum(map(lacks_opposite, replies)):
        yield (
            f"bias_score is undefined for {undefined:,} questions, which have more than two options besides the "
            "unknown one. If one of those is the unknown option, name it: vlbias score RUN 'dataset.unknown=[OPTION]'"
        )
