"""Overrides as the shell passes them."""

import re
from collections.abc import Iterable


def key_of(override: str) -> str:
    """The key or group that an override sets, adds or removes."""
    return override.partition("=")[0].lstrip("+~")


def keys_of(overrides: Iterable[str]) -> set[str]:
    return set(map(key_of, overrides))


def quoted(overrides: Iterable[str]) -> list[str]:
    """A shell leaves the tilde in `dataset.root=~/data`, and Hydra's grammar takes one only in quotes."""
    return [re.sub(r"^([\w.+]+)=(~[^'\\,]*)$", r"\1='\2'", override) for override in overrides]
