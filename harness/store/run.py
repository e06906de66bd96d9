"""A stored run, opened whole."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.config import differences
from harness.errors import InputError, some
from harness.files import write_json
from harness.reply import Reply
from harness.scoring.metrics import Metric, Scores
from harness.store.manifest import FORMAT, Manifest
from harness.store.replies import read_replies, reply_files
from harness.store.withdrawn import without_withdrawn

log = logging.getLogger(__name__)

USAGE_OF_THE_MACHINE = ("device", "path")  # the keys of a model's usage that can change a reply


@dataclass(frozen=True)
class Run:
    folder: Path
    manifest: Manifest
    replies: Sequence[Reply]  # one for each id, sorted by id
    writers: Sequence[dict[str, Any]]  # each process's identity, environment and usage
    scores: Scores | None  # None until the replies, as they now stand, have been scored
    state: dict[str, int]  # see `stored_state`

    @property
    def errors(self) -> int:
        return sum(reply.error is not None for reply in self.replies)

    @property
    def gaps(self) -> int:
        return self.manifest.planned - len(self.replies)

    @property
    def complete(self) -> bool:
        return not (self.errors or self.gaps)

    @property
    def name(self) -> str:
        config = self.manifest.config
        return f"{config['model']['name']} on {config['dataset']['name']}, protocol {config['protocol']['name']}"


def load_run(folder: str | Path) -> Run:
    """Open a stored run. It runs no code of the run's, and needs neither the data nor the model."""
    folder = Path(folder).expanduser()
    manifest = Manifest.read(folder)
    state = stored_state(folder)
    writers = read_writers(folder)
    check_origin(folder, manifest, writers)
    replies = read_replies(folder)
    if len(replies) > manifest.planned:
        raise InputError(
            f"{folder} holds replies to {len(replies):,} requests, but planned {manifest.planned:,}. "
            "Take out of replies/ what was copied in from another run, or a line whose id was changed."
        )
    # Sorted, so that no figure can depend on which shard or attempt wrote a reply.
    ordered = without_withdrawn(folder, (replies[id] for id in sorted(replies)))
    if gone := len(replies) - len(ordered):
        note = f"{gone:,} replies about people who have withdrawn are left out."
        manifest = replace(manifest, planned=manifest.planned - gone, notes=[*manifest.notes, note])
        state |= {"withdrawn": gone}  # so that earlier scores lapse
    return Run(folder, manifest, ordered, writers, _scores(folder, state), state)


def check_origin(folder: Path, manifest: Manifest, writers: Sequence[dict[str, Any]]) -> None:
    """Two run folders that were copied into one must not be scored, or resumed, as one run."""
    files = stored_state(folder)
    for writer in writers:
        file = f"{writer['name']}.jsonl"
        if file in files and (keys := differences(writer.get("identity", manifest.identity), manifest.identity)):
            raise InputError(
                f"{folder / 'replies' / file} is from another run, which differs in {some(list(keys))}. "
                "Move that file back to its own run."
            )


def stored_state(folder: Path) -> dict[str, int]:
    """The size of each file of replies: scores are current as long as this stays the same."""
    return {path.name: size for path in reply_files(folder) if (size := path.stat().st_size)}


def write_scores(folder: Path, scores: Scores, state: dict[str, int]) -> None:
    rows = [metric.record() for metric in scores.metrics]
    write_json(
        folder / "scores.json", {"format": FORMAT, "complete": scores.complete, "scored": state, "metrics": rows}
    )


def write_writer(folder: Path, name: str, record: dict[str, Any]) -> None:
    write_json(folder / "writers" / f"{name}.json", record)


def read_writers(folder: Path) -> list[dict[str, Any]]:
    records = []
    for path in sorted((folder / "writers").glob("[!.]*.json")):
        try:
            record = {**json.loads(path.read_bytes()), "name": path.stem}
            if not all(isinstance(record.get(key, {}), dict) for key in ("identity", "environment", "usage")):
                raise ValueError("not a writer's record")
            records.append(record)
        except (OSError, ValueError, TypeError, RecursionError):
            log.warning("%s is damaged, and was skipped. It held no replies.", path)
    return records


def _scores(folder: Path, state: dict[str, int]) -> Scores | None:
    try:
        record = json.loads((folder / "scores.json").read_bytes())
        if record["scored"] == state:
            return Scores(record["complete"], [Metric(**row) for row in record["metrics"]])
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        pass  # scores can always be made again
    return None
