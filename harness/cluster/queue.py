"""The user's jobs that SLURM has yet to finish."""

import getpass
import logging
import shutil
import subprocess
from dataclasses import dataclass

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Queued:
    id: str  # 812, 812_3 or 812_[4-7]
    state: str
    name: str  # `vlbias submit` names a job after its run's folder

    @property
    def array(self) -> str:
        """The id that stands for all its tasks."""
        return self.id.partition("_")[0]


def queued_jobs(seconds: float = 60) -> list[Queued]:
    """Empty where there is no SLURM, or it takes longer than this to answer."""
    if not shutil.which("squeue"):
        return []
    command = ["squeue", "--noheader", f"--user={getpass.getuser()}", "--format=%i %T %j"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=seconds)
    except subprocess.TimeoutExpired:
        log.warning("squeue does not answer, so jobs that are in the queue are not seen.")
        return []
    lines = [line.split(" ", 2) for line in listing.stdout.splitlines()]
    return [Queued(words[0], words[1].lower(), words[2]) for words in lines if len(words) == 3]
