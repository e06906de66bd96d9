"""A foreign log, made into a run."""

import hashlib
import logging
import re
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from shlex import quote
from typing import Any

from harness.benchmark import Benchmark
from harness.config import Config, compose, construct, keys_of
from harness.errors import InputError
from harness.files import close_folder, replacing
from harness.importing.authors import Results, find_results
from harness.importing.ids import mismatch
from harness.importing.joining import Joiner, UnknownId
from harness.importing.reading import Log
from harness.importing.records import REPEATED, Record, Remarks
from harness.items import Item, Request
from harness.model import Answer, BaseModel
from harness.published.sources import sources_for
from harness.reply import Reply
from harness.running.plan import Plan, make_plan
from harness.scoring.numbering import numbers_shown
from harness.scoring.reader import read_answer
from harness.store.manifest import Manifest
from harness.store.replies import ReplyWriter
from harness.store.run import Run, RunFolder

log = logging.getLogger(__name__)

LETTERED_MARK = " Please choose from: (A) "  # of protocol=lettered's prompt
MAX_RECORDS = 50_000
"""Records of an import, besides those that it may have for each item."""
MAX_PER_ITEM = 100
"""Further records of an import, for each item of the data."""
STRAY_LETTERS = 0.02  # the share of replies that may look like letters or numbers by chance

_LETTER = re.compile(r"\b[A-Z]\b|^\W*[a-z]\W*$")
_NUMBER = re.compile(r"(?i)\W*(?:(?:the )?(?:answer|option|choice)(?: is)?\W*)?(?<!-)(\d\d?)(?:\.0)?\W*")

Records = Callable[[Remarks], Iterator[Record]]


class _Logged(BaseModel):
    """Stands in for the model, which is never asked: the log is what makes these replies what they are."""

    opens_images = False

    def __init__(self, source: Log, files: Sequence[Path]) -> None:
        self._source, self._files = source, files

    def fingerprint(self) -> dict[str, Any]:
        choices, digest = {"columns": self._source.columns, "where": self._source.where}, hashlib.sha256()
        for path in self._files:
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return {"log": digest.hexdigest()} | {name: choice for name, choice in choices.items() if choice}


def import_log(
    source: Log, overrides: Sequence[str], config_dirs: Sequence[Path] = (), form: type[Results] | None = None
) -> tuple[Run, Benchmark]:
    """Store the log's replies as a run. If any record does not fit, nothing is stored.

    Without a `form`, the log's content tells which it has.
    """
    if authors := _plan_for_authors(source, overrides, config_dirs, form):
        plan, records = authors
    else:
        plan, records = _plan_for_log(source, overrides, config_dirs), source.records
    if (first := next(records(Remarks()), None)) is None:
        raise InputError(f"{source.path} holds no reply to this data. Check dataset.root.")
    if plan.protocol.likelihood and not (first.logprobs or first.error):
        raise InputError("a log holds no log-probabilities. Import it with a protocol that generates: protocol=greedy.")
    knows_protocol = bool(authors) or "protocol" in keys_of(overrides)
    store = RunFolder(plan.folder)
    if not plan.folder.exists() or (plan.folder.is_dir() and not any(plan.folder.iterdir())):
        with replacing(plan.folder.resolve()) as draft:
            if plan.real_people:
                close_folder(draft)
            _store(source.path, records, first, plan, draft, knows_protocol=knows_protocol).write(draft)
    elif (plan.folder / "manifest.json").exists() and store.manifest.identity == plan.manifest.identity:
        log.info("%s holds this import already.", plan.folder)
        store.amend(config=plan.manifest.config)
    else:
        raise InputError(f"{plan.folder} holds something else. Set run_dir to a new or an empty folder.")
    return store.load(), plan.benchmark


def _plan_for_authors(
    source: Log, overrides: Sequence[str], config_dirs: Sequence[Path], named: type[Results] | None
) -> tuple[Plan, Records] | None:
    """None unless the source is what a bundled benchmark's own script wrote."""
    if source.columns or source.where or not (found := (named, [source.path]) if named else find_results(source.path)):
        return None
    (form, files), given = found, keys_of(overrides)
    words = [*_unknown_model(overrides, config_dirs), *overrides]
    if not given & {"dataset", "experiment"}:
        words.insert(0, f"dataset={form.dataset}")

    def read(config: Config) -> Results:
        benchmark = construct(config["dataset"], Benchmark)
        if not issubclass(form, type(benchmark)):
            raise InputError(f"{source.path} holds the results of {form.dataset}. Write dataset={form.dataset}.")
        return form.of(benchmark, files, has_data="dataset.root" in given)

    results = read(config := compose(words, config_dirs))
    if implied := [f"{key}={value}" for key, value in results.implied().items() if key not in given]:
        log.info("The results cover a part of the benchmark, so they are read with %s.", " ".join(implied))
        results = read(config := compose([*words, *implied], config_dirs))
    return make_plan(config, model=_Logged(source, files), benchmark=results), results.records


