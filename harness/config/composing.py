"""Hydra's configs, turned into plain dictionaries. No DictConfig leaves this module."""

import difflib
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from itertools import chain, product
from pathlib import Path
from typing import Any, cast

import hydra
import yaml
from hydra import errors as hydra_errors
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from harness.config.credentials import shown
from harness.config.keys import Role, RunConfig, keys_with, private_values
from harness.config.overrides import DEEPEST, in_quotes, keys_of, quoted
from harness.config.packages import registered_folders
from harness.config.values import Config, flatten, path_of
from harness.errors import InputError, suggest

NAMED_GROUPS = ("model", "dataset", "protocol")
OWN_TOKEN_LIMIT = 32  # of conf/protocol/greedy.yaml. Any other was chosen by a paper or the user, and is kept
MOST_VALUES = 100_000
"""Values in a config file, with each of its YAML aliases written out."""
_QUOTING = """Quote a value that holds commas or "=" twice, as in "model.reply='Yes, it is'"."""
_HYDRA = threading.RLock()


def compose(overrides: Sequence[str] = (), config_dirs: Sequence[str | Path] = ()) -> Config:
    """The resolved config. Each of model, dataset and protocol gains the `name` of the file that was chosen."""
    with _explained(config_dirs), _initialized(config_dirs) as search_path:
        composed = hydra.compose("config", [*map(quoted, overrides), search_path], return_hydra_config=True)
        choices = dict(composed.hydra.runtime.choices)
        ours = OmegaConf.masked_copy(composed, [str(key) for key in composed if key != "hydra"])
        config = cast(Config, OmegaConf.to_container(ours, resolve=True, throw_on_missing=True))
    for group in NAMED_GROUPS:
        if isinstance(config.get(group), dict):
            config[group].setdefault("name", choices.get(group))
    config["published"] = _absolute(config.get("published"))
    RunConfig.of(config)
    given = keys_of(overrides)
    if "protocol.max_new_tokens" in given or config["protocol"].get("max_new_tokens") != OWN_TOKEN_LIMIT:
        if "token_ceiling" in given and config["token_ceiling"]:
            raise InputError("token_ceiling lifts no limit that a paper or you set. Raise protocol.max_new_tokens.")
        config["token_ceiling"] = None
    # So that a manifest means the same from any folder. A data set on the Hub does already.
    if "root" in config["dataset"] and not str(config["dataset"]["root"]).startswith("hf://"):
        config["dataset"]["root"] = _absolute(config["dataset"]["root"])
    return config


def sweep(overrides: Sequence[str], config_dirs: Sequence[str | Path] = ()) -> list[list[str]]:
    """One list of overrides for each combination, where `model=a,b` names several."""
    choices: dict[str, list[str]] = {}
    with _explained(config_dirs):
        parser = OverridesParser.create(_Groups(config_dirs))  # type: ignore[arg-type]
        for override in parser.parse_overrides([quoted(word, sweeping=True) for word in overrides]):
            key = override.get_key_element()
            if override.is_sweep_override():
                choices[key] = [f"{key}={value}" for value in override.sweep_string_iterator()]
            else:
                choices[key] = [f"{key}={override.get_value_element_as_str()}"]
    return [list(combination) for combination in product(*choices.values())]


def options(group: str, config_dirs: Sequence[str | Path] = ()) -> list[str]:
    """The names that a config group offers."""
    folders = [_bundled(), *_user_folders(config_dirs)]
    return sorted({file.stem for folder in folders for file in (folder / group).glob("[!_]*.yaml")})


def groups(config_dirs: Sequence[str | Path] = ()) -> list[str]:
    """The config groups, with the user's own."""
    folders = [_bundled(), *_user_folders(config_dirs)]
    names = {file.parent.name for folder in folders for file in folder.glob("[!_.]*/[!_]*.yaml")}
    return [*NAMED_GROUPS, *sorted(names - {*NAMED_GROUPS, "hydra"})]


@cache
def model_published_as(row: str) -> str | None:
    """The bundled config of the model in a published row."""
    for file in sorted(_bundled().glob("model/[!_]*.yaml")):
        config = OmegaConf.load(file)
        if (OmegaConf.select(config, "published_as") or "").casefold() == row.casefold():
            return file.stem
    return None


def reconfigure(stored: Config, overrides: Sequence[str], also: Sequence[str] = ()) -> Config:
    """A stored config with overrides of how it is presented. Its values stay text: none is ever interpolated."""
    changeable = [*also, *keys_with(Role.SCORING), *keys_with(Role.COMMAND)]
    values = private_values()
    with _explained(()):
        parsed = OverridesParser.create().parse_overrides([*map(quoted, overrides)])
    for override in parsed:
        key = override.key_or_group
        if key not in changeable or override.is_sweep_override():
            given = shown(str(override.input_line))
            raise InputError(f"{given} cannot be applied to a stored run. {suggest(key, changeable)}")
        values[key] = override.value()
    config = {key: dict(value) if isinstance(value, dict) else value for key, value in stored.items()}
    for key, value in values.items():
        group, _, leaf = key.rpartition(".")
        (config[group] if group else config)[leaf] = value
    config["published"] = _absolute(config["published"])
    RunConfig.of(config)
    return config


