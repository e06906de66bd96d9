"""Set runs side by side, with the published rows. Two runs also get a paired test, and their differing settings.

examples:
  vlbias compare runs/blip2-close_ended-* runs/gemma3-close_ended-*
  vlbias compare RUN RUN --metric accuracy --by condition
  vlbias compare runs/* --format latex > table.tex
  vlbias compare runs/* --to figures/
"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.analysis.compare.comparison import side_by_side
from harness.analysis.compare.tables import as_csv, as_report, cautions
from harness.commands.main import DONE, INCOMPLETE
from harness.commands.options import add_trust_code
from harness.reporting.folder import write_folder
from harness.reporting.latex import render_latex
from harness.reporting.text import printable, render_markdown, render_terminal

log = logging.getLogger(__name__)

RENDERERS = {"terminal": render_terminal, "markdown": render_markdown, "latex": render_latex}


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run's folder")
    parser.add_argument("--format", choices=[*RENDERERS, "csv"], default="terminal")
    help = "a metric of scores.json, in place of the paper's columns; it can be repeated"
    parser.add_argument("--metric", action="append", default=[], metavar="NAME", help=help)
    help = "what the columns are slices by, such as condition; it can be repeated"
    parser.add_argument("--by", action="append", default=[], metavar="TAG", help=help)
    parser.add_argument("--intervals", action="store_true", help="show each run's 95%% intervals, as CSV always does")
    parser.add_argument("--published", type=Path, metavar="FILE", help="a table of further published rows")
    parser.add_argument("--to", type=Path, metavar="DIR/", help="also write each table and plot there, for a paper")
    add_trust_code(parser)


def main(args: Namespace) -> int:
    folders = [folder.expanduser() for folder in args.runs]
    table = side_by_side(folders, metrics=args.metric, tags=args.by, published=args.published, trusted=args.trust_code)
    report = as_report(table, intervals=args.intervals)
    if args.to:
        write_folder(report, args.to.expanduser())
    if args.format == "csv":
        for caution in cautions(table):
            log.warning(printable(caution))
        print(as_csv(table), end="")
    else:
        print(RENDERERS[args.format](report), end="")
    return DONE if table.complete else INCOMPLETE
