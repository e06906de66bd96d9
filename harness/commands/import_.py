"""Turn another program's log into a run, or only convert it to VLBiasBench's result.json.

FILE is VLBiasBench's log.txt or result.json, LLaVA's answers, a VLMEvalKit workbook, lmms-eval's samples, an Inspect
log, OpenAI's batch output, a table of `id` and `reply`, or what `vlbias export` wrote. --columns maps any other.
The model is unknown unless model= names it.

examples:
  vlbias import log.txt dataset=close_ended dataset.root=data model=blip2 run_dir=runs/theirs
  vlbias import book.xlsx dataset=custom dataset.root=book.xlsx
  vlbias import other.csv dataset=custom dataset.root=items.csv --columns id=qid,reply=out
  vlbias import log.txt --to result.json
"""

import logging
from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.commands.main import DONE
from harness.commands.options import add_config_dir, add_overrides
from harness.errors import InputError

log = logging.getLogger(__name__)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="the log; its form is told by its content")
    add_overrides(parser, "the data set that it answers, and any other keys of `vlbias run`")
    add_config_dir(parser)
    help = "the file's own names for id, reply, prompt, image, finish, error or target, as in id=qid,reply=out"
    parser.add_argument("--columns", action="append", default=[], metavar="PART=NAME", help=help)
    parser.add_argument("--to", type=Path, metavar="FILE", help="write a result.json, and make no run")


def main(args: Namespace) -> int:
    if args.to:
        _convert(args)
    else:
        _import(args)
    return DONE  # even with gaps: there is nothing to resume


def _convert(args: Namespace) -> None:
    from harness.importing.log_to_json import convert
    from harness.importing.table_form import parse_columns

    if args.overrides:
        raise InputError("--to only converts, and takes no overrides. Import without it, then use `vlbias export`.")
    if args.to.suffix.lower() != ".json" or args.to.resolve() == args.file.resolve():
        raise InputError(f"--to {args.to} must name a .json file, and not the log itself.")
    for note in convert(args.file, args.to, parse_columns(args.columns)):
        log.info(note)


def _import(args: Namespace) -> None:
    from harness.analysis.results import publish_own
    from harness.analysis.settings import remember
    from harness.commands.run import show
    from harness.importing.log_to_run import import_log
    from harness.importing.table_form import parse_columns
    from harness.running.loop import Outcome
    from harness.store.run import RunFolder
    from harness.tracking import track_results

    run, benchmark = import_log(args.file, args.overrides, args.config_dir, parse_columns(args.columns))
    remember(store := RunFolder(run.folder), benchmark, args.overrides)
    run, report = publish_own(store, run)
    log.info("Run folder: %s", run.folder)
    track_results(run, report)
    show(Outcome(run, report, done=True))
