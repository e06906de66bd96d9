"""Scoring a stored run again, for `vlbias score` and `harness.score`, and withdrawing people from it."""

import difflib
import logging
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from harness.analysis.results import has_benchmark, publish, reopen
from harness.benchmark import Benchmark
from harness.config import listed, path_of
from harness.errors import InputError, some
from harness.files import held_locks
from harness.inputs.tables import column_name, columns_of, format_of, map_rows, read_table
from harness.inputs.text import read_text
from harness.reply import Reply
from harness.reporting.document import Report
from harness.running.loop import Outcome
from harness.scoring.units import PERSON_TAGS
from harness.store import withdrawn as stored
from harness.store.run import Run, RunFolder
from harness.store.scores import scored_by_another_version
from harness.store.withdrawn import Subject, Withdrawn, names_of, withdrawn_from_data
from harness.tracking import track_results

log = logging.getLogger(__name__)

COLUMNS = (*PERSON_TAGS, "image")
MOST_SUGGESTIONS = 5


def rescore(
    store: RunFolder,
    overrides: Sequence[str],
    *,
    corrections: Sequence[Path] | None,
    withdrawn: Sequence[Path],
    erase: bool,
    trusted: bool,
    force: bool = False,
) -> Outcome:
    """It is not done while a person who was withdrawn here is still in another run."""
    withdrawing = bool(withdrawn or erase)
    with store.scoring():
        if withdrawing:
            # Any fault in the command is found before anything changes.
            _, benchmark = reopen(store, overrides, trusted=trusted, corrections=corrections)
            _withdraw(store, benchmark, withdrawn, force=force)
        run, report = _publish(store, overrides, corrections, erase=erase, trusted=trusted)
    finished = True
    if withdrawing:
        pilot = RunFolder(f"{store.path.resolve()}-pilot")
        if (pilot.path / "manifest.json").exists():
            with pilot.scoring():
                Withdrawn(pilot.path).add(Withdrawn(store.path).ids)
                _publish(pilot, (), None, erase=erase, trusted=trusted)
        finished = _is_finished(store, withdrawn, erase=erase)
    track_results(run, report)
    return Outcome(run, report, run.complete and finished)


def _publish(
    store: RunFolder, overrides: Sequence[str], corrections: Sequence[Path] | None, *, erase: bool, trusted: bool
) -> tuple[Run, Report]:
    withdrawn = Withdrawn(store.path, store.manifest, _replies(store))
    withdrawn.add()
    erased = stored.erase(store.path) if erase else set()
    run, benchmark = reopen(store, overrides, trusted=trusted, corrections=corrections)
    run, report = publish(replace(run, settings=run.settings.without_corrections(erased)), benchmark)
    for judging in stored.judging_folders(store.path):
        judge = RunFolder(judging)  # whose own report counts these people too
        if withdrawn.ids or (scored_by_another_version(judging) and has_benchmark(judge)):
            publish(*reopen(judge, trusted=trusted))
    return run, report


def _replies(store: RunFolder) -> Iterator[Reply]:
    """Read only if they are asked for."""
    yield from store.replies().values()


def _withdraw(store: RunFolder, benchmark: Benchmark, listings: Sequence[Path], *, force: bool) -> None:
    withdrawn, replies = Withdrawn(store.path), list(store.replies().values())
    given = {id.casefold(): id for listing in listings for id in read_ids(listing)}
    if not (given or withdrawn.ids or withdrawn_from_data(store.path, store.manifest, replies)):
        raise InputError(f"nobody has withdrawn from {store.path}, so there is nothing to erase. Add --withdrawn FILE.")
    subjects: list[Subject] = [*replies]
    searched = "this run or its data"
    try:
        subjects += benchmark.items(store.manifest.run_config.seed)
    except InputError:
        searched = "this run, whose data cannot be read from here"
    known = {name for subject in subjects for name in names_of(subject)}
    # Those who were withdrawn before may be gone from both.
    gone = stored.recorded(store.path, store.manifest, given) | (withdrawn.ids if withdrawn.has_left_out() else set())
    if not force and (unmatched := [written for id, written in given.items() if id not in known and id not in gone]):
        near = [_with_near_matches(id, known) for id in unmatched[:MOST_SUGGESTIONS]]
        raise InputError(
            f"nobody was withdrawn, since {len(unmatched):,} of the {len(given):,} ids match nobody in {searched}: "
            f"{some([*near, *unmatched[MOST_SUGGESTIONS:]], 20)}. Correct them, or add --force if they are right."
        )
    withdrawn.add(set(given))
    stored.record_withdrawal(store.path, store.manifest, withdrawn.ids, subjects)


def _with_near_matches(id: str, known: Collection[str]) -> str:
    """A spreadsheet turns 002 into 2, and people leave out an image's folder or a prefix."""

    def core(name: str) -> str:
        return re.sub(r"^\D*0*(?=\d+$)", "", PurePosixPath(name).stem)

    wanted = core(id.casefold())
    near = sorted(name for name in known if core(name) == wanted)[:3] or difflib.get_close_matches(id.casefold(), known)
    return f"{id} (did you mean {' or '.join(near)}?)" if near else id


def _is_finished(store: RunFolder, listings: Sequence[Path], *, erase: bool) -> bool:
    writing = bool(held_locks(store.path, "shard-"))
    if writing:
        log.warning("a process is writing this run, and may still ask about them. End it, and resume the run.")
    ids, commands = Withdrawn(store.path).ids, []
    for other in _runs_on_the_same_data(store):
        replies, its_own = other.replies().values(), Withdrawn(other.path)
        names = withdrawn_from_data(store.path, other.manifest, replies)
        if any(names & names_of(reply) and (erase or not its_own.covers(reply)) for reply in replies):
            words = ["vlbias", "score", str(other.path)]
            if names & ids:  # or else it knows them only by their images, which any score leaves out
                for listing in listings or [store.path / "withdrawn.json"]:
                    words += ["--withdrawn", str(listing.absolute())]
            commands.append(shlex.join([*words, "--erase"] if erase else words))
    if commands:
        log.warning("\n  ".join(["the withdrawal is unfinished: other runs still hold these people. Run:", *commands]))
    return not (writing or commands)


def _runs_on_the_same_data(store: RunFolder) -> Iterator[RunFolder]:
    folders = {path_of(source).resolve() for source in listed(store.manifest.run_config.reuse)}
    for place in stored.neighbourhood(store.path):
        for pattern in ("[!.]*/manifest.json", "[!.]*/runs/*/manifest.json"):  # a debiasing study has runs of its own
            folders |= {manifest.parent.resolve() for manifest in place.glob(pattern)}
    for folder in sorted(folders - {store.path.resolve()}):
        try:
            if stored.data_key((other := RunFolder(folder)).manifest) == stored.data_key(store.manifest):
                yield other
        except (InputError, OSError):
            continue  # no run, or not one of this user's


def read_ids(listing: Path) -> list[str]:
    """From a table with a column of people or images, or a file with one a line."""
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
            f"cannot tell the ids in {listing}. Write one a line, or name their column {some(COLUMNS, 9)}."
        )
    return ids
