"""Taking the lines of people who have withdrawn out of a run, for good."""

import logging
from contextlib import ExitStack
from pathlib import Path

from harness.errors import InputError
from harness.files import held_locks, locked
from harness.store.replies import keep_lines, read_replies, reply_files
from harness.store.withdrawn import Withdrawn, judging_folders

log = logging.getLogger(__name__)


def erase(run: Path) -> set[str]:
    """From the run and its judgings. Returns the ids of the run's own replies that are gone."""
    withdrawn, folders = Withdrawn(run), [run, *judging_folders(run)]
    if not withdrawn.ids:
        raise InputError(f"nobody has withdrawn from {run}, so there is nothing to erase. Add --withdrawn FILE.")
    with ExitStack() as held:
        for folder in folders:
            held.enter_context(locked(folder, "manifest"))  # no shard can begin
            if shards := held_locks(folder, "shard-"):
                raise InputError(f"a process is writing {shards[0]} of {folder}. End it, and run this again.")
        own, *judged = (_erase_lines(Withdrawn(folder)) for folder in folders)
    log.info(f"Erased {len(own):,} replies, and {sum(map(len, judged)):,} verdicts on them.")
    return own


def _erase_lines(withdrawn: Withdrawn) -> set[str]:
    ids = {id for id, reply in read_replies(withdrawn.folder).items() if withdrawn.covers(reply)}
    withdrawn.leave_out(ids, also=True)  # first, so that a crash cannot turn them into gaps
    for path in reply_files(withdrawn.folder):
        keep_lines(path, lambda reply: reply.id not in ids)
    return ids
