"""Hydra's configs, turned into plain dictionaries. No DictConfig leaves this module."""

import difflib
import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

from hydra import errors as hydra_errors
from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.core.utils import setup_globals
from hydra.types import RunMode
from omegaconf import OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from harness.config.credentials import shown
from harness.config.overrides import quoted
from harness.config.packages import registered_folders
from harness.config.privacy import PRIVATE
from harness.config.schema import SCHEMA, check
from harness.config.values import Config, flatten, path_of
from harness.errors import InputError, suggest

NAMED_GROUPS = ("model", "dataset", "protocol")
# Keys that say how to present a run. They can be changed after it.
PRESENTATION = ("published", "verdict", "report", "wandb")


def compose(overrides: Sequence[str] = (), config_dirs: Sequence[str | Path] = ()) -> Config:
    """The resolved config. Each of model, dataset and protocol gains the `name` of the file that was chosen."""
    hydra = _hydra(config_dirs)
    with _explained(hydra):
        composed = hydra.compose_config("config", [*map(quoted, overrides)], RunMode.RUN, from_shell=True)
        choices = dict(composed.hydra.runtime.choices)
        ours = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        config = cast(Config, OmegaConf.to_container(ours, resolve=True, throw_on_missing=True))
    for group in NAMED_GROUPS:
        if isinstance(config.get(group), dict):
            config[group].setdefault("name", choices.get(group))
    check("", config, SCHEMA)
    config["published"] = _absolute(config["published"])
    # So that a manifest means the same from any folder. A data set on the Hub does already.
    if "root" in config["dataset"] and not str(config["dataset"]["root"]).startswith("hf://"):
        config["dataset"]["root"] = _absolute(config["dataset"]["root"])
    return config


def sweep(overrides: Sequence[str], config_dirs: Sequence[str | Path] = ()) -> list[list[str]]:
    """One list of overrides for each combination, where `model=a,b` names several."""
    hydra = _hydra(config_dirs)
    with _explained(hydra):
        parsed = OverridesParser.create(hydra.config_loader).parse_overrides([*map(quoted, overrides)])
        return [list(one) for one in BasicSweeper.split_arguments(parsed, max_batch_size=None)[0]]


def options(group: str, config_dirs: Sequence[str | Path] = ()) -> list[str]:
    """The names that a config group offers."""
    return [name for name in _hydra(config_dirs).config_loader.get_group_options(group) if not name.startswith("_")]


def groups(config_dirs: Sequence[str | Path] = ()) -> list[str]:
    """The config groups, with the user's own."""
    found = {group for group in _hydra(config_dirs).list_all_config_groups() if not group.startswith(("hydra", "_"))}
    return [*NAMED_GROUPS, *(group for group in sorted(found - {*NAMED_GROUPS}) if options(group, config_dirs))]


@cache
def model_published_as(row: str) -> str | None:
    """The bundled config of the model in a published row."""
    for name in options("model"):
        config = OmegaConf.create(files("harness.conf").joinpath("model", f"{name}.yaml").read_text("utf-8"))
        if (OmegaConf.select(config, "published_as") or "").casefold() == row.casefold():
            return name
    return None


def reconfigure(stored: Config, overrides: Sequence[str], also: Sequence[str] = ()) -> Config:
    """A stored config with overrides of how it is presented. Its values stay text: none is ever interpolated."""
    config = {key: dict(value) if isinstance(value, dict) else value for key, value in stored.items()}
    with _explained(None):
        parsed: list[Override] = OverridesParser.create().parse_overrides([*PRIVATE, *map(quoted, overrides)])
    for override in parsed:
        key = override.key_or_group
        group, _, leaf = key.partition(".")
        changeable = [*also, "published", "model.published_as"]
        changeable += [f"{name}.{part}" for name in PRESENTATION[1:] for part in config[name]]
        if key not in changeable or override.is_sweep_override():
            given = shown(str(override.input_line))
            raise InputError(f"{given} cannot be applied to a stored run. {suggest(key, changeable)}")
        (config[group] if leaf else config)[leaf or group] = override.value()
    check("", config, SCHEMA)
    return config | {"published": _absolute(config["published"])}


