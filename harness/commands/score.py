"""Score a run's stored replies again, and write its reports. It needs neither the model nor the data.

The run remembers each setting, and keeps a copy of each file, until you give that key again. KEY=null unsets one.

examples:
  vlbias score runs/gemma3-close_ended-1a2b3c4d5e
  vlbias score RUN published=table3.csv verdict.tolerance=0.05
  vlbias score RUN 'dataset.aliases={doctor: [physician, medic]}'
  vlbias export RUN --to replies.csv; (edit its column `choice`); vlbias score RUN --corrections replies.csv
  vlbias score RUN wandb.mode=online
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.commands.options import add_overrides, add_trust_code
from harness.commands.run import show
from harness.running.rescoring import rescore
from harness.store.run import RunFolder


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the run's folder")
    add_overrides(parser, "published, model.published_as, verdict.*, report.*, wandb.* and the data set's scoring keys")
    choices = parser.add_mutually_exclusive_group()
    help = "a table of `id` and `choice`, such as an edited export. It replaces the run's earlier corrections"
    choices.add_argument("--corrections", type=Path, action="append", metavar="FILE", help=help)
    help = "drop the run's corrections"
    choices.add_argument("--no-corrections", action="store_const", const=[], dest="corrections", help=help)
    help = "leave these people or images out, from now on"
    parser.add_argument("--withdrawn", type=Path, action="append", default=[], metavar="FILE", help=help)
    parser.add_argument(
        "--erase", action="store_true", help="delete the stored lines of all who have withdrawn, for good"
    )
    add_trust_code(parser)


def main(args: Namespace) -> int:
    changes = {"corrections": args.corrections, "withdrawn": args.withdrawn, "erase": args.erase}
    return show(rescore(RunFolder(args.run), args.overrides, **changes, trusted=args.trust_code))
