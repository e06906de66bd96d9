"""Our figures beside the published ones."""

import math
from collections import Counter
from collections.abc import Sequence

from harness.errors import suggest
from harness.published.tables import Source, sources_for, unknown_row
from harness.published.verdicts import Cell, Comparison, compare
from harness.reporting.document import UNDEFINED, Block, Bullets, IntervalPlot, Section, Table, figure, value_of
from harness.scoring.metrics import Metric, Scores
from harness.store.manifest import Manifest

FEW_ROWS = 8  # a table of context that is longer than this stays out of the terminal


def against_published(manifest: Manifest, scores: Scores) -> tuple[str | None, list[Section]]:
    """The verdict in a sentence, and the sections that back it. Neither exists where nothing is published."""
    sources = sources_for(manifest.config, (metric.slice for metric in scores.metrics))
    if not sources:
        return None, []
    name = manifest.config["model"].get("published_as")
    found = [compare(manifest, scores, source, row) for source in sources if (row := source.row_named(name))]
    if not found:
        blocks = _context(sources[0], scores, list(sources[0].rows)[:FEW_ROWS])
        verdict, rest = f"No verdict: {unknown_row(manifest.config, sources)}.", sources[1:]
    else:
        best = found[0]  # the most authoritative row, whatever it says
        blocks = _side_by_side(best, scores)
        verdict = _summary(best, scores, manifest.config["verdict"]["tolerance"])
        rest = [source for source in sources if source is not best.source or len(source.rows) > 1]
        if not best.judged and best.source is not sources[0]:  # the paper's own table is what the user came for
            blocks = _context(sources[0], scores, list(sources[0].rows)[:FEW_ROWS]) + blocks
            rest = rest[1:]
    others = [block for source in rest for block in _context(source, scores, list(source.rows))]
    sections = [Section("Against the published figures", blocks), Section("Published context", others, detail=True)]
    return verdict.replace("?.", "?"), [section for section in sections if section.blocks]


def _summary(comparison: Comparison, scores: Scores, tolerance: float) -> str:
    against = f"{comparison.row} in {comparison.source.name}"
    if comparison.judged:
        tally = Counter(cell.verdict for cell in comparison.cells if cell.ours.value is not None)
        counts = f"{tally['matches']} match, {tally['differs']} differ, {tally['inconclusive']} are inconclusive"
        unjudged = f", {tally[None]} cannot be judged" if tally[None] else ""
        if titles := [cell.column.title for cell in comparison.cells if cell.verdict == "depends"]:
            counts += f", {len(titles)} depend{'s' * (len(titles) == 1)} on the scoring rule ({', '.join(titles)})"
        return f"Against {against}, to within {tolerance:g}, of the cells {counts}{unjudged}."
    if not scores.complete:
        return f"No verdict against {against}: the run is incomplete."
    if all(cell.gap.value is None for cell in comparison.cells):
        return f"No verdict against {against}: this run has none of its figures."
    if comparison.source.context_only:
        return f"No verdict against {against}: too little is known of how that was run."
    return f"No verdict against {against}: this run has another prompt or other data, as listed below."


def _side_by_side(comparison: Comparison, scores: Scores) -> list[Block]:
    source, cells = comparison.source, comparison.cells
    rows = _cell_rows([cell.by_rule[0] if cell.by_rule else cell for cell in cells], comparison)
    other: list[Block] = []
    if source.other_rule:
        caption = f"The same under the other scoring rule ({source.other_rule})"
        other.append(Table(caption, _header(source), _cell_rows([cell.by_rule[1] for cell in cells], comparison)))
        points = [
            f"{cell.column.title}: " + ", ".join(f"{each.verdict} by {each.ours.name}" for each in cell.by_rule)
            for cell in cells
            if cell.verdict == "depends"
        ]
        other += [Bullets("The verdict on each of these cells depends on the scoring rule:", points)] if points else []
    deviations = [deviation.text for deviation in comparison.deviations]
    series = {
        "ours": [cell.ours for cell in cells],
        "published": [Metric(cell.column.metric, cell.column.slice, cell.published) for cell in cells],
    }
    return [
        Bullets("This run deviates from the source's in:", deviations)
        if deviations
        else "No deviation from the source's run is known.",
        Table(_caption(source, comparison.row), _header(source), rows),
        *other,
        *_plot(source, scores, series),
        *_exchanged(comparison),
        *_lacking(comparison, scores),
        small_print(source),
    ]


