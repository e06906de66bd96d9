"""Hydra in, plain dictionaries and objects out. The types of values are in `schema`."""

from harness.config.composing import compose, describe, groups, model_published_as, options, reconfigure, sweep
from harness.config.constructing import construct
from harness.config.overrides import key_of, keys_of
from harness.config.privacy import may_show, may_upload
from harness.config.values import Config, differences, flatten, listed, path_of

__all__ = [
    "Config", "compose", "construct", "describe", "differences", "flatten", "groups",
    "key_of", "keys_of", "listed", "may_show", "may_upload", "model_published_as", "options", "path_of",
    "reconfigure", "sweep",
]  # fmt: skip
