"""How far each stored run is. It parses no replies where it need not, so that a hundred take a moment."""

import json
import math
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.cluster.profiles import sbatch_flags
from harness.cluster.queue import Queued
from harness.cluster.script import script_path
from harness.errors import InputError
from harness.files import held_locks
from harness.store.replies import count_answered, reply_files
from harness.store.run import RunFolder
from harness.store.scores import read_scores

HEAD = 1 << 16  # bytes of scores.json, which starts by saying what was scored
RUN_NAME = re.compile(r".+-.+-[0-9a-f]{10}")


@dataclass(frozen=True)
class Status:
    name: str
    state: str
    model: str = ""
    data: str = ""
    protocol: str = ""
    replies: int | None = None
    planned: int | None = None
    written: float | None = None  # when, in seconds since the epoch
    jobs: Sequence[Queued] = ()
    finished: bool = False
    remedy: str = ""  # the command that finishes it


def statuses(folder: Path, queue: Sequence[Queued]) -> list[Status]:
    """The runs in a folder, and then those that wait in the queue and have no folder yet."""
    entries = sorted(folder.glob("[!.]*"))
    rows = []
    for path in entries:
        try:
            if (path / "manifest.json").exists() or (path / "replies").is_dir():
                rows.append(_status(RunFolder(path), queue))
        except (InputError, OSError, TypeError) as cause:  # the last from a damaged record of a process
            rows.append(Status(path.name, "unreadable", remedy=f"# {' '.join(str(cause).splitlines())}"))
    begun = {row.name for row in rows}
    for name in dict.fromkeys(job.name for job in queue):
        if RUN_NAME.fullmatch(name) and name not in begun:
            model, data, _ = name.rsplit("-", 2)
            rows.append(Status(name, "queued", model=model, data=data, jobs=[j for j in queue if j.name == name]))
    return rows


def _status(store: RunFolder, queue: Sequence[Queued]) -> Status:
    manifest, files = store.manifest, reply_files(store.path)
    written = max(path.stat().st_mtime for path in files or [store.path / "manifest.json"])

    def status(state: str, replies: int, planned: int = manifest.planned, **more: Any) -> Status:
        config = manifest.run_config
        model, data, protocol = config.model.name, config.dataset.name, config.protocol.name
        return Status(store.path.name, state, model, data, protocol, replies, planned, written, **more)

    if _is_scored_whole(store):
        return status("complete", manifest.planned, finished=True)
    writers = store.writers()
    counted = {(writer["name"], writer.get("bytes")): writer.get("answered") for writer in writers}
    answered = {path.stem: counted.get((path.stem, path.stat().st_size)) or count_answered(path) for path in files}
    replies, planned = sum(answered.values()), manifest.planned
    if store.path.name.endswith("-pilot"):
        return status("pilot", replies, finished=True)
    if replies >= planned or (store.path / "withdrawn.json").exists():  # only a whole reading can tell
        run = store.load()
        replies, planned = len(run.replies) - run.errors, run.manifest.planned
        if run.complete and read_scores(store.path, run.state, any_version=True):
            return status("complete", replies, planned, finished=True)
    ids = {writer.get("job") for writer in writers}
    jobs = [job for job in queue if job.name == store.path.name or job.array in ids]
    if manifest.imported_from and replies < planned:
        return status("imported in part", replies, planned, remedy=f"# {store.path.name}: import a fuller log.")
    shards = _open_shards(manifest.shard_count, writers, answered) if replies < planned else []
    missing = f"; missing shards: {_ranges(shards)}" if shards else ""
    if held_locks(store.path, "shard-") or any(job.state == "running" for job in jobs):
        state = "running"
    elif jobs:
        state = "queued"
    else:
        state = "stopped" if replies < planned else "not scored"
    remedy = _remedy(store, writers, shards, whole=replies == planned)
    if state in ("running", "queued"):
        remedy = f"# {store.path.name} is {state}. If it stops short: {remedy}"
    return status(state + missing, replies, planned, jobs=jobs, remedy=remedy)


def _is_scored_whole(store: RunFolder) -> bool:
    with suppress(OSError, ValueError), (store.path / "scores.json").open("rb") as file:
        before, _, after = file.read(HEAD).decode(errors="replace").partition('"scored": ')
        return '"complete": true' in before and json.JSONDecoder().raw_decode(after)[0] == store.state()
    return False


def _open_shards(count: int, writers: Sequence[dict[str, Any]], answered: dict[str, int]) -> list[int]:
    """A shard is done if its last process has answered all that it set out to ask."""
    if count == 1:
        return []
    # A name ends in the time, to the second, and a random part. Of two in one second, the later had less to ask.
    in_order = sorted(writers, key=lambda one: (one["name"].rpartition("-")[0], -(one.get("requests") or math.inf)))
    last = {writer["name"].rsplit("-", 2)[0]: writer for writer in in_order}
    shards = []
    for index in range(count):
        writer = last.get(f"shard-{index}-of-{count}", {})
        asked = writer.get("requests") or writer.get("usage", {}).get("replies")  # older records lack the first
        if asked is None or answered.get(writer["name"], 0) < asked:
            shards.append(index)
    return shards or list(range(count))


def _ranges(numbers: Sequence[int]) -> str:
    """As sbatch takes them: 0-2,5."""
    members = set(numbers)
    starts, ends = ([number for number in numbers if number + step not in members] for step in (-1, 1))
    return ",".join(f"{start}-{end}" if end > start else str(start) for start, end in zip(starts, ends, strict=True))


def _remedy(store: RunFolder, writers: Sequence[dict[str, Any]], shards: Sequence[int], *, whole: bool) -> str:
    config, folder = store.manifest.run_config, str(store.path.absolute())
    words = ["score", folder] if whole and store.manifest.imported_from else ["run", "--resume", folder]
    for code in dict.fromkeys(path for writer in writers for path in writer.get("code", ())):
        words += ["--config-dir", str(code)]
    targets = [str(store.manifest.config[group].get("_target_")) for group in ("model", "dataset")]
    risks = [*(name for name in targets if not name.startswith("harness.")), *store.manifest.risks().values()]
    if risks:
        words.append("--trust-code")
    if (store.path / "wandb").is_dir():  # a stored config never uploads by itself
        words.append(f"wandb.mode={config.wandb.mode or 'null'}")
    launch = ["vlbias"]
    if not whole and (config.cluster or any(writer.get("job") for writer in writers)):
        profile = {"job_name": store.path.name, **(config.cluster or {}), "array": _ranges(shards) or None}
        launch = ["sbatch", *sbatch_flags(profile, store.manifest.config["model"].get("gpus")), script_path()]
    reason = f"  # which trusts {'; '.join(risks)}" if risks else ""
    return shlex.join([*launch, *words]) + " ".join(reason.splitlines())
