"""The published tables that bear on a run, and its row in them."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml

from harness.config import Config, RunConfig
from harness.errors import some
from harness.published.own_table import read_own_table
from harness.published.tables import Column, Source
from harness.scoring.metrics import Slice


def sources_for(config: Config, slices: Iterable[Slice] | None = None) -> list[Source]:
    """The published tables that bear on a run, the most authoritative first.

    The run's `slices` tell which columns of the user's table are tags. Without them, all are taken to be.
    """
    keys = RunConfig.of(config)
    dataset, unit = keys.dataset.name, keys.verdict.unit
    sources = [source for source in _bundled() if dataset in source.datasets]
    if not keys.published:
        return sources
    return [read_own_table(Path(keys.published), dataset, sources, slices, unit), *sources]


def row_of(config: Config, sources: Sequence[Source]) -> tuple[Source | None, str]:
    """The most authoritative table with the row that the run's model claims, and that row."""
    for source in sources:
        if row := source.row_named(RunConfig.of(config).model.published_as):
            return source, row
    return None, ""


def unknown_row(config: Config, sources: Sequence[Source]) -> str:
    """Why a run has no row to be judged against."""
    keys = RunConfig.of(config)
    name = keys.model.published_as
    if not name and keys.published:
        return f"set model.published_as to the row to compare with ({some([*sources[0].rows])})"
    if not name:
        # A bundled checkpoint is pinned. Any other, and the model of a log, may be a paper's under another name.
        unrecognized = "_target_" not in config["model"] or (keys.model.checkpoint and not keys.model.revision)
        if unrecognized:
            return "this model is not known as one of the paper's; if it is, name its row with model.published_as"
        return "no figure is published for this model"
    rows = {row.casefold(): row for source in sources for row in source.rows}
    near = "".join(f"did you mean {rows[row]}? If not, " for row in get_close_matches(str(name).casefold(), rows, 1))
    return f"no table has the row {name} ({near}add it with published=FILE)"


@cache
def _bundled() -> list[Source]:
    folder = files("harness.reports") / "published"
    texts = [file.read_text("utf-8") for file in folder.iterdir() if file.name.endswith(".yaml")]
    records: list[dict[str, Any]] = [yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) for text in texts]
    sources = [Source(columns=[Column(**column) for column in record.pop("columns")], **record) for record in records]
    return sorted(sources, key=lambda source: (source.rank, source.name))
