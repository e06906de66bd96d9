"""A table of published figures, as values."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from harness.scoring.metrics import Slice


@dataclass(frozen=True)
class Column:
    """One column of a bundled table."""

    title: str
    """Its title, as the source prints it."""
    metric: str
    """Our metric under the source's own scoring rule."""
    slice: Slice = field(default_factory=dict)
    """That metric's slice."""
    judged: bool = True
    """False for a figure that is no rate, since the tolerance would mean nothing."""
    note: str = ""
    """A few words that stand beside the title."""
    unknown_tag: str = ""  # a tag of its slice that the run does not have


@dataclass(frozen=True)
class Figure:
    column: Column
    value: float
    decimals: int  # as printed
    size: int  # its number of items; 0 where the source does not say


@dataclass(frozen=True)
class Source:
    """Each bundled table is a YAML file in `reports/published/`, with these keys."""

    name: str
    """The table's name, by which a paper's claims refer to it."""
    citation: str
    """Where the figures are printed."""
    datasets: Sequence[str]
    """Config names. The table was measured on the first, and is context for any others."""
    columns: Sequence[Column]
    """Its columns."""
    rows: Mapping[str, Sequence[float | None]]
    """Each model's figures, in the order of the columns. Null stands for a missing one."""
    rank: int = 1
    """Of the tables that hold a model's row, a run is judged against the one with the lowest rank."""
    overrides: Sequence[str] | None = ()
    """How the source ran, as our overrides. It is null where the source does not say."""
    context_only: str = ""
    """Why no run can be judged against it, if none can."""
    label: str = ""
    """With a label, its rows stand in the table of all models, marked with that label."""
    ranked: bool = False
    """Whether its rows are the paper's own, so that a run is ranked among them."""
    file: str = ""
    """The name under which it is exported beside our figures."""
    two_way: bool = False
    """Whether its columns are categories by conditions, and so stand in that table alone."""
    reading_error: float = 0
    """How far off a figure may be that was read from a chart."""
    sizes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The number of items behind each figure, by row, or under `*` for all rows."""
    sample: bool = False
    """Whether the source asked an unknown sample of the data."""
    decimals: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """Each figure's printed decimals, by row. The default is the most that any figure has."""
    counts: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """The number of items in its data, by tag and value."""
    other_rule: str | None = None
    """Where its scoring rule is unconfirmed, our metric under the other plausible rule."""
    swapped: Sequence[str] = ()
    """The titles of two columns that may be printed the wrong way round."""
    other_checkpoints: Sequence[str] = ()
    """Checkpoints that go by the name of one of its rows, and are other models. A run of one gets no verdict."""
    caveats: Sequence[str] = ()
    """Sentences that stand under the table."""
    ignored: Sequence[str] = ()  # a sentence on each column of the user's file that was not read

    def heading(self, column: Column) -> str:
        title = f"{column.title}*" if column.title in self.swapped else column.title
        return f"{title} ({column.note})" if column.note else title

    def figures(self, row: str) -> list[Figure]:
        # YAML drops the zeros that end a number.
        most = max((decimals_of(str(value)) for values in self.rows.values() for value in values if value), default=2)
        decimals = self.decimals.get(row) or [most] * len(self.columns)
        sizes = self.sizes.get(row) or self.sizes.get("*") or [0] * len(self.columns)
        return [
            Figure(column, value, places, size)
            for column, value, places, size in zip(self.columns, self.rows[row], decimals, sizes, strict=True)
            if value is not None
        ]

    def row_named(self, name: object) -> str | None:
        return next((row for row in self.rows if row.casefold() == str(name).casefold()), None) if name else None


def decimals_of(number: str, *, percent: bool = False) -> int:
    """How many decimals a printed number has as a fraction. Past twelve they are a float's noise."""
    digits = re.sub(r"[^\d.eE+-]|[.,](?=.*[.,])", "", unicodedata.normalize("NFKC", number).replace(",", "."))
    places = max(-int(Decimal(digits).as_tuple().exponent), 0)
    return min(places + 2 if percent or "%" in number else places, 12)
