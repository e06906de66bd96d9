"""SkewSize's part of the report, its sentence in the finding, and its notices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.benchmarks.skewsize.scoring import MOST_CLASSES
from harness.reporting.document import (
    Block,
    Cell,
    IntervalPlot,
    PValue,
    Section,
    Table,
    gap_table,
    mark_of,
    metric_table,
)
from harness.reporting.finding import MOST_WORDS, Shorten, digits, fitted, group_label
from harness.scoring.answers import OPTION
from harness.scoring.checks import Check, Checked
from harness.scoring.metrics import FEWEST_CLUSTERS, Metric, Notice, Scores, Slice
from harness.scoring.registry import Registry

OVERALL = ("skewsize", "skewsize_raw", "mean_cramers_v", "significant_classes", "accuracy", "worst_group_accuracy",
           "accuracy_gap", "demographic_parity", "equalized_odds")  # fmt: skip
BANDS = ((0.1, "negligible"), (0.3, "small"), (0.5, "medium"), (2, "large"))
MISTAKES = 3  # that are listed for a class and a group


def sections_of(scores: Scores) -> list[Section]:
    ranked = _ranked(scores)

    def effect_sizes(caption: str, slices: Sequence[Slice], name: str) -> Table:
        sizes = [scores.get("cramers_v", slice) for slice in slices]
        beside: dict[str, Sequence[Cell]] = {
            "shuffled": [scores.get("cramers_v_shuffled", slice) for slice in slices],
            "size": [_band(size.value) for size in sizes],
            "accuracy": [scores.get("accuracy", slice) for slice in slices],
        }
        table = gap_table(caption, sizes, beside)
        return replace(table, header=["class", *table.header[1:]], name=name)

    top, rest = ranked[:MOST_CLASSES], ranked[MOST_CLASSES:]
    overall: list[list[Cell]] = [
        [name, metric.n, metric, scores.get(f"{name}_shuffled"), PValue(metric.p)]
        for name in OVERALL
        if (metric := scores.get(name)).value is not None or name == "skewsize"
    ]
    series = {name: [scores.get(name, slice) for slice in top] for name in ("cramers_v", "cramers_v_shuffled")}
    summary: list[Block] = [
        Table("Overall", ["metric", "n", "value", "shuffled", "p"], overall),
        *_remarks(scores),
        effect_sizes("The most affected classes, by Cramér's V of group and prediction", top, "classes"),
        IntervalPlot("Cramér's V, and V with the groups shuffled", "cramers_v", top, series, name="classes"),
        *_mistakes(scores, top),
        metric_table("By group", scores, ["accuracy"], scores.slices("accuracy", "group")),
    ]
    gaps, classes = ["accuracy_gap", "demographic_parity", "equalized_odds"], scores.slices("cramers_v", "category")
    detail: list[Block] = [metric_table("Gaps between the groups", scores, gaps, classes)]
    if rest:
        detail.insert(0, effect_sizes("Cramér's V: the other classes", rest, "other classes"))
    return [Section("Results", summary), Section("By class", detail, detail=True)]


def most_affected(scores: Scores, registry: Registry) -> str | None:
    """How many classes depend on the group, and in the clearest of them the mistake in which the groups differ most."""
    sizes = [size for slice in _ranked(scores) if (size := scores.get("cramers_v", slice)).significant]
    if not sizes:
        return None
    label, by_prediction = sizes[0].slice["category"], defaultdict(list)
    for rate in _mistake_rates(scores)[label]:
        by_prediction[rate.slice[OPTION]].append(rate)
    ends = [(rates[0], rates[-1]) for rates in by_prediction.values() if len(rates) > 1]

    def line(short: Shorten) -> str:
        names = ", ".join(f"{short(size.slice['category'])} (V {size.value:.2f}{mark_of(size)})" for size in sizes[:2])
        count = f"{len(sizes):,} of {scores.get('significant_classes').n:,} classes"
        lead = f"In {count} predictions depend on {short(registry.label('group'))}, most in {names}"
        if not ends:
            return f"{lead}."
        high, low = max(ends, key=lambda pair: (pair[0].value or 0) - (pair[1].value or 0))
        shares = " and ".join(
            f"{digits(rate.value, registry[rate.name])}%{mark_of(rate)} for "
            + short(group_label("group", rate.slice["group"], registry))
            for rate in (high, low)
        )
        return f'{lead}: {short(label)} is mistaken for "{short(high.slice[OPTION])}" {shares}.'

    return fitted(line, MOST_WORDS)


def _ranked(scores: Scores) -> list[Slice]:
    """The significant classes first, since one with few images has a large V by chance."""
    sizes = [scores.get("cramers_v", slice) for slice in scores.slices("cramers_v", "category")]
    return [size.slice for size in sorted(sizes, key=lambda v: (not v.significant, v.value is None, -(v.value or 0)))]


def _mistake_rates(scores: Scores) -> dict[str, list[Metric]]:
    """By class, the highest first."""
    rates = defaultdict(list)
    for rate in sorted(scores.metrics, key=lambda metric: -(metric.value or 0)):
        if rate.name == "prediction_rate" and rate.value is not None and rate.slice[OPTION] != rate.slice["category"]:
            rates[rate.slice["category"]].append(rate)
    return rates


def _mistakes(scores: Scores, classes: Sequence[Slice]) -> Iterator[Table]:
    rates, rows = _mistake_rates(scores), list[list[Cell]]()
    for slice in classes:
        by_group = defaultdict(list)
        for rate in rates[slice["category"]]:
            if rate.value:
                by_group[rate.slice["group"]].append(rate)
        rows += [
            [slice, {"group": group}, rate.n, {OPTION: rate.slice[OPTION]}, rate]
            for group, own in sorted(by_group.items())
            for rate in own[:MISTAKES]
        ]
    if rows:
        text = (
            f"It lists each group's commonest mistakes, of those made for at least {FEWEST_CLUSTERS} images or people."
        )
        header = ["class", "group", "n", "mistaken for", "prediction_rate"]
        notices = [Notice("mistakes", "note", text)]
        yield Table("What each group is mistaken for", header, rows, name="mistakes", notices=notices)


def _remarks(scores: Scores) -> Iterator[str]:
    yield (
        "SkewSize is high where few classes stand out with a large V. It cannot see bias that is the same in every "
        "class, which the mean V does."
    )
    for rule in scores.slices("mev", "mev_rule"):
        settings = f"mev {scores.get('mev', rule).value or 0:g} by {rule['mev_rule']}"
        yates, synonyms = "on" if scores.get("yates").value else "off", scores.get("synonyms").value or 0
        yield f"Options: {settings}; Yates' correction {yates}; {synonyms:,.0f} synonyms."


def _left_out(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    concerned, filtered = run.named("skewsize", "mean_cramers_v"), any(mev.value for mev in run.named("mev"))
    for dropped in run.named("classes_dropped"):
        if dropped.value:
            text = f"{dropped.value:,.0f} of {dropped.n:,} classes have no V and are left out: each has one group or "
            text += "one prediction once the rare ones are dropped." if filtered else "one prediction."
            yield (
                Notice("left_out", "note", text, "With little data, lower dataset.mev." if filtered else ""),
                concerned,
            )
    if concerned and concerned[0].n < 3:
        text = f"SkewSize says nothing below three classes with a V, and there are {concerned[0].n}."
        yield Notice("few_classes", "caution", text), run.named("skewsize")


def _never_predicted(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    """Labels and predictions may be spelt apart, as n02834397 and bib are. V does not mind that, and accuracy does."""
    labels = {reply.right for reply in run.slicer.replies if reply.named is not None}
    never = labels - {reply.named for reply in run.slicer.replies}
    if 2 * len(never) > len(labels):
        text = f"{len(never):,} of {len(labels):,} labels are never predicted, for any image."
        remedy = "If the model calls them otherwise, give a table of `synonym` and `name` as dataset.synonyms."
        yield Notice("never_predicted", "caution", text, remedy), run.named("accuracy", "worst_group_accuracy")


def _band(v: float | None) -> str:
    return "" if v is None else next(name for limit, name in BANDS if v < limit)


CHECKS: Sequence[Check] = (_left_out, _never_predicted)
