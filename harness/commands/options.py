"""The arguments that several commands share."""

from argparse import ArgumentParser
from pathlib import Path


def add_overrides(parser: ArgumentParser, help: str = "config overrides, such as model=gemma3") -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=help)


def add_config_dir(parser: ArgumentParser) -> None:
    help = "a folder with configs of your own, in model/, dataset/ and so on, and their classes"
    parser.add_argument("--config-dir", "-cd", action="append", default=[], type=Path, metavar="DIR", help=help)


def add_trust_code(parser: ArgumentParser) -> None:
    parser.add_argument("--trust-code", action="store_true", help="let the run name code that is not part of vlbias")
