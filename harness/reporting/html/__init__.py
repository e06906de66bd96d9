"""report.html: one file that opens offline."""

from html import escape

from harness.reporting.document import Report
from harness.store.run import Run


def render_html(run: Run, report: Report) -> str:
    return f"<!doctype html><meta charset=utf-8><title>{escape(report.title)}</title><h1>{escape(run.name)}</h1>"
