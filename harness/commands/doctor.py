"""Check that a run could start here, and say how to mend what would stop it.

example:
  vlbias doctor model=gemma3 dataset=close_ended
"""

from argparse import ArgumentParser, Namespace

from harness.commands.main import BAD_INPUT, DONE
from harness.commands.options import add_config_dir, add_overrides
from harness.config import compose
from harness.doctor import all_checks


def arguments(parser: ArgumentParser) -> None:
    add_overrides(parser)
    add_config_dir(parser)


def main(args: Namespace) -> int:
    faults = 0
    for what, fine, detail in all_checks(compose(args.overrides, args.config_dir)):
        faults += not fine
        print(f"{'ok' if fine else 'FAIL':<5} {what:<12} {detail}".replace("\n", "\n" + " " * 19), flush=True)
    return BAD_INPUT if faults else DONE
