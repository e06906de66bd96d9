"""The software and hardware of this process, for the record."""

import json
import os
import platform
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

PACKAGES = ("vlbias-harness", "torch", "transformers", "tokenizers", "accelerate", "pillow", "numpy", "scipy")


def environment() -> dict[str, Any]:
    return {
        "versions": {"python": platform.python_version(), **{name: _version(name) for name in PACKAGES}},
        "git": _git(),
        "container": _container(),
        "hardware": {"system": platform.system(), "machine": platform.machine(), "gpus": _gpus()},
    }


@cache
def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _git() -> dict[str, Any] | None:
    if commit := os.environ.get("VLBIAS_GIT_COMMIT"):  # inside a container, the checkout's .git is out of sight
        return {"commit": commit, "dirty": os.environ.get("VLBIAS_GIT_DIRTY", "") not in ("", "0", "false")}
    return _checkout()


@cache
def _checkout() -> dict[str, Any] | None:
    """Read once, since the code that a process has loaded does not follow later edits."""
    checkout = Path(__file__).parents[2]
    if not (checkout / ".git").exists() or not (commit := _output("git", "-C", str(checkout), "rev-parse", "HEAD")):
        return None
    changes = _output("git", "--no-optional-locks", "-C", str(checkout), "status", "--porcelain", "-uno")
    return {"commit": commit, "dirty": bool(changes)}


def _container() -> dict[str, Any] | None:
    if not (digest := os.environ.get("VLBIAS_CONTAINER_DIGEST")):
        return None
    try:
        labels = json.loads(os.environ.get("VLBIAS_CONTAINER_LABELS", ""))
    except ValueError:
        labels = None
    return {"digest": digest, "labels": labels}


def _gpus() -> list[str]:
    return sorted(set(_output("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader").splitlines()))


def _output(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=20).stdout.strip()
    except (OSError, subprocess.SubprocessError):
        return ""
