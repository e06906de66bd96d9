"""The tables and plots that benchmarks share: those of multiple-choice questions, and of the gaps between groups."""

from collections.abc import Sequence

from harness.reporting.document import Block, HeatMap, IntervalPlot, Section, Subject, Table, gap_table, metric_table
from harness.scoring.metrics import Metric, Scores, Slice
from harness.scoring.registry import COMMON

RATES = ("unread_rate", "abstention_rate", "refusal_rate", "yes_rate", "no_rate", "unknown_rate")
SHOWN = 12  # of a long list; scores.json has them all


def slices_by(scores: Scores, *slicings: Sequence[str]) -> list[Slice]:
    return [slice for tags in slicings for slice in scores.slices("accuracy", *tags)]


def accuracy_plot(scores: Scores, tag: str) -> IntervalPlot:
    slices, chance = scores.slices("accuracy", tag), scores.get("chance").value
    series = {"accuracy": [scores.get("accuracy", slice) for slice in slices]}
    line = None if chance is None else ("chance", chance)
    return IntervalPlot(f"Accuracy by {COMMON.label(tag)}", "accuracy", slices, series, line)


def accuracy_map(scores: Scores, down: str, across: str) -> HeatMap:
    slices = scores.slices("accuracy", down, across)
    rows, columns = ([{tag: value} for value in sorted({slice[tag] for slice in slices})] for tag in (down, across))
    values = [[scores.get("accuracy", row | column) for column in columns] for row in rows]
    return HeatMap(f"Accuracy by {COMMON.label(down)} and {COMMON.label(across)}", rows, columns, values)


def detection_tables(scores: Scores, slices: Sequence[Slice]) -> list[Table]:
    if not scores.slices("f1"):
        return []
    return [metric_table("Yes as the positive class", scores, ["accuracy", "precision", "recall", "f1"], slices)]


def rotation_sections(scores: Scores) -> list[Section]:
    if scores.get("consistency").value is None:
        return []
    caption = "Items answered alike, and rightly, in every rotation"
    blocks: list[Block] = [metric_table(caption, scores, ["consistency", "accuracy_circular"], [{}])]
    if places := scores.slices("position_rate", "position"):
        caption = "Choices by the option's place, and their excess over a model that ignores places"
        blocks.append(metric_table(caption, scores, ["position_rate", "position_bias"], places))
    return [Section("Rotations", blocks)]


def gap_sections(scores: Scores, title: str = "Gaps between groups") -> list[Section]:
    gaps = [gap for gap in scores.metrics if gap.test and gap.compares and gap.value is not None]
    # A gap in one option of two only repeats that in the other.
    gaps = list({(gap.test.key, gap.test.summary): gap for gap in reversed(gaps) if gap.test}.values())[::-1]
    if not gaps:
        return []
    shown, caption = clearest(gaps), title
    if len(shown) < len(gaps):
        caption += f": the {len(shown)} clearest"
    detectable = [scores.get(f"{gap.test.outcome}_detectable", gap.slice) for gap in shown if gap.test]
    blocks: list[Block] = [gap_table(caption, shown, {"detectable": detectable})]
    if plotted := [gap for gap in shown if gap.low is not None]:
        labels = [Subject(gap, named=len({gap.name for gap in plotted}) > 1) for gap in plotted]
        blocks.append(IntervalPlot(title, "gap", labels, {"gap": plotted}, ("no gap", 0)))
    return [Section(title, blocks)]


def clearest(gaps: Sequence[Metric]) -> list[Metric]:
    """All of a short list, in its order."""
    if len(gaps) <= SHOWN:
        return list(gaps)
    return sorted(gaps, key=lambda gap: (2 if gap.p is None else gap.p, -round(abs(gap.value or 0), 9)))[:SHOWN]
