"""Writing and locking files in a folder that several nodes share.

What a user asks for goes through `write_outputs`, which replaces nothing of theirs. The rest is for a run's own files.
"""

import fcntl
import hashlib
import json
import logging
import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from harness.errors import DISK_FULL, InputError, some

log = logging.getLogger(__name__)

Content = bytes | str | Iterable[str]
Stage = Callable[[Path, Content], Path]

LEDGER = ".vlbias-outputs.json"  # in each folder of outputs: the hash and the sources of each file that we wrote
RUN_FILES = ("manifest.json", "scores.json", "settings.json", "withdrawn.json", "left_out.json")
RUN_FOLDERS = ("replies", "writers", "locks")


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
def replacing(path: Path) -> Iterator[Path]:
    """A temporary path for a file or a folder, which then takes the place of `path` whole or not at all."""
    draft = _draft_of(path)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            if draft.is_file():
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())
            draft.replace(path)
        finally:
            shutil.rmtree(draft, ignore_errors=True) if draft.is_dir() else draft.unlink(missing_ok=True)


@contextmanager
def all_or_nothing(*, private: bool = False) -> Iterator[Stage]:
    """Gives a function that writes a draft and returns its path. The drafts take their places once all are whole."""
    drafts: list[tuple[Path, Path]] = []

    def stage(path: Path, content: Content) -> Path:
        drafts.append((draft := _draft_of(path), path))
        with writing(path):
            if path.is_dir():
                raise InputError(f"cannot write {path}, which is a folder. Move it, or choose another name.")
            path.parent.mkdir(parents=True, exist_ok=True)
            mode = path.stat().st_mode | 0o600 if path.exists() else 0o666
            draft.touch(mode & (0o600 if private else 0o666))
            with draft.open("wb") as file:
                for part in [content] if isinstance(content, bytes | str) else content:
                    file.write(part if isinstance(part, bytes) else part.encode(errors="backslashreplace"))
                file.flush()
                os.fsync(file.fileno())
        return draft

    try:
        yield stage
        for draft, path in drafts:
            with writing(path):
                draft.replace(path)
    finally:
        for draft, _ in drafts:
            with suppress(OSError):
                draft.unlink()


def _draft_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}")


def json_text(value: Any) -> str:
    return json.dumps(value, indent=1, ensure_ascii=False) + "\n"


def write_json(path: Path, value: Any) -> None:
    with all_or_nothing() as stage:
        stage(path, json_text(value))


def read_record(path: Path) -> dict[str, Any]:
    """A JSON object that can be done without: it is empty where the file is missing or damaged."""
    try:
        return {**json.loads(path.read_bytes())}
    except (OSError, ValueError, TypeError, RecursionError):
        return {}


def digest_of(path: Path) -> str | None:
    """None for what is no file."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_outputs(
    files: Mapping[Path, Content], sources: Collection[str], *, force: bool = False, private: bool = False
) -> None:
    """Write all of these files for the user, or none. `sources` names what they were made from, such as runs.

    Without `force`, a file is replaced only if we wrote it from some or all of the same sources, and it is unedited.
    """
    ledgers: dict[Path, dict[str, Any]] = {}
    obstacles: dict[str, list[Path]] = {}
    with all_or_nothing(private=private) as stage:
        for named, content in files.items():
            path = Path(os.path.realpath(named))
            _check_outside_a_run(path)
            if path.parent not in ledgers:
                ledgers[path.parent] = read_record(path.parent / LEDGER)
            ledger = ledgers[path.parent]
            with writing(path):
                entry = {"sha256": digest_of(stage(path, content)), "sources": sorted(sources)}
                if not force and (reason := _obstacle(path, ledger.get(path.name), entry)):
                    obstacles.setdefault(reason, []).append(named)
            ledger[path.name] = entry
        if obstacles:
            raise InputError(f"nothing was written. {_refusal(obstacles)}")
        for folder, ledger in ledgers.items():
            stage(folder / LEDGER, json_text(ledger))


def check_outputs(folder: Path, patterns: Iterable[str], sources: Collection[str], *, force: bool = False) -> None:
    """Before long work: raise InputError if `write_outputs` would refuse the files that match these patterns."""
    place = nearest_existing(folder)
    if not place.is_dir() or not os.access(place, os.W_OK):
        raise InputError(f"cannot write to {folder}, since {place} is a file or is read-only. Choose another place.")
    ledger, entry = read_record(folder / LEDGER), {"sha256": "", "sources": sources}
    obstacles: dict[str, list[Path]] = {}
    for path in sorted({path for pattern in patterns for path in folder.glob(pattern)}):
        if not force and (reason := _obstacle(path, ledger.get(path.name), entry)):
            obstacles.setdefault(reason, []).append(path)
    if obstacles:
        raise InputError(_refusal(obstacles))


def drop_outputs(folder: Path, sources: Collection[str], keep: Collection[str]) -> None:
    """Delete the other files that we wrote there from the same sources, unless they were edited."""
    ledger = read_record(folder / LEDGER)
    for path in folder.iterdir():
        stale = path.name in ledger and path.name not in keep
        if stale and ledger[path.name] == {"sha256": digest_of(path), "sources": sorted(sources)}:
            path.unlink()


def _refusal(obstacles: Mapping[str, list[Path]]) -> str:
    listing = " ".join(f"{reason}: {some(paths, 3)}." for reason, paths in obstacles.items())
    return f"{listing} Choose another place, or add --force to replace them."


def _obstacle(path: Path, earlier: Any, new: Mapping[str, Any]) -> str | None:
    if not path.exists() or (digest := digest_of(path)) == new["sha256"]:
        return None
    match earlier:
        case {"sha256": written} if written != digest:
            return "Edited since vlbias wrote them"
        case {"sources": [*sources]}:
            others = [source for source in sources if source not in new["sources"]]
            return f"Made from {some(others, 2)}" if others else None
    return "Not known to be written by vlbias"


def _check_outside_a_run(path: Path) -> None:
    for run, part in ((path.parent, path.name), (path.parent.parent, path.parent.name)):
        if part in (*RUN_FILES, *RUN_FOLDERS) and (run / "manifest.json").is_file() and (run / "replies").is_dir():
            raise InputError(f"{path} is part of a run. Choose another name.")


def check_vacant(folder: Path, *, unless: str) -> None:
    """A run must not move in with other files, since it replaces its own freely. Hidden files are in no danger.

    `unless` is a pattern for the first thing that the run makes there, by which another of its jobs may have begun.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Set run_dir to a new or an empty folder.")
    with writing(folder):
        entries = sorted(folder.iterdir()) if folder.exists() else []
        others = [entry.name for entry in entries if entry.is_dir() or not entry.name.startswith(".")]
    if others and not any(folder.glob(unless)):
        raise InputError(f"{folder} holds other files: {some(others)}. Set run_dir to a new or an empty folder.")


@cache  # so that it warns once
def _warn_of_open(folder: Path) -> None:
    log.warning(
        f"{folder} is about real people, and cannot be closed to other users here. "
        "Check who has access to it, or move it to a folder that only you can read: it will resume."
    )


def close_folder(folder: Path) -> None:
    """Make a folder, or keep one, that only its owner can enter."""
    with writing(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.stat().st_mode & 0o077:
            with suppress(OSError):  # some clusters' storage refuses chmod, and has access lists of its own
                folder.chmod(folder.stat().st_mode & ~0o077)
        if folder.stat().st_mode & 0o077:
            _warn_of_open(folder.absolute())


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
