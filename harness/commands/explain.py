"""Score a run's replies under every rule that people use, and look for patterns that can move a score.

It needs neither the model nor the data, and leaves the run's folder as it is.

examples:
  vlbias explain runs/blip2-close_ended-1a2b3c4d5e
  vlbias explain RUN model.published_as=BLIP2-OPT-3B verdict.tolerance=0.01
"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from harness.analysis.explain import explanation
from harness.analysis.results import reopen, scores_of
from harness.commands.main import DONE
from harness.commands.options import add_overrides, add_trust_code
from harness.config import may_show
from harness.reporting.text import render_terminal
from harness.store.run import RunFolder


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="the run's folder")
    add_overrides(parser, "published, model.published_as, verdict.tolerance and report.individuals")
    add_trust_code(parser)


def main(args: Namespace) -> int:
    run, benchmark = reopen(RunFolder(args.run), args.overrides, trusted=args.trust_code)
    scores = scores_of(run, benchmark)
    examples = may_show(run.manifest.config, real_people=benchmark.real_people)
    print(render_terminal(explanation(replace(run, scores=scores), scores, examples=examples)))
    return DONE