def describe(overrides: Sequence[str], config_dirs: Sequence[str | Path], info: str | None, **how: Any) -> None:
    """Print what Hydra's --info or --cfg prints."""
    hydra = _hydra(config_dirs)
    with _explained(hydra):
        if info:
            hydra.show_info(info, "config", [*map(quoted, overrides)])
        else:
            hydra.show_cfg("config", [*map(quoted, overrides)], **how)


def _absolute(path: object) -> str | None:
    return str(path_of(path).absolute()) if path else None


def _hydra(config_dirs: Sequence[str | Path]) -> Hydra:
    """An instance of our own, because the global one may belong to the caller's application."""
    importlib.import_module("harness.conf")  # it registers our resolver
    setup_globals()
    version.setbase("1.3")
    search_path = create_config_search_path("pkg://harness.conf")
    for package in reversed(registered_folders()):  # each goes right after the bundled ones, so the last comes first
        search_path.append("entry-point", f"file://{package}", SearchPathQuery(provider="main"))
    for folder in config_dirs:
        if not Path(folder).is_dir():
            raise InputError(f"--config-dir {folder} is not a folder. Name the one that holds model/ or dataset/.")
        search_path.append("command-line", f"file://{Path(folder).resolve()}", SearchPathQuery(provider="main"))
        for file in Path(folder).glob("*/*.yaml"):
            if files("harness.conf").joinpath(file.parent.name, file.name).is_file():
                raise InputError(f"{file} has the name of a bundled config, which would hide it. Rename it.")
        if str(Path(folder).resolve()) not in sys.path:  # so that a user's class can lie beside its config
            sys.path.append(str(Path(folder).resolve()))
    return Hydra("vlbias", ConfigLoaderImpl(search_path))


@contextmanager
def _explained(hydra: Hydra | None) -> Iterator[None]:
    """Turn Hydra's errors into ours, with the remedy."""
    quoting = """Quote a value that holds commas or "=" twice, as in "model.reply='Yes, it is'"."""
    try:
        yield
    except hydra_errors.OverrideParseException as cause:
        given = shown(cause.override)
        raise InputError(f"cannot read the override {given!r}: write it as key=value. {quoting}") from cause
    except hydra_errors.MissingConfigException as cause:
        group, _, name = str(cause.missing_cfg_file).rpartition("/")
        known = [option for option in cause.options or () if not option.startswith("_")]
        raise InputError(f"there is no {group or 'config'} named {name!r}. {suggest(name, known)}") from cause
    except (YAMLError, UnicodeDecodeError) as cause:
        raise InputError(f"a config file is not YAML in UTF-8. Fix it:\n{cause}") from cause
    except (hydra_errors.HydraException, OmegaConfBaseException, ValueError) as cause:
        raise InputError(_remedy(cause, hydra, quoting)) from cause


def _remedy(cause: Exception, hydra: Hydra | None, quoting: str) -> str:
    text = str(cause).strip()
    if hydra and text.startswith("Could not override '"):
        key = text.split("'")[1]
        known = [*flatten(compose()), *hydra.list_all_config_groups()]
        if siblings := getattr(cause.__cause__, "parent_node", None):
            known += [key[: key.rfind(".") + 1] + str(name) for name in siblings]
        near = difflib.get_close_matches(key, set(known) - {key})
        hint = f"Did you mean {' or '.join(near)}?" if near else f"To add it, write +{key}=…"
        return f"this config has no key {key}. {hint} `vlbias run --cfg job` lists the keys."
    if text.startswith(("Ambiguous value", "Sweep parameters")):
        return f"{text.splitlines()[0]}. To run each of several values, add -m. {quoting}"
    if isinstance(cause, MissingMandatoryValue):
        return f"{cause.full_key} has no default. Add {cause.full_key}=… to the command."
    return f"cannot compose the config: {text}"
