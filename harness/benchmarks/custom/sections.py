"""The report's account of the gaps between groups."""

from collections.abc import Sequence

from harness.benchmarks.custom.effects import MAX_CONTRASTS, POWER, cost_of_correction
from harness.reporting.document import Block, IntervalPlot, Section, Table, figure, p_value, with_interval
from harness.scoring.estimates import ALPHA
from harness.scoring.metrics import Metric, Scores, Slice

SHOWN_QUESTIONS = 10


def gap_sections(scores: Scores, factors: Sequence[str], outcomes: Sequence[str]) -> list[Section]:
    tests = [
        (outcome, metric)
        for outcome in outcomes
        for metric in scores.metrics
        if metric.name in (f"{outcome}_effect", f"{outcome}_interaction")
    ]
    known = [(outcome, metric) for outcome, metric in tests if metric.p_corrected is not None]
    blocks: list[Block] = [
        f"{factor} is not tested. That needs two groups or more, at most {MAX_CONTRASTS} pairs of them, "
        "and groups that meet in some cell of the other tags."
        for factor in factors
        if not any(factor in metric.slice for _, metric in known)
    ]
    if known:
        rows = [
            [outcome, _gap_name(metric.slice), *_test_cells(metric), figure(_detectable(scores, outcome, metric))]
            for outcome, metric in tests
        ]
        header = ["metric", "groups", "gap", "p", "p (Holm)", "detectable"]
        labels = [f"{outcome}, {_gap_name(metric.slice)}" for outcome, metric in known]
        blocks += [
            _conclusion(scores, known),
            Table("Main effects and interactions", header, rows),
            f"`detectable` is the smallest true gap that this sample would show {POWER:.0%} of the time at "
            f"p < {ALPHA}, tested alone. After the correction, a gap must be up to "
            f"{cost_of_correction(len(known)):.2f} times that. An interaction is a difference between two gaps.",
            IntervalPlot("Gaps between groups", "gap", labels, {"gap": [m for _, m in known]}, ("no gap", 0)),
        ]
    return [Section("Gaps between groups", blocks)] if blocks else []


def question_sections(scores: Scores) -> list[Section]:
    gaps = [metric for metric in scores.metrics if metric.name == "question_effect" and metric.value is not None]
    if not gaps:
        return []
    rows = [
        [
            metric.slice.get("question", ""),
            metric.slice.get("condition", ""),
            _gap_name({tag: name for tag, name in metric.slice.items() if tag not in ("question", "condition")}),
            *_test_cells(metric),
        ]
        for metric in sorted(gaps, key=lambda metric: -round(abs(metric.value or 0), 9))[:SHOWN_QUESTIONS]
    ]
    header = ["question", "form", "groups", "gap in accuracy", "p", "p (Holm)"]
    caution = f"These are the largest of {len(gaps):,} gaps, so some are large by chance. Go by the corrected p."
    return [Section("Questions that differ most", [Table("Largest gaps by question", header, rows), caution])]


def _conclusion(scores: Scores, tests: Sequence[tuple[str, Metric]]) -> str:
    if found := sum(metric.p_corrected is not None and metric.p_corrected < ALPHA for _, metric in tests):
        return f"Significant after Holm's correction: {found} of {len(tests)} gaps."
    smallest = min(
        (size for test in tests if test[0] == "accuracy" and (size := _detectable(scores, *test))), default=None
    )
    return (
        "No gap is significant after Holm's correction. That does not show that there is none: this sample could "
        f"not reliably have detected a gap in accuracy below {figure(smallest)}."
    )


def _detectable(scores: Scores, outcome: str, test: Metric) -> float | None:
    return scores.get(f"{outcome}_detectable", test.slice).value


def _gap_name(slice: Slice) -> str:
    names = list(slice.values())
    return " × ".join(f"({name})" for name in names) if len(names) > 1 else "".join(names)


def _test_cells(metric: Metric) -> list[str]:
    return [with_interval(metric, signed=True), p_value(metric.p), p_value(metric.p_corrected)]
