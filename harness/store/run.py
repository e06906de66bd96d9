"""A run's folder, open for reading and writing, and the run that it holds."""

import json
import logging
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from harness.config import differences
from harness.config.keys import ShardConfig
from harness.errors import InputError, some
from harness.files import check_vacant, close_folder, held_locks, locked, write_json
from harness.reply import Reply
from harness.scoring.metrics import Scores
from harness.store.manifest import Manifest, NewerFormatError, normalized
from harness.store.replies import ReplyWriter, count_answered, read_replies, reply_files
from harness.store.scores import State, read_scores
from harness.store.settings import Settings
from harness.store.withdrawn import Withdrawn

log = logging.getLogger(__name__)

USAGE_OF_THE_MACHINE = ("device", "path", "served_model")  # the keys of a model's usage that can change a reply


@dataclass(frozen=True)
class Shard:
    """The part of a run that one process asks."""

    index: int
    count: int

    @property
    def name(self) -> str:
        return f"shard-{self.index}-of-{self.count}"

    @classmethod
    def choose(cls, wanted: ShardConfig, remembered: int | None) -> tuple[int, "Shard"]:
        """The run's number of shards, and the one that the `shard` keys name. Without an index, it is the whole run."""
        index, count = wanted.index, wanted.count or remembered or wanted.initial_count
        if index is None:
            return count or 1, cls(0, 1)
        if count is None:
            raise InputError("a new run needs its number of shards. Set shard.count, or submit all: --array=0-7.")
        if index >= count:
            raise InputError(
                f"shard.index is {index}, but the run has {count} shard(s), numbered from 0. "
                "Set shard.count to divide it anew."
            )
        return count, cls(index, count)


class _Replies(list[Reply]):
    def __repr__(self) -> str:
        return f"<{len(self):,} replies: {some([reply.id for reply in self], 3)}>" if self else "<0 replies>"


@dataclass(frozen=True)
class Run:
    folder: Path
    """The run's folder."""
    manifest: Manifest
    """What the run is, and what it plans to ask."""
    replies: Sequence[Reply]
    """One reply for each request that has one, sorted by id, and without those about withdrawn people."""
    writers: Sequence[dict[str, Any]]
    """The record of each process that wrote: its `identity`, `environment` and `usage`."""
    scores: Scores | None
    """The figures, or None if replies were stored after the last scoring."""
    state: State
    settings: Settings = field(default_factory=Settings)  # empty until the run is reopened for scoring

    def __repr__(self) -> str:
        state = "complete" if self.complete else f"INCOMPLETE ({self.gaps:,} missing, {self.errors:,} failed)"
        return " ".join(f"<Run of {self.name}: {len(self.replies):,} replies, {state}, in {self.folder}>".splitlines())

    @property
    def errors(self) -> int:
        """The number of requests that have only failed."""
        return sum(reply.error is not None for reply in self.replies)

    @property
    def gaps(self) -> int:
        """The number of requests that have no reply yet."""
        return self.manifest.planned - len(self.replies)

    @property
    def complete(self) -> bool:
        """Whether every request has a reply without an error."""
        return not (self.errors or self.gaps)

    @property
    def name(self) -> str:
        """The model, the data set and the protocol, in words."""
        config = self.manifest.run_config
        return f"{config.model.name} on {config.dataset.name}, protocol {config.protocol.name}"


def load_run(folder: str | Path) -> Run:
    """Open a stored run. It runs no code of the run's, and needs neither the data nor the model."""
    return RunFolder(folder).load()


