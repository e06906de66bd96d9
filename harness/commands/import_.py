"""Turn another program's log into a run, or only convert it to VLBiasBench's result.json.

FILE is VLBiasBench's log.txt or result.json, LLaVA's answers, a VLMEvalKit workbook, lmms-eval's samples, an Inspect
log, OpenAI's batch output, a table of `id` and `reply`, or what `vlbias export` wrote. --columns maps any other.
It may also be the results of FairLens's, pixelPrejudice's or VL-Gender's own scripts, or a folder of those.

The model is unknown unless model= names it, or model.name and model.published_as do. The run cannot be resumed, so the
status is 0 even if the log has gaps or failures.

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
from harness.commands.options import add_config_dir, add_force, add_overrides
from harness.errors import InputError
from harness.importing.reading import Log
from harness.importing.table_form import parse_columns

log = logging.getLogger(__name__)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="The log. Its form is told by its content.")
    add_overrides(parser, "The data set that it answers, and any other keys of `vlbias run`.")
    add_config_dir(parser)
    help = (
        "The file's own names for id, reply, prompt, image, finish, error, model or target (the right answer), as in "
        "id=qid,reply=out. A dot leads into JSON, as in reply=choices.0.text, and prompt= leaves that part out."
    )
    parser.add_argument("--columns", action="append", default=[], metavar="PART=NAME", help=help)
    help = "Reads only the rows that have this value, as in model=llava for a file of several models."
    parser.add_argument("--where", action="append", default=[], metavar="COLUMN=VALUE", help=help)
    parser.add_argument("--to", type=Path, metavar="FILE", help="Writes a result.json, and makes no run.")
    add_force(parser)


def main(args: Namespace) -> int:
    if not all("=" in pair for pair in args.where):
        raise InputError("--where takes COLUMN=VALUE, as in --where model=llava.")
    source = Log(args.file, parse_columns(args.columns), dict(pair.split("=", 1) for pair in args.where))
    if args.to:
        _convert(source, args)
    else:
        _import(source, args)
    return DONE  # even with gaps: there is nothing to resume


def _convert(source: Log, args: Namespace) -> None:
    from harness.importing.log_to_json import convert

    if any(not word.startswith("encoding=") for word in args.overrides):
        raise InputError("--to only converts, and takes no overrides. Import without it, then use `vlbias export`.")
    if args.to.suffix.lower() != ".json" or args.to.resolve() == args.file.resolve():
        raise InputError(f"--to {args.to} must name a .json file, and not the log itself.")
    for note in convert(source, args.to, force=args.force):
        log.info(note)


def _import(source: Log, args: Namespace) -> None:
    from harness.analysis.results import publish_own
    from harness.analysis.settings import remember
    from harness.commands.run import show
    from harness.importing.log_to_run import import_log
    from harness.running.loop import Outcome
    from harness.store.run import RunFolder
    from harness.tracking import track_results

    run, benchmark = import_log(source, args.overrides, args.config_dir)
    remember(store := RunFolder(run.folder), benchmark, args.overrides)
    run, report = publish_own(store, run)
    log.info("Run folder: %s", run.folder)
    track_results(run, report)
    show(Outcome(run, report, done=True))
