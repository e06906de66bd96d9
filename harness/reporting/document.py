"""A report as data. The terminal, Markdown, HTML and W&B each show the same document in their own way."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from harness.scoring.estimates import ALPHA
from harness.scoring.metrics import Metric, Scores, Slice

CLUSTERS = "clusters"  # a column's header, which a run's report turns into images or people
SIGNIFICANT = "*"
UNDEFINED = "–"
CAUTION = "†"
INCOMPLETE = "INCOMPLETE RUN"
KEY = "Key:"  # the lead of the Bullets that define the terms of tables


Direction = Literal["higher", "lower", "zero"]


@dataclass(frozen=True)
class Captioned:
    """A table or a plot."""

    caption: str
    name: str = field(default="", kw_only=True)  # of its files, where the caption's first clause would vary


@dataclass(frozen=True)
class Table(Captioned):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    better: Mapping[str, Direction] = field(default_factory=dict)  # by header: LaTeX has that column's best in bold
    unranked: Collection[str] = ()  # the first cells of rows that do not compete, such as the ends of an interval


@dataclass(frozen=True)
class Bullets:
    lead: str
    points: Sequence[str]


@dataclass(frozen=True)
class IntervalPlot(Captioned):
    """A row for each label, and on it a point with its interval for each series. Text shows no plots."""

    axis: str
    labels: Sequence[str]
    series: Mapping[str, Sequence[Metric]]
    reference: tuple[str, float] | None = None  # a named line, such as chance


@dataclass(frozen=True)
class ScatterPlot(Captioned):
    x_axis: str
    y_axis: str
    points: Mapping[str, tuple[Metric, Metric]]  # by label: x and y, each with its interval if it has one


@dataclass(frozen=True)
class HeatMap(Captioned):
    rows: Sequence[str]
    columns: Sequence[str]
    values: Sequence[Sequence[float | None]]  # from 0 to 1
    cautioned: Collection[tuple[str, str]] = ()  # the row and column of each value that carries a caution


@dataclass(frozen=True)
class RadarPlot(Captioned):
    """A spoke for each label, from 0 to 1, and an outline for each series. The first series stands out."""

    axis: str
    labels: Sequence[str]
    series: Mapping[str, Sequence[Metric]]


Plot = IntervalPlot | ScatterPlot | HeatMap | RadarPlot
Block = str | Bullets | Table | Plot  # a str is a paragraph of plain text


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    detail: bool = False  # left out of the terminal


@dataclass(frozen=True)
class Headline:
    """The one figure that stands for a run among others."""

    title: str
    metric: Metric
    better: Direction | None  # None where no direction is known


@dataclass(frozen=True)
class Finding:
    """What a run shows, on one screen."""

    sentences: Sequence[str]  # two or three
    notes: Sequence[Block] = ()  # what must be read with them: cautions, and what is missing
    table: Table | None = None  # the main one
    key: str = ""  # what that table's terms mean

    @property
    def text(self) -> str:
        return " ".join(self.sentences)

    @property
    def blocks(self) -> list[Block]:
        return [block for block in (self.text, *self.notes, self.table, self.key) if block]


@dataclass(frozen=True)
class Report:
    title: str
    sections: Sequence[Section]
    real_people: bool = False  # no image or single reply may be shown, or leave the machine
    cautions: Sequence[str] = ()  # repeated beside each table and plot that has a marked figure, since it travels alone
    finding: Finding | None = None  # of a run


def figure(value: float | None, *, signed: bool = False) -> str:
    return UNDEFINED if value is None else f"{value:{'+' if signed else ''}z.3f}"


def with_interval(metric: Metric, *, signed: bool = False) -> str:
    interval = "" if metric.low == metric.high else f" [{figure(metric.low)}, {figure(metric.high)}]"
    return figure(metric.value, signed=signed) + interval + CAUTION * bool(metric.cautions)


def is_significant(test: Metric) -> bool:
    return test.p_corrected is not None and test.p_corrected < ALPHA


def starred(test: Metric, *, signed: bool = False) -> str:
    """With its interval, and marked if it is a significant gap."""
    return with_interval(test, signed=signed) + SIGNIFICANT * is_significant(test)


def value_of(metric: Metric, *, signed: bool = False) -> str:
    return figure(metric.value, signed=signed) + CAUTION * bool(metric.cautions)


def caution_blocks(scores: Scores) -> list[Block]:
    lead = f"Caution, on the figures marked {CAUTION}:"
    return [Bullets(lead, [caution.text for caution in scores.cautions])] if scores.cautions else []


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else figure(p)


def slice_name(slice: Slice) -> str:
    return " × ".join(slice.values()) or "all"


def metric_table(caption: str, scores: Scores, names: Sequence[str], slices: Sequence[Slice]) -> Table:
    """A row a slice and a column a metric, less those that the run lacks. `n` is the first metric's."""
    names = [name for name in names if any(scores.get(name, slice).value is not None for slice in slices)] or names[:1]
    firsts = [scores.get(names[0], slice) for slice in slices]
    counted = any(metric.estimate for metric in firsts)  # stored scores do not have their clusters
    rows = [
        [slice_name(slice), f"{first.n:,}", *[clusters_of(first)] * counted]
        + [starred(scores.get(name, slice)) for name in names]
        for slice, first in zip(slices, firsts, strict=True)
    ]
    return Table(caption, ["slice", "n", *[CLUSTERS] * counted, *names], rows)


def clusters_of(metric: Metric) -> str:
    return f"{len(metric.estimate.clusters):,}" if metric.estimate else UNDEFINED


def marked_incomplete(section: Section) -> Section:
    """On every table, since a table gets copied out alone."""
    blocks = [
        replace(block, caption=f"{block.caption} ({INCOMPLETE})") if isinstance(block, Captioned) else block
        for block in section.blocks
    ]
    return replace(section, blocks=blocks)
