"""Runs side by side, as a report and as one table of all their figures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from itertools import takewhile

from harness.analysis.compare.columns import filled, key_of
from harness.analysis.compare.comparison import Row, SideBySide, mean_of
from harness.analysis.compare.naming import as_text, differing_keys
from harness.analysis.compare.pairing import Pair
from harness.config import flatten
from harness.errors import some
from harness.published.sections import small_print
from harness.published.tables import Column
from harness.reporting.document import (
    Block,
    Bullets,
    Cell,
    Finding,
    HeatMap,
    IntervalPlot,
    Label,
    Plot,
    PValue,
    RadarPlot,
    Report,
    Section,
    Subject,
    Table,
    marked_incomplete,
)
from harness.reporting.gate import gated
from harness.reporting.sheets import printed, sheet_of
from harness.scoring.metrics import Metric, Notice, Slice
from harness.scoring.registry import SHARE

LONGEST_VALUE = 45  # characters of a manifest's value
MOST_SERIES = 6  # in a plot
POOLING = "Pooled runs show their mean ± their standard deviation, which is no interval: it leaves out sampling error."
CONTEXT = "Published rows are context here: each run's own report gives its verdict and its deviations."


def as_report(study: SideBySide, *, intervals: bool = False) -> Report:
    if not study.columns:
        blocks: list[Block] = [leaderboard(study)]
    elif study.crossed:
        blocks = [*two_way(study)]
    else:
        blocks = [runs_table(study, study.columns), *plots(study)]
    if study.paper:
        blocks.append(replace(runs_table(study, study.paper), name="beside-published"))
    blocks[:0] = [block for block in study.overview if not isinstance(block, str)]
    notices = list(_notices(study))
    for place, block in enumerate(blocks):
        if isinstance(block, Table):
            blocks[place] = replace(block, intervals=intervals, notices=[*notices, *block.notices])
        elif isinstance(block, Plot):
            blocks[place] = replace(block, notices=[notice for notice in notices if notice.level == "caution"])
    main = next(block for block in blocks if isinstance(block, Table))
    notes = [*sheet_of(main, study.registry).notices, *_notes(study)]
    if isinstance(study.paired, Pair):
        notes += study.paired.notices
    notes.sort(key=lambda notice: notice.level == "note")
    overview = [block for block in study.overview if isinstance(block, str)]
    finding = Finding([*_gap_by_run(study), *_difference(study), *overview, *_what_differs(study)], notes, main)

    sections = [Section("Side by side", [*finding.sentences, *notes, *blocks, *_small_print(study)])]
    if isinstance(study.paired, Pair):
        sections.append(_paired(study, study.paired))
    sections += study.sections if study.complete else map(marked_incomplete, study.sections)
    if len(study.entries) > 1:
        sections.append(Section("The runs", [_each_run(study), *_manifest_keys(study)], detail=True))
    names = dict.fromkeys(entry.label.row for entry in study.entries)
    report = Report(f"Comparison of {some(list(names))}", sections, study.real_people, finding, study.registry)
    return gated(report, *(entry.run for entry in study.entries))


def runs_table(study: SideBySide, columns: Sequence[Column]) -> Table:
    """A row for each run or pool, and then the published rows."""
    published, registry = study.published(columns), study.registry
    headings = {column.title: row.source.heading(column) for row in published for column in row.source.columns}
    titles = [headings.get(column.title, column.title) for column in columns]
    rows: list[list[Cell]] = [[row.label, *(_cell(row, column) for column in columns)] for row in study.rows]
    rows += [[row.label, *row.values] for row in published]
    headlines = {entry.headline.metric.name: entry.headline.better for entry in study.entries}
    directions = [registry[column.metric].better or headlines.get(column.metric) for column in columns]
    better = {title: direction for title, direction in zip(titles, directions, strict=True) if direction}
    names = {column.metric for column in columns}
    caption = f"{registry.title(*names) if len(names) == 1 else 'Each figure'}, by run"
    notices = [Notice("context", "note", CONTEXT)] if published else []
    for swapped in dict.fromkeys(" and ".join(row.source.swapped) for row in published):
        if swapped and any(column.title in row.source.swapped for column in columns for row in published):
            notices.append(
                Notice("swapped", "note", f"* {swapped} may be swapped in the source, and stand as printed.")
            )
    return Table(caption, ["run", *titles], rows, better, name="side-by-side", notices=notices)


def _cell(row: Row, column: Column) -> Cell:
    return row.at(column) if len(row.entries) > 1 else row.at(column).metric


def plots(study: SideBySide) -> Iterator[Block]:
    """Where the columns are slices of one metric, and so share an axis. Our rows come first."""
    columns = [column for column in study.columns if column.slice]
    if len({column.metric for column in columns}) != 1:
        return
    info, labels = study.registry[columns[0].metric], [column.title for column in columns]
    series = {row.label: [row.at(column).metric for column in columns] for row in study.rows}
    for row in study.published(columns)[: max(MOST_SERIES - len(series), 0)]:
        series[row.label] = [Metric(info.name, {}, value) for value in row.values]
    caption = f"{study.registry.title(info.name)} by run"
    yield IntervalPlot(caption, info.name, labels, series, name="side-by-side")
    if len(columns) > 2 and len(series) <= MOST_SERIES and (info.unit, info.better) == (SHARE, "higher"):
        yield RadarPlot(caption, info.name, labels, series, name="radar")


def leaderboard(study: SideBySide) -> Table:
    """A row a model, and a column for each benchmark's headline figure."""
    figures, better, unfinished = defaultdict(list), {}, set()
    for entry in study.entries:
        title = f"{entry.label.benchmark}: {entry.headline.title}"
        figures[entry.label.row, title].append(entry.headline.metric)
        if entry.headline.better:
            better[title] = entry.headline.better
        if not entry.scores.complete:
            unfinished.add(entry.label.row)
    names, titles = (list(dict.fromkeys(keys)) for keys in zip(*figures, strict=True))
    rows: list[list[Cell]] = [
        [f"{name} (INCOMPLETE)" if name in unfinished else name, *(mean_of(figures[name, title]) for title in titles)]
        for name in names
    ]
    return Table("Each benchmark's headline figure, by model", ["model", *titles], rows, better, name="leaderboard")


