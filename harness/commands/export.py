"""Write a run's tables and plots for a paper, or its replies as VLBiasBench's result.json or as CSV.

examples:
  vlbias export RUN --to figures/
  vlbias export runs/gemma3-close_ended-1a2b3c4d5e --to result.json
  vlbias export RUN --to replies.csv
"""

import logging
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from harness.analysis.report import build_report
from harness.analysis.results import reopen, scores_of, with_choices
from harness.commands.main import DONE
from harness.commands.options import add_trust_code
from harness.errors import InputError
from harness.exporting import export_csv, export_json
from harness.reporting.folder import write_folder
from harness.store.run import RunFolder

log = logging.getLogger(__name__)

FORMS = {".json": export_json, ".csv": export_csv}
RUN_FILES = ("manifest.json", "scores.json", "settings.json", "withdrawn.json", "left_out.json")


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the run's folder")
    help = "a folder, for each table and plot; or a .json or .csv file, for the replies"
    parser.add_argument("--to", metavar="DIR/|FILE", required=True, help=help)
    add_trust_code(parser)


def main(args: Namespace) -> int:
    store, target = RunFolder(args.run), Path(args.to).expanduser()
    export = None
    if args.to.endswith("/") or target.is_dir():
        run, benchmark = reopen(store, trusted=args.trust_code)
        scores = scores_of(run, benchmark)
        write_folder(build_report(replace(run, scores=scores), scores, benchmark), target)
    elif export := FORMS.get(target.suffix.lower()):
        run = with_choices(store)
        if target.name in RUN_FILES and (target.parent / "manifest.json").exists():
            raise InputError(f"{target} is part of a run. Choose another name.")
        export(run, target)
        log.info(f"Wrote {len(run.replies):,} replies to {target}.")
    else:
        raise InputError(
            f"cannot tell which form --to {target} asks for. End its name in .json or .csv for the replies, "
            "or in / for a folder of tables and plots."
        )
    if not run.complete:
        unmarked = " A failure is an empty answer in result.json." if run.errors and export is export_json else ""
        log.warning(f"the run is incomplete: {run.gaps:,} requests have no reply and {run.errors:,} failed.{unmarked}")
    return DONE
