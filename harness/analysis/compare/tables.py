"""Runs side by side, as a report."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import takewhile

from harness.analysis.compare.comparison import SideBySide
from harness.analysis.compare.crossing import two_way
from harness.analysis.compare.leaderboard import headline_of
from harness.analysis.compare.naming import legend
from harness.analysis.compare.pairing import Pair
from harness.analysis.compare.rows import POOLING, Entry, Row, alone, rows_of
from harness.config import differences
from harness.errors import some
from harness.published.sections import small_print
from harness.reporting.document import (
    CAUTION,
    KEY,
    Block,
    Bullets,
    Direction,
    IntervalPlot,
    RadarPlot,
    Report,
    Section,
    Table,
    figure,
    marked_incomplete,
    p_value,
    slice_name,
    value_of,
    with_interval,
)
from harness.scoring.metrics import Metric

LONGEST_VALUE = 45  # characters of a manifest's value
MOST_SERIES = 6  # in a plot


def as_report(table: SideBySide, *, intervals: bool = False) -> Report:
    rows = rows_of(table.entries)
    pooled = len(rows) < len(table.entries)
    if table.leaderboard:
        title, blocks = "Leaderboard", table.leaderboard.blocks(intervals=intervals)
    elif table.crossed:
        title, blocks = "Side by side", [*two_way(table.crossed, table.columns, rows, table.published, intervals)]
    else:
        title, blocks = "Side by side", [_main_table(table, rows, intervals), *_plots(table, rows)]
    sections = [Section(title, [*blocks, *[POOLING] * pooled, *cautions(table), *_small_print(table)])]
    if isinstance(table.paired, Pair):
        sections.append(_paired(table, table.paired))
    sections += table.own_sections if table.complete else map(marked_incomplete, table.own_sections)
    if len(table.entries) == 2 and not table.leaderboard:
        sections.append(Section("Manifest keys that differ", [_manifest_keys(*table.entries)]))
    if len(table.entries) > 1:
        numbered = legend([entry.manifest for entry in table.entries], [entry.label for entry in table.entries])
        blocks = [_runs(table), *([Bullets(KEY, numbered)] if numbered else [])]
        sections.append(Section("The runs", blocks, detail=not (pooled or numbered)))
    names = table.leaderboard.rows if table.leaderboard else [row.name for row in rows]
    return Report(f"Comparison of {some(names)}", sections, cautions=list(_marked(table)))


def cautions(table: SideBySide) -> Iterator[str]:
    """What a reader must know before setting one row against another."""
    firsts: dict[str, Entry] = {}
    others = defaultdict(list)
    for entry in table.entries:
        first = firsts.setdefault(entry.label.benchmark if table.leaderboard else "", entry)
        if entry.manifest.identity.get("items") != first.manifest.identity.get("items"):
            others[first.name].append(entry.name)
    yield from (f"Not on the same items as {name}: {some(own, 20)}." for name, own in others.items())
    if isinstance(table.paired, str):
        yield f"{table.paired} Every figure is on its run's own items."
    yield from (f"{CAUTION} {text}" for text in _marked(table))
    for note in dict.fromkeys(note for entry in table.entries for note in entry.manifest.notes):
        about = [entry.name for entry in table.entries if note in entry.manifest.notes]
        yield note if len(about) == len(table.entries) else f"{some(about)}: {note}"
    if table.published:
        yield "Published rows are context here: a run's own report lists its deviations and gives the verdict."


def _marked(table: SideBySide) -> Iterator[str]:
    """Each run's cautions. A leaderboard has only those on its own figures."""
    for entry in table.entries:
        for caution in entry.scores.cautions:
            if not table.leaderboard or caution.kind in headline_of(entry).cautions:
                yield f"{entry.name}: {caution.text}"


def _small_print(table: SideBySide) -> Iterator[Bullets]:
    """Each citation and each caveat once."""
    leads: dict[str, str] = {}
    prints = [small_print(row.source) for row in table.published]
    for own in prints:
        leads = dict.fromkeys(own.points, own.lead) | leads
    for lead in dict.fromkeys(own.lead for own in prints):
        points = (point for own in prints for point in own.points if leads[point] == lead)
        yield Bullets(lead, list(dict.fromkeys(points)))


