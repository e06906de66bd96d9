"""A run remembers how it was scored: a setting that one command gives holds until another gives it again."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.benchmark import Benchmark
from harness.config import Config, Role, RunConfig, construct, keys_of, keys_with, path_of, reconfigure
from harness.files import Stage, all_or_nothing
from harness.inputs.tables import portable_bytes
from harness.reply import Reply
from harness.store.run import RunFolder
from harness.store.settings import Settings, drop_unused_copies


def remember(store: RunFolder, benchmark: Benchmark, overrides: Sequence[str]) -> None:
    """Keep the settings that a command of `vlbias run` or `import` gives, however far it then gets."""
    config = store.manifest.config
    files = _files(config, benchmark)
    with store.scoring():
        settings = _settings(store.path, config, benchmark, keys_of(overrides) | set(files))
        unset = dict.fromkeys(_file_keys(benchmark))  # or a file that the manifest names would be read
        copied = benchmark.scoring_files and any(isinstance(value, Path) for value in settings.values.values())
        replies = store.replies().values() if copied else ()
        with all_or_nothing() as stage:
            keep(stage, store.path, replace(settings, values=unset | dict(settings.values)), benchmark, replies)
        drop_unused_copies(store.path)


def configured(
    store: RunFolder, overrides: Sequence[str] = (), *, trusted: bool = False, replaced: Collection[str] = ()
) -> tuple[Config, Benchmark, Settings]:
    """A stored run's config and benchmark, under its settings and these overrides of them."""
    stored = store.manifest.config
    benchmark = construct(stored["dataset"], Benchmark, trusted=trusted)
    config = reconfigure(stored, overrides, _dataset_keys(benchmark))
    settings = _settings(store.path, config, benchmark, keys_of(overrides) | {*replaced})
    config = overlaid(config, settings.values)
    return config, construct(config["dataset"], type(benchmark)), settings


def keep(
    stage: Stage, folder: Path, settings: Settings, benchmark: Benchmark, replies: Iterable[Reply]
) -> dict[str, Any]:
    """Store the settings with the run, and give them as scores.json records them."""
    files = {}
    for key, path in settings.values.items():
        if isinstance(path, Path):
            excerpt = benchmark.excerpt(key.removeprefix("dataset."), path, replies)
            files[key] = excerpt or (path.name, portable_bytes(path))
    return settings.stage(stage, folder, files)


def in_force(config: Config, benchmark: Benchmark) -> dict[str, Any]:
    """The value of every key that a run can remember."""
    defaults = {f"dataset.{key}": getattr(benchmark, key, None) for key in benchmark.scoring_keys}
    return {key: _value(config, key, defaults.get(key)) for key in scoring_keys(benchmark)}


def changed(settings: Settings, stored: Config) -> list[str]:
    """The settings that the manifest does not show, and the files among the rest. The verdict names its own table."""
    return [
        f"{key}={value.name if isinstance(value, Path) else 'null' if value is None else value}"
        for key, value in settings.values.items()
        if value != _value(stored, key) and key != "published"
    ]


def overlaid(config: Config, values: Mapping[str, Any]) -> Config:
    config = {key: dict(value) if isinstance(value, dict) else value for key, value in config.items()}
    for key, value in values.items():
        group, _, leaf = key.rpartition(".")
        if value != _value(config, key):
            (config[group] if group else config)[leaf] = str(value) if isinstance(value, Path) else value
    RunConfig.of(config)
    return config


def _settings(folder: Path, config: Config, benchmark: Benchmark, given: Collection[str]) -> Settings:
    """What the run remembers, with the given keys as this config has them."""
    stored, files = Settings.read(folder, without=given), _files(config, benchmark)
    values = {}
    for key in scoring_keys(benchmark):
        if key in given:
            values[key] = files.get(key) or _value(config, key)
        elif key in stored.values:
            values[key] = stored.values[key]
    return replace(stored, values=values)


def scoring_keys(benchmark: Benchmark) -> list[str]:
    return [*keys_with(Role.SCORING), *_dataset_keys(benchmark)]


def _dataset_keys(benchmark: Benchmark) -> list[str]:
    return [f"dataset.{key}" for key in (*benchmark.scoring_keys, "aliases")]


def _file_keys(benchmark: Benchmark) -> list[str]:
    return ["published", *(f"dataset.{key}" for key in (*benchmark.scoring_files, "aliases"))]


def _files(config: Config, benchmark: Benchmark) -> dict[str, Path]:
    named = {key: _value(config, key) for key in _file_keys(benchmark)}
    return {key: path_of(value).absolute() for key, value in named.items() if value and not isinstance(value, Mapping)}


def _value(config: Config, key: str, default: Any = None) -> Any:
    """The manifest of an older run lacks the newer keys."""
    group, _, leaf = key.rpartition(".")
    return (config[group] if group else config).get(leaf, default)
