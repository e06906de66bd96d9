"""Hydra in; out come a plain dictionary, which is stored, and the typed `RunConfig`, which is read."""

from harness.config.composing import compose, describe, groups, model_published_as, options, reconfigure, sweep
from harness.config.constructing import construct
from harness.config.keys import Role, RunConfig, keys_with
from harness.config.overrides import key_of, keys_of
from harness.config.values import Config, differences, flatten, listed, path_of

__all__ = [
    "Config", "Role", "RunConfig", "compose", "construct", "describe", "differences", "flatten", "groups",
    "key_of", "keys_of", "keys_with", "listed", "model_published_as", "options", "path_of",
    "reconfigure", "sweep",
]  # fmt: skip
