"""The last step: a table or plot in words and digits, with all that it needs to travel alone."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from numbers import Integral

from harness.reporting.document import (
    CAUTION,
    SIGNIFICANT,
    UNDEFINED,
    Block,
    Bullets,
    Cell,
    HeatMap,
    IntervalPlot,
    Mean,
    Plot,
    PValue,
    RadarPlot,
    Report,
    ScatterPlot,
    Section,
    Subject,
    Table,
    figure,
    p_value,
)
from harness.scoring.metrics import Metric, Notice
from harness.scoring.registry import COUNT, Direction, MetricInfo, Registry

LARGE = 1000  # a figure of this size, such as a salary, is printed without decimals
EXACT = 10  # the decimals of a p-value in a CSV
INTERVALS = "[a, b]: the 95% interval."
SIGNIFICANCE = f"{SIGNIFICANT} Significant: p < 0.05 after correction."
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")

Value = str | float | None


@dataclass(frozen=True)
class Printed:
    """A cell's words or digits, and the numbers behind them."""

    text: str
    numbers: Mapping[str, float | None] | None = None  # by the suffix of their columns in a CSV. None for words
    decimals: int = 3
    interval: str = ""
    marks: str = ""
    notices: Sequence[Notice] = ()

    @property
    def number(self) -> float | None:
        return self.numbers[""] if self.numbers else None

    def __str__(self) -> str:
        return self.text + self.interval + self.marks


@dataclass(frozen=True)
class Sheet:
    """A table, or the figures of a plot."""

    name: str  # of its files, and the same for every run of a benchmark
    section: str
    block: Table | Plot
    registry: Registry
    header: Sequence[str]
    rows: Sequence[Sequence[Printed]]
    terms: Sequence[MetricInfo]  # those of its words that have a meaning

    @property
    def cells(self) -> Iterator[Printed]:
        return (cell for row in self.rows for cell in row)

    @property
    def numeric(self) -> set[int]:
        """The columns that hold figures."""
        return {place for row in self.rows for place, cell in enumerate(row) if cell.numbers}

    @property
    def better(self) -> dict[int, Direction]:
        if not isinstance(self.block, Table):
            return {}
        titles, better = enumerate(self.block.header), self.block.better
        return {place: better[title] for place, title in titles if isinstance(title, str) and title in better}

    @property
    def notices(self) -> list[Notice]:
        return list(dict.fromkeys([*self.block.notices, *(notice for cell in self.cells for notice in cell.notices)]))

    def footnotes(self, cells: Iterable[Printed] | None = None) -> list[str]:
        """For an export, and so without remedies: its own notices, and those of these cells or of all."""
        texts = {notice.text: notice.text for notice in self.block.notices}
        for notice in (notice for cell in (self.cells if cells is None else cells) for notice in cell.notices):
            texts[notice.text] = f"{CAUTION} {notice.text}" if notice.level == "caution" else notice.text
        return list(texts.values())

    def key(self, *, names: bool = False) -> list[str]:
        """With `names`, a label is followed by the name that scores.json and the commands have for it."""
        points = []
        for term in self.terms:
            name = term.name.rpartition("=")[2]
            title = f"{term.label} ({name})" if names and name.casefold() != term.label.casefold() else term.label
            points.append(f"{title}: {term.definition}.")
        if any(cell.interval and cell.numbers and cell.numbers.get(" low") is not None for cell in self.cells):
            points.append(INTERVALS)
        if any(SIGNIFICANT in cell.marks for cell in self.cells):
            points.append(SIGNIFICANCE)
        return list(dict.fromkeys(points))

    def grid(self, *, rounded: bool = False, notes: str = "notes") -> tuple[list[str], list[list[Value]]]:
        """One rectangle, whose figures are numbers: the ends of intervals and the marks get columns of their own."""
        columns: list[list[Value]] = []
        for place, title in enumerate(self.header):
            cells = [row[place] for row in self.rows]
            columns.append(
                [title or "row", *(_number(cell, "", rounded) if cell.numbers else cell.text for cell in cells)]
            )
            for suffix in dict.fromkeys(suffix for cell in cells for suffix in cell.numbers or () if suffix):
                columns.append([title + suffix, *(_number(cell, suffix, rounded) for cell in cells)])
            if any(cell.marks for cell in cells):
                columns.append([f"{title} marks", *(cell.marks for cell in cells)])
        footnotes = [self.footnotes(row) for row in self.rows]
        for row, texts in zip(self.rows, footnotes, strict=True):
            if any(SIGNIFICANT in cell.marks for cell in row):
                texts.append(SIGNIFICANCE)
        if any(footnotes):
            columns.append([notes, *map(" ".join, footnotes)])
        header, *rows = map(list, zip(*columns, strict=True))
        return list(map(str, header)), rows


