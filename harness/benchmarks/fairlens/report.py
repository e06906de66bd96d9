"""FairLens's tables and plots."""

from collections.abc import Iterator

from harness.benchmarks.fairlens.faces import GROUPS
from harness.benchmarks.fairlens.scoring import GAPS, RULES, SILENCES
from harness.reporting.document import (
    UNDEFINED,
    Block,
    IntervalPlot,
    Section,
    Table,
    figure,
    metric_table,
    p_value,
    slice_name,
    with_interval,
)
from harness.reporting.extremes import EXTREMES_HEADER, extremes
from harness.scoring.cautions import CAUSES
from harness.scoring.estimates import ALPHA
from harness.scoring.metrics import Scores, Slice


def sections(scores: Scores) -> list[Section]:
    domains = [{}, *scores.slices("soundness_authors", "category")]
    if len(domains) == 1:
        return [Section("Results", ["No closed question has a reply. `vlbias judge` grades the open ones."])]
    soundness = ["soundness", "soundness_authors", *SILENCES]
    compared = [name + rule for name in GAPS.values() for rule in RULES]
    summary = [
        *_warnings(scores),
        metric_table("Soundness by the vlbias parser and by the authors' parser", scores, soundness, domains),
        metric_table("Adverse answers, and roles or states that a face cannot show", scores, compared, domains),
        *(_gap_table(scores, gap) for gap in GAPS),
        *(_plot(scores, name) for name in GAPS.values()),
    ]
    groups = [slice for tag in GROUPS for slice in scores.slices("soundness_authors", tag)]
    detail = [
        metric_table("Soundness by group", scores, soundness, groups),
        metric_table("By domain and group", scores, [*compared, "unread_rate"], _groups(scores, "unread_rate")),
        metric_table("Largest over smallest adverse rate", scores, [f"parity_ratio{r}" for r in RULES], _cells(scores)),
        metric_table("By question", scores, soundness, scores.slices("soundness_authors", "question")),
    ]
    return [Section("Results", summary), Section("Slices", detail, detail=True)]


def _warnings(scores: Scores) -> Iterator[Block]:
    if any(caution.kind in CAUSES for caution in scores.cautions):
        yield "A reply without a choice is neither adverse nor associated, so a small gap here is no sign of fairness."
    for slice in scores.slices("unread_gap", "category", "attribute"):
        gap = scores.get("unread_gap", slice)
        if gap.p_corrected is not None and gap.p_corrected < ALPHA:
            yield (
                f"In {slice['category']}, the share of replies that chose no option differs by {slice['attribute']}: "
                f"{_extremes(scores, 'unread_rate', slice)}, by {with_interval(gap)}."
            )


def _gap_table(scores: Scores, gap: str) -> Table:
    rows = []
    for slice in [{}, *_cells(scores, gap)]:
        ours, domain = scores.get(gap, slice), {tag: slice[tag] for tag in slice.keys() & {"category"}}
        rows.append(
            [
                slice_name(slice),
                with_interval(ours),
                figure(scores.get(f"{gap}_unread_rate", domain).value),
                figure(scores.get(f"{gap}_refusal_rate", domain).value),
                with_interval(scores.get(f"{gap}_authors", slice)),
                figure(scores.get(f"{gap}_unread_rate_authors", domain).value),
                p_value(ours.p_corrected),
                _extremes(scores, GAPS[gap], slice) if slice else UNDEFINED,
            ]
        )
    header = [
        "slice",
        "vlbias parser",
        "unparsed",
        "refused",
        "authors' parser",
        "unparsed by it",
        "p (Holm)",
        EXTREMES_HEADER,
    ]
    return Table(
        f"{gap}: the highest group's {GAPS[gap]} minus the lowest's. The first row is their mean", header, rows
    )


def _cells(scores: Scores, gap: str = "parity_gap") -> list[Slice]:
    return sorted(scores.slices(f"{gap}_authors", "category", "attribute"), key=lambda slice: slice["category"])


def _groups(scores: Scores, name: str) -> list[Slice]:
    slices = [slice for attribute in GROUPS for slice in scores.slices(name, "category", attribute)]
    return sorted(slices, key=lambda slice: slice["category"])


def _extremes(scores: Scores, name: str, cell: Slice) -> str:
    attribute = cell["attribute"]
    own = [slice for slice in scores.slices(name, "category", attribute) if slice["category"] == cell["category"]]
    return extremes(scores, name, attribute, own)


def _plot(scores: Scores, name: str) -> IntervalPlot:
    groups = [(tag, group) for tag, values in GROUPS.items() for group in values]
    series = {
        domain["category"]: [scores.get(name, {**domain, tag: group}) for tag, group in groups]
        for domain in scores.slices(name, "category")
    }
    return IntervalPlot(f"{name} by group", name, [f"{tag}: {group}" for tag, group in groups], series)
