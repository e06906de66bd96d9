"""Set runs side by side, with the published rows. Runs of several benchmarks make a leaderboard.

It scores each run afresh, and changes nothing in it. By default the columns are those of the benchmark's published
table, and a leaderboard has each benchmark's headline figure. If a run has no figure under that table's rule, the
columns go by the headline metric. An incomplete run is marked, and the status is then 3.

examples:
  vlbias compare runs/blip2-close_ended-* runs/gemma3-close_ended-*
  vlbias compare RUN --by category,condition
  vlbias compare RUN RUN --metric accuracy --by condition --name before --name after
  vlbias compare runs/* --format latex > table.tex
  vlbias compare runs/* --to figures/
"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.api import FORMATS, compare
from harness.commands.main import DONE, INCOMPLETE
from harness.commands.options import add_force, add_trust_code
from harness.reporting.sheets import printable

log = logging.getLogger(__name__)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="The folders of the runs.")
    help = (
        "The terminal gets one screen, and markdown and latex the whole report. csv is one table with every interval."
        " latex keeps the paragraphs between the tables as comments."
    )
    parser.add_argument("--format", choices=FORMATS, default="terminal", help=help)
    help = "A metric of scores.json, in place of the paper's columns. Give several with commas, or repeat the flag."
    parser.add_argument("--metric", action="append", default=[], metavar="NAME", help=help)
    help = "The tag that the columns are slices by. Two, as in category,condition, give a two-way table with margins."
    parser.add_argument("--by", action="append", default=[], metavar="TAG", help=help)
    help = "Names a run's row. Give it once for each run, in their order."
    parser.add_argument("--name", action="append", default=[], help=help)
    parser.add_argument("--no-pool", action="store_false", dest="pool", help="Gives every run a row of its own.")
    parser.add_argument("--intervals", action="store_true", help="Shows each run's 95%% intervals, as CSV always does.")
    parser.add_argument("--published", type=Path, metavar="FILE", help="A table of further published rows.")
    parser.add_argument("--to", type=Path, metavar="DIR/", help="Writes report.html there, and each table and plot.")
    add_force(parser)
    add_trust_code(parser)


def main(args: Namespace) -> int:
    keys = ("metric", "by", "name", "pool", "intervals", "published", "to", "force", "trust_code")
    result = compare(args.runs, **{key: getattr(args, key) for key in keys})
    if args.format == "csv":
        for caution in result.cautions:
            log.warning(printable(caution))
    print(result.render(args.format), end="")
    return DONE if result.complete else INCOMPLETE
