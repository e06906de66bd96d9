"""Have a second model grade a run's stored replies. The same command resumes.

The verdicts go to RUN/judges/, as a run of their own. Their figures join the run's report, beside its own, and replace
none. If the run gains or loses replies, the same command begins a new judging. Delete a judging's folder to drop it.

rubric=opinions (FairLens's default) marks biased opinions in the open answers; rubric=fields (pixelPrejudice's)
checks free-text fields against their labels; rubric=unread reads the replies that the vlbias parser left unparsed.

examples:
  vlbias judge runs/smolvlm-fairlens-1a2b3c4d5e model=gemma3
  vlbias judge RUN model=gemma3 rubric=unread dataset.limit=500
"""

import logging
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from harness.analysis.results import publish, reopen
from harness.commands.options import add_config_dir, add_overrides, add_trust_code
from harness.commands.run import show
from harness.config import Config, compose, keys_of
from harness.errors import InputError
from harness.running.loop import execute
from harness.running.plan import make_plan
from harness.store.run import RunFolder
from harness.store.withdrawn import JUDGES

log = logging.getLogger(__name__)


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="The run's folder.")
    add_overrides(parser, "The judge, as model=NAME, and any of rubric, dataset.limit, protocol, shard and wandb.")
    add_config_dir(parser)
    add_trust_code(parser)


def main(args: Namespace) -> int:
    store = RunFolder(args.run)
    run, benchmark = reopen(store, trusted=args.trust_code)
    plan = make_plan(_config(args, benchmark.rubric, run.folder))
    if not run.complete:
        log.warning("%s is incomplete. Once it has more replies, this command will begin a new judging.", run.folder)
    outcome = execute(replace(plan, folder=run.folder / JUDGES / plan.folder.name), args.overrides)
    status = show(outcome)
    if outcome.report:
        with store.scoring():
            publish(*reopen(store, trusted=args.trust_code))
        print(f"Beside the run's own figures: {run.folder / 'report.html'}")
    return status


def _config(args: Namespace, rubric: str | None, judged: Path) -> Config:
    named = keys_of(args.overrides)
    if "model" not in named:
        raise InputError("no judge is named. Add one, such as model=gemma3.")
    if key := min(named & {"dataset", "dataset.root", "run_dir"}, default=None):
        raise InputError(f"{key} cannot be set here: a judging reads RUN, and is stored in it. Leave it out.")
    if "rubric" not in named and rubric is None:
        raise InputError(
            "this run's data set has no free text to grade. To read its unparsed replies, add rubric=unread."
        )
    config = compose([*args.overrides, *([] if "rubric" in named else [f"rubric={rubric}"])], args.config_dir)
    config["dataset"]["root"] = str(judged.absolute())
    config["model"]["published_as"] = None  # a paper's row is the judged model's, never the judge's
    return config
