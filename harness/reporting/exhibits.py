"""A report's tables and plots one by one, each with the name and the notes that it needs to travel alone."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count

from harness.reporting.document import (
    CAUTION,
    INCOMPLETE,
    KEY,
    UNDEFINED,
    Block,
    Bullets,
    HeatMap,
    IntervalPlot,
    Plot,
    RadarPlot,
    Report,
    ScatterPlot,
    Table,
    figure,
    with_interval,
)
from harness.reporting.spreadsheet import csv_line

_NUMBER = r"[-+]?\d+(?:,\d{3})*(?:\.\d+)?"
FIGURE = re.compile(
    rf"(?P<value>{_NUMBER})(?: \[(?P<low>{_NUMBER}), (?P<high>{_NUMBER})\]| ± (?P<spread>{_NUMBER}))?"
    r"(?P<marks>(?: ?[†‡*]| \(INCOMPLETE\))*)"
)
_FOOTNOTE = ("* ", "‡ ")


@dataclass(frozen=True)
class Exhibit:
    name: str  # of its files, and the same for every run of a benchmark
    section: str
    block: Table | Plot
    table: Table  # the block, or the figures that it plots
    notes: Sequence[str]  # each starts with the mark that it explains, but for that of an incomplete run
    key: Sequence[str]  # what its terms mean


def exhibits(report: Report) -> list[Exhibit]:
    found: dict[str, Exhibit] = {}
    keys = [b for section in report.sections for b in section.blocks if isinstance(b, Bullets) and b.lead == KEY]
    for section in report.sections:
        footnotes = [text for text in _texts(section.blocks) if text.startswith(_FOOTNOTE)]
        footnotes += [f"{CAUTION} {caution}" for caution in report.cautions]
        for block in section.blocks:
            if isinstance(block, str | Bullets):
                continue
            table = _rectangular(block) if isinstance(block, Table) else _plotted(block)
            cells = "".join(cell for row in (table.header, *table.rows) for cell in row)
            notes = [f"{INCOMPLETE}."] * (INCOMPLETE in block.caption)
            notes += [note for note in dict.fromkeys(footnotes) if note[0] in cells]
            words = _slug(block.name or re.split(r"[.:;] | \(", block.caption)[0]) or _slug(section.title)
            stem = "-".join(filter(None, ["table" if isinstance(block, Table) else "plot", words]))
            name = next(name for n in count(1) if (name := stem + f"-{n}" * (n > 1)) not in found)
            found[name] = Exhibit(name, section.title, block, table, notes, _defining(table, _texts(keys)))
    return list(found.values())


def render_csv(exhibit: Exhibit) -> str:
    """One rectangle, whose figures are plain numbers: the ends of intervals and the marks get columns of their own."""
    table, columns = exhibit.table, []
    for place, title in enumerate(table.header):
        cells = [row[place] for row in table.rows]
        figures = [FIGURE.fullmatch(cell) if place else None for cell in cells]
        values = [
            found["value"].replace(",", "").lstrip("+") if found else "" if cell == UNDEFINED else cell
            for cell, found in zip(cells, figures, strict=True)
        ]
        columns.append([title or "row", *values])
        for part in ("low", "high", "spread", "marks"):
            if any(parts := [((found and found[part]) or "").strip() for found in figures]):
                columns.append([f"{title} {part}".strip(), *parts])
    if exhibit.notes:
        rows = ["".join([*table.header, *row]) for row in table.rows]
        notes = [" ".join(n for n in exhibit.notes if n[0] in row or n.startswith(INCOMPLETE)) for row in rows]
        columns.append(["notes", *notes])
    return "\ufeff" + "".join(map(csv_line, zip(*columns, strict=True)))  # Excel needs the mark to read UTF-8


def _rectangular(table: Table) -> Table:
    """A user's own benchmark may leave rows short."""
    width = max(1, *map(len, [table.header, *table.rows]))
    header, *rows = ([*row, *[""] * (width - len(row))] for row in (table.header, *table.rows))
    return replace(table, header=header, rows=rows)


def _plotted(plot: Plot) -> Table:
    match plot:
        case IntervalPlot() | RadarPlot():
            header = [*plot.series]
            rows = [
                [label, *map(with_interval, row)]
                for label, *row in zip(plot.labels, *plot.series.values(), strict=True)
            ]
        case ScatterPlot():
            header = [plot.x_axis, plot.y_axis]
            rows = [[label, *map(with_interval, point)] for label, point in plot.points.items()]
        case HeatMap():
            header = [*plot.columns]
            rows = [
                [
                    row,
                    *(figure(v) + CAUTION * ((row, c) in plot.cautioned) for c, v in zip(header, values, strict=True)),
                ]
                for row, values in zip(plot.rows, plot.values, strict=True)
            ]
    return Table(plot.caption, ["", *header], rows)


def _defining(table: Table, key: Iterable[str]) -> list[str]:
    """Of the definitions, each "term: meaning", those of this table's terms. A report gives each only once."""
    labels = "\n".join([*table.header, *(row[0] for row in table.rows), *re.findall(r"\w+_\w+", table.caption)])
    return [one for one in dict.fromkeys(key) if re.search(rf"(?<!\w){re.escape(one.split(': ')[0])}(?!\w)", labels)]


def _texts(blocks: Sequence[Block]) -> Iterator[str]:
    for block in blocks:
        yield from [block] if isinstance(block, str) else block.points if isinstance(block, Bullets) else []


def _slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", re.sub("['’]", "", text).replace("×", " x ")).encode("ascii", "ignore")
    words = "-".join(re.findall("[a-z0-9]+", plain.decode().lower()))
    return words if len(words) <= 60 else words[:61].rsplit("-", 1)[0]
