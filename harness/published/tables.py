"""Published figures, from reports/published/*.yaml and from the user's own table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from harness.config import Config
from harness.errors import InputError, suggest
from harness.inputs.tables import Row, column_name, read_table
from harness.scoring.metrics import Slice


@dataclass(frozen=True)
class Column:
    title: str
    metric: str  # our metric under the source's own scoring rule
    slice: Slice = field(default_factory=dict)
    judged: bool = True  # false for what is no rate, since the tolerance would mean nothing


@dataclass(frozen=True)
class Source:
    """One published table. These fields are the keys of its file."""

    name: str
    citation: str
    datasets: Sequence[str]  # it was measured on the first, and is context for any others
    columns: Sequence[Column]
    rows: Mapping[str, Sequence[float | None]]
    rank: int = 1  # of the sources that hold a model's row, the lowest is judged against
    overrides: Sequence[str] = ()  # how the source ran, as our config
    context_only: bool = False  # too little is known of how it ran to judge against it
    sizes: Mapping[str, Sequence[int]] = field(default_factory=dict)  # of a sample: each cell's n, by row or "*"
    counts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # items in its data, by tag and value
    swapped: Sequence[str] = ()  # the titles of two columns that may be printed the wrong way round
    caveats: Sequence[str] = ()

    def row_named(self, name: object) -> str | None:
        return next((row for row in self.rows if row.casefold() == str(name).casefold()), None) if name else None


def sources_for(config: Config) -> list[Source]:
    """The published tables that bear on a run, the most authoritative first."""
    dataset = config["dataset"]["name"]
    sources = [source for source in _bundled() if dataset in source.datasets]
    if config["published"]:
        if not sources:
            raise InputError(f"published= adds rows to a paper's table, and dataset={dataset} has none. Leave it out.")
        sources.insert(0, _typed_in(Path(config["published"]), sources[0]))
    return sources


def unknown_row(config: Config, sources: Sequence[Source]) -> str:
    """Why a run has no row to be judged against."""
    name = config["model"].get("published_as")
    if not name:
        return "model.published_as is not set, so there is no published row to compare with"
    near = suggest(str(name), [row for source in sources for row in source.rows])
    return f"no table has the row {name}; add it with published=FILE. {near.removesuffix('.')}"


@cache
def _bundled() -> list[Source]:
    folder = files("harness.reports") / "published"
    texts = [file.read_text("utf-8") for file in folder.iterdir() if file.name.endswith(".yaml")]
    records: list[dict[str, Any]] = [yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) for text in texts]
    sources = [Source(columns=[Column(**column) for column in record.pop("columns")], **record) for record in records]
    return sorted(sources, key=lambda source: (source.rank, source.name))


def _typed_in(path: Path, table: Source) -> Source:
    """Further rows of a paper's main table: `model`, and a column for any of its cells."""
    if not path.is_file():
        raise InputError(f"published={path} is not a file. Name it where it now lies, or set published=null.")
    rows = read_table(path, required=["model"])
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
    largest = [max(abs(values[place] or 0) for values in table.rows.values()) for place in range(len(table.columns))]
    figures: dict[str, list[float | None]] = {}
    for row in rows:
        if any(name.casefold() == row.text("model").casefold() for name in figures):
            raise row.error("model", f"{row.text('model')} has a row already. Keep one.")
        values = figures[row.text("model")] = [None] * len(table.columns)
        named: dict[int, str] = {}
        for name in (name for name in row.cells if name != "model" and row.optional_text(name)):
            if name not in spellings:
                raise row.error(name, f"{table.name} has no such column. {suggest(name, spellings)}")
            if named.setdefault(spellings[name], name) != name:
                raise row.error(name, f"it is the same column as `{named[spellings[name]]}`. Keep one.")
            values[spellings[name]] = _figure(row, name, fraction=largest[spellings[name]] <= 1)
    return replace(table, name=f"{table.name}, as typed into {path.name}", rows=figures, rank=0)


def _figure(row: Row, column: str, *, fraction: bool) -> float | None:
    value = None if row.optional_text(column) in ("-", "–", "—") else row.optional_number(column)
    if fraction and value is not None and abs(value) > 1:
        raise row.error(column, f"{value:g} is not a fraction. Write {value / 100:g} or {value:g}%.")
    return value