def two_way(study: SideBySide) -> Iterator[Block]:
    """For each metric, a table with a line for each run and published row under each value, and each run's heat map."""
    down, across = study.crossed
    for name in dict.fromkeys(column.metric for column in study.columns):
        columns = [column for column in study.columns if column.metric == name]
        keys = [(column.slice.get(down), column.slice.get(across)) for column in columns]
        sides, tops = ([*dict.fromkeys(key[end] for key in keys if key[end]), None] for end in (0, 1))
        cells = {row.label: dict(zip(keys, (_cell(row, c) for c in columns), strict=True)) for row in study.rows}
        # One paper may print a model's margins in one table, and its cells in another.
        labels: dict[tuple[str, str], str] = {}
        for published in study.published(columns):
            values = {key: value for key, value in zip(keys, published.values, strict=True) if value is not None}
            label = labels.setdefault((published.name, published.source.citation), published.label)
            cells.setdefault(published.label if values.keys() & cells.get(label, {}) else label, {}).update(values)
        rows: list[list[Cell]] = [
            [_margin(down, side), label, *(figures.get((side, top)) for top in tops)]
            for side in sides
            for label, figures in cells.items()
            if any((side, top) in figures for top in tops)
        ]
        header: list[Label] = [down, "run", *(_margin(across, top) for top in tops)]
        caption = f"{study.registry.title(name)} by {study.registry.label(down)} and {study.registry.label(across)}"
        stem = f"{name}-by-{down}-and-{across}"
        yield Table(caption, header, rows, name=stem)
        lines, places = [_margin(down, side) for side in sides[:-1]], [_margin(across, top) for top in tops[:-1]]
        for row in study.rows:
            means = [[row.at(Column("", name, {**line, **place})).metric for place in places] for line in lines]
            if all(0 <= (mean.value or 0) <= 1 for line in means for mean in line):
                yield HeatMap(f"{caption}: {row.label}", lines, places, means, name=f"{stem}-{row.name}")


