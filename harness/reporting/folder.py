"""A report as a folder of files for a paper: each plot as SVG, PDF and CSV, and each table as CSV and LaTeX."""

import logging
from pathlib import Path

from harness.errors import InputError, some
from harness.files import replacing, write_text
from harness.reporting.document import Report, Table
from harness.reporting.exhibits import exhibits, render_csv
from harness.reporting.latex import render_table_file

log = logging.getLogger(__name__)


def write_folder(report: Report, folder: Path) -> None:
    from harness.reporting.plots import render_plot
    from harness.reporting.plots.canvas import undrawable

    if folder.exists() and not folder.is_dir():
        raise InputError(f"--to {folder} is a file, and the tables and plots need a folder. Choose another name.")
    found, plots, boxed = exhibits(report), 0, []
    for exhibit in found:
        stem = folder / exhibit.name
        write_text(stem.with_suffix(".csv"), render_csv(exhibit))
        if isinstance(exhibit.block, Table):
            write_text(stem.with_suffix(".tex"), render_table_file(exhibit))
            continue
        plots += 1
        for form in ("svg", "pdf"):
            with replacing(stem.with_suffix(f".{form}")) as draft:
                draft.write_bytes(render_plot(exhibit.block, exhibit.notes, form))
        if any(map(undrawable, [*exhibit.table.header, *(row[0] for row in exhibit.table.rows)])):
            boxed.append(f"{exhibit.name}.pdf")
    log.info(
        f"Wrote {len(found) - plots} table(s) as CSV and LaTeX, and {plots} plot(s) as SVG, PDF and CSV, to {folder}."
    )
    if boxed:
        log.warning(
            f"the font of {some(boxed)} lacks some characters, which show as boxes. Use the SVG, which has them."
        )
