"""Score a run's stored replies again, and write its reports. It needs neither the model nor the data.

examples:
  vlbias score runs/gemma3-close_ended-1a2b3c4d5e
  vlbias score RUN published=table3.csv verdict.tolerance=0.05
  vlbias score RUN wandb.mode=online
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.analysis.results import publish, reopen
from harness.commands.options import add_overrides, add_trust_code
from harness.commands.run import show
from harness.running.loop import Outcome
from harness.store.run import RunFolder
from harness.store.withdrawn import judging_folders, withdraw
from harness.tracking import track_results


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the run's folder")
    add_overrides(parser, "published, model.published_as, verdict.*, report.*, wandb.* and the data set's scoring keys")
    parser.add_argument("--withdrawn", type=Path, metavar="FILE", help="leave these subject ids out, from now on")
    add_trust_code(parser)


def main(args: Namespace) -> int:
    store = RunFolder(args.run)
    with store.scoring():
        if args.withdrawn:
            withdraw(store.path, args.withdrawn)
            for judging in judging_folders(store.path):  # their own reports count these people too
                publish(*reopen(RunFolder(judging), trusted=args.trust_code))
        run, report = publish(*reopen(store, args.overrides, trusted=args.trust_code))
    track_results(run, report)
    return show(Outcome(run, report, run.complete))