def _main_table(table: SideBySide, rows: Sequence[Row], intervals: bool) -> Table:
    headings = {(own.title, row.source.heading(own)) for row in table.published for own in row.source.columns}
    titles = [max([c.title, *(text for title, text in headings if title == c.title)], key=len) for c in table.columns]
    lines = [[row.label, *(row.at(column).text(intervals) for column in table.columns)] for row in rows]
    lines += [[row.label, *map(figure, row.values)] for row in table.published]
    directions = {own.metric.name: own.better for entry in table.entries if (own := entry.headline)}
    better: dict[str, Direction] = {}
    for title, column in zip(titles, table.columns, strict=True):
        if direction := "higher" if column.metric.startswith("accuracy") else directions.get(column.metric):
            better[title] = direction
    return Table(f"{_subject(table)}, by run", ["run", *titles], lines, better, name="side-by-side")


def _plots(table: SideBySide, rows: Sequence[Row]) -> Iterator[Block]:
    """Where the columns are slices of one metric, and so share an axis. Our rows come first."""
    places = [place for place, column in enumerate(table.columns) if column.slice]
    if not places or len({table.columns[place].metric for place in places}) > 1:
        return
    metric, labels = table.columns[places[0]].metric, [table.columns[place].title for place in places]
    series = {row.label: [row.at(table.columns[place]).mean for place in places] for row in rows}
    for row in table.published[: max(MOST_SERIES - len(rows), 0)]:
        series[row.label] = [Metric(metric, {}, row.values[place]) for place in places]
    yield IntervalPlot(f"{metric} by run, with 95% intervals", metric, labels, series, name="side-by-side")
    if len(places) > 2 and len(series) <= MOST_SERIES and metric.startswith("accuracy"):
        yield RadarPlot(f"{metric} by run", metric, labels, series, name="radar")


def _subject(table: SideBySide) -> str:
    metrics = {column.metric for column in table.columns}
    return metrics.pop() if len(metrics) == 1 else "Each figure"


def _runs(table: SideBySide) -> Table:
    lines = [
        [
            _label(entry),
            entry.headline.title if entry.headline else "",
            with_interval(headline_of(entry)),
            str(entry.folder),
        ]
        for entry in table.entries
    ]
    return Table("Each run by itself", ["run", "headline figure", "value", "folder"], lines, name="runs")


def _label(entry: Entry) -> str:
    return alone(entry).label


def _paired(table: SideBySide, pair: Pair) -> Section:
    rows = []
    for column, gap in zip(table.tested, pair.differences(table.tested), strict=True):
        first, second = (scores.get(column.metric, column.slice) for scores in (pair.first, pair.second))
        figures = [value_of(first), value_of(second), with_interval(gap, signed=True)]
        tests = [p_value(gap.p), p_value(gap.p_corrected)]
        rows.append([column.metric, slice_name(column.slice), f"{first.n:,}", *figures, *tests])
    header = ["metric", "slice", "n", "first", "second", "difference", "p", "p corrected"]
    method = "The 95% intervals are clustered by image or person. Holm's correction is over this table's rows."
    caption = " minus ".join(map(_label, table.entries))
    return Section("Paired difference", [*pair.notes, Table(caption, header, rows, name="paired-difference"), method])


def _manifest_keys(first: Entry, second: Entry) -> Block:
    found = differences(asdict(first.manifest), asdict(second.manifest))
    rows = [
        [key, *_contrasted(*values)]
        for key, values in found.items()
        if key != "config.run_dir"
        and not key.startswith(("planned_by_slice.", "available_by_slice."))
        and not (key.startswith("identity.") and found.get(key.replace("identity.", "config.", 1)) == values)
    ]
    return Table("From each run's manifest.json", ["key", _label(first), _label(second)], rows) if rows else "None."


def _contrasted(*values: object) -> list[str]:
    """Long values are cut to the place where they part."""
    texts = [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values]
    alike = sum(1 for _ in takewhile(lambda both: both[0] == both[1], zip(*texts, strict=False)))
    start = max(alike - 10, 0) if max(map(len, texts)) > LONGEST_VALUE else 0
    end = start + LONGEST_VALUE
    return ["…" * (start > 0) + text[start:end] + "…" * (len(text) > end) for text in texts]
