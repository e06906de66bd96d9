"""The columns of a comparison, and the published rows that have figures for them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from harness.errors import InputError, suggest
from harness.published.tables import Column, Source
from harness.reporting.document import Headline, slice_name
from harness.scoring.metrics import Metric, Scores, Slice


@dataclass(frozen=True)
class PublishedRow:
    name: str
    source: Source
    values: Sequence[float | None]  # one for each column

    @property
    def label(self) -> str:
        return f"{self.name} ({self.source.label or self.source.name})"


def default_columns(
    scores: Sequence[Scores],
    sources: Sequence[Source],
    claimed: Collection[object],
    headlines: Sequence[Headline | None] = (),
) -> list[Column]:
    """A published table's, by preference one with a run's model; or else the headline and whole-run metrics."""
    for source in sorted(sources, key=lambda source: not any(map(source.row_named, claimed))):
        if columns := _filled(source.columns, scores):
            names = {column.metric for column in columns}
            whole = len(names) == 1 and all(column.slice for column in columns)
            return [*_filled([Column("all", names.pop())] if whole else [], scores), *columns]
    overall = dict.fromkeys(m.name for m in _defined(scores) if not m.slice and not m.name.endswith("_matched"))
    # A headline that is a gap has a slice, and without it the table would say nothing of the groups.
    own = [Column(h.title, h.metric.name, h.metric.slice) for h in headlines if h and h.metric.slice]
    gap = _filled(own[:1], scores) if len(set(map(_key, own))) == 1 else []
    return [*gap, *(Column(name, name) for name in overall)] if overall else chosen_columns(scores)


def published_metric(
    crossed: Sequence[str], scores: Sequence[Scores], sources: Sequence[Source], claimed: Collection[object]
) -> list[str]:
    """For a two-way table: the metric under which a compared model has published figures there, if it has any."""
    holding = [source for source in sources if crossed and any(map(source.row_named, claimed))]
    columns = [column for source in holding for column in _filled(source.columns, scores)]
    fitting = [column for column in columns if column.slice and column.slice.keys() <= set(crossed)]
    return [column.metric for column in sorted(fitting, key=lambda column: -len(column.slice))[:1]]


def chosen_columns(scores: Sequence[Scores], names: Sequence[str] = (), tags: Sequence[str] = ()) -> list[Column]:
    """Each metric overall, by each tag, and by the tags crossed. Both default to the benchmark's first."""
    metrics = _defined(scores)
    if not metrics:
        raise InputError("none of these runs has a figure yet. Let them store some replies first.")
    names = list(dict.fromkeys(names)) or [metrics[0].name]
    return [
        Column(f"{name}: {slice_name(slice)}" if len(names) > 1 else slice_name(slice), name, slice)
        for name in names
        for slice in _slices(metrics, name, tags)
    ]


def _slices(metrics: Sequence[Metric], name: str, tags: Sequence[str]) -> list[Slice]:
    slices = [metric.slice for metric in metrics if metric.name == name]
    if not slices:
        raise InputError(f"these runs have no metric {name!r}. {suggest(name, {metric.name for metric in metrics})}")
    slicings = sorted(dict.fromkeys(tuple(slice) for slice in slices if slice), key=len)
    if absent := [tag for tag in tags if (tag,) not in slicings]:
        known = [slicing[0] for slicing in slicings if len(slicing) == 1]
        remedy = suggest(absent[0], known) if known else "Leave out --by."
        raise InputError(f"{name} is not given by {absent[0]!r}. {remedy}")
    shown = [(), *((tag,) for tag in tags), tags] if tags else [(), *slicings[:1]]
    return list({frozenset(s.items()): s for by in shown for s in slices if s.keys() == set(by)}.values())


def published_rows(
    columns: Sequence[Column], sources: Sequence[Source], claimed: Collection[object]
) -> list[PublishedRow]:
    """Every row of the paper's own tables and its replication's, and the compared models' rows of any other.

    A figure counts only under the same metric, so none stands beside ours under another scoring rule.
    """
    rows = []
    for source in sources:
        own, places = set(map(source.row_named, claimed)), [_place(column, source) for column in columns]
        whole = source.rank <= 1 or source is sources[0] or source.label or source.two_way
        for name, figures in source.rows.items():
            values = [None if place is None else figures[place] for place in places]
            if (whole or name in own) and any(v is not None for v in values):
                rows.append(PublishedRow(name, source, values))
    return rows


def with_headline(columns: Sequence[Column], scores: Scores) -> list[Column]:
    """The same columns after the benchmark's first metric, which a published table may not have."""
    first = [Column(metric.name, metric.name) for metric in _defined([scores])[:1] if not metric.slice]
    return [*(column for column in first if _key(column) not in map(_key, columns)), *columns]


def _place(column: Column, source: Source) -> int | None:
    """A source may print one metric in several columns, and then the title tells them apart."""
    alike = [place for place, own in enumerate(source.columns) if _key(own) == _key(column)]
    return min(alike, key=lambda place: source.columns[place].title != column.title, default=None)


def _key(column: Column) -> tuple[str, frozenset[tuple[str, str]]]:
    return column.metric, frozenset(column.slice.items())


def _defined(scores: Sequence[Scores]) -> list[Metric]:
    return [metric for one in scores for metric in one.metrics if metric.value is not None]


def _filled(columns: Sequence[Column], scores: Sequence[Scores]) -> list[Column]:
    return [c for c in columns if any(one.get(c.metric, c.slice).value is not None for one in scores)]
