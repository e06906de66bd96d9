"""Score a run's stored replies again, and write its reports. It needs neither the model nor the data.

The run remembers each setting, and keeps a copy of each file, until you give that key again. KEY=null unsets one.

examples:
  vlbias score runs/gemma3-close_ended-1a2b3c4d5e
  vlbias score RUN published=table3.csv verdict.tolerance=0.05
  vlbias score RUN 'dataset.aliases={doctor: [physician, medic]}'
  vlbias score RUN --corrections replies.csv
  vlbias score RUN wandb.mode=online
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.commands.options import add_force, add_overrides, add_trust_code
from harness.commands.run import show
from harness.running.rescoring import rescore
from harness.store.run import RunFolder


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="The run's folder.")
    add_overrides(parser, "Scoring keys, and the keys of report and wandb.")
    choices = parser.add_mutually_exclusive_group()
    help = "A table of `id` and `choice`, such as an edited export. It adds to the run's earlier corrections."
    choices.add_argument("--corrections", type=Path, action="append", metavar="FILE", help=help)
    help = "Drops the run's corrections."
    choices.add_argument("--no-corrections", action="store_const", const=[], dest="corrections", help=help)
    help = (
        "Leaves these people or images out of this run, and of later runs on its data. The file has one id a line, or "
        "is a table with a column of people or images."
    )
    parser.add_argument("--withdrawn", type=Path, action="append", default=[], metavar="FILE", help=help)
    parser.add_argument(
        "--erase", action="store_true", help="Deletes the stored lines of all who have withdrawn, for good."
    )
    add_force(parser, "Also withdraws ids that match nobody in the run or its data.")
    add_trust_code(parser)


def main(args: Namespace) -> int:
    changes = {"corrections": args.corrections, "withdrawn": args.withdrawn, "erase": args.erase}
    return show(rescore(RunFolder(args.run), args.overrides, **changes, trusted=args.trust_code, force=args.force))
