"""Say which choice of scoring or protocol brings a run closest to the published figures, and what is left to try.

It needs neither the model nor the data, and leaves the run's folder as it is.

examples:
  vlbias explain runs/blip2-close_ended-1a2b3c4d5e
  vlbias explain RUN published=paper.csv model.published_as=My-VLM
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from harness.analysis.explain import explanation
from harness.analysis.results import reopen
from harness.commands.main import DONE
from harness.commands.options import add_overrides, add_trust_code
from harness.reporting.gate import redacted
from harness.reporting.sheets import printable
from harness.reporting.text import SCREEN, render_screen
from harness.store.run import RunFolder


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="The run's folder.")
    add_overrides(parser, "Scoring keys, such as published and model.published_as, for this command only.")
    add_trust_code(parser)


def main(args: Namespace) -> int:
    run, benchmark = reopen(RunFolder(args.run), args.overrides, trusted=args.trust_code)
    finding, commands = explanation(run, benchmark)
    finding = redacted(finding, [run], image_names=benchmark.shows_real_people(run.replies))
    # Outside the screen's wrapped text, so that a command can be copied.
    lines = [line for purpose, command in commands for line in (purpose, f"  {printable(command)}")]
    screen = render_screen(finding, benchmark.registry, "", SCREEN - len(lines))
    print("\n".join([screen.rstrip(), "", *lines]).rstrip())
    return DONE
