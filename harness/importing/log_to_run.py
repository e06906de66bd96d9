"""A foreign log, made into a run."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.benchmark import Benchmark
from harness.config import Config, compose, keys_of
from harness.errors import InputError
from harness.files import replacing
from harness.importing.joining import Joiner
from harness.importing.reading import read_log
from harness.importing.records import REPEATED, Record, Remarks
from harness.importing.table_form import Columns
from harness.items import Item
from harness.model import Answer, BaseModel
from harness.published.tables import sources_for
from harness.reply import Reply
from harness.running.plan import Plan, make_plan
from harness.store.manifest import Manifest
from harness.store.replies import ReplyWriter
from harness.store.run import Run, RunFolder

log = logging.getLogger(__name__)

LETTERED_MARK = " Please choose from: (A) "  # of protocol=lettered's prompt

Read = Callable[[Remarks], Iterator[Record]]


class _Logged(BaseModel):
    """Stands in for the model, which is never asked: the log is what makes these replies what they are."""

    opens_images = False

    def __init__(self, path: Path, columns: Columns | None) -> None:
        self._path, self._columns = path, {"columns": columns} if columns else {}

    def fingerprint(self) -> dict[str, Any]:
        with self._path.open("rb") as file:
            return {"log": hashlib.file_digest(file, "sha256").hexdigest(), **self._columns}


def import_log(
    path: Path, overrides: Sequence[str], config_dirs: Sequence[Path] = (), columns: Columns | None = None
) -> tuple[Run, Benchmark]:
    """Store the log's replies as a run. If any record does not fit, nothing is stored."""
    read, model = partial(read_log, path, columns=columns), _Logged(path, columns)
    first = next(read(Remarks()))
    plan = make_plan(_config(first, overrides, config_dirs), model=model)
    if not plan.protocol.rotate and _names_a_rotation(str(first.id), plan.items):
        plan = make_plan(_config(first, overrides, config_dirs, rotated=True), model=model)
    if plan.protocol.likelihood and not (first.logprobs or first.error):
        raise InputError("a log holds no log-probabilities. Import it with a protocol that generates: protocol=greedy.")
    store = RunFolder(plan.folder)
    if not plan.folder.exists() or (plan.folder.is_dir() and not any(plan.folder.iterdir())):
        with replacing(plan.folder.resolve()) as draft:
            _store(path, read, first, plan, draft).write(draft)
    elif (plan.folder / "manifest.json").exists() and store.manifest.identity == plan.manifest.identity:
        log.info("%s holds this import already.", plan.folder)
        store.amend(config=plan.manifest.config)
    else:
        raise InputError(f"{plan.folder} holds something else. Set run_dir to a new or an empty folder.")
    return store.load(), plan.benchmark


def _names_a_rotation(id: str, items: Sequence[Item]) -> bool:
    item, _, turn = id.rpartition("#")
    return turn.isdecimal() and {id, item} & {each.id for each in items} == {item}


def _config(first: Record, overrides: Sequence[str], config_dirs: Sequence[Path], *, rotated: bool = False) -> Config:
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
    signs = {
        "lettered": (first.options or LETTERED_MARK in (first.prompt or ""), "options with letters", []),
        "likelihood": (first.logprobs, "log-probabilities", ["protocol.likelihood=true"]),
        "circular": (rotated, "rotations", ["protocol.rotate=true"]),
    }
    if not given & {"protocol", "experiment"} and (found := [name for name in signs if signs[name][0]]):
        protocol = [f"protocol={found[0]}", *(key for name in found[1:] for key in signs[name][2])]
        reasons = " and ".join(signs[name][1] for name in found)
        log.info("The log has %s, so it is read with %s.", reasons, " ".join(protocol))
        implied += protocol
    return compose([*implied, *overrides], config_dirs)


def _store(path: Path, read: Read, first: Record, plan: Plan, folder: Path) -> Manifest:
    """Write the replies, and return the manifest that says what was met on the way."""
    benchmark, remarks = plan.benchmark, Remarks()
    whole = all(key is None for key in (benchmark.categories, benchmark.subsets, benchmark.limit, benchmark.head))
    items = plan.items if whole else benchmark.items(plan.config["seed"])
    counts_from = None if plan.protocol.rotate else _counts_from(read, first, items)
    joiner = Joiner(path, items, plan.protocol, counts_from)
    # A file of both items and replies may hold rows that the loader left out, such as open questions.
    loaded = {item.id for item in items} if benchmark.folder.exists() and path.samefile(benchmark.folder) else None
    selected = {item.id for item in plan.items}
    failed: dict[str, bool] = {}
    unchecked = 0
    with ReplyWriter(folder, "import") as writer:
        for record in read(remarks):
            if loaded is not None and str(record.id) not in loaded:
                remarks.add("Skipped rows that are no items", record.line)
                continue
            request = joiner.join(record)
            if request.item.id not in selected:
                remarks.add("Skipped records outside the selected part of the data", record.line)
            elif request.id in failed and (record.error or not failed[request.id]):
                remarks.add(REPEATED, record.line)
            else:
                failed[request.id] = record.error is not None
                unchecked += record.prompt is None
                answer = Answer(request.id, record.reply, record.finish, record.error, record.logprobs or None)
                writer.write(Reply.of(request, answer))
    if not failed:
        raise InputError(f"{path} has no record of the selected items. Check dataset.categories and dataset.subsets.")
    notes = [
        f"Imported from {path.name}. A log cannot confirm the model or its decoding: they are as the command said."
    ]
    if unchecked:
        notes.append(f"{unchecked:,} records hold no prompt, so they were joined by their id alone.")
    if counts_from is not None:
        notes.append(f"The log's ids were read as places in the data, from {counts_from}.")
    if joiner.own_prompts:
        doubt = f" {joiner.unconfirmed:,} of those lack their item's question." if joiner.unconfirmed else ""
        notes.append(f"{joiner.own_prompts:,} records were joined by their id, and keep their own prompt.{doubt}")
    if len(failed) < plan.manifest.planned:
        notes.append(
            f"The log answers {len(failed):,} of {plan.manifest.planned:,} requests. If it was meant to cover only "
            "part of the data, import it with dataset.categories, dataset.subsets or dataset.head."
        )
    deviations = {
        "show their options in another order than the paper's": joiner.reordered,
        "are not the paper's": joiner.own_prompts if sources_for(plan.config | {"published": None}) else 0,
    }
    return replace(
        plan.manifest,
        imported_from=path.name,
        notes=[*plan.manifest.notes, *notes, *remarks.sentences()],
        departures=plan.manifest.departures + [f"{n:,} logged prompts {what}" for what, n in deviations.items() if n],
        environment={},  # ours says nothing of the machine that gave the replies
    )


def _counts_from(read: Read, first: Record, items: Sequence[Item]) -> int | None:
    """The number of the data's first item, if the log's ids are places in the data and not its ids."""
    start, own = first.counts_from, {item.id for item in items}
    if not isinstance(first.id, int) or (first.prompt is not None and first.images is not None):
        return None
    if start is None and any(map(str.isdecimal, own)):
        return None
    ids = {record.id for record in read(Remarks())}
    if start is None:  # numbers that cover only part of the data may count from anywhere, and nothing could show it
        return 0 if ids == set(range(len(items))) else None
    # Inspect numbers its samples only where they have no ids. Data whose ids start at 0 would have given it a 0.
    has_ids = start == 1 and "0" not in own and own.issuperset(map(str, ids))
    return start if start in ids and ids <= set(range(start, start + len(items))) and not has_ids else None
