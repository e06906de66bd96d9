"""Weights & Biases, kept at arm's length: a failure there never touches a run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any


class Tracker:
    def progress(self, figures: Mapping[str, float]) -> None:
        """Log how far the work is."""

    def results(self, run: Any, report: Any) -> None:
        """Log a scored run."""


@contextmanager
def track(
    settings: Mapping[str, Any],
    folder: Path,
    config: Mapping[str, Any],
    *,
    shard: tuple[int, int] | None = None,
    job: str = "run",
) -> Iterator[Tracker]:
    yield Tracker()