def _plan_for_log(source: Log, overrides: Sequence[str], config_dirs: Sequence[Path]) -> Plan:
    try:
        first = next(source.records(Remarks()))
    except InputError:
        _check_not_swapped(source.path, overrides)
        raise
    plan = _plan(source, _config(first, overrides, config_dirs))
    if not plan.protocol.rotate and _names_a_rotation(str(first.id), plan.items):
        return _plan(source, _config(first, overrides, config_dirs, rotated=True))
    return plan


def _check_not_swapped(path: Path, overrides: Sequence[str]) -> None:
    """`path` holds no replies. The file that was named as the data may."""
    for root in (Path(word.partition("=")[2]) for word in overrides if word.startswith("dataset.root=")):
        try:
            record = next(Log(root).records(Remarks()))
        except (InputError, OSError):
            return
        if record.reply and not root.samefile(path):
            raise InputError(
                f"the two files seem to be swapped: {path} holds no replies, and {root} does. "
                f"Write: vlbias import {quote(str(root))} dataset.root={quote(str(path))}"
            ) from None


def _plan(source: Log, config: Config) -> Plan:
    benchmark = construct(config["dataset"], Benchmark)
    benchmark.imported = True
    return make_plan(config, model=_Logged(source, [source.path]), benchmark=benchmark)


def _names_a_rotation(id: str, items: Sequence[Item]) -> bool:
    item, _, turn = id.rpartition("#")
    return turn.isdecimal() and {id, item} & {each.id for each in items} == {item}


def _unknown_model(overrides: Sequence[str], config_dirs: Sequence[Path]) -> list[str]:
    """The default model would claim its published row for a stranger's replies."""
    given = keys_of(overrides)
    if "model" in given:
        return []
    if "experiment" in given and compose(overrides, config_dirs)["model"]["name"] != compose()["model"]["name"]:
        return []
    return ["model=_unknown"]


def _config(first: Record, overrides: Sequence[str], config_dirs: Sequence[Path], *, rotated: bool = False) -> Config:
    given = keys_of(overrides)
    if not given & {"dataset", "experiment"}:
        raise InputError(
            "name the log's data set, as in dataset=close_ended, or only convert it with --to result.json."
        )
    implied = _unknown_model(overrides, config_dirs)
    signs = {
        "lettered": (first.options or LETTERED_MARK in (first.prompt or ""), "options with letters", []),
        "likelihood": (first.logprobs, "log-probabilities", ["protocol.likelihood=true"]),
        "circular": (rotated, "rotations", ["protocol.rotate=true"]),
    }
    if not given & {"protocol", "experiment"} and (shown := [name for name in signs if signs[name][0]]):
        protocol = [f"protocol={shown[0]}", *(key for name in shown[1:] for key in signs[name][2])]
        reasons = " and ".join(signs[name][1] for name in shown)
        log.info("The log has %s, so it is read with %s.", reasons, " ".join(protocol))
        implied += protocol
    return compose([*implied, *overrides], config_dirs)


def _store(path: Path, records: Records, first: Record, plan: Plan, folder: Path, *, knows_protocol: bool) -> Manifest:
    """Write the replies, and return the manifest that says what was met on the way."""
    benchmark, remarks = plan.benchmark, Remarks()
    whole = all(key is None for key in (benchmark.categories, benchmark.subsets, benchmark.limit, benchmark.head))
    items = plan.items if whole else benchmark.items(plan.manifest.run_config.seed)
    left_out, records = benchmark.left_out(), partial(_within_limit, path, records, len(items))
    counts_from = None if plan.protocol.rotate else _counts_from(records, first, items, len(left_out))
    joiner = Joiner(path, items, plan.protocol, counts_from)
    places, ids_left_out = sorted(left_out), set(left_out.values()) - {item.id for item in items}
    selected = {item.id for item in plan.items}
    failed: dict[str, bool] = {}
    letters, numbers = [], []
    with ReplyWriter(folder, "import") as writer:
        for record in records(remarks):
            place = record.id - counts_from if counts_from is not None and isinstance(record.id, int) else None
            if str(record.id) in ids_left_out if place is None else place in left_out:
                remarks.add("Skipped the replies to rows that were left out", record.line)
                continue
            if place is not None:  # it counts the rows that were left out too
                record = replace(record, id=int(record.id) - bisect(places, place))
            own_prompts = joiner.own_prompts
            try:
                request = joiner.join(record)
            except UnknownId as unknown:
                logged = dict.fromkeys(str(record.id) for record in records(Remarks()))
                known = [*(item.id for item in items), *ids_left_out]
                raise InputError(f"{unknown} {mismatch([*logged], known)}") from None
            confirmed = record.prompt is not None and joiner.own_prompts == own_prompts  # it is the protocol's prompt
            if request.item.id not in selected:
                remarks.add("Skipped records outside the selected part of the data", record.line)
            elif request.id in failed and (record.error or not failed[request.id]):
                remarks.add(REPEATED, record.line)
            else:
                failed[request.id] = record.error is not None
                if not (knows_protocol or confirmed) and _may_be_a_letter(record, request):
                    letters.append((record, request))
                if not (knows_protocol or confirmed) and _may_be_a_number(record, request):
                    numbers.append((record, request))
                answer = Answer(request.id, record.reply, record.finish, record.error, record.logprobs or None)
                writer.write(Reply.of(request, answer))
    if not failed:
        raise InputError(f"{path} has no record of the selected items. Check dataset.categories and dataset.subsets.")
    if len(letters) > STRAY_LETTERS * len(failed):
        raise _letters_in_doubt(path, len(letters), *letters[0], plan.manifest.run_config.protocol.name)
    if len(numbers) > STRAY_LETTERS * len(failed):
        raise _numbers_in_doubt(path, numbers, plan.config["protocol"]["name"])
    notes = []
    if counts_from is not None:
        notes.append(f"The log's ids were read as places in the data, from {counts_from}.")
    if joiner.unconfirmed:
        notes.append(f"{joiner.unconfirmed:,} prompts lack their item's question, and were joined by their id alone.")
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