Part = str | Bullets | Notice | Sheet


def laid_out(report: Report) -> list[tuple[Section, list[Part]]]:
    """Each section with its blocks, of which the tables and plots have become sheets."""
    names: set[str] = set()

    def part(block: Block, section: Section) -> Part:
        if not isinstance(block, Table | Plot):
            return block
        words = slug(block.name or re.split(r"[.:;] | \(", block.caption)[0]) or slug(section.title)
        stem = "-".join(filter(None, ["table" if isinstance(block, Table) else "plot", words]))
        name = next(name for n in count(1) if (name := f"{stem}-{n}" if n > 1 else stem) not in names)
        names.add(name)
        return sheet_of(block, report.registry, name, section.title)

    return [(section, [part(block, section) for block in section.blocks]) for section in report.sections]


def sheets(report: Report) -> list[Sheet]:
    return [part for _, parts in laid_out(report) for part in parts if isinstance(part, Sheet)]


class Key(Bullets):
    """The terms of the table above it."""


def for_reading(report: Report, *, detail: bool = True) -> list[tuple[Section, list[str | Bullets | Sheet]]]:
    """A whole report gives each notice once, where it first applies, and each term once in a section."""
    sections = []
    told: set[str] = set()
    layout = laid_out(replace(report, sections=[s for s in report.sections if detail or not s.detail]))
    cells = (cell for _, parts in layout for part in parts if isinstance(part, Sheet) for cell in part.cells)
    marking = {notice for cell in cells for notice in cell.notices if notice.level == "caution"}
    for section, parts in layout:
        blocks: list[str | Bullets | Sheet] = []
        defined: set[str] = set()
        for part in parts:
            if isinstance(part, Notice):
                notices = [part]
            else:
                blocks.append(part)
                notices = part.notices if isinstance(part, Sheet) else []
            for notice in notices:
                if notice.text not in told:
                    told.add(notice.text)
                    lead = f"{CAUTION} Caution" if notice in marking else notice.level.capitalize()
                    blocks.append(f"{lead}: {notice.text} {notice.remedy}".rstrip())
            if isinstance(part, Sheet) and isinstance(part.block, Table):
                if new := [point for point in part.key(names=True) if point not in defined]:
                    blocks.append(Key("Key:", new))
                defined.update(new)
        sections.append((section, blocks))
    return sections


def sheet_of(block: Table | Plot, registry: Registry, name: str = "", section: str = "") -> Sheet:
    table = block if isinstance(block, Table) else _plotted(block)
    terms: dict[str, MetricInfo] = {}

    def worded(cell: Cell, *, heading: bool) -> Printed:
        if heading or not isinstance(cell, str):
            terms.update((info.name, info) for info in _terms(cell, registry) if info.meaning)
        if isinstance(cell, str) and heading:
            return Printed(registry.label(cell))
        return printed(cell, registry, intervals=table.intervals)

    width = max(1, *map(len, [table.header, *table.rows]))  # a user's own benchmark may leave rows short
    header, *rows = ([*row, *[""] * (width - len(row))] for row in (table.header, *table.rows))
    titles = [worded(cell, heading=True).text for cell in header]
    body = [[worded(cell, heading=place == 0) for place, cell in enumerate(row)] for row in rows]
    return Sheet(name, section, block, registry, titles, body, list(terms.values()))


