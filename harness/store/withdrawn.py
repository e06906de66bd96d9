"""A run no longer asks about, shows or counts the people who have withdrawn.

The list lies in `RUN/withdrawn.json`, and not in a command, so that no later command can bring them back. A record of
each withdrawal lies beside the runs, with hashes of the ids, where later runs on the same data find it.

Runs are on the same data if their images lie in the same folder. Two tables there may both have a person 2. So another
table loses the same images, and the whole person only if one of those images shows them under the same id.
"""

import hashlib
import logging
import os
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from pathlib import Path

from harness.config import listed, path_of
from harness.config.schema import fits
from harness.errors import InputError
from harness.files import held_locks, locked, read_record, write_json
from harness.inputs.text import read_json
from harness.items import Item
from harness.reply import Reply
from harness.scoring.units import PERSON_TAGS, person_of
from harness.store.manifest import Manifest
from harness.store.replies import keep_lines, read_replies, reply_files

log = logging.getLogger(__name__)

JUDGES = "judges"  # the folder of a run that holds its judgings, each a run of its own
RECORDS = ".withdrawn"  # in a folder of runs

Subject = Item | Reply


class Withdrawn:
    """A run's list. A judging shares that of the run that it judges.

    Given the run's manifest and its items or replies, it also has those who were withdrawn from other runs on its data.
    """

    def __init__(self, folder: Path, manifest: Manifest | None = None, subjects: Iterable[Subject] = ()) -> None:
        above = folder.resolve().parent
        judged = above.name == JUDGES and (above.parent / "manifest.json").is_file()
        self.folder, self._path = folder, (above.parent if judged else folder) / "withdrawn.json"
        self._saved = {id.casefold() for id in _stored(self._path, "score the run with --withdrawn again")}
        self.ids = self._saved | (withdrawn_from_data(folder, manifest, subjects) if manifest else set())
        # The requests about them that have no line, since it was erased or never asked for. An id may name a person.
        self._left_out = folder / "left_out.json"

    def add(self, ids: Iterable[str] = ()) -> bool:
        """Store the list with these, and say whether it grew."""
        self.ids.update(ids)
        if self.ids == self._saved:
            return False
        write_json(self._path, sorted(self.ids))
        self._saved = set(self.ids)
        return True

    def covers(self, subject: Subject) -> bool:
        """Whether it is about a withdrawn person or image, or its image shows such a person among its `others`."""
        return bool(self.ids) and not self.ids.isdisjoint(names_of(subject))

    def leave_out(self, requests: Iterable[str], *, also: bool = False) -> None:
        """Record the requests that are no gaps, though they have no reply."""
        self.add()
        digests, recorded = set(map(_digest, requests)), self._digests()
        if (digests := digests | recorded if also else digests) != recorded:
            write_json(self._left_out, sorted(digests))

    def count_left_out(self, stored: Collection[str]) -> int:
        """Those of them that are not among the stored ids."""
        digests = self._digests() if self.ids else None
        return len(digests - set(map(_digest, stored))) if digests else 0

    def has_left_out(self) -> bool:
        return self._left_out.exists()

    def _digests(self) -> set[str]:
        return set(_stored(self._left_out, "resume the run"))


def names_of(subject: Subject) -> set[str]:
    """The ids by which it can be withdrawn, folded."""
    names = [subject.image, *map(subject.tags.get, PERSON_TAGS), *listed((subject.facts or {}).get("others") or [])]
    if person_of(subject.tags) is None:  # or person 2 would take pair 2 or question 2 along
        item = subject.item if isinstance(subject, Reply) else None
        names.append(subject.cluster or subject.image or item or subject.id)
    return {str(name).casefold() for name in names if name is not None}


def judging_folders(folder: Path) -> list[Path]:
    return sorted(manifest.parent for manifest in (folder / JUDGES).glob("[!.]*/manifest.json"))


def runs_folder() -> Path:
    """Where a run goes that has no run_dir."""
    return path_of(os.environ.get("VLBIAS_RUNS") or "runs")


