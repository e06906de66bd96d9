"""The arguments that several commands share."""

from argparse import ArgumentParser
from pathlib import Path


def add_overrides(parser: ArgumentParser, help: str = "Config overrides, such as model=gemma3.") -> None:
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=help)


def add_config_dir(parser: ArgumentParser) -> None:
    help = "A folder with your own configs, in model/, dataset/ and so on, and their classes. It can be repeated."
    parser.add_argument("--config-dir", "-cd", action="append", default=[], type=Path, metavar="DIR", help=help)


def add_trust_code(parser: ArgumentParser) -> None:
    help = (
        "Lets a stored run name a class that is not part of vlbias or of a registered package. Where the model is "
        "asked again, it also lets the run set model.trust_remote_code, model.base_url, model.api_key_env and "
        "dataset.outside_images, which you must otherwise give yourself."
    )
    parser.add_argument("--trust-code", action="store_true", help=help)


def add_force(parser: ArgumentParser, help: str = "Replaces files that are edited, or not this command's.") -> None:
    parser.add_argument("--force", action="store_true", help=help)
