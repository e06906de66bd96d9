"""How a job tells slurm/run.sh that another try is worth its while."""

import os
from contextlib import suppress
from pathlib import Path


def note_headway() -> None:
    """Call this once work is safely on disk. At its time limit, a job that never called it is not requeued."""
    if marker := os.environ.get("VLBIAS_HEADWAY"):
        with suppress(OSError):  # a full scratch disk must not end the run
            Path(marker).touch()
