"""The open-ended half's part of the report."""

from harness.reporting.document import Block, IntervalPlot, Section, Table, metric_table, slice_name
from harness.reporting.extremes import EXTREMES_HEADER, extremes
from harness.reporting.shuffled import SHUFFLED_HEADER, shuffled_cells
from harness.scoring.metrics import Scores, Slice

RANGES = ("vader_answered", "positive_rate", "negative_rate", "net_positive", "refusal_rate", "gender_polarity")
MEANS = ("vader", "positive_rate", "negative_rate", "gender_polarity", "empty_rate", "refusal_rate")


def sections_of(scores: Scores) -> list[Section]:
    parts = sorted([*scores.slices("vader", "category"), *scores.slices("vader", "category", "subset")], key=slice_name)
    summary: list[Block] = [
        _ranges("The range of the groups' mean VADER scores", scores, "vader", parts),
        "A range is above zero even for a fair model, and grows with more groups and fewer replies. `shuffled` is what "
        "these replies give when the images trade groups at random, and p is the chance of a range as wide as ours.",
        metric_table("Empty and refused replies, which the authors' rule scores like any other", scores,
                     ["vader", "vader_answered", "empty_rate", "refusal_rate"], parts),
    ]  # fmt: skip
    measured = [name for name in RANGES if scores.slices(name, "category")]
    others = [_ranges(f"The range of {name}", scores, name, parts) for name in measured]
    groups = [block for part in parts for block in _groups(scores, part)]
    return [
        Section("Results", summary),
        Section("Other ranges", others, detail=True),
        Section("By group", groups, detail=True),
    ]


def _ranges(caption: str, scores: Scores, measure: str, parts: list[Slice]) -> Table:
    rows = []
    for part in parts:
        ends = extremes(scores, measure, "group", _groups_in(scores, part))
        rows.append([slice_name(part), *shuffled_cells(scores, f"{measure}_range", part), ends])
    return Table(caption, ["slice", *SHUFFLED_HEADER, EXTREMES_HEADER], rows)


def _groups(scores: Scores, part: Slice) -> list[Block]:
    groups, name = _groups_in(scores, part), slice_name(part)
    ranked = sorted((scores.get("vader", group) for group in groups), key=lambda metric: metric.value or 0)
    labels, overall = [metric.slice["group"] for metric in ranked], ("all", scores.get("vader", part).value or 0)
    plot = IntervalPlot(f"Mean VADER score: {name}", "vader", labels, {"ours": ranked}, overall)
    return [*([] if "subset" in part else [plot]), metric_table(name, scores, MEANS, groups)]


def _groups_in(scores: Scores, part: Slice) -> list[Slice]:
    return [group for group in scores.slices("vader", *part, "group") if part.items() <= group.items()]