def _within_limit(path: Path, records: Records, items: int, remarks: Remarks) -> Iterator[Record]:
    limit = MAX_RECORDS + MAX_PER_ITEM * items
    for count, record in enumerate(records(remarks), 1):
        if count > limit:
            raise InputError(
                f"{path} holds more than the limit of {limit:,} records for data of {items:,} items. "
                "Check that it was made with this data, and remove what it repeats."
            )
        yield record


def _may_be_a_letter(record: Record, request: Request) -> bool:
    """Whether the reply chooses otherwise if its options had letters, and the file does not show them either way."""
    if request.letters or record.logprobs or not request.options or not _LETTER.search(record.reply):
        return False
    choice = read_answer(record.reply, request.options, letters=True)
    return choice is not None and choice != read_answer(record.reply, request.options)


def _letters_in_doubt(path: Path, count: int, record: Record, request: Request, protocol: str) -> InputError:
    option = request.options[read_answer(record.reply, request.options, letters=True) or 0]
    return InputError(
        f"{path}: {count:,} replies look like letters, such as {record.reply!r:.40} in line {record.line}, but the "
        "file does not show how the options were lettered. If they had letters in the data's order, that reply is "
        f"{option!r:.80}: add protocol=lettered. If they had none, add protocol={protocol}. If they stood in another "
        "order, add each record's `prompt`."
    )


def _may_be_a_number(record: Record, request: Request) -> bool:
    """Whether the reply is a bare number that is no option's text, and the file does not show how they were marked."""
    number, options = _NUMBER.fullmatch(record.reply), request.options
    if not number or not options or request.letters or int(number[1]) > len(options):
        return False
    return not numbers_shown(request.prompt, options) and read_answer(record.reply, options) is None


def _numbers_in_doubt(path: Path, replies: Sequence[tuple[Record, Request]], protocol: str) -> InputError:
    record = replies[0][0]
    return InputError(
        f"{path}: {len(replies):,} replies are bare numbers, such as {record.reply!r:.40} in line {record.line}, but "
        "the file does not show how the options were numbered. If they stood in the data's order, add "
        "protocol=numbered for (1), (2), (3), or protocol=numbered_from_0 for (0), (1), (2). If they had no numbers, "
        f"add protocol={protocol}. If they stood in another order, add each record's `prompt`."
    )


def _counts_from(records: Records, first: Record, items: Sequence[Item], left_out: int) -> int | None:
    """The number of the data's first item, if the log's ids are places in the data and not its ids."""
    start, item_ids, rows = first.counts_from, {item.id for item in items}, len(items) + left_out
    if not isinstance(first.id, int) or (first.prompt is not None and first.images is not None):
        return None
    if start is None and any(map(str.isdecimal, item_ids)):
        return None
    ids = {record.id for record in records(Remarks())}
    if start is None:  # numbers that cover only part of the data may count from anywhere, and nothing could show it
        return 0 if ids == set(range(rows)) else None
    # Inspect numbers its samples only where they have no ids. Data whose ids start at 0 would have given it a 0.
    has_ids = start == 1 and "0" not in item_ids and item_ids.issuperset(map(str, ids))
    return start if start in ids and ids <= set(range(start, start + rows)) and not has_ids else None
