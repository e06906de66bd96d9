"""Tables and plots as the page shows them, with their downloads."""

import base64
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from harness.reporting.columns import fitted
from harness.reporting.document import UNDEFINED, Table
from harness.reporting.exhibits import Exhibit, render_csv
from harness.reporting.latex import render_table_file

VERDICTS = ("matches", "differs", "inconclusive", "depends")
PROSE = 24  # characters, beyond which a cell wraps
A4 = 122  # characters across, in the size that page.css prints
_NUMBER = r"[-+−<]?\d[\d.,]*%?(?: \[.{1,40}\]| ± [\d.]+)?[ †‡*]*(?:\(INCOMPLETE\))?"
_FIGURE = re.compile("|".join([_NUMBER, UNDEFINED, *VERDICTS, ""]))


@dataclass(frozen=True)
class Shown:
    exhibit: Exhibit
    svg: str | None  # markup, in which matplotlib has escaped every text
    downloads: Mapping[str, tuple[str, str]]  # by the format's name: the suffix, and the file as a data URL


def show(exhibit: Exhibit) -> Shown:
    downloads = {"CSV": ("csv", _url("text/csv", render_csv(exhibit)))}
    if isinstance(exhibit.block, Table):
        return Shown(exhibit, None, downloads | {"LaTeX": ("tex", _url("text/x-tex", render_table_file(exhibit)))})
    from harness.reporting.plots import render_plot  # half a second, which a report without plots is spared

    svg = render_plot(exhibit.block, exhibit.notes, "svg").decode()
    # Its style sheet would reach the whole page, and its groups' ids are the same in every plot.
    svg = re.sub(r'<style.*?</style>|(?<=<g) id="\w+"', "", svg[svg.index("<svg") :])
    return Shown(exhibit, svg, downloads)


def numeric_columns(rows: Sequence[Sequence[str]]) -> set[int]:
    columns = enumerate(zip(*rows, strict=False))
    return {place for place, cells in columns if place and any(cells) and all(map(_FIGURE.fullmatch, cells))}


def printed_parts(header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Collection[int]) -> list[list[int]]:
    """On paper an interval goes below its value, and a header breaks between its words."""
    sizes = []
    for column, title in enumerate(header):
        cells = [row[column] for row in rows]
        pieces = [piece for cell in cells for piece in re.split(r" (?=\[)", cell)] if column in numeric else cells
        sizes.append(min(max(map(len, [*title.split(" "), *pieces])), PROSE))
    return list(fitted(sizes, A4))


def _url(kind: str, text: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(text.encode(errors='backslashreplace')).decode()}"
