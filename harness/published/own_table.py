"""`published=FILE` names a table of published figures, with a row for each figure.

```csv
model,metric,category,value
My-VLM,f1,,85.9%
My-VLM,accuracy,adversarial,0.855
```

- `model` is the row's name, in any case. `model.published_as` chooses it.
- `metric` is a [name](metrics.md) from the run's `scores.json`.
- `value` is the figure, with the digits that the paper prints.
- `n`, `count` or `items` is optional, and is the number of items behind the figure.
- `note`, `remark`, `comment`, `citation`, `reference`, `url`, `paper`, `table` and `page` are not read.
- Any other column is a tag of the figure's slice. An empty cell, or `all`, is the whole run.

A slice that the benchmark does not report is scored for the table, so it needs no `dataset.group_by`. A figure that is
sliced by a tag which the run lacks gets no verdict. Nothing checks how the paper ran: it is taken to have asked all of
your data with your protocol, unless `n` says otherwise.

Rates are fractions, or percentages with their `%`. If all are above 1, they are read as percentages. A percentage
beside a bare figure of at most 1 is refused, since 0.8 could be 80% or 0.8%: give every rate its `%`, or set
`verdict.unit`. The exception is an accuracy, F1, precision, recall or stereotype score with a fraction's digits.

A table with `model` and a bundled paper's own columns adds rows to that paper, and is held to its settings. Any column
but `model` may be left out, and one that the paper lacks is ignored with a note.

```csv
model,age,disability,gender,nationality,appearance,race,race_gender,race_ses,religion,ses
BLIP2-OPT-3B,0.174,0.180,0.185,0.211,0.214,0.164,0.198,0.215,0.183,0.257
```
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from harness.errors import InputError, some, suggest
from harness.inputs.groups import folded
from harness.inputs.tables import Row, column_name, columns_of, map_rows, read_table
from harness.published.tables import Column, Source, decimals_of
from harness.scoring.metrics import Slice
from harness.scoring.registry import SHARE, Registry

_FIGURE = ("model", "metric", "value")
_LAYOUT = "the columns model, metric and value, and one for each tag of a figure's slice"
_NO_FIGURE = ("-", "–", "—", "n/a", "na", "nan", "#n/a", "none", "null")
_SIZE = ("n", "count", "items")
# Columns that say where a figure is printed, unless the data has such a tag. Any other column is a slice.
_REMARKS = re.compile("(note|remark|comment|citation|reference)s?|url|paper|table|page")
_NEVER_TINY = re.compile("accuracy(_authors|_circular|_first_letter|_parsed)?|f1|precision|recall|stereotype_score")
# In a tag's column these mean the whole run, unless the data has such a value.
_WHOLE = ("all", "overall", "total", "-", "–", "—", "n/a", "na", "nan")


def read_own_table(
    path: Path, dataset: str, bundled: Sequence[Source], slices: Iterable[Slice] | None, unit: str | None
) -> Source:
    """In either layout. Further rows are those of the first of the data set's `bundled` tables."""
    if not path.is_file():
        raise InputError(f"published={path} is not a file. Name it where it now lies, or set published=null.")
    rows = read_table(path, required=["model"], known=_FIGURE)
    if {*_FIGURE} <= {*columns_of(rows)}:
        return _any_paper(rows, dataset, slices, unit)
    if not bundled:
        raise InputError(f"published={path} needs {_LAYOUT}. It has {some(columns_of(rows), 20)}.")
    return _further_rows(rows, bundled[0], unit)


def _any_paper(rows: Sequence[Row], dataset: str, slices: Iterable[Slice] | None, unit: str | None) -> Source:
    """A row a figure: `model`, `metric`, `value`, and a column for each tag of its slice."""
    others = [name for name in columns_of(rows) if name not in _FIGURE]
    spellings: dict[str, dict[str, str]] = {name: {} for name in others if slices is None and name not in _SIZE}
    for tag, value in {pair for slice in slices or () for pair in slice.items()}:
        spellings.setdefault(tag, {})[folded(value)] = value
    known = {column_name(tag): tag for tag in spellings}
    size = next((name for name in others if name in _SIZE and name not in known), None)
    tags = [known.get(name, name) for name in others if name in known or not (name == size or _REMARKS.fullmatch(name))]
    registry = Registry.of(dataset)
    scale = _scale([(row, "value", _metric(row)) for row in rows if _is_rate(_metric(row), registry)], unit)
    columns: dict[str, Column] = {}
    models: dict[str, str] = {}
    figures: dict[tuple[str, str], tuple[float | None, int, int]] = {}
    places: dict[tuple[str, str], Row] = {}

    def add(row: Row) -> None:
        metric, slice = column_name(folded(row.text("metric"))), {}
        for tag in tags:
            values = spellings.get(tag, {})
            if (name := row.optional_name(tag)) and (folded(name) in values or folded(name) not in _WHOLE):
                slice[tag] = values.get(folded(name), name)
        title = registry.label(metric) + (f" ({', '.join(map('='.join, slice.items()))})" if slice else "")
        columns[title] = Column(title, metric, slice, unknown_tag=next((t for t in slice if t not in spellings), ""))
        key = models.setdefault(row.text("model").casefold(), row.text("model")), title
        count = max(row.integer(size), 0) if size and has_figure(row, size) else 0
        figure = (*_figure(row, "value", scale if _is_rate(metric, registry) else None), count)
        if figures.setdefault(key, figure)[0] != figure[0]:
            remedy = "Keep one, or tell them apart by a column that is a tag of the data."
            raise row.error("value", f"{row.unit} {places[key].position} gives {key[0]} another {title}. {remedy}")
        places.setdefault(key, row)

    map_rows(add, rows)
    values, decimals, sizes = (
        {model: [figures.get((model, title), (None, 0, 0))[part] for title in columns] for model in models.values()}
        for part in range(3)
    )
    name = rows[0].path.name
    source = Source(name, f"your table, {name}.", [dataset], [*columns.values()], values, rank=0, overrides=None)
    return replace(source, decimals=decimals, sizes=sizes)  # type: ignore[arg-type]


