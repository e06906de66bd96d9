"""Our figures beside the published ones, for a report."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.errors import some
from harness.published.deviations import other_command
from harness.published.ranking import by_condition, model_blocks, ranking_of
from harness.published.sources import row_of, sources_for
from harness.published.tables import Source
from harness.published.verdict import Verdict, judge, verdict_of
from harness.reporting.document import (
    Block,
    Bullets,
    Cell,
    Finding,
    IntervalPlot,
    Section,
    Table,
    without_empty_columns,
)
from harness.scoring.estimates import Z
from harness.scoring.metrics import Metric, Notice, Scores
from harness.scoring.registry import Registry
from harness.store.manifest import Manifest

FEW_ROWS = 8  # a table of context that is longer than this stands among the details
_BASES = {
    "same items": "Both runs are taken to ask the same items without sampling, so a difference has no noise.",
    "sampled replies": "Both runs ask the same items, so a difference has only the noise of decoding.",
    "other items": "The two runs do not ask the same items, so a difference has sampling error.",
}


def against_published(manifest: Manifest, scores: Scores) -> tuple[Finding, list[Section]]:
    """The verdict with its notices and table, and the sections that back it. Empty where nothing is published."""
    sources = sources_for(manifest.config, (metric.slice for metric in scores.metrics))
    if not sources:
        return Finding([]), []
    verdict, ranking = verdict_of(manifest, scores), ranking_of(manifest, scores, sources)
    source, _ = row_of(manifest.config, sources)
    registry, advice = Registry.of(manifest.run_config.dataset.name), other_command(manifest)
    if advice or all(cell.ours is None for cell in verdict.cells):
        source = None  # a rank among the paper's own models says more than a row of another experiment
    context = [one for one in sources if not one.two_way and not (ranking and one.label)]
    context = [one for one in context if one is not source or len(one.rows) > 1]
    notices = list(_notices(manifest, scores, verdict, source, registry))
    same_data = sources[0].datasets[0] == manifest.run_config.dataset.name
    finding, blocks = Finding([verdict.sentence], notices), list[Block]()
    if source:
        table = _table(verdict, scores, source, registry)
        outcome = Notice("verdict", "note" if verdict.outcome == "reproduced" else "caution", verdict.sentence)
        notices = [outcome, *notices]
        blocks = [replace(table, notices=notices), *_plot(verdict, scores, source, notices), small_print(source)]
        finding = replace(finding, table=table)
    elif ranking:
        # A rank on other data or prompts is too weak to open a report.
        opening = verdict.sentence if ranking.notices else f"{verdict.sentence} {ranking.sentence()}"
        finding = Finding([opening], [*notices, *filter(None, [advice])], ranking.table())
    elif len(context[0].rows) <= FEW_ROWS and same_data:
        blocks = _context(context.pop(0), scores, registry)
    if not same_data:  # such as the demo, whose own figures matter more
        finding = Finding([], [Notice("verdict", "note", verdict.sentence)])
    elif not (source or ranking) and all(one.context_only for one in sources):
        finding = Finding([], notices)  # no run could have a verdict, as the table says
    among: list[Block] = []
    if ranking:
        listed = [one for one in sources if one.label]
        among = [*model_blocks(ranking, scores, listed), *by_condition(scores, sources)]
        among += [small_print(one) for one in listed if one is not source]
    sections = [
        Section("Against the published figures", blocks),
        Section("Among the published models", among),
        Section("Published context", [b for one in context for b in _context(one, scores, registry)], detail=True),
    ]
    return finding, [section for section in sections if section.blocks]


def small_print(source: Source) -> Bullets:
    swap = [f"* {' and '.join(source.swapped)} may be swapped in the source. They stand as printed."]
    return Bullets(f"Source: {source.citation}", [*(swap if source.swapped else []), *source.caveats])


def _notices(
    manifest: Manifest, scores: Scores, verdict: Verdict, source: Source | None, registry: Registry
) -> Iterator[Notice]:
    """What must be read with the verdict, wherever its table goes."""
    unjudged = defaultdict(list)
    for cell in verdict.cells:
        if cell.outcome == "none" and cell.reason != verdict.reason:
            unjudged[cell.reason.replace(f" for {cell.title}", " there")].append(cell.title)
    for reason, titles in unjudged.items():
        yield Notice("no_verdict", "caution", f"No verdict on {some(titles, 3)}: {reason}.")
    if source is None:
        return
    for deviation in verdict.deviations:
        if verdict.outcome != "none" or deviation.kind != "data":
            yield Notice("deviation", "caution", deviation.text)
    for text in source.ignored:
        yield Notice("ignored_column", "caution", text)
    if verdict.outcome == "none":
        return
    if source.other_rule:
        columns = [replace(column, metric=source.other_rule) for column in source.columns]
        other = judge(manifest, scores, replace(source, columns=columns), verdict.row).outcome
        if other not in (verdict.outcome, "none"):
            text = f"By {registry.label(source.other_rule)} the outcome is {other}"
            yield Notice("other_rule", "caution", f"{text}, and the paper's scoring rule is unconfirmed.")
    if _fit_better_exchanged(verdict, source.swapped):
        yield Notice("swapped", "caution", f"Ours fit {' and '.join(source.swapped)} better exchanged.")
    basis = next(cell.basis for cell in verdict.cells if cell.basis)
    unchecked = " The table does not say how its paper ran." if source.overrides is None else ""
    remedy = "`vlbias explain RUN` looks for the cause." if verdict.outcome == "not reproduced" else ""
    yield Notice("basis", "note", _BASES[basis] + unchecked, remedy)


def _fit_better_exchanged(verdict: Verdict, titles: Sequence[str]) -> bool:
    pairs = [(cell.ours, cell.published) for cell in verdict.cells if cell.title in titles and cell.ours is not None]
    if len(pairs) != 2:
        return False
    ours, published = zip(*pairs, strict=True)
    return math.dist(ours, published[::-1]) < math.dist(ours, published) / 2


def _table(verdict: Verdict, scores: Scores, source: Source, registry: Registry) -> Table:
    """Only the difference has an interval: that of our figure alone is of a fresh sample, and would mislead here."""
    headings = {column.title: source.heading(column) for column in source.columns}
    if len(metrics := {column.metric for column in source.columns}) == 1:  # which the caption names
        label = registry.label(metrics.pop())
        for title in headings:
            if title.startswith(f"{label} ("):
                headings[title] = title.removeprefix(f"{label} (").removesuffix(")")
    rows: list[list[Cell]] = []
    for cell in verdict.cells:
        ours = replace(scores.get(cell.metric, cell.slice), low=None, high=None)
        other = replace(scores.get(source.other_rule or "", cell.slice), low=None, high=None)
        difference = Metric("difference", cell.slice, cell.difference)
        if cell.difference is not None and cell.error:
            difference = replace(
                difference, low=cell.difference - Z * cell.error, high=cell.difference + Z * cell.error
            )
        published = Metric(cell.metric, cell.slice, cell.published)
        outcome = None if cell.outcome == "none" else cell.outcome
        rows.append([headings[cell.title], cell.n or None, ours, published, difference, outcome, other])
    header = ["figure", "n", "ours", "published", "difference", "outcome", source.other_rule or ""]
    caption = _caption(source, verdict.row, registry)
    return without_empty_columns(Table(caption, header, rows, name="against_published"))


def _plot(verdict: Verdict, scores: Scores, source: Source, notices: Sequence[Notice]) -> list[Block]:
    """Only figures that were judged, so that no plot sets a run against another on other data."""
    cells = [cell for cell in verdict.cells if cell.outcome != "none"]
    if not cells:
        return []
    series = {
        "ours": [scores.get(cell.metric, cell.slice) for cell in cells],
        "published": [Metric(cell.metric, cell.slice, cell.published) for cell in cells],
    }
    axis = cells[0].metric if len({cell.metric for cell in cells}) == 1 else "value"
    labels, warnings = [cell.title for cell in cells], [notice for notice in notices if notice.level == "caution"]
    return [
        IntervalPlot(f"Ours against {source.name}", axis, labels, series, name="against_published", notices=warnings)
    ]


def _context(source: Source, scores: Scores, registry: Registry) -> list[Block]:
    """No plot: it would set us against other models, on other data."""
    ours = [scores.get(column.metric, column.slice) for column in source.columns]
    if all(metric.value is None for metric in ours):
        return []
    rows: list[list[Cell]] = [["ours", *ours]]
    if rule := source.other_rule:
        rows.append([f"ours: {registry.label(rule)}", *(scores.get(rule, column.slice) for column in source.columns)])
    rows += [[name, *values] for name, values in source.rows.items()]
    header, caption = ["model", *map(source.heading, source.columns)], _caption(source, "context only", registry)
    notices = [Notice("no_verdict", "caution", f"No verdict: {source.context_only}.")] if source.context_only else []
    return [Table(caption, header, rows, name=source.file, notices=notices), small_print(source)]


def _caption(source: Source, what: str, registry: Registry) -> str:
    metrics = {column.metric for column in source.columns}
    return f"{source.name}: {what}" + (f", {registry.label(metrics.pop())}" if len(metrics) == 1 else "")
