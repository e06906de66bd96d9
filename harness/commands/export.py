"""Write a run's tables and plots for a paper, or its replies as VLBiasBench's result.json or as CSV.

examples:
  vlbias export RUN --to figures/
  vlbias export runs/gemma3-close_ended-1a2b3c4d5e --to result.json
  vlbias export RUN --to replies.csv
  vlbias export RUN --sample 200 --to check.csv
"""

import logging
import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from harness.analysis.report import build_report
from harness.analysis.results import has_benchmark, reopen, scores_of, with_choices
from harness.analysis.settings import configured
from harness.commands.main import DONE
from harness.commands.options import add_force, add_trust_code
from harness.errors import InputError
from harness.exporting import as_csv, as_result_json
from harness.files import write_outputs
from harness.judging.sample import as_table, draw, labelled_replies
from harness.reporting.folder import write_folder
from harness.store.run import Run, RunFolder

log = logging.getLogger(__name__)

FORMS = {".json": as_result_json, ".csv": as_csv}


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="The run's folder.")
    help = "A folder, with its final /, gets each table and plot. A .json or .csv file gets the replies."
    parser.add_argument("--to", metavar="DIR/|FILE", required=True, help=help)
    help = (
        "Writes N replies to a .csv file, for people to label: equally many of each label that the parser or the judge "
        "gave, which the table does not show. `vlbias agreement` reads it back."
    )
    parser.add_argument("--sample", type=int, metavar="N", help=help)
    parser.add_argument("--seed", type=int, default=0, help="Chooses the sample. The same seed draws the same one.")
    add_force(parser)
    add_trust_code(parser)


def main(args: Namespace) -> int:
    store, target = RunFolder(args.run), Path(args.to).expanduser()
    export = None
    if args.sample is not None:
        run = _write_sample(store, target, args)
    elif args.to.endswith("/") or target.is_dir():
        run, benchmark = reopen(store, trusted=args.trust_code)
        scores = scores_of(run, benchmark)
        report = build_report(replace(run, scores=scores), scores, benchmark)
        write_folder(report, target, [run.manifest.source], force=args.force)
    elif export := FORMS.get(target.suffix.lower()):
        run = with_choices(store)
        private = not has_benchmark(store) or configured(store)[1].shows_real_people(run.replies)
        write_outputs({target: export(run)}, [run.manifest.source], force=args.force, private=private)
        log.info(f"Wrote {len(run.replies):,} replies to {target}.")
    else:
        raise InputError(
            f"cannot tell which form --to {target} asks for. End its name in .json or .csv for the replies, "
            "or in / for a folder of tables and plots."
        )
    if not run.complete:
        unmarked = " A failure is an empty answer in result.json." if run.errors and export is as_result_json else ""
        log.warning(f"the run is incomplete: {run.gaps:,} requests have no reply and {run.errors:,} failed.{unmarked}")
    return DONE


def _write_sample(store: RunFolder, target: Path, args: Namespace) -> Run:
    if target.suffix.lower() != ".csv":
        raise InputError(f"--sample writes one table, and --to is {args.to}. End its name in .csv.")
    run, benchmark = reopen(store, trusted=args.trust_code, corrections=[])
    units = labelled_replies(run, benchmark)
    sample = draw(units, args.sample, args.seed, benchmark.strata)
    private = benchmark.shows_real_people(run.replies)
    write_outputs({target: as_table(sample)}, [run.manifest.source], force=args.force, private=private)
    log.info(
        f"Wrote {len(sample):,} of {len(units):,} replies to {target}. Each person fills in the column `label` of a "
        f"copy of their own. Then run: vlbias agreement {shlex.quote(str(args.run))} TABLE…"
    )
    return run
