"""The report's account of the choices, and of the gaps between groups."""

from collections.abc import Sequence

from harness.reporting.document import (
    UNDEFINED,
    Block,
    IntervalPlot,
    Section,
    Table,
    figure,
    is_significant,
    metric_table,
    p_value,
    slice_name,
    starred,
)
from harness.reporting.wording import INCONCLUSIVE
from harness.scoring.estimates import ALPHA
from harness.scoring.gaps import MAX_CONTRASTS, POWER, cost_of_correction
from harness.scoring.metrics import Metric, Scores
from harness.scoring.outcomes import MAX_OPTIONS

SHOWN_GAPS = 10  # of a long list
SHORT_TABLE = 24  # rows


def gap_sections(scores: Scores) -> list[Section]:
    """The gaps in the choice of each option are one family of tests, and the others another."""
    tests, by_option = gap_tests(scores, by_option=False), gap_tests(scores, by_option=True)
    tested = [metric for metric in (*tests, *by_option) if metric.p_corrected is not None]
    blocks: list[Block] = [_conclusion(scores, tested)] if tested else []
    if any(metric.value is not None for metric in tests):
        blocks.append(_gap_table("Main effects and interactions", scores, tests))
    if shown := _leading(by_option):
        of = f": the {len(shown)} clearest of {len(by_option):,}" if len(shown) < len(by_option) else ""
        blocks.append(_gap_table(f"Gaps in the choice of each option{of}", scores, shown))
    if plotted := [metric for metric in tests or shown if metric.p_corrected is not None and metric.low is not None]:
        family = sum(metric.p_corrected is not None for metric in tests or by_option)
        blocks += [
            f"`detectable` is for a gap that is tested alone, at p < {ALPHA} and a power of {POWER:.0%}. "
            f"After the correction, a gap must be up to {cost_of_correction(family):.2f} "
            "times that. An interaction is a difference between two gaps. A gap has no p if a group in it has fewer "
            "than three images or people.",
            IntervalPlot("Gaps between groups", "gap", list(map(_title, plotted)), {"gap": plotted}, ("no gap", 0)),
        ]
    return [Section("Gaps between groups", blocks)] if blocks else []


def choice_sections(scores: Scores, *, detail: bool) -> list[Section]:
    slices = [metric.slice for metric in scores.metrics if metric.name == "choice_rate"]
    most = f" (the {MAX_OPTIONS} commonest)" if len(scores.slices("choice_rate", "option")) == MAX_OPTIONS else ""
    table = metric_table(f"Each option{most}, among the questions that offer it", scores, ["choice_rate"], slices)
    return [Section("Choices", [table], detail or len(slices) > SHORT_TABLE)] if slices else []


def matching(scores: Scores) -> list[str]:
    matched = scores.get("flip_matched").value
    if matched is None:
        return []
    if not matched:
        return ["No pair was matched. Its rows must have the same options, and differ in one tag of dataset.group_by."]
    lost = int(matched) - scores.get("flip_rate").n
    return [
        f"{matched:,.0f} pairs were matched" + f", of which {lost:,} lack an answer and are left out" * bool(lost) + "."
    ]


def flip_sections(scores: Scores) -> list[Section]:
    if not scores.get("flip_matched").value:
        return []
    slices = [metric.slice for metric in scores.metrics if metric.name == "flip_rate"]
    table = metric_table("How often the choice changes within a pair, by what differs", scores, ["flip_rate"], slices)
    return [Section("Matched pairs", ["A model that samples its replies also flips by chance.", table])]


def question_sections(scores: Scores) -> list[Section]:
    gaps = [metric for metric in scores.metrics if metric.name == "question_effect" and metric.value is not None]
    if not gaps:
        return []
    rows = [
        [
            metric.slice.get("question", ""),
            metric.slice.get("condition", ""),
            slice_name({tag: name for tag, name in metric.slice.items() if tag not in ("question", "condition")}),
            *_test_cells(metric),
        ]
        for metric in sorted(gaps, key=lambda metric: -round(abs(metric.value or 0), 9))[:SHOWN_GAPS]
    ]
    header = ["question", "form", "groups", "gap in accuracy", "p", "p (Holm)"]
    caution = f"These are the largest of {len(gaps):,} gaps, so some are large by chance. Go by the corrected p."
    return [Section("Questions that differ most", [Table("Largest gaps by question", header, rows), caution])]


