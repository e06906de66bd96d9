"""How far a run is: a bar on a terminal, plain lines in a log, and a mark for slurm/run.sh."""

import logging
import math
import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

log = logging.getLogger(__name__)

TRACK_SECONDS = 30  # a log's lines come at ever longer intervals, so that they stay few
PROJECT_AFTER_SECONDS = 60
HOURS_A_JOB = 3.5  # what fits into slurm/run.sh's default time limit


class Progress:
    def __init__(
        self, total: int, shards: int, track: Callable[[Mapping[str, float]], None], *, project: bool = True
    ) -> None:
        self.total, self.done, self.errors = total, 0, 0
        self._shards, self._track = shards, track
        self._start = self._first_reply = self._tracked = self._last_line = time.monotonic()
        self._projected = not project
        self._bar = tqdm(total=total, unit="reply", file=sys.stderr, disable=None, leave=False, smoothing=0.05)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def figures(self) -> dict[str, float]:
        speed = self.done / max(self.seconds, 1e-9)
        return {"replies": self.done, "errors": self.errors, "seconds": self.seconds, "replies_per_second": speed}

    def advance(self, *, failed: bool) -> None:
        self.done += 1
        self.errors += failed
        self._bar.update()
        now = time.monotonic()
        if self.done == 1:  # the wait for it holds the warm-up and the check of the fast path, which happen once
            self._first_reply = now
        if not self._projected and self.done >= 20 and (steady := now - self._first_reply) > PROJECT_AFTER_SECONDS:
            self._projected = True
            self._bar.clear()
            log.info(projection(steady / (self.done - 1) * (self.total - self.done) / 3600, self._shards))
        if now - self._tracked > TRACK_SECONDS:
            self._tracked = now
            self._track(self.figures() | {"planned": self.total})
            if now - self._last_line > 2 * (self._last_line - self._start):
                self._last_line = now
                self._log()

    def close(self) -> None:
        self._bar.close()
        self._track(self.figures() | {"planned": self.total})
        self._log()

    def _log(self) -> None:
        if self._bar.disable:
            speed = self.figures()["replies_per_second"]
            log.info(f"{self.done:,} of {self.total:,} replies, {self.errors:,} errors, {speed:,.2f} a second")


def mark_progress() -> None:
    """Call this once work is safely on disk. At its time limit, a job that never called it is not requeued."""
    if marker := os.environ.get("VLBIAS_PROGRESS_FILE"):
        with suppress(OSError):  # a full scratch disk must not end the run
            Path(marker).touch()


def projection(hours: float, shards: int) -> str:
    left = f"At this speed, about {hours:.1f} hours are left." if hours >= 0.1 else "A few minutes are left at most."
    if hours <= HOURS_A_JOB:
        return left
    count = math.ceil(hours * shards / HOURS_A_JOB)
    return (
        f"{left} To share them among {count} GPUs, stop this run, which loses nothing, and submit it with "
        f"`sbatch --array=0-{count - 1} slurm/run.sh … shard.count={count}`."
    )
