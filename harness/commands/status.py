"""List the runs under $VLBIAS_RUNS, how far each is, and the command that finishes it.

The status is 3 if any run is unfinished.

example:
  vlbias status
"""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from tabulate import tabulate

from harness.cluster.queue import queued_jobs
from harness.cluster.status import Status, statuses
from harness.commands.main import DONE, INCOMPLETE
from harness.errors import InputError
from harness.reporting.sheets import printable
from harness.store.withdrawn import runs_folder

HEADER = ("run", "model", "data", "protocol", "replies", "state", "job", "last wrote")
SQUEUE_SECONDS = 3
UNITS = {"days": 86400, "hours": 3600, "minutes": 60}


def arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="DIR", help="A folder of runs, in place of $VLBIAS_RUNS."
    )


def main(args: Namespace) -> int:
    folder = args.folder or runs_folder()
    if args.folder and (not folder.is_dir() or (folder / "manifest.json").exists()):
        raise InputError(f"{folder} is not a folder of runs. Name the folder that holds them, or leave it out.")
    if not (runs := statuses(folder, queued_jobs(SQUEUE_SECONDS))):
        print(f"There is no run under {folder.absolute()}. Set VLBIAS_RUNS if yours are elsewhere.")
        return DONE
    print(tabulate([map(printable, _cells(run)) for run in runs], HEADER, "plain", disable_numparse=True))
    if remedies := [printable(run.remedy) for run in runs if run.remedy]:
        print("\nTo finish them:", *remedies, sep="\n")
    return DONE if all(run.finished for run in runs) else INCOMPLETE


def _cells(run: Status) -> list[str]:
    replies = "" if run.planned is None else f"{run.replies:,} of {run.planned:,}"
    jobs = ",".join(dict.fromkeys(job.array for job in run.jobs))
    written = _ago(run.written) if run.written else ""
    return [run.name, run.model, run.data, run.protocol, replies, run.state, jobs, written]


def _ago(moment: float) -> str:
    seconds = time.time() - moment
    unit = next((unit for unit, length in UNITS.items() if seconds >= 2 * length), None)
    return f"{seconds // UNITS[unit]:.0f} {unit} ago" if unit else "just now"
