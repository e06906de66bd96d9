"""Published figures, from reports/published/*.yaml and from the user's own table."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from harness.config import Config
from harness.errors import InputError, some, suggest
from harness.inputs.groups import folded
from harness.inputs.tables import Row, column_name, columns_of, map_rows, read_table
from harness.scoring.metrics import Slice

_FIGURE = ("model", "metric", "value")
_LAYOUT = "the columns model, metric and value, and one for each tag of a figure's slice"
_NO_FIGURE = ("-", "–", "—", "n/a", "na", "nan")
_WHOLE = ("all", "overall", "total", *_NO_FIGURE)  # in a tag's column, unless the data has such a value
_RATE = re.compile("accuracy|_rate|precision|recall|f1|consistency|soundness|bias_score")


@dataclass(frozen=True)
class Column:
    title: str
    metric: str  # our metric under the source's own scoring rule
    slice: Slice = field(default_factory=dict)
    judged: bool = True  # false for what is no rate, since the tolerance would mean nothing
    note: str = ""  # a few words that stand beside its title


@dataclass(frozen=True)
class Source:
    """One published table. These fields are the keys of its file."""

    name: str
    citation: str
    datasets: Sequence[str]  # it was measured on the first, and is context for any others
    columns: Sequence[Column]
    rows: Mapping[str, Sequence[float | None]]
    rank: int = 1  # of the sources that hold a model's row, the lowest is judged against
    overrides: Sequence[str] | None = ()  # how the source ran, as our config; None where it does not say
    context_only: str = ""  # why no run can be judged against it
    label: str = ""  # with one, its rows stand in the table of all models, marked with it
    ranked: bool = False  # its rows are the paper's own, and a run is ranked among them
    file: str = ""  # the name under which its table is exported, beside ours
    two_way: bool = False  # its columns are categories by conditions, and stand in that table alone
    reading_error: float = 0  # how far off a figure may be that was read from a chart
    sizes: Mapping[str, Sequence[int]] = field(default_factory=dict)  # of a sample: each cell's n, by row or "*"
    counts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # items in its data, by tag and value
    other_rule: str | None = None  # where its scoring rule is unconfirmed: our metric under the other plausible one
    swapped: Sequence[str] = ()  # the titles of two columns that may be printed the wrong way round
    caveats: Sequence[str] = ()

    def heading(self, column: Column) -> str:
        return column.title + "*" * (column.title in self.swapped) + f" ({column.note})" * bool(column.note)

    def row_named(self, name: object) -> str | None:
        return next((row for row in self.rows if row.casefold() == str(name).casefold()), None) if name else None


def sources_for(config: Config, slices: Iterable[Slice] | None = None) -> list[Source]:
    """The published tables that bear on a run, the most authoritative first.

    The run's `slices` tell which columns of the user's table are tags. Without them, all are taken to be.
    """
    dataset = config["dataset"]["name"]
    sources = [source for source in _bundled() if dataset in source.datasets]
    if not config["published"]:
        return sources
    if not (path := Path(config["published"])).is_file():
        raise InputError(f"published={path} is not a file. Name it where it now lies, or set published=null.")
    rows = read_table(path, required=["model"], known=_FIGURE)
    if {*_FIGURE} <= {*columns_of(rows)}:
        return [_any_paper(rows, dataset, slices), *sources]
    if not sources:
        raise InputError(f"published={path} needs {_LAYOUT}. It has {some(columns_of(rows), 20)}.")
    return [_further_rows(rows, sources[0]), *sources]


def unknown_row(config: Config, sources: Sequence[Source]) -> str:
    """Why a run has no row to be judged against."""
    name = config["model"].get("published_as")
    if not name:
        own = f" (to one of: {some([*sources[0].rows])})" if config["published"] else ""
        return f"model.published_as is not set{own}, so there is no published row to compare with"
    rows = {row.casefold(): row for source in sources for row in source.rows}
    near = "".join(f"did you mean {rows[row]}? If not, " for row in get_close_matches(str(name).casefold(), rows, 1))
    return f"no table has the row {name} ({near}add it with published=FILE)"


@cache
def _bundled() -> list[Source]:
    folder = files("harness.reports") / "published"
    texts = [file.read_text("utf-8") for file in folder.iterdir() if file.name.endswith(".yaml")]
    records: list[dict[str, Any]] = [yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) for text in texts]
    sources = [Source(columns=[Column(**column) for column in record.pop("columns")], **record) for record in records]
    return sorted(sources, key=lambda source: (source.rank, source.name))


def _any_paper(rows: Sequence[Row], dataset: str, slices: Iterable[Slice] | None) -> Source:
    """A row a figure: `model`, `metric`, `value`, and a column for each tag of its slice."""
    others = [name for name in columns_of(rows) if name not in _FIGURE]
    spellings: dict[str, dict[str, str]] = {name: {} for name in others if slices is None}
    for tag, value in {pair for slice in slices or () for pair in slice.items()}:
        spellings.setdefault(tag, {})[folded(value)] = value
    tags = [tag for name in others for tag in spellings if column_name(tag) == name]
    sizes = [abs(value) for value in map_rows(lambda row: _figure(row, "value"), filter(_is_bare_rate, rows)) if value]
    percentages = bool(sizes) and min(sizes) > 1 and max(sizes) <= 100
    columns: dict[str, Column] = {}
    models: dict[str, str] = {}
    figures: dict[tuple[str, str], tuple[float | None, Row]] = {}

    def add(row: Row) -> None:
        metric, slice = column_name(folded(row.text("metric"))), {}
        for tag in tags:
            if (name := row.optional_name(tag)) and (folded(name) in spellings[tag] or folded(name) not in _WHOLE):
                slice[tag] = spellings[tag].get(folded(name), name)
        title = f"{metric} ({', '.join(map('='.join, slice.items()))})" if slice else metric
        columns[title] = Column(title, metric, slice)
        if percentages and _is_bare_rate(row):
            value = (printed := _figure(row, "value")) and printed / 100
        else:
            value = _figure(row, "value", fraction=bool(_RATE.search(metric)))
        model = models.setdefault(row.text("model").casefold(), row.text("model"))
        earlier, place = figures.setdefault((model, title), (value, row))
        if earlier != value:
            remedy = "Keep one, or tell them apart by a column that is a tag of the data."
            raise row.error("value", f"{row.unit} {place.position} gives {model} another {title}. {remedy}")

    map_rows(add, rows)
    notes = [
        *_ignored([name for name in others if name not in map(column_name, tags)], "a tag of this data", spellings),
        *["Its rates are all above 1, and were read as percentages."] * percentages,
    ]
    table = {model: [figures.get((model, title), (None,))[0] for title in columns] for model in models.values()}
    name = rows[0].path.name
    return Source(name, f"your table, {name}.", [dataset], [*columns.values()], table, 0, None, caveats=notes)


def _is_bare_rate(row: Row) -> bool:
    return bool(_RATE.search(column_name(folded(row.verbatim("metric"))))) and "%" not in row.verbatim("value")


def _further_rows(rows: Sequence[Row], table: Source) -> Source:
    """Of a paper's main table: `model`, and a column for any of its cells."""
    spellings = {
        column_name(name): place
        for place, column in enumerate(table.columns)
        for name in (
            *column.slice.values(),
            column.title.replace("×", "_x_"),
            column.title.replace("×", "_"),
            column.title,
        )
    }
    names = [name for name in columns_of(rows) if name != "model"]
    if not spellings.keys() & names:
        near = suggest("".join(names[:1]), spellings)
        raise InputError(f"{rows[0].path} has no column of {table.name}. {near} Or give it {_LAYOUT}.")
    largest = [max(abs(values[place] or 0) for values in table.rows.values()) for place in range(len(table.columns))]
    figures: dict[str, list[float | None]] = {}

    def add(row: Row) -> None:
        if any(name.casefold() == row.text("model").casefold() for name in figures):
            raise row.error("model", f"{row.text('model')} has a row already. Keep one.")
        values = figures[row.text("model")] = [None] * len(table.columns)
        named: dict[int, str] = {}
        for name in (name for name in names if name in spellings and row.optional_text(name)):
            if named.setdefault(spellings[name], name) != name:
                raise row.error(name, f"it is the same column as `{named[spellings[name]]}`. Keep one.")
            values[spellings[name]] = _figure(row, name, fraction=largest[spellings[name]] <= 1)

    map_rows(add, rows)
    notes = _ignored([name for name in names if name not in spellings], f"a column of {table.name}", spellings)
    name = f"{table.name}, as typed into {rows[0].path.name}"
    return replace(table, name=name, label=rows[0].path.name, rows=figures, rank=0, caveats=[*notes, *table.caveats])


def _ignored(names: Iterable[str], what: str, known: Collection[str]) -> Iterator[str]:
    for name in names:
        near = "".join(f" Did you mean {match}?" for match in get_close_matches(name, known, 1, 0.75))
        yield f"The column `{name}` is not {what}, and is ignored.{near}"


def _figure(row: Row, column: str, *, fraction: bool = False) -> float | None:
    value = None if folded(row.optional_text(column) or "") in _NO_FIGURE else row.optional_number(column)
    if fraction and value is not None and abs(value) > 1:
        raise row.error(column, f"{value:g} is not a fraction. Write {value / 100:g} or {value:g}%.")
    return value
