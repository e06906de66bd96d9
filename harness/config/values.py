"""Reading the values of a plain config."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

Config = dict[str, Any]


def flatten(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The same values under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in nested.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    """The dotted keys whose values differ, each with both values."""
    first, second = flatten(one), flatten(other)
    pairs = {key: (first.get(key), second.get(key)) for key in first | second}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def listed(value: Any) -> list[Any]:
    """The values of a key that takes a list, a single value, or null."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def path_of(value: object) -> Path:
    """The path that a key names, with its tilde expanded."""
    return Path(os.path.expanduser(str(value)))  # noqa: PTH111 (Path.expanduser raises on an unknown user)
