"""Ask a seeded sample of a run again from its manifest alone, and report agreement and what else has changed.

The run's folder is left as it is. The status is 0 whether or not the replies agree, and 3 if a request failed.

examples:
  vlbias verify runs/gemma3-close_ended-1a2b3c4d5e
  vlbias verify RUN --sample 200 dataset.root=/data/vlbias model.device=cuda:1
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.commands.main import DONE, INCOMPLETE
from harness.commands.options import add_overrides, add_trust_code
from harness.config.schema import Count, check
from harness.reporting.text import render_terminal
from harness.store.run import load_run
from harness.verifying import verification_report, verify


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="The run's folder.")
    add_overrides(parser, "Keys of the model and the data set that differ here, such as the paths of a moved run.")
    parser.add_argument(
        "--sample", type=int, default=50, metavar="N", help="How many requests to ask. The default is 50."
    )
    add_trust_code(parser)


def main(args: Namespace) -> int:
    check("--sample", args.sample, Count)
    run = load_run(args.run)
    verification = verify(run, args.overrides, args.sample, trusted=args.trust_code)
    print(render_terminal(verification_report(run, verification)))
    return INCOMPLETE if any(now.error is not None for _, now in verification.pairs) else DONE
