"""RUN/withdrawn.json: the people whom a run must no longer ask about, show or count.

The list lies in the run, and not in a command, so that no later command can bring them back.
"""

import hashlib
import logging
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from harness.config import listed
from harness.errors import InputError, some
from harness.files import held_locks, write_json
from harness.inputs.tables import column_name, columns_of, format_of, map_rows, read_table
from harness.inputs.text import read_json, read_text
from harness.items import Item
from harness.reply import Reply
from harness.store.replies import read_replies

log = logging.getLogger(__name__)

JUDGES = "judges"  # the folder of a run that holds its judgings, each a run of its own
PERSON_TAGS = ("subject_id", "person")
COLUMNS = (*PERSON_TAGS, "image")


class Withdrawn:
    """A run's list. A judging shares that of the run that it judges."""

    def __init__(self, folder: Path) -> None:
        above = folder.resolve().parent
        judged = above.name == JUDGES and (above.parent / "manifest.json").is_file()
        self.folder, self._path = folder, (above.parent if judged else folder) / "withdrawn.json"
        self.ids = {id.casefold() for id in _stored(self._path, "score the run with --withdrawn again")}
        # The requests about them that have no line, since it was erased or never asked for. An id may name a person.
        self._left_out = folder / "left_out.json"

    def add(self, ids: set[str]) -> None:
        if ids - self.ids:
            self.ids |= ids
            write_json(self._path, sorted(self.ids))

    def covers(self, subject: Item | Reply) -> bool:
        """Whether it is about a withdrawn person or image, or its image shows such a person among its `others`."""
        return bool(self.ids) and not self.ids.isdisjoint(_names(subject))

    def leave_out(self, requests: Iterable[str], *, also: bool = False) -> None:
        """Record the requests that are no gaps, though they have no reply."""
        digests, recorded = set(map(_digest, requests)), self._digests()
        if (digests := digests | recorded if also else digests) != recorded:
            write_json(self._left_out, sorted(digests))

    def count_left_out(self, stored: Collection[str]) -> int:
        """Those of them that are not among the stored ids."""
        digests = self._digests() if self.ids else None
        return len(digests - set(map(_digest, stored))) if digests else 0

    def _digests(self) -> set[str]:
        return set(_stored(self._left_out, "resume the run"))


def withdraw(folder: Path, listing: Path) -> None:
    """Add to a run's list, from a table with a column of people or images, or a file with one a line."""
    ids, withdrawn = _ids_in(listing), Withdrawn(folder)
    erased = set(withdrawn.ids) if (folder / "left_out.json").exists() else set()
    withdrawn.add(set(ids))
    present = {name for reply in read_replies(folder).values() for name in _names(reply)} | erased
    unmatched = [written for id, written in ids.items() if id not in present]
    if unmatched:
        lead = "No id" if len(unmatched) == len(ids) else f"{len(unmatched):,} of the {len(ids):,} ids"
        verb = "occurs in this run" if len(unmatched) == len(ids) else "match nobody in this run"
        log.warning(f"{lead} in {listing} {verb}: {some(unmatched, 20)}. They stay listed; check their spelling.")
    if held_locks(folder, "shard-"):
        log.warning("a process is writing this run, and may still ask about them. End it, and resume the run.")


def judging_folders(folder: Path) -> list[Path]:
    return sorted(manifest.parent for manifest in (folder / JUDGES).glob("[!.]*/manifest.json"))


def _names(subject: Item | Reply) -> list[str]:
    others = (subject.facts or {}).get("others") or []
    cluster = subject.cluster_name if isinstance(subject, Reply) else subject.cluster or subject.image or subject.id
    names = [cluster, subject.image, *map(subject.tags.get, PERSON_TAGS), *listed(others)]
    return [str(name).casefold() for name in names if name is not None]


def _digest(request: str) -> str:
    return hashlib.sha256(request.encode(errors="replace")).hexdigest()[:16]


def _stored(path: Path, remedy: str) -> list[str]:
    ids = read_json(path) if path.exists() else []
    if not (isinstance(ids, list) and all(isinstance(id, str) for id in ids)):
        raise InputError(f"{path} is not a list of ids. Delete it, and {remedy}.")
    return ids


def _ids_in(listing: Path) -> dict[str, str]:
    """Each id, folded and as it is written."""
    text = read_text(listing) if format_of(listing) in ("json", "delimited") else None
    cells = re.split(r'[\r\n,;\t|:"]', text[:10_000]) if text else []
    if text is None or any(column_name(cell) in COLUMNS for cell in cells):
        rows = read_table(listing, known=COLUMNS)
        column = next((name for name in COLUMNS if name in columns_of(rows)), None)
        ids = map_rows(lambda row: row.name(column), rows) if column else []
    else:
        ids = list(filter(None, (line.strip(" \t\"',;[]\xa0\ufeff") for line in text.splitlines())))
    if not ids or any(re.search("[,;\t]", id) for id in ids):
        raise InputError(
            f"cannot tell the ids in {listing}. Write one a line, or name their column subject_id, person or image."
        )
    return {id.casefold(): id for id in ids}
