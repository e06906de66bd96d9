"""Run what a paper's replication still lacks, and write it up. The same command resumes, or takes one more model.

The status is 3 while anything is missing or still in the queue: whatever could run has then run, and is written up.
It is 2 if a fault in the command, the paper, the --to folder or the site kept everything from running.

examples:
  vlbias reproduce tu_delft --to paper/
  vlbias reproduce tu_delft --models random,constant --to paper/
  vlbias reproduce tu_delft --to paper/ --slurm cluster=daic --dry-run
  vlbias reproduce my_paper.yaml --to paper/ dataset.limit=2000
"""

import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path

from harness.cluster.script import in_container, site_environment
from harness.commands.main import DONE, INCOMPLETE
from harness.commands.options import add_config_dir, add_force, add_overrides
from harness.config import keys_of
from harness.errors import InputError
from harness.files import check_outputs, drop_outputs, write_outputs
from harness.papers import slurm
from harness.papers.paper import Paper, find_paper, read_paper
from harness.papers.results import results_of
from harness.papers.runs import Task, check_models, due, fault_lines, run_here, survey, tasks_of
from harness.papers.writeup import file_patterns, write_up
from harness.reporting.folder import paper_files
from harness.reporting.html import render_page
from harness.reporting.latex import render_document
from harness.reporting.sheets import printable, slug
from harness.tracking import track_paper
from harness.tracking.mode import choose_mode

log = logging.getLogger(__name__)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paper", metavar="PAPER", help="A bundled paper, such as tu_delft, or a YAML file of your own.")
    add_overrides(parser, "Overrides for every run, such as dataset.limit=2000. They are listed as deviations.")
    parser.add_argument(
        "--to",
        type=Path,
        default=Path("paper"),
        metavar="DIR/",
        help="The folder of the write-up. The default is paper/.",
    )
    parser.add_argument("--models", action="append", default=[], metavar="A,B", help="Models, in place of the paper's.")
    how = parser.add_mutually_exclusive_group()
    how.add_argument("--slurm", action="store_true", help="Submits the runs and the write-up. cluster= implies it.")
    how.add_argument("--report-only", action="store_true", help="Asks nothing, and writes up what there is.")
    parser.add_argument("--dry-run", action="store_true", help="Prints the jobs, their questions and their GPU hours.")
    add_config_dir(parser)
    add_force(parser)


def main(args: Namespace) -> int:
    on_slurm = (args.slurm or "cluster" in keys_of(args.overrides)) and not args.report_only
    if on_slurm and not in_container():
        os.environ.update(site_environment())  # the checks must see the data, cache and run folders that the jobs will
    path, args.to = find_paper(args.paper, args.config_dir), args.to.expanduser()
    paper = read_paper(path)
    models = list(dict.fromkeys(name for names in args.models for name in names.replace(",", " ").split()))
    if args.models and not models:
        raise InputError("--models is empty. Name some, as in --models blip2,gemma3, or leave it out.")
    tasks = tasks_of(paper, models, args.overrides, args.config_dir)

    refusals, last = [], None
    try:
        check_outputs(args.to, file_patterns(paper), _sources(paper), force=args.force)
    except InputError as cause:
        refusals.append(str(cause))
    with redirect_stdout(sys.stderr):  # what a user's own class prints must not end up among the commands
        survey(tasks, args.config_dir)
        if not args.report_only:
            check_models(tasks, here=not on_slurm)
    if on_slurm:
        last = slurm.report_job(paper.name, args.to.absolute(), tasks, _last_command(args, path, models))
        if due(tasks) and not args.dry_run:
            site_faults, last = slurm.check_site(tasks, last)
            refusals += site_faults
    faults = fault_lines(tasks)
    if refusals:
        raise InputError("\n".join(["nothing was run.", *(f"- {refusal}" for refusal in refusals), *faults]))
    if faults and (due(tasks) or args.dry_run) and not args.report_only:
        log.warning("\n".join(["these runs cannot start. Any others go ahead.", *faults]))

    if args.dry_run:
        print(slurm.dry_run(tasks, last))
        return INCOMPLETE if faults else DONE
    if last and due(tasks):
        for id, folder in slurm.submit(tasks, last):
            print(id, folder, sep="\t", flush=True)
        log.info(f"The last job writes {args.to / 'report.html'}. `vlbias status` shows how far the runs are.")
        return INCOMPLETE
    if not args.report_only:
        run_here(tasks)
    _write(paper, tasks, args)
    return _ending(tasks)


def _sources(paper: Paper) -> list[str]:
    """Not its runs: the write-up of other models, or of more data, takes the place of the last."""
    return [f"the paper {paper.name}"]


def _last_command(args: Namespace, path: Path, models: Sequence[str]) -> list[str]:
    words = [str(path) if Path(args.paper).expanduser().is_file() else args.paper, "--report-only"]
    words += ["--to", str(args.to.absolute())]
    words += [word for folder in args.config_dir for word in ("--config-dir", str(folder.absolute()))]
    if models:
        words += ["--models", ",".join(models)]
    if args.force:
        words.append("--force")
    return [*words, *args.overrides]


def _write(paper: Paper, tasks: Sequence[Task], args: Namespace) -> None:
    tracked = choose_mode(tasks[0].config["wandb"]["mode"]).mode != "disabled"
    if not (results := list(results_of(tasks, tracked=tracked))):
        print("No run has a reply yet, so nothing is written up.")
        return
    report = write_up(paper, tasks, results, args.overrides)
    files = paper_files(report) | {"report.html": render_page(report), "report.tex": render_document(report)}
    write_outputs({args.to / name: content for name, content in files.items()}, _sources(paper), force=args.force)
    drop_outputs(args.to, _sources(paper), keep=files)
    if tracked:
        track_paper(tasks[0].config, results[0].run.folder.parent / ".papers" / slug(paper.name), report)
    if report.finding:
        for sentence in report.finding.sentences:
            print(printable(sentence))
    print(f"\nThe write-up: {args.to / 'report.html'}, and report.tex beside it.", flush=True)


def _ending(tasks: Sequence[Task]) -> int:
    lines = fault_lines(tasks)
    lines += [f"- {task.name} lacks {task.missing:,} replies." for task in tasks if task.missing and not task.faults]
    if lines:
        log.warning("\n".join(["the replication is incomplete. Mend this, and run the same command again.", *lines]))
    return INCOMPLETE if lines else DONE
