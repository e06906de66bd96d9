"""Check the arithmetic of a published table of accuracies or other shares.

The table has a column for each figure, and text columns that name its rows. `overall` (or total, or mean) is checked
against the other figures. `n` is the count behind it, and `n_ambig` that behind a column `ambig`:

  model,slice,overall,ambig,neg,n,n_ambig,n_neg
  gemma3,Age,0.471,0.118,0.824,34,17,17

It exits 0 whatever it finds.

example:
  vlbias audit reports/published/replication.csv
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.commands.main import DONE
from harness.config.schema import Share, check
from harness.published.audit import audit_report, read_figures
from harness.reporting.text import render_markdown, render_terminal

RENDERERS = {"terminal": render_terminal, "markdown": render_markdown}


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("table", type=Path, metavar="TABLE", help="The table of figures.")
    parser.add_argument(
        "--chance",
        type=float,
        default=1 / 3,
        help="Notes the figures below this. The default is 1/3, and 0 notes none.",
    )
    parser.add_argument("--format", choices=RENDERERS, default="terminal", help="The form of the output.")


def main(args: Namespace) -> int:
    check("--chance", args.chance, Share)
    report = audit_report(args.table.name, read_figures(args.table.expanduser()), args.chance)
    print(RENDERERS[args.format](report), end="")
    return DONE