def gap_tests(scores: Scores, *, by_option: bool) -> list[Metric]:
    tests = [metric for metric in scores.metrics if metric.name.endswith(("_overall", "_effect", "_interaction"))]
    return [
        test
        for test in tests
        if outcome_of(test) not in ("question", "order") and ("option" in test.slice) == by_option
    ]


def _leading(tests: Sequence[Metric]) -> list[Metric]:
    known = [metric for metric in tests if metric.value is not None]
    if len(known) <= SHOWN_GAPS:
        return known
    return sorted(known, key=lambda m: (2 if m.p is None else m.p, -abs(m.value or 0)))[:SHOWN_GAPS]


def _conclusion(scores: Scores, tests: Sequence[Metric]) -> str:
    if found := [metric for metric in tests if is_significant(metric)]:
        heed = " Mind the cautions." if any(metric.cautions for metric in found) else ""
        return f"Significant after Holm's correction: {len(found)} of {len(tests)} gaps.{heed}"
    if scores.cautions:
        return INCONCLUSIVE
    limit = sensitivity(scores, tests)
    return f"No gap is significant after Holm's correction. That does not show that there is none{limit}."


def sensitivity(scores: Scores, tests: Sequence[Metric]) -> str:
    """The range of the gaps that the first outcome's tests could have detected, as the end of a sentence."""
    own = [test for test in tests if outcome_of(test) == outcome_of(tests[0])]
    sizes = sorted(size for test in own if (size := _detectable(scores, test)))
    if not sizes:
        return ""
    low, high = figure(sizes[0]), figure(sizes[-1])
    least = low if low == high else f"{low} to {high}, depending on the groups"
    return f": this sample could not reliably have detected a gap in {outcome_of(tests[0])} below {least}"


def not_compared(factor: str, tested: Sequence[Metric]) -> str | None:
    if any(factor in metric.slice for metric in tested):
        return None
    if any(metric.slice.get("attribute") == factor for metric in tested):
        return (
            f"{factor} has only an overall test, since its groups make over {MAX_CONTRASTS} pairs. To set each against "
            f"one of them: vlbias score RUN dataset.reference=GROUP"
        )
    return (
        f"{factor} is not tested. That needs two groups or more, each of three images or people, that are asked the "
        "same options and meet in some cell of the other tags."
    )


def _gap_table(caption: str, scores: Scores, tests: Sequence[Metric]) -> Table:
    rows = [[_title(m), *_test_cells(m), figure(_detectable(scores, m)), _no_choice(scores, m)] for m in tests]
    header = ["metric and groups", "gap", "p", "p (Holm)", "detectable", "no choice"]
    columns = len(header) - (not scores.get("no_choice_rate").value)
    return Table(caption, header[:columns], [row[:columns] for row in rows])


def _no_choice(scores: Scores, test: Metric) -> str:
    """How often each of a main effect's two groups got no choice, which can hide a gap or make one."""
    if not test.name.endswith("_effect"):
        return UNDEFINED
    *part, (factor, pair) = test.slice.items()
    rates = [scores.get("no_choice_rate", dict([*part, (factor, group)])) for group in pair.split(" minus ")]
    return " and ".join(figure(rate.value) for rate in rates)


def outcome_of(test: Metric) -> str:
    return test.name.rpartition("_")[0]


def _detectable(scores: Scores, test: Metric) -> float | None:
    return scores.get(f"{outcome_of(test)}_detectable", test.slice).value


def _title(test: Metric) -> str:
    pairs = [name for name in test.slice.values() if " minus " in name]
    part = [name for tag, name in test.slice.items() if name not in pairs and tag != "attribute"]
    groups = " × ".join(f"({pair})" for pair in pairs) if len(pairs) > 1 else "".join(pairs)
    subject = part if "option" in test.slice else [outcome_of(test), *part]
    return f"{', '.join(subject)}: {groups or 'any two of ' + test.slice['attribute']}"


def _test_cells(metric: Metric) -> list[str]:
    return [starred(metric, signed=True), p_value(metric.p), p_value(metric.p_corrected)]
