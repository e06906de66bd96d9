"""Runs side by side, as a report or as CSV."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import takewhile

from harness.analysis.compare.comparison import Entry, SideBySide
from harness.analysis.compare.pairing import Pair
from harness.config import differences
from harness.errors import some
from harness.published.sections import small_print
from harness.reporting.document import (
    CAUTION,
    Block,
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
from harness.reporting.spreadsheet import csv_line

LONGEST_VALUE = 45  # characters of a manifest's value


def as_report(table: SideBySide, *, intervals: bool = False) -> Report:
    metrics = {column.metric for column in table.columns}
    sources = {row.source.name: row.source for row in table.published}.values()
    swapped = {title for source in sources for title in source.swapped}
    rows = []
    for entry in table.entries:
        ours = [entry.scores.get(column.metric, column.slice) for column in table.columns]
        rows.append([_label(entry), *(with_interval(m) if intervals else value_of(m) for m in ours)])
    rows += [[f"{row.name} ({row.source.name})", *map(figure, row.values)] for row in table.published]
    header = ["run", *(column.title + "*" * (column.title in swapped) for column in table.columns)]
    main = Table(metrics.pop() if len(metrics) == 1 else "Figures", header, rows)
    sections = [Section("Side by side", [main, *cautions(table), *map(small_print, sources)])]
    if isinstance(table.paired, Pair):
        sections.append(_paired(table, table.paired))
    sections += table.own_sections if table.complete else map(marked_incomplete, table.own_sections)
    if len(table.entries) == 2:
        sections.append(Section("Manifest keys that differ", [_manifest_keys(*table.entries)]))
    return Report(f"Comparison of {some([entry.name for entry in table.entries])}", sections)


def as_csv(table: SideBySide) -> str:
    """One rectangle of numbers: each column with the ends of its interval, and a pair's difference as further rows."""
    rows: list[tuple[str, str, list[float | None]]] = []
    for entry in table.entries:
        ours = [entry.scores.get(column.metric, column.slice) for column in table.columns]
        rows.append((_label(entry), "run", [end for m in ours for end in (m.value, m.low, m.high)]))
    for row in table.published:
        rows.append((row.name, row.source.name, [end for value in row.values for end in (value, None, None)]))
    if isinstance(table.paired, Pair):
        gaps = table.paired.differences(table.tested)[-len(table.columns) :]  # the same family as in the report
        rows += [
            ("first minus second", "paired", [end for gap in gaps for end in (gap.value, gap.low, gap.high)]),
            ("p", "paired", [end for gap in gaps for end in (gap.p, None, None)]),
            ("p corrected", "paired", [end for gap in gaps for end in (gap.p_corrected, None, None)]),
        ]
    names = [f"{c.metric}: {slice_name(c.slice)}" if c.slice else c.metric for c in table.columns]
    counts = Counter(names)
    names = [f"{name} ({c.title})" if counts[name] > 1 else name for name, c in zip(names, table.columns, strict=True)]
    header = ["run", "source", *(name + end for name in names for end in ("", " low", " high"))]
    body = [[name, source, *("" if v is None else f"{v:z.6g}" for v in values)] for name, source, values in rows]
    return "".join(csv_line(row, "\n") for row in (header, *body))


def cautions(table: SideBySide) -> Iterator[str]:
    """What a reader must know before setting one row against another."""
    first = table.entries[0]
    items = first.manifest.identity.get("items")
    if others := [entry.name for entry in table.entries if entry.manifest.identity.get("items") != items]:
        yield f"Not on the same items as {first.name}: {some(others, 20)}."
    if isinstance(table.paired, str):
        yield f"{table.paired} Every figure is on its run's own items."
    for entry in table.entries:
        yield from (f"{CAUTION} {entry.name}: {caution.text}" for caution in entry.scores.cautions)
    for note in dict.fromkeys(note for entry in table.entries for note in entry.manifest.notes):
        about = [entry.name for entry in table.entries if note in entry.manifest.notes]
        yield note if len(about) == len(table.entries) else f"{some(about)}: {note}"
    if table.published:
        yield "Published rows are context here: a run's own report lists its deviations and gives the verdict."


def _label(entry: Entry) -> str:
    return entry.name if entry.scores.complete else f"{entry.name} (INCOMPLETE)"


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
    return Section("Paired difference", [*pair.notes, Table(caption, header, rows), method])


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