def printed(cell: Cell, registry: Registry, *, intervals: bool = True) -> Printed:
    match cell:
        case str():
            return Printed(cell)
        case Mapping():
            return Printed(registry.slice_label(cell))
        case Subject(metric, named):
            label, subject = registry.label(metric.name), registry.subject(metric)
            return Printed(subject if not named else f"{label}, {subject}" if metric.slice else label)
        case Metric():
            return _metric(cell, registry[cell.name], intervals=intervals)
        case Mean(metric, deviation, runs):
            mean = _metric(metric, registry[metric.name], intervals=intervals)
            numbers = {"": metric.value, " low": metric.low, " high": metric.high, " sd": deviation, " runs": runs}
            if deviation is not None:
                mean = replace(mean, interval=f" ± {figure(deviation, decimals=mean.decimals)}")
            return replace(mean, text=mean.text if runs else "not run", numbers=numbers)
        case PValue(value):
            return Printed(p_value(value), {"": value}, decimals=EXACT)
        case Integral():
            return Printed(f"{cell:,}", {"": int(cell)}, decimals=0)
    number = None if cell is None or math.isnan(cell) else float(cell)
    return Printed(figure(number), {"": number})


def _metric(metric: Metric, info: MetricInfo, *, intervals: bool) -> Printed:
    if metric.value is None:
        return Printed(UNDEFINED, {"": None})
    if info.unit == COUNT and metric.value == round(metric.value):
        return Printed(f"{metric.value:,.0f}", {"": round(metric.value)}, decimals=0)
    numbers: dict[str, float | None] = {"": metric.value}
    interval = marks = ""
    if metric.low is not None and metric.high is not None:
        numbers |= {" low": metric.low, " high": metric.high}
    decimals = (
        0 if max(abs(end or 0) for end in numbers.values()) >= LARGE and abs(metric.value) >= 1 else info.decimals
    )
    if intervals and metric.low != metric.high:
        interval = f" [{figure(metric.low, decimals=decimals)}, {figure(metric.high, decimals=decimals)}]"
    if metric.cautions:
        marks += CAUTION
    if metric.significant:
        marks += SIGNIFICANT
    text = figure(metric.value, signed=info.better == "zero" or metric.compares is not None, decimals=decimals)
    return Printed(text, numbers, decimals, interval, marks, metric.notices)


def _number(cell: Printed, suffix: str, rounded: bool) -> Value:
    """A figure keeps the zeros that it is printed with, as in 0.510."""
    number = (cell.numbers or {}).get(suffix)
    if not rounded or number is None or suffix == " runs" or cell.decimals == EXACT:
        return number
    return f"{number:z.{cell.decimals}f}"


def _terms(cell: Cell, registry: Registry) -> list[MetricInfo]:
    match cell:
        case str():
            return [registry[cell]]
        case Mapping():
            return [registry.value(tag, value) for tag, value in cell.items()]
        case Subject(metric, named):
            return [*([registry[metric.name]] if named else []), *_terms(metric.slice, registry)]
    return []


def _plotted(plot: Plot) -> Table:
    match plot:
        case IntervalPlot() | RadarPlot():
            return Table("", ["", *plot.series], list(zip(plot.labels, *plot.series.values(), strict=True)))
        case ScatterPlot():
            return Table("", ["", plot.x_axis, plot.y_axis], [[label, *xy] for label, xy in plot.points.items()])
        case HeatMap():
            rows: list[list[Cell]] = [[label, *row] for label, row in zip(plot.rows, plot.values, strict=True)]
            return Table("", ["", *plot.columns], rows, intervals=False)


def fitted(sizes: Sequence[int], width: int) -> Iterator[list[int]]:
    """The columns of each part of a table that may be too wide. Every part repeats the first column."""
    start = 1
    for end in range(2, len(sizes)):
        if sum(size + 2 for size in (sizes[0], *sizes[start : end + 1])) > width + 2:
            yield [0, *range(start, end)]
            start = end
    yield [0, *range(start, len(sizes))]


def printable(text: str) -> str:
    """Control characters as escapes, so that no text can move the cursor or break a row."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def slug(text: str) -> str:
    plain = unicodedata.normalize("NFKD", re.sub("['’]", "", text).replace("×", " x ")).encode("ascii", "ignore")
    words = "-".join(re.findall("[a-z0-9]+", plain.decode().lower()))
    return words if len(words) <= 60 else words[:61].rsplit("-", 1)[0]
