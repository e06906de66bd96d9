"""`report.html` is one file that opens offline, and stays under 10 MB so that it can be sent by mail.

- It holds all that `report.md` does, and adds the plots, the manifest and a browser of replies. Each table downloads as
  CSV or LaTeX, and each plot as SVG or CSV.
- The browser holds at most 2,000 replies: the cited ones, the first 20 errors, and a seeded draw from 200 images. Very
  long texts lose their middle, and very long tables their end. The figures are always of all the replies.
- Replies filter by slice, by text and by their outcome under the vlbias parser. The filters are in the address, so a
  view can be sent on: `report.html#replies?outcome=wrong&tag.category=Age&q=cannot`.
- A thumbnail shows the whole file, without any crop. It is left out if the image is missing, has changed since the
  model saw it, or lies outside the manifest's image folder, even by a link.
- Text from models and data stays text. The page's Content-Security-Policy allows only its own script and styles, and no
  request to any host.

A report that you have edited is kept beside the new one, as `report-edited-HASH.md` or `.html`.
"""

import base64
import hashlib
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cache
from importlib.resources import files
from operator import itemgetter
from typing import Any

import jinja2

from harness.config import flatten
from harness.reporting.document import Bullets, Report, Section, Table
from harness.reporting.gate import gated_manifest
from harness.reporting.html.browser import WITHHELD, Sample, sample_of
from harness.reporting.latex import render_table_file
from harness.reporting.sheets import Sheet, fitted, for_reading, sheet_of
from harness.reporting.spreadsheet import render_csv
from harness.store.run import Run

MOST_BYTES = 9_500_000
# The most rows of a table, replies, and characters of a text: the first at which the page is small enough.
LIMITS = (2000, 1000, 500, 250, 100)
PROSE = 24  # characters, beyond which a cell wraps
A4 = 122  # characters across, in the size that page.css prints


@dataclass(frozen=True)
class Figure:
    """A table or a plot as the page shows it."""

    sheet: Sheet
    svg: str | None  # markup, in which matplotlib has escaped every text
    downloads: Mapping[str, tuple[str, str]]  # by the format's name: the suffix, and the file as a data URL


def render_html(run: Run, report: Report) -> str:
    """The report, then the run's manifest and a browser of its replies."""
    stated = gated_manifest(run, real_people=True) if report.real_people else run.manifest
    rows = [[key, "null" if value is None else str(value)] for key, value in flatten(asdict(stated)).items()]
    manifest = sheet_of(Table("", ["key", "value"], rows), report.registry)
    lists = (block for section in report.sections for block in section.blocks if isinstance(block, Bullets))
    cited = set() if report.real_people else {id for block in lists for id in block.replies}
    sample = WITHHELD if report.real_people else sample_of(run, cited)
    sections = _sections(report)
    for most in LIMITS:
        page = _template().render(
            title=report.title, sections=sections, most=most, cited=cited,
            manifest=manifest, browser=_browser(sample, len(run.replies), most),
        )  # fmt: skip
        if len(page.encode(errors="backslashreplace")) <= MOST_BYTES:
            break
    return page


def render_page(report: Report) -> str:
    """A report that is of no one run."""
    return _template().render(title=report.title, sections=_sections(report), most=LIMITS[0], cited=())


def _sections(report: Report) -> list[tuple[Section, list[str | Bullets | Figure]]]:
    return [
        (section, [_figure(block) if isinstance(block, Sheet) else block for block in blocks])
        for section, blocks in for_reading(report)
    ]


def _figure(sheet: Sheet) -> Figure:
    downloads = {"CSV": ("csv", _url("text/csv", render_csv(sheet)))}
    if isinstance(sheet.block, Table):
        return Figure(sheet, None, downloads | {"LaTeX": ("tex", _url("text/x-tex", render_table_file(sheet)))})
    from harness.reporting.plots import render_plot  # half a second, which a report without plots is spared

    svg = render_plot(sheet, "svg").decode()
    # Its style sheet would reach the whole page, and its groups' ids are the same in every plot.
    svg = re.sub(r'<style.*?</style>|(?<=<g) id="[\w.]+"', "", svg[svg.index("<svg") :])
    return Figure(sheet, svg, downloads)


def _url(kind: str, text: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(text.encode(errors='backslashreplace')).decode()}"


def _printed_parts(sheet: Sheet) -> list[list[int]]:
    """On paper an interval goes below its value, and a header breaks between its words."""
    sizes = []
    for column, title in enumerate(sheet.header):
        pieces = [piece for row in sheet.rows for piece in (row[column].text, row[column].interval)]
        sizes.append(min(max(map(len, [*title.split(" "), *pieces])), PROSE))
    return list(fitted(sizes, A4))


def _browser(sample: Sample, stored: int, most: int) -> dict[str, Any]:
    whole = sample.cards[: max(most, sample.cited)]
    cards, notes = [_clipped(card, most) | {"id": card["id"]} for card in whole], []
    if 0 < len(cards) < stored:
        notes.append(
            f"A sample of {len(cards):,} of the {stored:,} replies: {sample.drawn}. "
            "The filters, their counts and the search see only these. The figures above use them all."
        )
    if cut := sum(
        any(card[key] != full[key] for key in ("prompt", "reply")) for card, full in zip(cards, whole, strict=True)
    ):
        notes.append(f"In {cut:,} of those here, a long text has lost its middle, which the search does not see.")
    if notes:
        notes.append("For every reply in full, run: vlbias export RUN --to replies.csv")
    notes += sample.notes
    return {"replies": sorted(cards, key=itemgetter("id")), "thumbnails": sample.thumbnails, "notes": notes}


def _clipped(value: Any, most: int) -> Any:
    """Long lists lose their end, and long texts their middle: an echoed prompt has its answer at the end."""
    if isinstance(value, dict):
        return {key: _clipped(part, most) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_clipped(part, most) for part in value[:most]]
    if isinstance(value, str) and len(value) > most + 50:
        return f"{value[: most // 2]} [… {len(value) - most:,} characters left out …] {value[-most // 2 :]}"
    return value


def _inline(name: str) -> dict[str, str]:
    """A file of ours, with the digest by which the Content-Security-Policy allows it and nothing else."""
    text = (files(__package__) / name).read_text("utf-8")
    return {"text": text, "digest": "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"clip": _clipped, "thousands": "{:,}".format}
    environment.globals |= {
        "style": _inline("page.css"),
        "script": _inline("page.js"),
        "browser_script": _inline("browser.js"),
        "kind": lambda block: type(block).__name__,
        "prose": PROSE,
        "printed_parts": _printed_parts,
    }
    return environment.get_template("page.html")