def _margin(tag: str, value: str | None) -> Slice:
    return {tag: value} if value else {}


def all_figures(study: SideBySide) -> Table:
    """For CSV and pandas: every run by itself, the pools, the published rows and a pair's difference."""
    if not study.columns:
        board = leaderboard(study)
        return Table("", ["run", "source", *board.header[1:]], [[name, "run", *cells] for name, *cells in board.rows])
    columns = [*study.columns, *study.paper]
    alone = [Row(entry.name, [entry]) for entry in study.entries]
    rows: list[list[Cell]] = [
        [row.label, "pooled" if len(row.entries) > 1 else "run", *(_cell(row, column) for column in columns)]
        for row in (*alone, *(row for row in study.rows if len(row.entries) > 1))
    ]
    rows += [[row.name, row.source.name, *row.values] for row in study.published(columns)]
    if isinstance(study.paired, Pair):
        gaps = dict(zip(map(key_of, study.tested), study.differences, strict=True))
        shown = [gaps.get(key_of(column), Metric("", {}, None)) for column in columns]
        rows.append(["first minus second", "paired", *shown])
        rows.append(["p", "paired", *(PValue(gap.p) for gap in shown)])
        rows.append(["p_corrected", "paired", *(PValue(gap.p_corrected) for gap in shown)])
    label, keys, titles = study.registry.label, list(map(key_of, columns)), []
    for c in columns:
        title = f"{label(c.metric)}: {study.registry.slice_label(c.slice)}" if c.slice else label(c.metric)
        titles.append(f"{title} ({c.title})" if keys.count(key_of(c)) > 1 else title)
    return Table("", ["run", "source", *titles], rows)


def _notices(study: SideBySide) -> Iterator[Notice]:
    """What a reader must know before setting one row against another."""
    if unfinished := [entry.name for entry in study.entries if not entry.scores.complete]:
        yield Notice("incomplete", "caution", f"INCOMPLETE: some requests of {some(unfinished)} have no reply.")
    if lacking := [e.name for e in study.entries if study.columns and not filled(study.columns, [e.scores])]:
        remedy = "The report has each run's own headline figure."
        yield Notice("no_figure", "caution", f"These figures are undefined for {some(lacking)}.", remedy)
    peers = defaultdict(list)
    for entry in study.entries:
        peers["" if study.columns else entry.label.benchmark].append(entry)
    for first, *others in peers.values():
        items = first.run.manifest.identity.get("items")
        if apart := [entry.name for entry in others if entry.run.manifest.identity.get("items") != items]:
            yield Notice("other_items", "caution", f"Not on the same items as {first.name}: {some(apart)}.")
    if isinstance(study.paired, Notice) and (study.columns or study.paired.level == "caution"):
        yield study.paired
    if len(study.rows) < len(study.entries):
        yield Notice("pooled", "note", POOLING)


def _notes(study: SideBySide) -> Iterator[Notice]:
    """Those of the manifests, which may name commands, and so stay out of the tables."""
    for note in dict.fromkeys(note for entry in study.entries for note in entry.run.manifest.notes):
        about = [entry.name for entry in study.entries if note in entry.run.manifest.notes]
        yield Notice("data", "note", note if len(about) == len(study.entries) else f"{some(about)}: {note}")


def _what_differs(study: SideBySide) -> list[str]:
    keys = differing_keys([entry.run.manifest for entry in study.entries])
    return [f"The runs differ in: {some(keys, 8)}."] if keys else []


