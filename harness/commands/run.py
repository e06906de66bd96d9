"""Ask a model a benchmark's questions, score the replies, and report. The same command resumes.

The word `run` may be left out. A resume asks failed requests again. A run stops early after 25 new failures in a row,
on three images or more.

examples:
  vlbias run model=gemma3 dataset=close_ended
  vlbias run -m model=blip2,gemma3 dataset=close_ended dataset.limit=2000
  vlbias run --resume runs/gemma3-close_ended-0123456789
  vlbias run model=gemma3 --cfg job --resolve
"""

import logging
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from harness.commands.main import DONE, INCOMPLETE
from harness.commands.options import add_config_dir, add_overrides, add_trust_code
from harness.config import compose, describe, sweep
from harness.published.deviations import other_command
from harness.reporting.sheets import printable
from harness.reporting.text import SCREEN, render_screen
from harness.running.images import image_errors, unreadable
from harness.running.loop import Outcome, execute
from harness.running.plan import Plan, make_plan
from harness.running.stored import plan_again
from harness.store.run import RunFolder

log = logging.getLogger(__name__)

SHORTEST_SCREEN = 12  # lines, which the finding gets however much was logged


def arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    add_config_dir(parser)
    parser.add_argument(
        "--multirun", "-m", action="store_true", help="Runs each combination of comma-separated values."
    )
    parser.add_argument("--resume", type=Path, metavar="RUN", help="Finishes a stored run, by its own config.")
    add_trust_code(parser)
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"], help="Prints the config, and runs nothing.")
    parser.add_argument("--package", "-p", help="With --cfg, prints only this part of it.")
    parser.add_argument("--resolve", action="store_true", help="With --cfg, fills in the interpolations.")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    parser.add_argument("--info", "-i", nargs="?", const="all", choices=topics, help="Prints how Hydra composes it.")


def main(args: Namespace) -> int:
    if args.cfg or args.info:
        describe(
            args.overrides, args.config_dir, args.info, cfg_type=args.cfg, package=args.package, resolve=args.resolve
        )
        return DONE
    if args.resume:
        sys.path += [str(folder.resolve()) for folder in args.config_dir]  # for the run's own classes
        store = RunFolder(args.resume)
        return _run(
            partial(plan_again, store.path, store.manifest, args.overrides, trusted=args.trust_code), args.overrides
        )
    combinations = sweep(args.overrides, args.config_dir) if args.multirun else [args.overrides]
    configs = [compose(overrides, args.config_dir) for overrides in combinations]  # a typo must not wait for its turn
    return max(_run(partial(make_plan, config), words) for config, words in zip(configs, combinations, strict=True))


class _LineCount(logging.Handler):
    lines = 0

    def emit(self, record: logging.LogRecord) -> None:
        self.lines += len(record.getMessage().splitlines())


def _run(planning: Callable[[], Plan], overrides: Sequence[str]) -> int:
    logger, logged = logging.getLogger("harness"), _LineCount()
    logger.addHandler(logged)
    try:
        plan = planning()
        if advice := other_command(plan.manifest):
            log.warning(advice)
        return show(execute(plan, overrides), logged.lines)
    finally:
        logger.removeHandler(logged)


def show(outcome: Outcome, logged: int = 0) -> int:
    """Print what came of a run, in what the `logged` lines have left of one screen, and give the exit status."""
    run = outcome.run
    if text := unreadable(image_errors(run.replies), run.manifest.image_folder, run.folder):
        log.warning("\n".join(map(printable, text.split("\n"))))
        logged += len(text.splitlines())
    if outcome.report and outcome.report.finding:
        height = max(SCREEN - logged, SHORTEST_SCREEN)
        closing = f"{outcome.report.title}. The whole report: {run.folder / 'report.html'}"
        print(render_screen(outcome.report.finding, outcome.report.registry, closing, height), end="", flush=True)
    elif run.gaps:
        log.info(f"{run.gaps:,} requests of {run.folder} are still open. The last shard to finish writes the scores.")
    else:
        log.info(f"Another shard writes the scores: {run.folder / 'report.md'}")
    return DONE if outcome.done and (run.complete or not outcome.report) else INCOMPLETE
