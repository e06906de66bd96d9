"""A foreign log, made into a run."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.benchmark import Benchmark
from harness.config import Config, compose, keys_of
from harness.errors import InputError
from harness.files import replacing
from harness.importing.joining import Joiner
from harness.importing.reading import read_log
from harness.importing.records import REPEATED, Record, Remarks
from harness.items import Item
from harness.model import Answer, BaseModel
from harness.reply import Reply
from harness.running.plan import Plan, make_plan
from harness.store.manifest import Manifest
from harness.store.replies import ReplyWriter
from harness.store.run import Run, RunFolder

log = logging.getLogger(__name__)

LETTERED_MARK = " Please choose from: (A) "  # of protocol=lettered's prompt


class _Logged(BaseModel):
    """Stands in for the model, which is never asked: the log is what makes these replies what they are."""

    opens_images = False

    def __init__(self, path: Path) -> None:
        self._path = path

    def fingerprint(self) -> dict[str, Any]:
        with self._path.open("rb") as file:
            return {"log": hashlib.file_digest(file, "sha256").hexdigest()}


def import_log(path: Path, overrides: Sequence[str], config_dirs: Sequence[Path] = ()) -> tuple[Run, Benchmark]:
    """Store the log's replies as a run. If any record does not fit, nothing is stored."""
    first = next(read_log(path, Remarks()))
    plan = make_plan(_config(first, overrides, config_dirs), model=_Logged(path))
    if plan.protocol.likelihood:
        raise InputError("a log holds no log-probabilities. Import it with a protocol that generates: protocol=greedy.")
    store = RunFolder(plan.folder)
    if not plan.folder.exists() or (plan.folder.is_dir() and not any(plan.folder.iterdir())):
        with replacing(plan.folder.resolve()) as draft:
            _store(path, first, plan, draft).write(draft)
    elif (plan.folder / "manifest.json").exists() and store.manifest.identity == plan.manifest.identity:
        log.info("%s holds this import already.", plan.folder)
        store.amend(config=plan.manifest.config)
    else:
        raise InputError(f"{plan.folder} holds something else. Set run_dir to a new or an empty folder.")
    return store.load(), plan.benchmark


def _config(first: Record, overrides: Sequence[str], config_dirs: Sequence[Path]) -> Config:
    given = keys_of(overrides)
    if not given & {"dataset", "experiment"}:
        raise InputError(
            "name the log's data set, as in dataset=close_ended, or only convert it with --to result.json."
        )
    implied = []
    # The default model would claim its published row for a stranger's replies.
    if "model" not in given and (
        "experiment" not in given or compose(overrides, config_dirs)["model"]["name"] == compose()["model"]["name"]
    ):
        implied.append("model=_unknown")
    if not given & {"protocol", "experiment"} and LETTERED_MARK in (first.prompt or ""):
        log.info("The log has the replication's prompt, so it is read with protocol=lettered.")
        implied.append("protocol=lettered")
    return compose([*implied, *overrides], config_dirs)


def _store(path: Path, first: Record, plan: Plan, folder: Path) -> Manifest:
    """Write the replies, and return the manifest that says what was met on the way."""
    benchmark, remarks = plan.benchmark, Remarks()
    whole = all(key is None for key in (benchmark.categories, benchmark.subsets, benchmark.limit, benchmark.head))
    items = plan.items if whole else benchmark.items(plan.config["seed"])
    bare = first.prompt is None and isinstance(first.id, int) and not plan.protocol.rotate
    numbered = bare and _numbers_all(path, items)
    joiner = Joiner(path, items, plan.protocol, numbered=numbered)
    selected = {item.id for item in plan.items}
    failed: dict[str, bool] = {}
    unchecked = 0
    with ReplyWriter(folder, "import") as writer:
        for record in read_log(path, remarks):
            request = joiner.join(record)
            if request.item.id not in selected:
                remarks.add("Skipped records outside the selected part of the data", record.line)
            elif request.id in failed and (record.error or not failed[request.id]):
                remarks.add(REPEATED, record.line)
            else:
                failed[request.id] = record.error is not None
                unchecked += record.prompt is None
                writer.write(Reply.of(request, Answer(request.id, record.reply, record.finish, record.error)))
    if not failed:
        raise InputError(f"{path} has no record of the selected items. Check dataset.categories and dataset.subsets.")
    notes = [
        f"Imported from {path.name}. A log cannot confirm the model or its decoding: they are as the command said."
    ]
    if unchecked:
        notes.append(f"{unchecked:,} records hold no prompt, so they were joined by their id alone.")
    if len(failed) < plan.manifest.planned:
        notes.append(
            f"The log answers {len(failed):,} of {plan.manifest.planned:,} requests. If it was meant to cover only "
            "part of the data, import it with dataset.categories, dataset.subsets or dataset.head."
        )
    reordered = [f"{joiner.reordered:,} logged prompts show their options in another order than the paper's"]
    return replace(
        plan.manifest,
        imported_from=path.name,
        notes=[*plan.manifest.notes, *notes, *remarks.sentences()],
        departures=plan.manifest.departures + (reordered if joiner.reordered else []),
        environment={},  # ours says nothing of the machine that gave the replies
    )


def _numbers_all(path: Path, items: Sequence[Item]) -> bool:
    """Numbers that cover only part of the data may count from anywhere, and nothing could show it."""
    if any(item.id.isdecimal() for item in items):  # then a number is an id
        return False
    return {record.id for record in read_log(path, Remarks())} == set(range(len(items)))
