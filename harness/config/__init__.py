"""Hydra in, plain dictionaries and objects out."""

from harness.config.composing import compose, describe, model_published_as, options, restyle, sweep
from harness.config.constructing import construct
from harness.config.values import Config, check_flag, check_number, check_shape, differences, flatten, listed

__all__ = [
    "Config",
    "check_flag",
    "check_number",
    "check_shape",
    "compose",
    "construct",
    "describe",
    "differences",
    "flatten",
    "listed",
    "model_published_as",
    "options",
    "restyle",
    "sweep",
]
