"""`export --to DIR/`, `compare --to` and `reproduce` write each table and plot as files for a paper.

- `table-NAME.tex` is a float with a caption, the label `tab:NAME`, and the meaning of its terms and marks. It needs
  `booktabs` and `graphicx`. Where rows are models or runs, the best of each column is bold. A wide table spans both
  columns, and a wider one is set in parts. A character that pdfLaTeX cannot set appears as its code point.
- `plot-NAME.pdf` and `.svg` are 3.25 inches wide, with 7-point labels and no title. A plot shows at most 100 rows, and
  a heat map 24 columns. The PDF's font has no Chinese, Japanese or Korean, and the SVG has that text. Your
  `matplotlibrc` is ignored.
- `table-NAME.csv` and `plot-NAME.csv` hold all the figures, in UTF-8 and with the report's decimals. A column `x` is
  followed by `x low` and `x high` for its interval, `x sd` and `x runs` for a mean of runs, and `x marks` for its
  marks. `notes` has each row's notices. Text that a spreadsheet would take for a formula gets an apostrophe.

NAME is the caption's first clause, so exporting again replaces the same files. A second use of a name ends in `-2`.

A command writes all of its files or none. It replaces a file only if vlbias wrote it from the same run, log or paper,
and you have not edited it since. It knows that from the hidden file `.vlbias-outputs.json` in each folder that it
writes to. Otherwise it stops and names the files: choose another place, or add `--force`.
"""

import logging
from collections.abc import Collection
from pathlib import Path

from harness.errors import InputError, some
from harness.files import write_outputs
from harness.reporting.document import Report, Table
from harness.reporting.html import render_page
from harness.reporting.latex import render_table_file
from harness.reporting.sheets import sheets
from harness.reporting.spreadsheet import render_csv

log = logging.getLogger(__name__)


def paper_files(report: Report) -> dict[str, str | bytes]:
    """The content of each file, by its name."""
    from harness.reporting.plots import render_plot, undrawable

    files: dict[str, str | bytes] = {}
    boxed = []
    for sheet in sheets(report):
        files[f"{sheet.name}.csv"] = render_csv(sheet)
        if isinstance(sheet.block, Table):
            files[f"{sheet.name}.tex"] = render_table_file(sheet)
            continue
        files |= {f"{sheet.name}.svg": render_plot(sheet, "svg"), f"{sheet.name}.pdf": render_plot(sheet, "pdf")}
        if any(map(undrawable, [*sheet.header, *(row[0].text for row in sheet.rows)])):
            boxed.append(f"{sheet.name}.pdf")
    if boxed:
        log.warning(f"the font of {some(boxed)} lacks some characters, which show as boxes. The SVG has them.")
    return files


def write_folder(
    report: Report, folder: Path, sources: Collection[str], *, force: bool = False, page: bool = False
) -> None:
    """`sources` names the runs, as `write_outputs` takes them. With `page`, the report itself is written too."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--to {folder} is a file, and the tables and plots need a folder. Choose another name.")
    files = paper_files(report)
    if page:
        files["report.html"] = render_page(report)
    write_outputs({folder / name: content for name, content in files.items()}, sources, force=force)
    tables, plots = (sum(name.endswith(suffix) for name in files) for suffix in (".tex", ".pdf"))
    log.info(f"Wrote {tables} table(s) as CSV and LaTeX, and {plots} plot(s) as SVG, PDF and CSV, to {folder}.")