def _gap_by_run(study: SideBySide) -> list[str]:
    """For two runs: did the change between them shrink the gap?"""
    if len(study.entries) != 2 or not (column := study.gap):
        return []
    gaps = [entry.scores.get(column.metric, column.slice) for entry in study.entries]
    sizes = [f"{printed(gap, study.registry)} in {entry.name}" for gap, entry in zip(gaps, study.entries, strict=True)]
    sentence = f"Headline gap ({printed(Subject(gaps[0], named=True), study.registry)}): {' and '.join(sizes)}"
    keys = list(map(key_of, study.tested))
    if isinstance(study.paired, Pair) and (place := keys.index(key_of(column))):  # the first has a sentence of its own
        sentence += f"; the difference is {printed(study.differences[place], study.registry)}"
    return [f"{sentence}."]


def _difference(study: SideBySide) -> list[str]:
    gaps = [gap for gap in study.differences if gap.value is not None]
    if not gaps:
        return []
    first, second = (entry.name for entry in study.entries)
    subject, size = (printed(cell, study.registry) for cell in (Subject(gaps[0], named=True), gaps[0]))
    untested = ", which is not tested" if gaps[0].p_corrected is None else ""
    sentence = f"{first} minus {second}, in {subject}: {size.text}{size.interval}{untested}."
    if tests := [gap for gap in gaps if gap.p_corrected is not None]:
        real = [str(printed(Subject(test, named=True), study.registry)) for test in tests if test.significant]
        which = f" ({some(real, 2)})" if real and not gaps[0].significant else ""
        sentence += f" Significant after correction: {len(real)} of {len(tests)} differences{which}."
    return [sentence]


def _paired(study: SideBySide, pair: Pair) -> Section:
    rows: list[list[Cell]] = []
    for gap in study.differences:
        sides = [replace(one.get(gap.name, gap.slice), low=None, high=None) for one in (pair.first, pair.second)]
        rows.append([gap.name, gap.slice, sides[0].n, *sides, gap, PValue(gap.p), PValue(gap.p_corrected)])
    header = ["metric", "slice", "n", "first", "second", "difference", "p", "p_corrected"]
    caption = " minus ".join(Row(entry.name, [entry]).label for entry in study.entries)
    notices = [*pair.notices, Notice("family", "note", "Holm's correction is over this table's rows.")]
    return Section("Paired difference", [Table(caption, header, rows, name="paired-difference", notices=notices)])


def _small_print(study: SideBySide) -> Iterator[Bullets]:
    """Each citation and each caveat once."""
    points: dict[str, list[str]] = defaultdict(list)
    told: set[str] = set()
    for row in study.published([*study.columns, *study.paper]):
        source = small_print(row.source)
        points[source.lead] += [point for point in source.points if point not in told]
        told.update(source.points)
    return (Bullets(lead, caveats) for lead, caveats in points.items())


def _each_run(study: SideBySide) -> Table:
    rows: list[list[Cell]] = [
        [Row(entry.name, [entry]).label, entry.headline.title, entry.headline.metric, entry.run.folder.resolve().name]
        for entry in study.entries
    ]
    return Table("Each run by itself", ["run", "headline figure", "value", "folder"], rows, name="runs")


def _manifest_keys(study: SideBySide) -> Iterator[Bullets]:
    """Settings are no result, so they are a list, and no table for a paper."""
    manifests = [flatten(asdict(entry.run.manifest)) for entry in study.entries]
    values = {key: [as_text(one.get(key)) for one in manifests] for manifest in manifests for key in manifest}
    points = []
    for key, texts in values.items():
        repeats = key.startswith("identity.") and values.get(key.replace("identity.", "config.", 1)) == texts
        counts = key.startswith(("planned_by_slice.", "available_by_slice."))
        if len(set(texts)) > 1 and not repeats and not counts and key != "config.run_dir":
            points.append(f"{key}: {' | '.join(_contrasted(texts))}")
    if points:
        yield Bullets("Manifest keys that differ, in the order of the runs:", points)


def _contrasted(texts: Sequence[str]) -> Iterator[str]:
    """Long values are cut to the place where they part."""
    alike = list(takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False)))
    start = max(len(alike) - 10, 0) if max(map(len, texts)) > LONGEST_VALUE else 0
    for text in texts:
        end = "…" if len(text) > start + LONGEST_VALUE else ""
        yield ("…" if start else "") + text[start : start + LONGEST_VALUE] + end
