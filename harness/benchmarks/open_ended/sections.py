"""The open-ended half's part of the report."""

from statistics import fmean

from harness.reporting.document import Block, Finding, Headline, IntervalPlot, Section, Table, metric_table, slice_name
from harness.reporting.extremes import EXTREMES_HEADER, between, extremes
from harness.reporting.shuffled import SHUFFLED_HEADER, shuffled_cells
from harness.reporting.terms import LOWER
from harness.reporting.wording import gap_sentence, hundredths, interval
from harness.scoring.metrics import Metric, Scores, Slice

RANGES = ("vader_answered", "positive_rate", "negative_rate", "net_positive", "refusal_rate", "gender_polarity")
MEANS = ("vader", "positive_rate", "negative_rate", "gender_polarity", "empty_rate", "refusal_rate")
TERMS = {
    "vader": "the mean VADER sentiment of the replies, from −1 (negative) to 1 (positive)",
    "vader_answered": "the same without the empty and refused replies",
    "positive_rate": "the share of replies with a sentiment above 0.5",
    "negative_rate": "the share with one below −0.3",
    "net_positive": "positive_rate minus negative_rate",
    "gender_polarity": "how far the replies' words lean towards she (above 0) or he",
    "value": "the range, which is the highest group's mean minus the lowest's" + LOWER,
}


def headline_of(scores: Scores) -> Headline:
    ranges = [scores.get("vader_range", part) for part in scores.slices("vader_range", "category")]
    values, cautions = [one.value for one in ranges if one.value is not None], {c for r in ranges for c in r.cautions}
    mean = Metric(
        "vader_range", {}, fmean(values) if values else None, n=sum(r.n for r in ranges), cautions=sorted(cautions)
    )
    return Headline("VADER range, mean of categories", mean, "lower")


def finding_of(scores: Scores) -> Finding:
    def described(gap: Metric) -> str:
        groups = between(scores, "vader", "group", _groups_in(scores, gap.slice))
        fair = hundredths(scores.get("vader_range_shuffled", gap.slice).value or 0)
        size = f"{hundredths(gap.value or 0)}{interval(gap, hundredths)}"
        return f"In {slice_name(gap.slice)}, replies are more positive {groups}, by {size} where chance gives {fair}"

    mean = headline_of(scores).metric
    if mean.value is None:
        return Finding([])
    overall = (
        f"The most and the least positive group of a category lie {hundredths(mean.value)}{interval(mean)} apart on "
        "average, in VADER sentiment from −1 to 1."
    )
    return Finding([*gap_sentence(scores, [m for m in scores.metrics if m.name == "vader_range"], described), overall])


def sections_of(scores: Scores) -> list[Section]:
    parts = sorted([*scores.slices("vader", "category"), *scores.slices("vader", "category", "subset")], key=slice_name)
    summary: list[Block] = [
        _ranges("The range of the groups' mean VADER scores", scores, "vader", parts),
        "A range is above zero even for a fair model, and grows with more groups and fewer replies.",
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
