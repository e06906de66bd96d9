"""slurm/run.sh, as Python sees it. The script alone knows the site's settings and the way into the container."""

import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

from harness.errors import InputError


def in_container() -> bool:
    return "VLBIAS_CONTAINER_DIGEST" in os.environ


def script_path() -> str:
    """Where the host has the script."""
    return os.environ["VLBIAS_SCRIPT"] if in_container() else str(files("harness.slurm") / "run.sh")


def site_environment() -> dict[str, str]:
    """The environment that a job will have: this one, with the site's settings."""
    entries = (entry.partition("=") for entry in _ask("--print-environment").split("\0") if entry)
    return {name: value for name, _, value in entries}


def container_image() -> str:
    """The image that a job will use, or "none". Raises InputError, with the remedy, if a job would not start."""
    return _ask("--print-container").strip()


def _ask(question: str) -> str:
    # With VLBIAS_CONTAINER=none a job runs the vlbias on its PATH, which must be this one, activated or not.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    answer = subprocess.run(["bash", script_path(), question], capture_output=True, env=os.environ | {"PATH": path})
    if answer.returncode:
        raise InputError(os.fsdecode(answer.stderr).strip().removeprefix("run.sh: "))
    return os.fsdecode(answer.stdout)
