"""Say how many images or people a study needs, from how alike a pilot run's answers are. It changes nothing.

examples:
  vlbias run model=gemma3 dataset=close_ended dataset.limit=2000
  vlbias power RUN --gap 0.05
  vlbias power RUN --gap 0.1 --metric accuracy_effect verdict.tolerance=0.05
"""

import math
from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.analysis.power import power_report
from harness.analysis.results import reopen, scores_of
from harness.commands.main import DONE
from harness.commands.options import add_overrides, add_trust_code
from harness.errors import InputError
from harness.reporting.text import render_terminal
from harness.store.run import RunFolder


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="The pilot's folder. It need not be complete.")
    add_overrides(parser, "Scoring keys, such as verdict.tolerance, for this command only.")
    help = "The smallest gap that matters, in the metric's own unit. The default, 0.05, is 5 points of a rate."
    parser.add_argument("--gap", type=float, default=0.05, help=help)
    help = (
        "A metric of scores.json, in place of the benchmark's main gaps. It can be repeated. A plain figure, such as "
        "accuracy, stands for its gap between two runs, or between the values of the tag group."
    )
    parser.add_argument("--metric", action="append", default=[], metavar="NAME", help=help)
    add_trust_code(parser)


def main(args: Namespace) -> int:
    if not 1e-6 <= args.gap < math.inf:
        raise InputError(f"--gap {args.gap:g} is no size of a gap. Give one above 0, such as 0.05 for 5 points.")
    if args.gap > 1 and not args.metric:
        raise InputError(
            f"--gap {args.gap:g} is more than two rates can differ by. Write {args.gap / 100:g} for {args.gap:g} "
            "points, or name a --metric on another scale."
        )
    run, benchmark = reopen(RunFolder(args.run), args.overrides, trusted=args.trust_code)
    print(render_terminal(power_report(run, benchmark, scores_of(run, benchmark), args.gap, args.metric)), end="")
    return DONE
