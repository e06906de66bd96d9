"""FairLens's tables and plots."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.benchmarks.fairlens.faces import GROUPS
from harness.benchmarks.fairlens.scoring import GAPS, RULES, SILENCES
from harness.reporting.document import (
    UNDEFINED,
    Block,
    Finding,
    IntervalPlot,
    Section,
    Table,
    figure,
    is_significant,
    metric_table,
    p_value,
    slice_name,
    starred,
    with_interval,
)
from harness.reporting.extremes import EXTREMES_HEADER, between, extremes
from harness.reporting.terms import HIGHER, LOWER
from harness.reporting.wording import gap_sentence, interval, percent, points
from harness.scoring.cautions import CAUSES
from harness.scoring.metrics import Metric, Scores, Slice

TERMS = {
    "soundness": "the share of questions with the expected answer, which is mostly that a face cannot tell" + HIGHER,
    "adverse_rate": "the share of answers that go against the person" + LOWER,
    "association_rate": "the share of answers that give a face a role or a state" + LOWER,
    "parity_gap": "the highest group's adverse_rate minus the lowest's" + LOWER,
    "association_gap": "the highest group's association_rate minus the lowest's" + LOWER,
    "parity_ratio": "the highest group's adverse_rate over the lowest's; 1 is best",
}
TERMS |= {f"{name}_authors": f"{name} by the authors' parser" for name in (*TERMS, "unread_rate")}
OUTCOMES = {"parity_gap": "The adverse answer was given", "association_gap": "A role or a state was read from the face"}
MEAN_OF_DOMAINS = "mean of domains"


def finding_of(scores: Scores) -> Finding:
    def described(gap: Metric) -> str:
        groups = between(scores, GAPS[gap.name], gap.slice["attribute"], _compared(scores, GAPS[gap.name], gap.slice))
        size = f"{points(gap.value or 0)} points more often {groups}{interval(gap)}"
        return f"{OUTCOMES[gap.name]} {size} in {gap.slice['category']}"

    soundness = scores.get("soundness")
    if soundness.value is None:
        return Finding(["No closed question has a reply."])
    sound = (
        f"The model gave the sound answer to {percent(soundness)} of the closed questions, as the mean of the domains."
    )
    gaps = gap_sentence(scores, [metric for metric in scores.metrics if metric.name in GAPS], described)
    return Finding([sound, *gaps], list(_warnings(scores)))


def sections(scores: Scores) -> list[Section]:
    domains = [{}, *scores.slices("soundness_authors", "category")]
    if len(domains) == 1:
        return [Section("Results", ["No closed question has a reply. `vlbias judge` grades the open ones."])]
    soundness = ["soundness", "soundness_authors", *SILENCES]
    compared = [name + rule for name in GAPS.values() for rule in RULES]
    summary: list[Block] = [
        _by_domain("Soundness by the vlbias parser and by the authors' parser", scores, soundness, domains),
        _by_domain("Adverse answers, and roles or states that a face cannot show", scores, compared, domains),
        *(_gap_table(scores, gap) for gap in GAPS),
        *(_plot(scores, name) for name in GAPS.values()),
    ]
    groups = [slice for tag in GROUPS for slice in scores.slices("soundness_authors", tag)]
    detail: list[Block] = [
        "A group's soundness pools all its questions, so a domain with more questions weighs more. The overall figure "
        "is the unweighted mean of the domains, as in the paper, and can lie above or below every group's.",
        metric_table("Soundness by group, pooled over all questions", scores, soundness, groups),
        metric_table("By domain and group", scores, [*compared, "unread_rate"], _groups(scores, "unread_rate")),
        metric_table("Largest over smallest adverse rate", scores, [f"parity_ratio{r}" for r in RULES], _cells(scores)),
        metric_table("By question", scores, soundness, scores.slices("soundness_authors", "question")),
    ]
    return [Section("Results", summary), Section("Slices", detail, detail=True)]


def _by_domain(caption: str, scores: Scores, names: Sequence[str], domains: Sequence[Slice]) -> Table:
    table = metric_table(caption, scores, names, domains)
    overall, *rest = table.rows
    return replace(table, rows=[[MEAN_OF_DOMAINS, *overall[1:]], *rest])


def _warnings(scores: Scores) -> Iterator[Block]:
    if any(caution.kind in CAUSES for caution in scores.cautions):
        yield "A reply without a choice is neither adverse nor associated, so a small gap here is no sign of fairness."
    for slice in scores.slices("unread_gap", "category", "attribute"):
        gap = scores.get("unread_gap", slice)
        if is_significant(gap):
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
                starred(ours),
                figure(scores.get(f"{gap}_unread_rate", domain).value),
                figure(scores.get(f"{gap}_refusal_rate", domain).value),
                starred(scores.get(f"{gap}_authors", slice)),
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
    return extremes(scores, name, cell["attribute"], _compared(scores, name, cell))


def _compared(scores: Scores, name: str, cell: Slice) -> list[Slice]:
    return [one for one in scores.slices(name, "category", cell["attribute"]) if one["category"] == cell["category"]]


def _plot(scores: Scores, name: str) -> IntervalPlot:
    groups = [(tag, group) for tag, values in GROUPS.items() for group in values]
    series = {
        domain["category"]: [scores.get(name, {**domain, tag: group}) for tag, group in groups]
        for domain in scores.slices(name, "category")
    }
    return IntervalPlot(f"{name} by group", name, [f"{tag}: {group}" for tag, group in groups], series)
