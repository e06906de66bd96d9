"""Our figures beside the published ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.errors import suggest
from harness.published.ranking import Ranking, by_condition, model_blocks, ranking_of
from harness.published.summary import beside, judgement, placing, tally, withholding
from harness.published.tables import Source, sources_for, unknown_row
from harness.published.verdicts import Cell, Comparison, all_one_side, compare
from harness.reporting.document import (
    UNDEFINED,
    Block,
    Bullets,
    Finding,
    IntervalPlot,
    Section,
    Table,
    figure,
    value_of,
    with_interval,
)
from harness.scoring.metrics import Metric, Scores
from harness.store.manifest import Manifest

FEW_ROWS = 8  # a table of context that is longer than this stands among the details


@dataclass(frozen=True)
class Standing(Finding):
    """Where a run stands against what is published."""

    judged: bool = False
    surprising: Sequence[str] = ()  # the metrics on which it is far from its own model's row


def against_published(manifest: Manifest, scores: Scores) -> tuple[Standing | None, list[Section]]:
    """The verdict, and the sections that back it. Neither exists where nothing is published."""
    sources = sources_for(manifest.config, (metric.slice for metric in scores.metrics))
    if not sources:
        return None, []
    name, ranking = manifest.config["model"].get("published_as"), ranking_of(manifest, scores, sources)
    rows = (compare(manifest, scores, source, row) for source in sources if (row := source.row_named(name)))
    best = next(rows, None)  # the most authoritative row, whatever it says
    # A rank among the paper's own models says more than another source's row for another experiment.
    elsewhere = best and ranking and not best.source.ranked and best.source is not sources[0]
    own = None if best and elsewhere and any(deviation.obstacle for deviation in best.deviations) else best
    blocks = _side_by_side(own, scores, manifest) if own else []
    rest = [source for source in sources if not (source.two_way or (ranking and source.label))]
    rest = [source for source in rest if not own or source is not own.source or len(source.rows) > 1]
    if not own and not ranking and len(rest[0].rows) <= FEW_ROWS and _same_data(manifest, rest[0]):
        blocks = _context(rest.pop(0), scores)
    sections = [
        Section("Against the published figures", blocks),
        Section("Among the published models", _among(ranking, scores, sources, own) if ranking else []),
        Section("Published context", [block for source in rest for block in _context(source, scores)], detail=True),
    ]
    if own:
        standing = _against_own_row(own, scores, manifest)
    else:
        standing = _without_own_row(manifest, scores, sources, best, ranking)
    if manifest.config["published"]:  # what of the user's own table was ignored, or guessed at
        remarks = [text for text in sources[0].caveats if not any(text in other.caveats for other in sources[1:])]
        standing = replace(standing, notes=[*standing.notes, *remarks])
    return standing, [section for section in sections if section.blocks]


def _against_own_row(comparison: Comparison, scores: Scores, manifest: Manifest) -> Standing:
    source, tolerance = comparison.source, manifest.config["verdict"]["tolerance"]
    cells = [cell for cell in comparison.cells if cell.gap.value is not None]
    comparable = bool(cells) and not source.context_only
    notes = [*([tally(comparison, tolerance)] if comparison.judged else []), *_deviations(comparison)] * comparable
    by_rule = zip(*(cell.by_rule or [cell] for cell in cells * comparable if cell.column.judged), strict=True)
    far = [cell for own in by_rule for cell in own if cell.beyond(tolerance) or all_one_side(own, tolerance)]
    return Standing(
        [judgement(comparison, tolerance)],
        [*notes, *_lacking(comparison, scores)],
        _by_cell(comparison, cells) if comparable else None,
        judged=comparison.judged,
        surprising=[cell.ours.name for cell in far] * _same_data(manifest, source),
    )


def _without_own_row(
    manifest: Manifest, scores: Scores, sources: Sequence[Source], best: Comparison | None, ranking: Ranking | None
) -> Standing:
    if not _same_data(manifest, sources[0]):
        return Standing([f"No verdict: this run has other data than {sources[0].name}."])
    reason = withholding(manifest, best) if best else f"No verdict: {unknown_row(manifest.config, sources)}."
    shown = placing(ranking) if ranking else beside(sources[0], scores)
    return Standing([*filter(None, [shown]), reason], table=ranking.table() if ranking else None)


def _same_data(manifest: Manifest, source: Source) -> bool:
    return bool(manifest.config["dataset"]["name"] == source.datasets[0])


def _among(ranking: Ranking, scores: Scores, sources: Sequence[Source], own: Comparison | None) -> list[Block]:
    listed = [source for source in sources if source.label]
    return [
        placing(ranking),
        *model_blocks(ranking, scores, listed),
        *by_condition(scores, sources),
        *(small_print(source) for source in listed if not own or source is not own.source),
    ]


def _by_cell(comparison: Comparison, cells: Sequence[Cell]) -> Table:
    """The comparison turned on its side, which fits any terminal."""
    source, rows = comparison.source, []
    rule = source.other_rule if any(cell.by_rule[1].ours.n for cell in cells if cell.by_rule) else None
    for cell in cells:
        ours = [with_interval(cell.ours), figure(cell.published), figure(cell.gap.value, signed=True)]
        other = [value_of(cell.by_rule[1].ours)] if rule else []
        verdict = [cell.verdict or UNDEFINED] * comparison.judged
        rows.append([cell.column.title + f" ({cell.column.note})" * bool(cell.column.note), *ours, *other, *verdict])
    header = [
        "",
        "ours",
        "published",
        "difference",
        *[f"ours by {rule}"] * bool(rule),
        *["verdict"] * comparison.judged,
    ]
    return Table(_caption(source, comparison.row), header, rows)


def _deviations(comparison: Comparison) -> list[Block]:
    texts = [deviation.text for deviation in comparison.deviations]
    return [Bullets("This run deviates from the source's in:", texts)] if texts else []


def _side_by_side(comparison: Comparison, scores: Scores, manifest: Manifest) -> list[Block]:
    source, cells = comparison.source, comparison.cells
    if all(cell.ours.value is None for cell in cells):
        return []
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
    series = {
        "ours": [cell.ours for cell in cells],
        "published": [Metric(cell.column.metric, cell.column.slice, cell.published) for cell in cells],
    }
    return [
        *(_deviations(comparison) or ["No deviation from the source's run is known."]),
        Table(_caption(source, comparison.row), _header(source), rows, name="against_published"),
        *other,
        *(_plot(source, scores, series) if _same_data(manifest, source) else []),
        *_exchanged(comparison),
        small_print(source),
    ]


def _cell_rows(cells: Sequence[Cell], comparison: Comparison) -> list[list[str]]:
    rows = [
        *_our_rows([cell.ours for cell in cells]),
        ["published", *(figure(cell.published) for cell in cells)],
        ["difference", *(figure(cell.gap.value, signed=True) for cell in cells)],
    ]
    if comparison.judged:
        if comparison.source.sizes or comparison.source.reading_error:
            rows += _ends([cell.gap for cell in cells])
        rows.append(["verdict", *(cell.verdict or UNDEFINED for cell in cells)])
    return rows


def _context(source: Source, scores: Scores) -> list[Block]:
    """No plot: it would set us against other models, on other data."""
    ours = [scores.get(column.metric, column.slice) for column in source.columns]
    if all(metric.value is None for metric in ours):
        return []
    rows = _our_rows(ours)
    if rule := source.other_rule:
        rows.append([f"ours by {rule}", *(value_of(scores.get(rule, column.slice)) for column in source.columns)])
    rows += [[name, *map(figure, values)] for name, values in source.rows.items()]
    return [Table(_caption(source, "context only"), _header(source), rows, name=source.file), small_print(source)]


def _our_rows(ours: Sequence[Metric]) -> list[list[str]]:
    return [["ours", *map(value_of, ours)], *_ends(ours)]


def _ends(metrics: Sequence[Metric]) -> list[list[str]]:
    return [["95% from", *(figure(m.low) for m in metrics)], ["95% to", *(figure(m.high) for m in metrics)]]


def _caption(source: Source, what: str) -> str:
    metrics = {column.metric for column in source.columns}
    return f"{source.name}: {what}" + (f" ({metrics.pop()})" if len(metrics) == 1 else "")


def _header(source: Source) -> list[str]:
    return ["", *map(source.heading, source.columns)]


def _plot(source: Source, scores: Scores, series: dict[str, list[Metric]]) -> list[Block]:
    """Only the rates, which can share an axis."""
    places = [place for place, column in enumerate(source.columns) if column.judged]
    if not any(series["ours"][place].value is not None for place in places):
        return []
    metrics = sorted({source.columns[place].metric for place in places})
    chance = scores.get("chance").value if all(metric.startswith("accuracy") for metric in metrics) else None
    labels = [source.heading(source.columns[place]) for place in places]
    points = {name: [row[place] for place in places] for name, row in series.items()}
    axis = metrics[0] if len(metrics) == 1 else "value"
    line = ("chance", chance) if chance else None
    return [IntervalPlot(f"Ours against {source.name}", axis, labels, points, line, name="against_published")]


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