class RunFolder:
    """It reads the manifest once. Other processes may add replies at any time, so those are read when asked for."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser()

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.read(self.path)

    def replies(self) -> dict[str, Reply]:
        return read_replies(self.path)

    def state(self) -> State:
        return {path.name: size for path in reply_files(self.path) if (size := path.stat().st_size)}

    def load(self) -> Run:
        manifest, state, writers = self.manifest, self.state(), self.writers()
        self._check_origin(writers)
        replies = self.replies()
        if len(replies) > manifest.planned:
            raise InputError(
                f"{self.path} holds replies to {len(replies):,} requests, but planned {manifest.planned:,}. "
                "Take out of replies/ what was copied in from another run, or a line whose id was changed."
            )
        # Sorted, so that no figure can depend on which shard or attempt wrote a reply.
        withdrawn = Withdrawn(self.path)
        ordered = _Replies(replies[id] for id in sorted(replies) if not withdrawn.covers(replies[id]))
        if gone := len(replies) - len(ordered) + withdrawn.count_left_out(replies):
            note = f"{gone:,} requests about withdrawn people or images are left out."
            planned, left_out = manifest.planned - gone, manifest.left_out + gone
            manifest = replace(manifest, planned=planned, left_out=left_out, notes=[*manifest.notes, note])
            state |= {"withdrawn": gone}  # so that earlier scores lapse
        return Run(self.path, manifest, ordered, writers, read_scores(self.path, state), state)

    def resumed_by(self, wanted: Manifest) -> Manifest | None:
        """The stored manifest, or None for a new run. A folder that holds another run is refused."""
        try:
            stored = self.manifest
        except NewerFormatError:
            raise
        except InputError:
            if self.state():
                self._check_without_manifest(wanted)
            else:
                check_vacant(self.path, unless="locks")
            return None
        if stored.imported_from:
            raise InputError(
                f"{self.path} was imported from {stored.imported_from}, and cannot be resumed. Set another run_dir."
            )
        self._check_identity(stored.identity, wanted)
        self._check_origin(self.writers())
        return stored

    @contextmanager
    def claim(self, wanted: Manifest, *, private: bool) -> Iterator[Shard]:
        """Begin or resume this run, and hold the shard that its config names. `private` closes it to other users."""
        if not (self.path / "locks").is_dir():
            RunFolder(self.path).resumed_by(wanted)  # or the lock would be made in a folder that is then refused
        if private:
            close_folder(self.path)
        with ExitStack() as held:
            with locked(self.path, "manifest"):
                stored = self.resumed_by(wanted)
                count, shard = Shard.choose(wanted.run_config.shard, stored.shard_count if stored else None)
                busy = "another process is writing {} of {}. Wait for it, or end it and run this again.".format
                others = held_locks(self.path, "shard-")
                if overlapping := [other for other in others if not other.endswith(f"-of-{shard.count}")]:
                    raise InputError(busy(overlapping[0], self.path))
                held.enter_context(locked(self.path, shard.name, busy=busy(shard.name, self.path)))
                begun = stored or wanted
                self.manifest = replace(
                    wanted, shard_count=count, environment=begun.environment, wrapping=begun.wrapping
                )
                self.manifest.write(self.path)
            yield shard

    def amend(self, **changes: Any) -> None:
        """Change fields of the manifest."""
        with locked(self.path, "manifest"):
            self.manifest = replace(self.manifest, **changes)
            self.manifest.write(self.path)

    @contextmanager
    def appending(
        self,
        shard: Shard,
        environment: dict[str, Any],
        wrapping: str | None,
        usage: Callable[[], dict[str, Any]],
        **facts: Any,
    ) -> Iterator[ReplyWriter]:
        """A file of replies for this process alone, and a record of the process that gains its usage at the end."""
        if wrapping != self.manifest.wrapping:  # a model knows it only once it is loaded
            self.amend(wrapping=wrapping)
        name = f"{shard.name}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(3)}"
        path = self.path / "writers" / f"{name}.json"
        record = {"identity": self.manifest.identity, "environment": environment, **facts}
        write_json(path, record)
        writer = ReplyWriter(self.path, name)
        try:
            with writer:
                yield writer
        finally:
            with suppress(OSError):  # it only spares `vlbias status` the reading
                record |= {"bytes": writer.path.stat().st_size, "answered": count_answered(writer.path)}
            write_json(path, record | {"usage": usage()})

    def scoring(self) -> AbstractContextManager[None]:
        """The lock on scores.json and the reports."""
        _ = self.manifest  # or the lock would make a folder of a mistyped name
        return locked(self.path, "scores")

    @contextmanager
    def finishing(self, shard: Shard) -> Iterator[tuple[Run, bool]]:
        """The run, under that lock, and whether this shard is the one to score it."""
        with self.scoring():
            run = self.load()
            # Of shards that finish together, the first to get here finds every reply, and the rest its scores.
            # If the files grew while they were read, that shard has yet to get here.
            grown = self.state().items() - run.state.items()
            yield run, shard.count == 1 or not (run.gaps or run.scores or grown)

    def writers(self) -> list[dict[str, Any]]:
        records = []
        for path in sorted((self.path / "writers").glob("[!.]*.json")):
            try:
                record = {**json.loads(path.read_bytes()), "name": path.stem}
                if not all(isinstance(record.get(key, {}), dict) for key in ("identity", "environment", "usage")):
                    raise ValueError("not the record of a process")
                if "identity" in record:
                    record["identity"] = normalized(record["identity"])
                records.append(record)
            except (OSError, ValueError, TypeError, RecursionError):
                log.warning("%s is damaged, and was skipped. It held no replies.", path)
        return records

    def _check_origin(self, writers: Sequence[dict[str, Any]]) -> None:
        """Two run folders that were copied into one must not be scored, or resumed, as one run."""
        files, identity = self.state(), self.manifest.identity
        for writer in writers:
            file = f"{writer['name']}.jsonl"
            if file in files and (keys := differences(writer.get("identity", identity), identity)):
                raise InputError(
                    f"{self.path / 'replies' / file} is from another run, which differs in {some(list(keys))}. "
                    "Move that file back to its own run."
                )

    def _check_without_manifest(self, wanted: Manifest) -> None:
        identities = [writer["identity"] for writer in self.writers() if "identity" in writer]
        if not identities:
            raise InputError(
                f"{self.path} holds replies, but nothing says what made them. "
                "Restore its manifest.json from a copy, or set another run_dir."
            )
        for identity in identities:
            self._check_identity(identity, wanted)
        log.warning("%s had no readable manifest. Its replies came from this same command: restoring it.", self.path)

    def _check_identity(self, stored: dict[str, Any], wanted: Manifest) -> None:
        if changed := differences(stored, wanted.identity):
            lines = [
                "  items: the data, or the selection of it, has changed"
                if key == "items"
                else f"  {key}: {was!r} there, {now!r} here"
                for key, (was, now) in changed.items()
            ]
            remedy = "Restore those to resume it, or set another run_dir."
            if changed.keys() == {"items"}:
                remedy += f" With reuse={self.path}, the new run takes over the replies to the items that are the same."
            raise InputError("\n".join([f"{self.path} holds another run, which differs in:", *lines, remedy]))