def describe(overrides: Sequence[str], config_dirs: Sequence[str | Path], info: str | None, **how: Any) -> None:
    """Print what Hydra's --info or --cfg prints."""
    with _explained(config_dirs), _initialized(config_dirs) as search_path:
        instance, words = GlobalHydra.instance().hydra, [*map(quoted, overrides), search_path]
        assert instance is not None
        if info:
            instance.show_info(info, "config", words)
        else:
            instance.show_cfg("config", words, **how)


def _absolute(path: object) -> str | None:
    return str(path_of(path).absolute()) if path else None


def _bundled() -> Path:
    return Path(str(files("harness.conf")))  # the import also registers our resolver


def _user_folders(config_dirs: Sequence[str | Path]) -> list[Path]:
    for folder in config_dirs:
        if not Path(folder).is_dir():
            raise InputError(f"--config-dir {folder} is not a folder. Name the one that holds model/ or dataset/.")
        for file in Path(folder).glob("*/*.yaml"):
            if (_bundled() / file.parent.name / file.name).is_file():
                raise InputError(f"{file} has the name of a bundled config, which would hide it. Rename it.")
    return [*(Path(folder).resolve() for folder in reversed(config_dirs)), *registered_folders()]


class _Groups:
    """What Hydra's parser asks of a loader, for `model=glob(*)`. Its own loader does not see the user's folders."""

    def __init__(self, config_dirs: Sequence[str | Path]) -> None:
        self._config_dirs = config_dirs

    def get_group_options(self, group: str, **_: object) -> list[str]:
        return options(group, self._config_dirs)


@contextmanager
def _initialized(config_dirs: Sequence[str | Path]) -> Iterator[str]:
    """Gives the override that adds the user's folders. Hydra is global, so the caller's own is put back after."""
    folders = [in_quotes(f"file://{folder}") for folder in _user_folders(config_dirs)]
    for folder in config_dirs:
        for file in Path(folder).glob("*/*.yaml"):
            with suppress(OSError, yaml.YAMLError):  # composing it says what is wrong
                if b"*" in (text := file.read_bytes()) and _values_in(yaml.compose(text), {}) > MOST_VALUES:
                    raise InputError(f"{file} holds over {MOST_VALUES:,} values with its aliases. Make it smaller.")
        if str(Path(folder).resolve()) not in sys.path:  # so that a user's class can lie beside its config
            sys.path.append(str(Path(folder).resolve()))
    with _HYDRA:
        callers = GlobalHydra.instance().hydra
        GlobalHydra.instance().clear()
        try:
            with hydra.initialize_config_module("harness.conf", job_name="vlbias", version_base="1.3"):
                yield f"hydra.searchpath=[{','.join(folders)}]"
        finally:
            GlobalHydra.instance().hydra = callers


def _values_in(node: yaml.Node | None, counts: dict[yaml.Node, int]) -> int:
    if not isinstance(node, yaml.CollectionNode):
        return 1
    if node not in counts:
        parts = chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
        counts[node] = 1 + sum(_values_in(part, counts) for part in parts)
    return counts[node]


@contextmanager
def _explained(config_dirs: Sequence[str | Path]) -> Iterator[None]:
    """Turn Hydra's errors into ours, with the remedy."""
    try:
        yield
    except hydra_errors.OverrideParseException as cause:
        given = shown(cause.override)
        raise InputError(f"cannot read the override {given!r}: write it as key=value. {_QUOTING}") from cause
    except hydra_errors.MissingConfigException as cause:
        group, _, name = str(cause.missing_cfg_file).rpartition("/")
        known = [option for option in cause.options or () if not option.startswith("_")]
        raise InputError(f"there is no {group or 'config'} named {name!r}. {suggest(name, known)}") from cause
    except RecursionError:
        raise InputError(f"a config is nested too deep, or holds itself. Keep it within {DEEPEST} levels.") from None
    except (yaml.YAMLError, UnicodeDecodeError) as cause:
        raise InputError(f"a config file is not YAML in UTF-8. Fix it:\n{cause}") from cause
    except (hydra_errors.HydraException, OmegaConfBaseException, ValueError) as cause:
        raise InputError(_remedy(cause, config_dirs)) from cause


def _remedy(cause: Exception, config_dirs: Sequence[str | Path]) -> str:
    text = str(cause).strip()
    if text.startswith("Could not override '"):
        key = text.split("'")[1]
        known = [*flatten(compose()), *groups(config_dirs)]
        if siblings := getattr(cause.__cause__, "parent_node", None):
            known += [key[: key.rfind(".") + 1] + str(name) for name in siblings]
        near = difflib.get_close_matches(key, set(known) - {key})
        hint = f"Did you mean {' or '.join(near)}?" if near else f"To add it, write +{key}=…"
        return f"this config has no key {key}. {hint} `vlbias run --cfg job` lists the keys."
    if text.startswith(("Ambiguous value", "Sweep parameters")):
        return f"{text.splitlines()[0]}. To run each of several values, add -m. {_QUOTING}"
    if isinstance(cause, MissingMandatoryValue):
        return f"{cause.full_key} has no default. Add {cause.full_key}=… to the command."
    return f"cannot compose the config: {text}"
