"""report.html: one file that opens offline."""

from harness.reporting.html.page import render_html, render_page

__all__ = ["render_html", "render_page"]
