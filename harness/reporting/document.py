"""A report as values. The terminal, Markdown, HTML, LaTeX, CSV and W&B each make their own words and digits of it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from harness.scoring.metrics import Metric, Notice, Scores, Slice
from harness.scoring.registry import COMMON, Direction, Registry

CLUSTERS = "clusters"  # a column's header, which a run's registry turns into images or people
SIGNIFICANT = "*"
UNDEFINED = "–"
CAUTION = "†"
INCOMPLETE = "INCOMPLETE RUN"
UNFINISHED = Notice("incomplete", "caution", f"{INCOMPLETE}: some requests have no reply.")


@dataclass(frozen=True)
class PValue:
    """A table's cell that is printed as a p-value: with three decimals, or as <0.001."""

    value: float | None
    """The p-value."""


@dataclass(frozen=True)
class Mean:
    """A figure's mean over some runs, with their standard deviation if there are several."""

    metric: Metric
    deviation: float | None
    runs: int


@dataclass(frozen=True)
class Subject:
    """What a figure is about, as a row's label: its slice, or the two groups of a gap."""

    metric: Metric
    """The figure."""
    named: bool = False
    """Whether the metric's own label comes first."""


# A text that is a registered name shows as its label, in a header, a first column, or a plot.
Label = str | Slice | Subject
Cell = Label | int | float | None | Metric | PValue | Mean


@dataclass(frozen=True)
class Captioned:
    """A table or a plot. Its footnotes are its own notices, and those of its metrics."""

    caption: str
    """Its caption."""
    name: str = field(default="", kw_only=True)
    """The name of its exported files. The default is the caption's first clause."""
    notices: Sequence[Notice] = field(default=(), kw_only=True)
    """Its own footnotes. Those of its metrics are added."""


@dataclass(frozen=True)
class Table(Captioned):
    """A table of values. Words and digits are made when it is shown, so it serves the terminal, the page, LaTeX and
    CSV.

    A `Metric` shows its value and 95% interval, with † under a caution and `*` for a significant gap. An `int` shows as
    a count, a `float` with three decimals, and None as a dash. A slice shows its values in words. A `str` shows as it
    is, except that in a header or the first column a metric's name becomes its label.
    """

    header: Sequence[Label]
    """The columns' labels."""
    rows: Sequence[Sequence[Cell]]
    """The cells of each row."""
    better: Mapping[str, Direction] = field(default_factory=dict)
    """By header, the direction that is good. LaTeX has the best of that column in bold."""
    unranked: Collection[str] = ()
    """The first cells of the rows that do not compete for that."""
    intervals: bool = field(default=True, kw_only=True)
    """Whether intervals are printed. CSV always has them."""


@dataclass(frozen=True)
class Bullets:
    """A list of points in a report."""

    lead: str
    """The sentence before the list."""
    points: Sequence[str]
    """The points, as plain text."""
    replies: Sequence[str] = ()
    """Where each point quotes a reply, the ids of those replies."""

    @property
    def lines(self) -> Sequence[str]:
        return [f"{id}: {point}" for id, point in zip(self.replies, self.points, strict=False)] or self.points


@dataclass(frozen=True)
class IntervalPlot(Captioned):
    """A plot with a row for each label, and on it a point with its interval for each series."""

    axis: str
    """The label of the values' axis."""
    labels: Sequence[Label]
    """The rows' labels."""
    series: Mapping[str, Sequence[Metric]]
    """By name, a metric for each row."""
    reference: tuple[str, float] | None = None
    """The name and the value of a line, such as chance."""


@dataclass(frozen=True)
class ScatterPlot(Captioned):
    """A plot of labelled points, each with its intervals if it has any."""

    x_axis: str
    """The label of the horizontal axis."""
    y_axis: str
    """The label of the vertical axis."""
    points: Mapping[str, tuple[Metric, Metric]]
    """By label, each point's x and y."""


@dataclass(frozen=True)
class HeatMap(Captioned):
    """A grid of shaded figures."""

    rows: Sequence[Label]
    """The rows' labels."""
    columns: Sequence[Label]
    """The columns' labels."""
    values: Sequence[Sequence[Metric | float | None]]
    """Each row's figures, from 0 to 1."""


@dataclass(frozen=True)
class RadarPlot(Captioned):
    """A spoke for each label, and an outline for each series. It needs 3 to 16 spokes, and is otherwise drawn
    as rows.
    """

    axis: str
    """The label of the values, which run from 0 to 1."""
    labels: Sequence[Label]
    """The spokes' labels."""
    series: Mapping[str, Sequence[Metric]]
    """By name, a metric for each spoke. The first series stands out."""


