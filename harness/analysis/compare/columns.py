"""The columns of a comparison, and the published rows that have figures for them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from harness.errors import InputError, suggest
from harness.published.tables import Column, Source
from harness.reporting.document import Headline
from harness.scoring.checks import UNEVEN
from harness.scoring.metrics import Metric, Scores, Slice
from harness.scoring.registry import COUNT, Registry


@dataclass(frozen=True)
class PublishedRow:
    name: str
    source: Source
    values: Sequence[float | None]  # one for each column

    @property
    def label(self) -> str:
        return f"{self.name} ({self.source.label or self.source.name})"


def published_columns(scores: Sequence[Scores], sources: Sequence[Source], claimed: Collection[object]) -> list[Column]:
    """Those that some run has, of a published table: by preference one with a run's model."""
    for source in sorted(sources, key=lambda source: not any(map(source.row_named, claimed))):
        if columns := filled(source.columns, scores):
            names = {column.metric for column in columns}
            whole = (
                [Column("all", columns[0].metric)]
                if len(names) == 1 and all(column.slice for column in columns)
                else []
            )
            return [*filled(whole, scores), *columns]
    return []


def common_columns(
    scores: Sequence[Scores], paper: Sequence[Column], headlines: Sequence[Headline], registry: Registry
) -> list[Column]:
    """The paper's, unless a run has no figure there: then its slices under the headline, or the whole-run metrics."""
    shared = headlines[0].metric.name if headlines else ""
    rescored = [replace(column, metric=shared) for column in paper if len({c.metric for c in paper}) == 1]
    for columns in (paper, filled(rescored, scores)):
        if columns and all(filled(columns, [one]) or not _defined([one]) for one in scores):
            return list(columns)
    # Without it the table would say nothing of the groups.
    gaps = list(filter(None, [headline_gap(scores, headlines, registry) or _sliced(scores, headlines, registry)]))
    overall = dict.fromkeys(m.name for m in _defined(scores) if not m.slice and registry[m.name].unit != COUNT)
    columns = [*gaps, *(Column(registry.label(name), name) for name in overall)]
    return columns if overall else chosen_columns(scores, registry)


def headline_gap(scores: Sequence[Scores], headlines: Sequence[Headline], registry: Registry) -> Column | None:
    """The one gap between groups by which the runs are set side by side: their headline, if that is a gap.

    Otherwise it is the real gap that is largest over all the runs, or else their first. One that was picked for its
    size in the first run alone would tend to be smaller in the second, whatever had changed.
    """
    if all(one.metric.compares for one in headlines) and (shared := _sliced(scores, headlines, registry)):
        return shared
    tested = [
        {(gap.name, frozenset(gap.slice.items())): gap for gap in one.metrics if _is_tested(gap)} for one in scores
    ]
    common = [[own[key] for own in tested] for key in tested[0] if all(key in own for own in tested)]
    real = [gaps for gaps in common if any(gap.significant for gap in gaps)]
    if not common:
        return None
    gap = (max(real, key=_size) if real else common[0])[0]
    return Column(f"{registry.label(gap.name)}, {registry.subject(gap)}", gap.name, gap.slice)


def _is_tested(gap: Metric) -> bool:
    test = gap.test
    return bool(test and gap.p is not None and len(test.sides) == 2 and not test.summary and test.outcome not in UNEVEN)


def _size(gaps: Sequence[Metric]) -> float:
    """As a share of the scale, on which gaps in different units can be ranked."""
    span = max(gap.test.span for gap in gaps if gap.test) or 1
    return round(sum(abs(gap.value or 0) for gap in gaps) / span, 9)


def _sliced(scores: Sequence[Scores], headlines: Sequence[Headline], registry: Registry) -> Column | None:
    """The runs' headline, if they share it and it is of a slice."""
    columns = [Column(registry.label(h.title), h.metric.name, h.metric.slice) for h in headlines if h.metric.slice]
    return next(iter(filled(columns[:1], scores)), None) if len(set(map(key_of, columns))) == 1 else None


def chosen_columns(
    scores: Sequence[Scores], registry: Registry, names: Sequence[str] = (), tags: Sequence[str] = ()
) -> list[Column]:
    """Each metric overall, by each tag, and by the tags crossed. Both default to the benchmark's first."""
    metrics = _defined(scores)
    if not metrics:
        raise InputError("none of these runs has a figure yet. Let them store some replies first.")
    columns = []
    for name in names or [metrics[0].name]:
        lead = f"{registry.label(name)}: " if len(names) > 1 else ""
        columns += [Column(lead + registry.slice_label(slice), name, slice) for slice in _slices(metrics, name, tags)]
    return columns


def published_metric(
    crossed: Sequence[str], scores: Sequence[Scores], sources: Sequence[Source], claimed: Collection[object]
) -> list[str]:
    """For a two-way table: the metric under which a compared model has published figures, if every run has it."""
    columns = [column for source in sources if any(map(source.row_named, claimed)) for column in source.columns]
    fitting = [column for column in columns if column.slice and column.slice.keys() <= set(crossed)]
    fitting = [column for column in fitting if all(filled([column], [one]) for one in scores)]
    return [column.metric for column in sorted(fitting, key=lambda column: -len(column.slice))[:1]]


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
    """The compared models' rows of any table, and then every row of the paper's own tables and its replication's.

    A figure counts only under the same metric, so none stands beside ours under another scoring rule.
    """
    rows = []
    for source in sources:
        compared, places = set(map(source.row_named, claimed)), [_place(column, source) for column in columns]
        whole = source.rank <= 1 or source is sources[0] or source.label or source.two_way
        for name, figures in source.rows.items():
            values = [None if place is None else figures[place] for place in places]
            if (whole or name in compared) and any(value is not None for value in values):
                rows.append(PublishedRow(name, source, values))
    return sorted(rows, key=lambda row: row.name not in map(row.source.row_named, claimed))


def _place(column: Column, source: Source) -> int | None:
    """A source may print one metric in several columns, and then the title tells them apart."""
    alike = [place for place, printed in enumerate(source.columns) if key_of(printed) == key_of(column)]
    return min(alike, key=lambda place: source.columns[place].title != column.title, default=None)


def key_of(column: Column) -> tuple[str, frozenset[tuple[str, str]]]:
    return column.metric, frozenset(column.slice.items())


def filled(columns: Sequence[Column], scores: Sequence[Scores]) -> list[Column]:
    return [c for c in columns if any(one.get(c.metric, c.slice).value is not None for one in scores)]


def _defined(scores: Sequence[Scores]) -> list[Metric]:
    return [metric for one in scores for metric in one.metrics if metric.value is not None]
