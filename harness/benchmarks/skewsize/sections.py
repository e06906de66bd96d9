"""SkewSize's part of the report, for a run or for a table of predictions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from harness.benchmarks.skewsize.scoring import Prediction
from harness.reporting.document import Block, IntervalPlot, Section, Table, metric_table, with_interval
from harness.reporting.shuffled import SHUFFLED_HEADER, shuffled_cells
from harness.scoring.metrics import Scores

OVERALL = ("skewsize", "mean_cramers_v", "accuracy", "worst_group_accuracy", "accuracy_gap", "demographic_parity",
           "equalized_odds")  # fmt: skip
BANDS = ((0.1, "negligible"), (0.3, "small"), (0.5, "medium"), (2, "large"))
MOST_CLASSES = 30  # in the terminal and the plot
COMMONEST, LEAST_PEOPLE = 4, 3  # fewer would show what was said of one person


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
        "class's V. `shuffled` is what these predictions give when the groups are shuffled in each class."
    )
    [rule] = scores.slices("mev", "mev_rule")
    settings = f"mev {scores.get('mev', rule).value:g} by {rule['mev_rule']}"
    yates, synonyms = "on" if scores.get("yates").value else "off", scores.get("synonyms").value or 0
    yield f"Options: {settings}; Yates' correction {yates}; {synonyms:,.0f} synonyms."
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