def _cell_rows(cells: Sequence[Cell], comparison: Comparison) -> list[list[str]]:
    rows = [
        *_our_rows([cell.ours for cell in cells]),
        ["published", *(figure(cell.published) for cell in cells)],
        ["difference", *(figure(cell.gap.value, signed=True) for cell in cells)],
    ]
    if comparison.judged:
        if comparison.source.sizes:
            rows += _ends([cell.gap for cell in cells])
        rows.append(["verdict", *(cell.verdict or UNDEFINED for cell in cells)])
    return rows


def _context(source: Source, scores: Scores, names: Sequence[str]) -> list[Block]:
    ours = [scores.get(column.metric, column.slice) for column in source.columns]
    rows = _our_rows(ours)
    if rule := source.other_rule:
        rows.append([f"ours by {rule}", *(value_of(scores.get(rule, column.slice)) for column in source.columns)])
    rows += [[name, *map(figure, source.rows[name])] for name in names]
    series = {"ours": ours} | {name: [Metric(name, {}, value) for value in source.rows[name]] for name in names}
    plot = _plot(source, scores, series) if len(names) <= 2 else []
    return [Table(_caption(source, "context only"), _header(source), rows), *plot, small_print(source)]


def _our_rows(ours: Sequence[Metric]) -> list[list[str]]:
    return [["ours", *map(value_of, ours)], *_ends(ours)]


def _ends(metrics: Sequence[Metric]) -> list[list[str]]:
    return [["95% from", *(figure(m.low) for m in metrics)], ["95% to", *(figure(m.high) for m in metrics)]]


def _caption(source: Source, what: str) -> str:
    metrics = {column.metric for column in source.columns}
    return f"{source.name}: {what}" + (f" ({metrics.pop()})" if len(metrics) == 1 else "")


def _header(source: Source) -> list[str]:
    return ["", *(column.title + "*" * (column.title in source.swapped) for column in source.columns)]


def _plot(source: Source, scores: Scores, series: dict[str, list[Metric]]) -> list[Block]:
    """Only the rates, which can share an axis."""
    places = [place for place, column in enumerate(source.columns) if column.judged]
    if not any(series["ours"][place].value is not None for place in places):
        return []
    metrics = sorted({source.columns[place].metric for place in places})
    chance = scores.get("chance").value if all(metric.startswith("accuracy") for metric in metrics) else None
    labels = [source.columns[place].title for place in places]
    points = {name: [row[place] for place in places] for name, row in series.items()}
    axis = metrics[0] if len(metrics) == 1 else "value"
    return [IntervalPlot(f"Ours against {source.name}", axis, labels, points, ("chance", chance) if chance else None)]


def _exchanged(comparison: Comparison) -> list[Block]:
    pairs = [
        (cell.ours.value, cell.published)
        for cell in comparison.cells
        if cell.column.title in comparison.source.swapped and cell.ours.value is not None and cell.published is not None
    ]
    if len(pairs) != 2:
        return []
    (first, first_published), (second, second_published) = pairs
    printed = math.hypot(first - first_published, second - second_published) / math.sqrt(2)
    exchanged = math.hypot(first - second_published, second - first_published) / math.sqrt(2)
    if exchanged >= printed - 0.0005:
        return []
    return [
        f"Ours fit the two starred columns better exchanged: off by {exchanged:.3f}, against {printed:.3f} as printed."
    ]


def _lacking(comparison: Comparison, scores: Scores) -> list[Block]:
    """The figures of the user's own table that name something which the run does not have."""
    names, points = {metric.name for metric in scores.metrics if metric.n}, []
    for cell in comparison.cells:
        if comparison.source.overrides is None and cell.published is not None and cell.ours.value is None:
            metric = cell.column.metric
            cause = (
                "it is undefined for that slice, or no reply is in it." if metric in names else suggest(metric, names)
            )
            points.append(f"{cell.column.title}: {cause}")
    return [Bullets("This run has no figure for:", points)] if points else []


def small_print(source: Source) -> Bullets:
    swap = [f"* {' and '.join(source.swapped)} may be swapped in the source. They stand as printed."]
    return Bullets(f"Source: {source.citation}", [*(swap if source.swapped else []), *source.caveats])
