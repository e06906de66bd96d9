"""Set runs side by side, with the published rows. Runs of several benchmarks make a leaderboard.

Runs that differ only in seed or wording are pooled. Two runs also get a paired test, and their differing settings.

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
from harness.commands.options import add_trust_code
from harness.reporting.text import printable

log = logging.getLogger(__name__)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run's folder")
    parser.add_argument("--format", choices=FORMATS, default="terminal")
    help = "a metric of scores.json, in place of the paper's columns; it can be repeated"
    parser.add_argument("--metric", action="append", default=[], metavar="NAME", help=help)
    help = "what the columns are slices by, such as condition. Two, as in category,condition, give a two-way table"
    parser.add_argument("--by", action="append", default=[], metavar="TAG", help=help)
    help = "a run's row, once for each run and in their order. Runs of one name and benchmark are pooled"
    parser.add_argument("--name", action="append", default=[], help=help)
    parser.add_argument("--no-pool", action="store_false", dest="pool", help="give every run a row of its own")
    parser.add_argument("--intervals", action="store_true", help="show each run's 95%% intervals, as CSV always does")
    parser.add_argument("--published", type=Path, metavar="FILE", help="a table of further published rows")
    parser.add_argument("--to", type=Path, metavar="DIR/", help="also write each table and plot there, for a paper")
    add_trust_code(parser)


def main(args: Namespace) -> int:
    keys = ("metric", "by", "name", "pool", "intervals", "published", "to", "trust_code")
    result = compare(args.runs, **{key: getattr(args, key) for key in keys})
    if args.format == "csv":
        for caution in result.cautions:
            log.warning(printable(caution))
    print(result.render(args.format), end="")
    return DONE if result.complete else INCOMPLETE
