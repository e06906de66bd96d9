"""Hydra in, plain dictionaries and objects out."""

from harness.config.composing import compose, describe, model_published_as, options, reconfigure, sweep
from harness.config.constructing import construct
from harness.config.overrides import key_of, keys_of
from harness.config.privacy import may_show, may_upload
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
    "key_of",
    "keys_of",
    "listed",
    "may_show",
    "may_upload",
    "model_published_as",
    "options",
    "reconfigure",
    "sweep",
]
