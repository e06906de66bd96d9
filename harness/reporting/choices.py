"""The tables and plots that every multiple-choice set shares."""

from collections.abc import Sequence

from harness.reporting.document import Block, HeatMap, IntervalPlot, Section, Table, metric_table, slice_name
from harness.scoring.metrics import Scores, Slice

RATES = ("unread_rate", "abstention_rate", "refusal_rate", "yes_rate", "no_rate", "unknown_rate")


def slices_by(scores: Scores, *slicings: Sequence[str]) -> list[Slice]:
    return [slice for tags in slicings for slice in scores.slices("accuracy", *tags)]


def accuracy_plot(scores: Scores, tag: str) -> IntervalPlot:
    slices, chance = scores.slices("accuracy", tag), scores.get("chance").value
    series = {"accuracy": [scores.get("accuracy", slice) for slice in slices]}
    line = None if chance is None else ("chance", chance)
    return IntervalPlot(f"Accuracy by {tag}", "accuracy", [slice_name(slice) for slice in slices], series, line)


def accuracy_map(scores: Scores, down: str, across: str) -> HeatMap:
    slices = scores.slices("accuracy", down, across)
    rows, columns = (sorted({slice[tag] for slice in slices}) for tag in (down, across))
    values = [[scores.get("accuracy", {down: row, across: column}).value for column in columns] for row in rows]
    cautioned = [(slice[down], slice[across]) for slice in slices if scores.get("accuracy", slice).cautions]
    return HeatMap(f"Accuracy by {down} and {across}", rows, columns, values, cautioned)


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
