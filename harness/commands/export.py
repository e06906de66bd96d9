"""Write a run's replies as VLBiasBench's result.json, or as a CSV in which no cell can become a formula.

examples:
  vlbias export runs/gemma3-close_ended-1a2b3c4d5e --to result.json
  vlbias export RUN --to replies.csv
"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.analysis.results import with_choices
from harness.commands.main import DONE
from harness.errors import InputError
from harness.exporting import export_csv, export_json
from harness.store.run import RunFolder

log = logging.getLogger(__name__)

FORMS = {".json": export_json, ".csv": export_csv}
RUN_FILES = ("manifest.json", "scores.json", "settings.json", "withdrawn.json", "left_out.json")


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the run's folder")
    parser.add_argument("--to", type=Path, metavar="FILE", required=True, help="its suffix, .json or .csv, is the form")


def main(args: Namespace) -> int:
    if not (export := FORMS.get(args.to.suffix.lower())):
        raise InputError(f"cannot tell which form --to {args.to} asks for. End its name in .json or .csv.")
    run = with_choices(RunFolder(args.run))
    if args.to.name in RUN_FILES and (args.to.parent / "manifest.json").exists():
        raise InputError(f"{args.to} is part of a run. Choose another name.")
    export(run, args.to)
    log.info(f"Wrote {len(run.replies):,} replies to {args.to}.")
    if not run.complete:
        unmarked = " A failure is an empty answer in result.json." if run.errors and export is export_json else ""
        log.warning(f"the run is incomplete: {run.gaps:,} requests have no reply and {run.errors:,} failed.{unmarked}")
    return DONE
