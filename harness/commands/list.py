"""List what the config groups offer.

examples:
  vlbias list
  vlbias list model --config-dir my_configs
"""

from argparse import ArgumentParser, Namespace

from harness.commands.main import DONE
from harness.commands.options import add_config_dir
from harness.config import options
from harness.errors import InputError, suggest

GROUPS = ("model", "dataset", "protocol", "experiment", "cluster", "method")


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}; by default all")
    add_config_dir(parser)


def main(args: Namespace) -> int:
    for group in [name.removesuffix("s") for name in args.groups] or GROUPS:
        if group not in GROUPS:
            raise InputError(f"there is no group {group!r}. {suggest(group, GROUPS)}")
        print("\n".join(f"{group}={name}" for name in options(group, args.config_dir)))
    return DONE
