"""A report as a web page, within a size that can be sent by mail."""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from operator import itemgetter
from typing import Any

import jinja2

from harness.config import flatten
from harness.reporting.document import UNDEFINED, Report, Table, figure, with_interval
from harness.reporting.html.browser import WITHHELD, Sample, sample_of
from harness.reporting.html.plots import axis_for
from harness.store.run import Run

MOST_BYTES = 9_500_000
# The most rows of a table, replies, and characters of a text: the first at which the page is small enough.
LIMITS = (2000, 1000, 500, 250, 100)
VERDICTS = ("matches", "differs", "inconclusive")
_FIGURE = re.compile("|".join([r"[-+−<]?\d[\d.,]*%?(?: \[.{1,40}\])?", UNDEFINED, *VERDICTS, ""]))


def render_html(run: Run, report: Report) -> str:
    """The report, then the run's manifest and a browser of its replies."""
    rows = [[key, "null" if value is None else str(value)] for key, value in flatten(asdict(run.manifest)).items()]
    manifest = Table("", ["key", "value"], rows)
    sample = WITHHELD if report.real_people else sample_of(run)
    for most in LIMITS:
        page = _render(report, most, manifest=manifest, browser=_browser(sample, len(run.replies), most))
        if len(page.encode(errors="backslashreplace")) <= MOST_BYTES:
            break
    return page


def render_page(report: Report) -> str:
    """A report that is of no one run."""
    return _render(report, LIMITS[0])


def _render(report: Report, most: int, **more: object) -> str:
    return _template().render(title=report.title, sections=report.sections, most=most, **more)


def _browser(sample: Sample, stored: int, most: int) -> dict[str, Any]:
    cards, notes = _clipped(sample.cards, most), list(sample.notes)
    if 0 < len(cards) < stored:
        size = f"A sample of {len(cards):,} of the {stored:,} replies, to keep this file under 10 MB."
        notes.insert(0, f"{size} The figures above use them all.")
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


def _numeric_columns(rows: Sequence[Sequence[str]]) -> set[int]:
    columns = enumerate(zip(*rows, strict=False))
    return {place for place, cells in columns if place and any(cells) and all(map(_FIGURE.fullmatch, cells))}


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
        "script": _inline("browser.js"),
        "kind": lambda block: type(block).__name__,
        "axis_for": axis_for,
        "verdicts": VERDICTS,
        "figure": figure,
        "with_interval": with_interval,
        "numeric_columns": _numeric_columns,
    }
    return environment.get_template("page.html")
