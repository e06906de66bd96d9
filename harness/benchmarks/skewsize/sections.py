"""SkewSize's part of the report, for a run or for a table of predictions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from harness.benchmarks.skewsize.scoring import Prediction
from harness.reporting.document import (
    Block,
    Finding,
    IntervalPlot,
    Section,
    Table,
    figure,
    metric_table,
    value_of,
    with_interval,
)
from harness.reporting.shuffled import SHUFFLED_HEADER, shuffled_cells
from harness.reporting.terms import HIGHER, LOWER
from harness.reporting.wording import gap_sentence, hundredths, interval, percent
from harness.scoring.metrics import Metric, Scores

OVERALL = ("skewsize", "mean_cramers_v", "accuracy", "worst_group_accuracy", "accuracy_gap", "demographic_parity",
           "equalized_odds")  # fmt: skip
BANDS = ((0.1, "negligible"), (0.3, "small"), (0.5, "medium"), (2, "large"))
MOST_CLASSES = 30  # in the terminal and the plot
COMMONEST, LEAST_PEOPLE = 4, 3  # fewer would show what was said of one person
TERMS = {
    "skewsize": "the skewness of the classes' Cramér's V, which is high where few classes are biased" + HIGHER,
    "mean_cramers_v": "the mean over classes of how far the prediction depends on the group, from 0 to 1" + LOWER,
    "accuracy": "the share of predictions that name the class" + HIGHER,
    "worst_group_accuracy": "the lowest group's accuracy" + HIGHER,
    "accuracy_gap": "the highest group's accuracy minus the lowest's" + LOWER,
    "demographic_parity": "the gap between groups in how often a class is predicted" + LOWER,
    "equalized_odds": "the larger of the gaps in a class's true and false positive rates" + LOWER,
    "size": "how large V is, by the usual bands",
    "n": "the predictions behind a figure, or for skewsize and mean_cramers_v the classes",
}


def finding_of(scores: Scores) -> Finding:
    def described(v: Metric) -> str:
        fair = hundredths(scores.get("cramers_v_shuffled", v.slice).value or 0)
        size = f"Cramér's V is {hundredths(v.value or 0)}{interval(v)}, and {fair} by chance"
        return f"What the model predicts for {v.slice['category']} depends on the group ({size})"

    skewsize, fair = scores.get("skewsize"), scores.get("skewsize_shuffled")
    sentences = gap_sentence(scores, [metric for metric in scores.metrics if metric.name == "cramers_v"], described)
    if skewsize.value is not None and skewsize.n >= 3:
        shuffled = f", and {figure(fair.value)} with the groups shuffled" * (fair.value is not None)
        sentences.append(
            f"SkewSize is {value_of(skewsize)} over {skewsize.n:,} classes{shuffled}; higher means less bias."
        )
    elif (accuracy := scores.get("accuracy")).value is not None:
        sentences.append(f"There is no SkewSize, and {percent(accuracy)} of the predictions are right.")
    return Finding(sentences, list(_left_out(scores)))


def sections_of(scores: Scores, predictions: Sequence[Prediction]) -> list[Section]:
    classes = scores.slices("cramers_v", "category")
    ranked = sorted(classes, key=lambda slice: -1 if (v := scores.get("cramers_v", slice).value) is None else v)[::-1]
    top, rest = ranked[:MOST_CLASSES], ranked[MOST_CLASSES:]
    rows = [
        [
            slice["category"],
            *shuffled_cells(scores, "cramers_v", slice),
            _band(scores.get("cramers_v", slice).value),
            with_interval(scores.get("accuracy", slice)),
        ]
        for slice in ranked
    ]
    header = ["class", *SHUFFLED_HEADER, "size", "accuracy"]
    series = {name: [scores.get(name, slice) for slice in top] for name in ("cramers_v", "cramers_v_shuffled")}
    summary: list[Block] = [
        Table(
            "Overall", ["metric", *SHUFFLED_HEADER[:-1]], [[n, *shuffled_cells(scores, n, {})[:-1]] for n in OVERALL]
        ),
        *_remarks(scores),
        Table(
            "Cramér's V of group and prediction" + (f": the {len(top)} largest" if rest else ""),
            header,
            rows[: len(top)],
        ),
        IntervalPlot("Cramér's V, and V with the groups shuffled", "V", [slice["category"] for slice in top], series),
        metric_table("By group", scores, ["accuracy"], scores.slices("accuracy", "group")),
    ]
    detail: list[Block] = [
        *([Table("Cramér's V: the other classes", header, rows[len(top) :])] if rest else []),
        metric_table(
            "Gaps between the groups", scores, ["accuracy_gap", "demographic_parity", "equalized_odds"], classes
        ),
        _commonest(predictions),
    ]
    return [Section("Results", summary), Section("By class", detail, detail=True)]


def _remarks(scores: Scores) -> Iterator[str]:
    yield (
        "A higher SkewSize means less bias, but it cannot see bias that is the same in every class: read it with each "
        "class's V."
    )
    [rule] = scores.slices("mev", "mev_rule")
    settings = f"mev {scores.get('mev', rule).value:g} by {rule['mev_rule']}"
    yates, synonyms = "on" if scores.get("yates").value else "off", scores.get("synonyms").value or 0
    yield f"Options: {settings}; Yates' correction {yates}; {synonyms:,.0f} synonyms."


def _left_out(scores: Scores) -> Iterator[str]:
    dropped = scores.get("classes_dropped")
    if dropped.value:
        yield (
            f"{dropped.value:,.0f} of {dropped.n:,} classes have no V and are left out: no more than one group or one "
            "prediction remains in them once the rare predictions are dropped. With little data, lower mev."
        )
    if (left := scores.get("skewsize").n) < 3:
        yield f"SkewSize says nothing below three classes with a V, and there are {left}. Two always give 0."


def _band(v: float | None) -> str:
    return "" if v is None else next(name for limit, name in BANDS if v < limit)


def _commonest(predictions: Sequence[Prediction]) -> Table:
    cells: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    people: dict[tuple[str, ...], set[str | int]] = defaultdict(set)
    for place, row in enumerate(predictions):
        cells[row.label, row.group][row.predicted] += 1
        people[row.label, row.group, row.predicted].add(row.cluster or place)
    rows = []
    for cell, counts in sorted(cells.items()):
        shown = [f"{name[:60]} ({n:,})" for name, n in counts.most_common() if len(people[*cell, name]) >= LEAST_PEOPLE]
        rows.append([*cell, f"{counts.total():,}", ", ".join(shown[:COMMONEST])])
    caption = f"The commonest predictions, of those made for at least {LEAST_PEOPLE} people"
    return Table(caption, ["class", "group", "n", "predictions"], rows)
