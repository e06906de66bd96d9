"""Ask a model a benchmark's questions, score the replies, and report. The same command resumes.

examples:
  vlbias run model=gemma3 dataset=close_ended
  vlbias run -m model=blip2,gemma3 dataset=close_ended dataset.limit=2000
  vlbias run model=gemma3 --cfg job --resolve
"""

import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from harness.commands.main import DONE, INCOMPLETE
from harness.commands.options import add_config_dir, add_overrides
from harness.config import compose, describe, sweep
from harness.published.summary import other_command
from harness.reporting.document import Report, Section
from harness.reporting.text import printable, render_terminal
from harness.running.images import image_errors, unreadable
from harness.running.loop import Outcome, execute
from harness.running.plan import Plan, make_plan

log = logging.getLogger(__name__)


def arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    add_config_dir(parser)
    parser.add_argument("--multirun", "-m", action="store_true", help="run each combination of comma-separated values")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"], help="print the config, and run nothing")
    parser.add_argument("--package", "-p", help="with --cfg: only this part of it")
    parser.add_argument("--resolve", action="store_true", help="with --cfg: fill in the interpolations")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    parser.add_argument("--info", "-i", nargs="?", const="all", choices=topics, help="print how Hydra composes it")


def main(args: Namespace) -> int:
    if args.cfg or args.info:
        describe(
            args.overrides, args.config_dir, args.info, cfg_type=args.cfg, package=args.package, resolve=args.resolve
        )
        return DONE
    combinations = sweep(args.overrides, args.config_dir) if args.multirun else [args.overrides]
    configs = [compose(overrides, args.config_dir) for overrides in combinations]  # a typo must not wait for its turn
    return max(_run(make_plan(config), own) for config, own in zip(configs, combinations, strict=True))


def _run(plan: Plan, overrides: Sequence[str]) -> int:
    if advice := other_command(plan.manifest):
        log.warning(advice)
    return show(execute(plan, overrides))


def show(outcome: Outcome) -> int:
    """Print what came of a run, and give the exit status."""
    run = outcome.run
    if outcome.report and outcome.report.finding:
        print(render_terminal(Report("", [Section(outcome.report.title, outcome.report.finding.blocks)])).lstrip())
        print(f"The whole report: {run.folder / 'report.html'}", flush=True)
    elif run.gaps:
        log.info(f"{run.gaps:,} requests of {run.folder} are still open. The last shard to finish writes the scores.")
    else:
        log.info(f"Another shard writes the scores: {run.folder / 'report.md'}")
    if text := unreadable(image_errors(run.replies), run.manifest.image_folder, run.folder):
        log.warning("\n".join(map(printable, text.split("\n"))))
    return DONE if outcome.done and (run.complete or not outcome.report) else INCOMPLETE
