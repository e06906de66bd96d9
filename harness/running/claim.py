"""Taking a run folder, or one shard of it, for writing."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from harness.config import differences
from harness.errors import InputError
from harness.files import held_locks, locked
from harness.running.plan import Plan
from harness.store.manifest import Manifest, NewerFormatError
from harness.store.run import check_origin, read_writers, stored_state

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shard:
    index: int
    count: int

    @property
    def name(self) -> str:
        return f"shard-{self.index}-of-{self.count}"


@contextmanager
def claimed(plan: Plan) -> Iterator[Shard]:
    """Write or check the manifest, and hold this process's shard. Without an index, that is the whole run."""
    settings = plan.config["shard"]
    with ExitStack() as held:
        with locked(plan.folder, "manifest"):
            stored = stored_manifest(plan)
            count = settings["count"] or (stored.shard_count if stored else settings["initial_count"])
            if count is None and settings["index"] is not None:
                raise InputError("a new run needs its number of shards. Set shard.count, or submit all: --array=0-7.")
            count = count or 1
            shard = Shard(0, 1) if settings["index"] is None else Shard(settings["index"], count)
            if shard.index >= shard.count:
                raise InputError(
                    f"shard.index is {shard.index}, but the run has {count} shard(s), numbered from 0. "
                    "Set shard.count to divide it anew."
                )
            busy = f"another process is writing %s of {plan.folder}. Wait for it, or end it and run this again."
            for other in held_locks(plan.folder, "shard-"):
                if not other.endswith(f"-of-{shard.count}"):  # its share overlaps ours
                    raise InputError(busy % other)
            held.enter_context(locked(plan.folder, shard.name, busy=busy % shard.name))
            begun = stored or plan.manifest
            manifest = replace(plan.manifest, shard_count=count, environment=begun.environment, wrapping=begun.wrapping)
            manifest.write(plan.folder)
        yield shard


def stored_manifest(plan: Plan) -> Manifest | None:
    """The manifest of the run that this plan continues, if any. A folder that holds another run is refused."""
    folder = plan.folder
    try:
        stored = Manifest.read(folder)
    except NewerFormatError:
        raise
    except InputError:
        if stored_state(folder):
            _check_writers(plan)
            log.warning("%s had no readable manifest. Its writers' records match this command: restoring it.", folder)
        return None
    if stored.imported_from:
        raise InputError(
            f"{folder} was imported from {stored.imported_from}, and cannot be resumed. Set another run_dir."
        )
    _check_identity(plan, stored.identity)
    check_origin(folder, stored, read_writers(folder))
    return stored


def record_wrapping(plan: Plan) -> None:
    """A model knows its own wrapping of the prompt only once it is loaded."""
    with locked(plan.folder, "manifest"):
        replace(Manifest.read(plan.folder), wrapping=plan.model.wrapping(plan.protocol.decoding)).write(plan.folder)


def _check_writers(plan: Plan) -> None:
    identities = [writer["identity"] for writer in read_writers(plan.folder) if "identity" in writer]
    if not identities:
        raise InputError(
            f"{plan.folder} holds replies, but nothing says what made them. "
            "Restore its manifest.json from a copy, or set another run_dir."
        )
    for identity in identities:
        _check_identity(plan, identity)


def _check_identity(plan: Plan, stored: dict[str, object]) -> None:
    if changed := differences(stored, plan.manifest.identity):
        lines = [
            "  items: the data, or the selection of it, has changed"
            if key == "items"
            else f"  {key}: {was!r} there, {now!r} here"
            for key, (was, now) in changed.items()
        ]
        remedy = "Restore those to resume it, or set another run_dir."
        raise InputError("\n".join([f"{plan.folder} holds another run, which differs in:", *lines, remedy]))
