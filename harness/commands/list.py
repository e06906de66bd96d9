"""List what the config groups offer.

examples:
  vlbias list
  vlbias list model --config-dir my_configs
"""

from argparse import ArgumentParser, Namespace

from harness.commands.main import DONE
from harness.commands.options import add_config_dir
from harness.config import groups, options
from harness.errors import InputError, suggest


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument("groups", nargs="*", metavar="GROUP", help="Groups, such as model. The default is all.")
    add_config_dir(parser)


def main(args: Namespace) -> int:
    known = groups(args.config_dir)
    for group in [name if name in known else name.removesuffix("s") for name in args.groups] or known:
        if group not in known:
            raise InputError(f"there is no group {group!r}. {suggest(group, known)}")
        lead = "reproduce " if group == "paper" else f"{group}="  # a paper is a command's argument, and no override
        print("\n".join(f"{lead}{name}" for name in options(group, args.config_dir)))
    return DONE