def neighbourhood(run: Path) -> list[Path]:
    """The folders in which other runs on this run's data are looked for."""
    return list(dict.fromkeys([run.resolve().parent, runs_folder().resolve()]))


def data_key(manifest: Manifest) -> str:
    """Runs are on the same data if their images lie in the same folder."""
    return _digest(os.path.realpath(manifest.image_folder))


def record_withdrawal(run: Path, manifest: Manifest, ids: set[str], subjects: Iterable[Subject]) -> None:
    """For later runs. It holds hashes, since a folder of runs may be open to other users."""
    images = {s.image.casefold() for s in subjects if s.image and ids & names_of(s)}
    record = {"table": [_table(manifest)], "ids": sorted(map(_digest, ids)), "images": sorted(map(_digest, images))}
    for place in neighbourhood(run):
        try:
            write_json(place / RECORDS / f"{data_key(manifest)}-{_digest(str(record))}.json", record)
        except InputError as cause:
            log.warning(f"later runs in {place} will not know of this withdrawal: {cause}")


def recorded(run: Path, manifest: Manifest, ids: Iterable[str]) -> set[str]:
    """Those of the ids that were withdrawn from this data before."""
    digests = {digest for record in _records(run, manifest) for digest in record["ids"]}
    return {id for id in ids if _digest(id) in digests}


def withdrawn_from_data(run: Path, manifest: Manifest, subjects: Iterable[Subject]) -> set[str]:
    """The names among these subjects that were withdrawn from any run on the same data."""
    if not (records := _records(run, manifest)):
        return set()
    pairs = {(name, (subject.image or "").casefold()) for subject in subjects for name in names_of(subject)}
    digests = {name: _digest(name) for pair in pairs for name in pair}
    names = set()
    for record in records:
        ids, images = set(record["ids"]), set(record["images"])
        # Two studies in one folder may both number their people from 1. Then only a shared image shows who is meant.
        same_table = _table(manifest) in record["table"]
        people = {n for n, image in pairs if digests[n] in ids and (same_table or digests[image] in images)}
        pictured = {image for name, image in pairs if name in people}
        names |= people | {image for _, image in pairs if digests[image] in images and image not in pictured}
    return names


def _records(run: Path, manifest: Manifest) -> list[dict[str, list[str]]]:
    records = []
    for place in neighbourhood(run):
        for path in place.glob(f"{RECORDS}/{data_key(manifest)}-*.json"):
            records.append(record := read_record(path))
            if record.keys() != {"table", "ids", "images"} or not fits(record, dict[str, list[str]]):
                raise InputError(f"cannot read {path}, a record of who has withdrawn. Delete it, and list them again.")
    return records


def _table(manifest: Manifest) -> str:
    return _digest(path_of(manifest.run_config.dataset.root).name)


def erase(run: Path) -> set[str]:
    """Delete the lines of those who have withdrawn from the run and its judgings. Returns the ids of the run's own."""
    folders = [run, *judging_folders(run)]
    with ExitStack() as held:
        for folder in folders:
            held.enter_context(locked(folder, "manifest"))  # no shard can begin
            if shards := held_locks(folder, "shard-"):
                raise InputError(f"a process is writing {shards[0]} of {folder}. End it, and run this again.")
        replies, *verdicts = (_erase_lines(Withdrawn(folder)) for folder in folders)
    log.info(f"Erased {len(replies):,} replies of {run}, and {sum(map(len, verdicts)):,} verdicts on them.")
    return replies


def _erase_lines(withdrawn: Withdrawn) -> set[str]:
    ids = {id for id, reply in read_replies(withdrawn.folder).items() if withdrawn.covers(reply)}
    withdrawn.leave_out(ids, also=True)  # first, so that a crash cannot turn them into gaps
    for path in reply_files(withdrawn.folder):
        keep_lines(path, lambda reply: reply.id not in ids)
    return ids


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _stored(path: Path, remedy: str) -> list[str]:
    ids = read_json(path) if path.exists() else []
    if not (isinstance(ids, list) and all(isinstance(id, str) for id in ids)):
        raise InputError(f"{path} is not a list of ids. Delete it, and {remedy}.")
    return ids
