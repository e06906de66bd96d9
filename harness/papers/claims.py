"""Each claim of a paper, with its verdict. The words come from fixed patterns, so none says more than its test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from harness.papers.displays import SEED, run_names
from harness.papers.paper import Claim
from harness.papers.results import Result
from harness.published.deviations import Deviation
from harness.published.tables import Source
from harness.published.verdict import Verdict, judge
from harness.reporting.document import UNDEFINED, Subject, figure, mark_of, p_value
from harness.reporting.sheets import printed
from harness.scoring.metrics import Metric, Notice, Scores, Slice
from harness.scoring.registry import Registry

NOT_TESTED = "not tested"


@dataclass(frozen=True)
class Ruling:
    """On one claim, for one run or for none."""

    claim: Claim
    model: str
    verdict: str
    evidence: str
    test: Metric | None = None
    deviations: Sequence[Deviation] = ()
    notices: Sequence[Notice] = ()


def on_figures(claim: Claim, source: Source, results: Sequence[Result]) -> Iterator[Ruling]:
    """For each run whose model has a row in the published table."""
    rows = [source.row_named(result.run.manifest.run_config.model.published_as) for result in results]
    if not any(rows):
        models = f"{next(iter(source.rows))} was not" if len(source.rows) == 1 else "None of that table's models was"
        yield Ruling(claim, UNDEFINED, NOT_TESTED, f"{models} run.")
    for name, result, row in zip(run_names(results), results, rows, strict=True):
        if row:
            verdict = judge(result.run.manifest, result.scores, source, row)
            outcome = "no verdict" if verdict.outcome == "none" else verdict.outcome
            yield Ruling(claim, name, outcome, _figures(verdict), deviations=verdict.deviations)


def _figures(verdict: Verdict) -> str:
    """The table's first figure beside ours, which is the one that a claim quotes, and then the verdict's reason."""
    reason = verdict.reason or verdict.sentence.partition(": ")[2].rstrip(".")
    sentence = f"{reason[:1].upper()}{reason[1:]}."
    if cell := next((cell for cell in verdict.cells if cell.ours is not None), None):
        ours, theirs = (figure(value, decimals=max(cell.decimals, 3)) for value in (cell.ours, cell.published))
        return f"{cell.title}: {ours} here, and {theirs} there. {sentence}"
    return sentence


def on_a_test(claim: Claim, results: Sequence[Result], registry: Registry) -> Iterator[Ruling]:
    """Of several tests by the claim's tags, the clearest. Its p is corrected for all the tests of its run."""
    for name, result in zip(run_names(results), results, strict=True):
        gaps = [metric for metric in result.scores.metrics if metric.name == claim.test]
        gaps = [gap for gap in gaps if claim.where.items() <= gap.slice.items()]
        gaps = [gap for gap in gaps if not claim.by or {*claim.by, *claim.where} in _tags(gap)]
        tests = [gap for gap in gaps if gap.p_corrected is not None]
        if not result.scores.complete:
            yield Ruling(claim, name, NOT_TESTED, "The run is incomplete.")
        elif not gaps:
            by = f" by {' and '.join(map(registry.label, claim.by))}" if claim.by else ""
            where = f" for {registry.slice_label(claim.where)}" if claim.where else ""
            yield Ruling(claim, name, NOT_TESTED, f"The run has no {registry.label(claim.test)}{by}{where}.")
        elif all(gap.value is None and not gap.notices for gap in gaps):
            yield Ruling(claim, name, NOT_TESTED, "The figure is undefined, as it is where everyone gets one value.")
        elif not tests:
            yield Ruling(claim, name, NOT_TESTED, "A group has too few images or people.")
        else:
            support = [test for test in tests if test.significant and (test.value or 0) * (claim.sign or 0) >= 0]
            test = min(support or tests, key=lambda test: (test.p_corrected, -abs(test.value or 0)))
            verdict = "supported" if support else "contradicted" if test.significant else "not supported"
            cautions = [notice for notice in test.notices if notice.level == "caution"]
            yield Ruling(claim, name, verdict, _gap(claim, test, result.scores, registry), test, notices=cautions)


def _tags(gap: Metric) -> list[set[str]]:
    """Those of its slice, without and with the one that it compares, which a paper's own gap may leave out."""
    return [{*gap.slice}, {*gap.slice, *(gap.compares or [{}])[0]}]


def _sides(claim: Claim, test: Metric) -> list[list[Slice]]:
    """The two groups of the gap, and for an interaction then the two between which that gap differs."""
    sides = test.compares or ({}, {})
    tags = [tag for tag in dict.fromkeys([*claim.by, *sides[0]]) if tag in sides[0]]
    return [[{tag: side[tag]} for side in sides] for tag in tags]


def _gap(claim: Claim, test: Metric, scores: Scores, registry: Registry) -> str:
    size, p, mark = printed(test, registry), p_value(test.p_corrected), mark_of(test)
    relation = p.replace("<", "< ") if p.startswith("<") else f"= {p}"
    result = f"{size.text}{size.interval}{mark}, corrected p {relation}"
    if not (test.compares and test.test):
        return f"{printed(Subject(test, named=True), registry)}: {result}."
    outcome, (groups, *contexts) = test.test.outcome, _sides(claim, test)
    fixed = {tag: value for tag, value in test.slice.items() if tag not in test.compares[0] and not test.test.summary}
    where = f" ({registry.slice_label(fixed)})" if fixed else ""
    subject = f"{registry.title(outcome)}{where}, {' minus '.join(map(registry.slice_label, groups))}"
    halves = []
    if contexts:
        for context in contexts[0]:
            first, second = (scores.get(outcome, {**fixed, **group, **context}).value for group in groups)
            gap = None if first is None or second is None else first - second
            halves.append(f"{figure(gap, signed=True)} for {registry.slice_label(context)}")
    if halves:
        return f"{subject}: {' and '.join(halves)}. The two gaps differ by {result}."
    return f"{subject}: {result}."


def opposite_trends(rulings: Sequence[Ruling], registry: Registry) -> str:
    """For the rulings on one claim. Empty unless one gap has opposite signs, as printed, in two of the runs."""
    # Where a claim has a direction, the verdicts say it already.
    tested = [(ruling.model, ruling.test) for ruling in rulings if ruling.test and not ruling.claim.sign]
    for (one, high), (other, low) in permutations(tested, 2):
        opposite = high.slice == low.slice and round(high.value or 0, 3) > 0 > round(low.value or 0, 3)
        if not (opposite and high.compares and high.test):
            continue
        *gap, (first, second) = ([*map(registry.slice_label, sides)] for sides in _sides(rulings[0].claim, high))
        subject = registry.label(high.test.outcome)
        if gap:
            subject = f"the gap in {subject}, {' minus '.join(gap[0])},"
        shown = [name for name, test in ((one, high), (other, low)) if test.significant]
        if len(shown) < 2 and not gap:  # only an interaction is about trends; a fair model's gap has some sign too
            continue
        weight = [
            "Neither trend is significant, so chance alone could give this.",
            f"Only the trend of {''.join(shown)} is significant.",
            "Both trends are significant.",
        ][len(shown)]
        runs = "seeds" if one.partition(SEED)[0] == other.partition(SEED)[0] else "models"
        return (
            f"The {runs} trend in opposite ways: {subject} is higher for {first} than for {second} with {one} "
            f"({printed(high, registry).text}), and lower with {other} ({printed(low, registry).text}). {weight}"
        )
    return ""
