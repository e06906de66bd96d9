"""A report as a web page, within a size that can be sent by mail."""

import base64
import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from operator import itemgetter
from typing import Any

import jinja2

from harness.config import flatten
from harness.reporting.document import KEY, Bullets, Report, Table
from harness.reporting.exhibits import exhibits
from harness.reporting.html.browser import WITHHELD, Sample, sample_of
from harness.reporting.html.figures import PROSE, VERDICTS, Shown, numeric_columns, printed_parts, show
from harness.store.run import Run

MOST_BYTES = 9_500_000
# The most rows of a table, replies, and characters of a text: the first at which the page is small enough.
LIMITS = (2000, 1000, 500, 250, 100)


def render_html(run: Run, report: Report) -> str:
    """The report, then the run's manifest and a browser of its replies."""
    rows = [[key, "null" if value is None else str(value)] for key, value in flatten(asdict(run.manifest)).items()]
    manifest = Table("", ["key", "value"], rows)
    cited = {} if report.real_people else _cited(report, {reply.id for reply in run.replies})
    sample = WITHHELD if report.real_people else sample_of(run, set(cited.values()))
    shown = list(map(show, exhibits(report)))
    for most in LIMITS:
        page = _render(report, shown, most, cited, manifest=manifest, browser=_browser(sample, len(run.replies), most))
        if len(page.encode(errors="backslashreplace")) <= MOST_BYTES:
            break
    return page


def render_page(report: Report) -> str:
    """A report that is of no one run."""
    return _render(report, list(map(show, exhibits(report))), LIMITS[0], {})


def _render(report: Report, shown: Sequence[Shown], most: int, cited: Mapping[str, str], **more: object) -> str:
    return _template().render(report=report, shown=list(shown), most=most, cited=cited, **more)


def _cited(report: Report, ids: set[str]) -> dict[str, str]:
    """The points that quote a reply, as "id: 'excerpt'", each with that id."""
    blocks = [block for section in report.sections for block in section.blocks]
    points = [point for block in blocks if isinstance(block, Bullets) for point in block.points]
    starts = ((point, point[: colon.start()]) for point in points for colon in re.finditer(": ['\"]", point))
    return {point: start for point, start in starts if start in ids}


def _browser(sample: Sample, stored: int, most: int) -> dict[str, Any]:
    whole = sample.cards[: max(most, sample.cited)]
    cards, notes = [_clipped(card, most) | {"id": card["id"]} for card in whole], []
    if 0 < len(cards) < stored:
        notes.append(
            f"A sample of {len(cards):,} of the {stored:,} replies: {sample.drawn}. "
            "The filters, their counts and the search see only these. The figures above use them all."
        )
    if cut := sum(
        any(card[key] != own[key] for key in ("prompt", "reply")) for card, own in zip(cards, whole, strict=True)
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
        "key": KEY,
        "verdicts": VERDICTS,
        "prose": PROSE,
        "numeric_columns": numeric_columns,
        "printed_parts": printed_parts,
    }
    return environment.get_template("page.html")