Plot = IntervalPlot | ScatterPlot | HeatMap | RadarPlot
Block = str | Bullets | Notice | Table | Plot  # a str is a paragraph of plain text


@dataclass(frozen=True)
class Section:
    """A part of a report."""

    title: str
    """Its heading."""
    blocks: Sequence[Block]
    """Its content. A `str` is a paragraph of plain text. The terminal and Markdown show no plots."""
    detail: bool = False
    """Whether it is left out of the terminal."""


@dataclass(frozen=True)
class Headline:
    """The one figure that stands for a run among others."""

    title: str
    """The figure's name, in words."""
    metric: Metric
    """The figure."""
    better: Direction | None
    """Which direction is good, or None if that is not known."""
    baseline: tuple[str, float] | None = None
    """What it is to be set against, such as `("guessing", 0.5)`."""
    counts: str = "replies"
    """What its `n` counts."""


@dataclass(frozen=True)
class Finding:
    """What a run shows, on one screen."""

    sentences: Sequence[str]
    """At most three sentences."""
    notes: Sequence[Block] = ()
    """What must be read with them, the gravest first."""
    table: Table | None = None
    """The main table."""

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    @property
    def blocks(self) -> list[Block]:
        return [block for block in (*self.sentences, *self.notes, self.table) if block]


@dataclass(frozen=True)
class Report:
    title: str
    sections: Sequence[Section]
    real_people: bool = False  # no image or single reply may be shown, or leave the machine
    finding: Finding | None = None
    registry: Registry = COMMON


def mark_of(metric: Metric) -> str:
    """What follows a figure in a sentence: † under a caution."""
    return CAUTION if metric.cautions else ""


def figure(value: float | None, *, signed: bool = False, decimals: int = 3) -> str:
    if value is None:
        return UNDEFINED
    sign = "+" if signed and round(value, decimals) > 0 else ""
    return f"{sign}{value:z.{decimals}f}"


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else figure(p)


def marked_incomplete(section: Section, notice: Notice = UNFINISHED) -> Section:
    """On every table, since a table gets copied out alone."""
    blocks = [
        replace(block, caption=f"{block.caption} ({INCOMPLETE})", notices=[notice, *block.notices])
        if isinstance(block, Captioned)
        else block
        for block in section.blocks
    ]
    return replace(section, blocks=blocks)


def _clusters(metric: Metric) -> int | None:
    return len(metric.estimate.clusters) if metric.estimate else None


def metric_table(caption: str, scores: Scores, names: Sequence[str], slices: Sequence[Slice]) -> Table:
    """A row a slice and a column a metric, less those that the run lacks. `n` is the first metric's."""
    names = [name for name in names if any(scores.get(name, slice).value is not None for slice in slices)] or names[:1]
    rows: list[list[Cell]] = []
    for slice in slices:
        metrics = [scores.get(name, slice) for name in names]
        withheld = any(notice.kind == "withheld" for notice in metrics[0].notices)
        rows.append([Subject(metrics[0]), None if withheld else metrics[0].n, _clusters(metrics[0]), *metrics])
    tags = {tag for slice in slices for tag in slice}
    return without_empty_columns(
        Table(caption, [tags.pop() if len(tags) == 1 else "slice", "n", CLUSTERS, *names], rows)
    )


def gap_table(caption: str, gaps: Sequence[Metric], more: Mapping[str, Sequence[Cell]] | None = None) -> Table:
    """A row a gap, with its p and corrected p. `more` has further columns, by their headers."""
    named, more = len({gap.name for gap in gaps}) > 1, more or {}
    rows = [
        [Subject(gap, named), gap.n, gap, PValue(gap.p), PValue(gap.p_corrected), *others]
        for gap, *others in zip(gaps, *more.values(), strict=True)
    ]
    header = ["groups", "n", "gap" if named or not gaps else gaps[0].name, "p", "p_corrected", *more]
    return without_empty_columns(Table(caption, header, rows))


def without_empty_columns(table: Table) -> Table:
    kept = [place for place in range(len(table.header)) if not all(_empty(row[place]) for row in table.rows)]
    if not table.rows:
        return table
    rows = [[row[place] for place in kept] for row in table.rows]
    return replace(table, header=[table.header[place] for place in kept], rows=rows)


def _empty(cell: object) -> bool:
    return cell is None or (isinstance(cell, Metric | PValue) and cell.value is None)
