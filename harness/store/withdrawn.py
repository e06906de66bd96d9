"""RUN/withdrawn.json: the people whom a run must no longer show or count.

The list lies in the run, and not in a command, so that no later command can bring them back.
"""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from harness.errors import InputError
from harness.files import write_json
from harness.inputs.tables import read_table
from harness.inputs.text import read_json, read_text
from harness.reply import Reply
from harness.store.replies import read_replies

log = logging.getLogger(__name__)

JUDGES = "judges"  # the folder of a run that holds its judgings, each a run of its own


def withdraw(folder: Path, listing: Path) -> None:
    """Add to a run's list, from a table with a subject_id column or a file with one id a line."""
    ids = _ids_in(listing)
    write_json(_list_of(folder), sorted(_withdrawn(folder) | ids))
    if all(ids.isdisjoint(_people(reply)) for reply in read_replies(folder).values()):
        log.warning("No id in %s occurs in this run. Check that it lists subject ids.", listing)


def inherit_withdrawn(folder: Path, source: Path) -> None:
    """A run that takes over another's replies must not bring back its withdrawn people."""
    if ids := _withdrawn(source):
        write_json(_list_of(folder), sorted(_withdrawn(folder) | ids))


def without_withdrawn(folder: Path, replies: Iterable[Reply]) -> list[Reply]:
    """A reply goes if it is about a withdrawn person, or if its image shows one among its `others`."""
    if not (withdrawn := _withdrawn(folder)):
        return list(replies)
    return [reply for reply in replies if withdrawn.isdisjoint(_people(reply))]


def judging_folders(folder: Path) -> list[Path]:
    return sorted(manifest.parent for manifest in (folder / JUDGES).glob("[!.]*/manifest.json"))


def _people(reply: Reply) -> list[str]:
    others = (reply.facts or {}).get("others") or []
    return [str(id).casefold() for id in (reply.cluster_name, *(others if isinstance(others, list) else [others]))]


def _list_of(folder: Path) -> Path:
    """A judging shares the list of the run that it judges."""
    above = folder.resolve().parent
    judged = above.name == JUDGES and (above.parent / "manifest.json").is_file()
    return (above.parent if judged else folder) / "withdrawn.json"


def _withdrawn(folder: Path) -> set[str]:
    path = _list_of(folder)
    ids = read_json(path) if path.exists() else []
    if not (isinstance(ids, list) and all(isinstance(id, str) for id in ids)):
        raise InputError(f"{path} is not a list of ids. Delete it, and score the run with --withdrawn again.")
    return {id.casefold() for id in ids}


def _ids_in(listing: Path) -> set[str]:
    text = read_text(listing)
    if re.search(r"subject[\s_-]*id", text[:100_000], re.IGNORECASE):
        return {row.name("subject_id").casefold() for row in read_table(listing, required=["subject_id"])}
    ids = {line.strip(" \t\"',;[]\xa0\ufeff").casefold() for line in text.splitlines()} - {""}
    if not ids or any(re.search("[,;\t]", id) for id in ids):
        raise InputError(f"cannot tell the ids in {listing}. Write one a line, or name their column subject_id.")
    return ids
