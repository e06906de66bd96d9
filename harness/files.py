"""Writing and locking files in a folder that several nodes share."""

import fcntl
import json
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from harness.errors import DISK_FULL, InputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Explain a failure to write."""
    try:
        yield
    except OSError as cause:
        full = cause.errno in DISK_FULL
        remedy = "Free some space" if full else "Choose a place where you can write"
        raise InputError(
            f"cannot write {path}: {cause.strerror}. {remedy}, and run the command again. What was stored is kept."
        ) from cause


@contextmanager
def replacing(path: Path, *, sync: bool = True) -> Iterator[Path]:
    """A temporary path for a file or a folder, which then takes the place of `path` whole or not at all."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            if sync and draft.is_file():
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            shutil.rmtree(draft, ignore_errors=True) if draft.is_dir() else draft.unlink(missing_ok=True)


def write_text(path: Path, text: str | Iterable[str]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines([text] if isinstance(text, str) else text)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


@contextmanager
def locked(folder: Path, name: str, *, busy: str | None = None) -> Iterator[None]:
    """Hold one of a run's locks, which the system drops when its holder dies. Wait for it, or refuse with `busy`."""
    check_locking(folder / "locks")
    lock = _lock(folder, name)
    with writing(folder):
        try:
            lock.acquire(blocking=busy is None)
        except Timeout:
            raise InputError(busy) from None
    try:
        yield
    finally:
        lock.release()


def check_locking(folder: Path) -> None:
    """Without flock, filelock would fall back on a marker file, which outlives a killed job and then blocks its run."""
    with writing(folder), tempfile.TemporaryFile(dir=(place := nearest_existing(folder))) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as cause:
            raise InputError(
                f"the file system of {place} does not support flock ({cause.strerror}), which keeps two jobs from "
                "writing one run. Set VLBIAS_RUNS or run_dir to a folder on another, such as your home, and move a run "
                "that is begun there: it will resume. Or ask the site to mount this one with flock."
            ) from cause


def held_locks(folder: Path, prefix: str) -> list[str]:
    """The names of the locks that living processes hold."""
    held = []
    for path in sorted((folder / "locks").glob(f"{prefix}*")):
        try:
            with _lock(folder, path.name).acquire(blocking=False):
                pass
        except Timeout:
            held.append(path.name)
    return held


def _lock(folder: Path, name: str) -> FileLock:
    return FileLock(folder / "locks" / name)


def free_bytes(path: Path) -> int:
    """On the disk where this is, or would be made."""
    return shutil.disk_usage(nearest_existing(path)).free


def nearest_existing(path: Path) -> Path:
    return next(folder for folder in (path.absolute(), *path.absolute().parents) if folder.exists())
