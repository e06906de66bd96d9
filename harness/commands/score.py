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
from harness.files import locked
from harness.running.loop import Outcome
from harness.store.manifest import Manifest
from harness.store.withdrawn import judging_folders, withdraw
from harness.tracking import track


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the run's folder")
    add_overrides(parser, "published, model.published_as, verdict.*, report.*, wandb.* and the data set's scoring keys")
    parser.add_argument("--withdrawn", type=Path, metavar="FILE", help="leave these subject ids out, from now on")
    add_trust_code(parser)


def main(args: Namespace) -> int:
    Manifest.read(args.run)  # before the lock makes a folder of a mistyped name
    # What a manifest says must never send a run anywhere, or show a person: only this command line can ask for that.
    private = ["wandb.mode=disabled", "wandb.replies_about_real_people=false", "report.individuals=false"]
    with locked(args.run, "scores"):
        if args.withdrawn:
            withdraw(args.run, args.withdrawn)
            for judging in judging_folders(args.run):  # their own reports count these people too
                publish(*reopen(judging, private, trusted=args.trust_code))
        run, report = publish(*reopen(args.run, [*private, *args.overrides], trusted=args.trust_code))
    config = run.manifest.config
    with track(config["wandb"], run.folder, config, job="score") as tracker:
        tracker.results(run, report)
    return show(Outcome(run, report, run.complete))
