"""Scoring a stored run again, for `vlbias score` and `harness.score`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.analysis.results import publish, reopen
from harness.running.loop import Outcome
from harness.store import erasing
from harness.store.run import RunFolder
from harness.store.withdrawn import judging_folders, withdraw
from harness.tracking import track_results


def rescore(
    store: RunFolder,
    overrides: Sequence[str],
    *,
    corrections: Sequence[Path] | None,
    withdrawn: Sequence[Path],
    erase: bool,
    trusted: bool,
) -> Outcome:
    with store.scoring():
        for listing in withdrawn:
            withdraw(store.path, listing)
        erased = erasing.erase(store.path) if erase else set()
        if withdrawn or erase:
            for judging in judging_folders(store.path):  # their own reports count these people too
                publish(*reopen(RunFolder(judging), trusted=trusted))
        run, benchmark = reopen(store, overrides, trusted=trusted, corrections=corrections)
        kept = {id: option for id, option in run.settings.corrections.items() if id not in erased}
        run, report = publish(replace(run, settings=replace(run.settings, corrections=kept)), benchmark)
    track_results(run, report)
    return Outcome(run, report, run.complete)
