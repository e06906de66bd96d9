"""Reading and checking the values of a plain config."""

from collections.abc import Mapping
from typing import Any

from harness.errors import InputError

Config = dict[str, Any]

# What the core reads of every config, whether it was just composed or comes from a manifest.
_GROUPS = {
    "model": ("name",),
    "dataset": ("name",),
    "protocol": ("name",),
    "shard": (),
    "verdict": ("tolerance", "count_tolerance"),
    "report": ("individuals",),
    "wandb": ("mode", "project", "entity", "replies_about_real_people"),
}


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


def check_number(key: str, value: Any, least: float, most: float = float("inf"), *, whole: bool = False) -> None:
    if isinstance(value, bool) or not isinstance(value, int if whole else int | float) or not least <= value <= most:
        bounds = f"of at least {least}" if most == float("inf") else f"from {least} to {most}"
        raise InputError(f"{key} is {value!r}. Set it to a {'whole ' if whole else ''}number {bounds}.")


def check_flag(key: str, value: Any) -> None:
    """On Hydra's command line `no` and `off` are text, which Python would take for true."""
    if not isinstance(value, bool):
        raise InputError(f"{key} is {value!r}. Set it to true or false.")


def listed(value: Any) -> list[Any]:
    """The values of a key that takes a list, a single value, or null."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def check_shape(config: Config) -> None:
    for key in ("seed", "published", *_GROUPS):
        if key not in config:
            raise InputError(f"the config has no {key}. That key cannot be removed.")
    for group, keys in _GROUPS.items():
        if not isinstance(config[group], dict):
            raise InputError(f"{group} is {config[group]!r}, but it is a group of keys. Set one: {group}.KEY=VALUE.")
        for key in keys:
            if key not in config[group]:
                raise InputError(f"the config has no {group}.{key}. That key cannot be removed.")
    check_number("seed", config["seed"], 0, whole=True)
    for key in _GROUPS["verdict"]:
        check_number(f"verdict.{key}", config["verdict"][key], 0, 1 if key == "tolerance" else float("inf"))
    check_flag("report.individuals", config["report"]["individuals"])
    check_flag("wandb.replies_about_real_people", config["wandb"]["replies_about_real_people"])
