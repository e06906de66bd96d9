"""The configs that installed packages register, by naming their folder in an entry point."""

import logging
from functools import cache
from importlib import metadata
from importlib.resources import files
from pathlib import Path

import yaml

log = logging.getLogger(__name__)

GROUP = "vlbias.configs"


@cache
def registered_folders() -> list[Path]:
    folders: list[Path] = []
    for entry in sorted(metadata.entry_points(group=GROUP), key=lambda entry: entry.name):
        try:
            folder = Path(next(iter(entry.load().__path__)))
        except Exception as cause:  # someone else's package must not stop the commands that do not use it
            log.warning(f"skipping the {GROUP} entry point {entry.name}: {entry.value} is no package ({cause}).")
            continue
        earlier = [files("harness.conf"), *folders]
        for file in folder.glob("*/*.yaml"):
            if any(other.joinpath(file.parent.name, file.name).is_file() for other in earlier):
                log.warning(f"{file} is hidden by another config of that name. Rename it.")
        folders.append(folder)
    return folders


def is_registered(target: str) -> bool:
    """Whether a registered data set's config names this class, which the user has then chosen to install."""
    for file in (file for folder in registered_folders() for file in folder.glob("dataset/*.yaml")):
        try:
            if yaml.safe_load(file.read_bytes())["_target_"] == target:
                return True
        except (yaml.YAMLError, KeyError, TypeError):
            continue  # composing it says what is wrong
    return False