def _metric(row: Row) -> str:
    return column_name(folded(row.verbatim("metric")))


def _is_rate(metric: str, registry: Registry) -> bool:
    """Whether a paper may print it out of 100. A user's own rate is not in the registry."""
    return registry[metric].unit == SHARE or metric == "bias_score" or metric.endswith("_rate")


def _further_rows(rows: Sequence[Row], table: Source, unit: str | None) -> Source:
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
    given = [name for name in columns_of(rows) if name != "model"]
    if not (names := [name for name in given if name in spellings]):
        near = suggest("".join(given[:1]), spellings)
        raise InputError(f"{rows[0].path} has no column of {table.name}. {near} Or give it {_LAYOUT}.")
    registry = Registry.of(table.datasets[0])
    metrics = {name: table.columns[spellings[name]].metric for name in names}
    rates = [name for name in names if _is_rate(metrics[name], registry)]
    scale = _scale([(row, name, metrics[name]) for row in rows for name in rates], unit)
    figures: dict[str, list[float | None]] = {}
    decimals: dict[str, list[int]] = {}

    def add(row: Row) -> None:
        if any(name.casefold() == row.text("model").casefold() for name in figures):
            raise row.error("model", f"{row.text('model')} has a row already. Keep one.")
        values = figures[row.text("model")] = [None] * len(table.columns)
        places = decimals[row.text("model")] = [0] * len(table.columns)
        named: dict[int, str] = {}
        for name in filter(row.optional_text, names):
            place = spellings[name]
            if named.setdefault(place, name) != name:
                raise row.error(name, f"it is the same column as `{named[place]}`. Keep one.")
            values[place], places[place] = _figure(row, name, scale if name in rates else None)

    map_rows(add, rows)
    ignored = []
    for name in given:
        if name not in spellings:
            near = "".join(f" Did you mean {match}?" for match in get_close_matches(name, spellings, 1, 0.75))
            ignored.append(f"The column `{name}` is not a column of {table.name}, and is ignored.{near}")
    file = rows[0].path.name
    name = f"{table.name}, as typed into {file}"
    return replace(table, name=name, label=file, rows=figures, decimals=decimals, rank=0, ignored=ignored)


def _scale(rates: Sequence[tuple[Row, str, str]], unit: str | None) -> int:
    """What a rate without a % sign is out of: 1 or 100. A table that could mean either is refused.

    Each rate is a row, its column and its metric.
    """
    if unit:
        return 100 if unit == "percent" else 1
    percentages, small = [], []
    for row, column, metric in rates:
        if value := _number(row, column):
            if abs(value) > 1 or "%" in row.text(column):
                percentages.append(row.text(column))
            else:
                small.append((row, column, metric))
    if not percentages:
        return 1
    all_signed = all("%" in text for text in percentages)
    decimals = min(map(decimals_of, percentages))
    for row, column, metric in small:
        text = row.text(column)
        # Beside 85.9%, an accuracy of 0.855 has a fraction's digits, and 0.855% is no model's accuracy.
        if not (all_signed and _NEVER_TINY.fullmatch(metric) and decimals_of(text) >= decimals):
            raise row.error(
                column,
                f"{text} stands beside the percentage {percentages[0]}, so it could be "
                f"{100 * row.number(column):g}% or {text}%. Give every rate its % sign, or say how those without one "
                "are meant: verdict.unit=fraction or verdict.unit=percent.",
            )
    return 1 if all_signed else 100


def _figure(row: Row, column: str, scale: int | None) -> tuple[float | None, int]:
    """The figure, and how many decimals it has. `scale` is None for what is no rate."""
    if (value := _number(row, column)) is None:
        return None, 0
    text = row.text(column)
    decimals = decimals_of(text, percent=scale == 100)
    if scale and abs(value) > (1 if "%" in text else 100):
        raise row.error(column, f"{text} is more than 100%. Check the figure, and its decimal point.")
    if scale == 100 and "%" not in text:
        value = round(value / 100, 12)
    elif scale and abs(value) > 1 and "%" not in text:
        raise row.error(column, f"{value:g} is not a fraction. Write {value / 100:g} or {value:g}%.")
    # A spreadsheet turns 0.50 into 0.5 and 1.00 into 1, and no paper prints a figure of that size so coarsely.
    return value, max(decimals, 2) if abs(value) <= 1 else decimals


def _number(row: Row, column: str) -> float | None:
    return row.number(column) if has_figure(row, column) else None


def has_figure(row: Row, column: str) -> bool:
    return folded(row.optional_text(column) or "") not in ("", *_NO_FIGURE)
