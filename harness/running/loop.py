"""The one run loop: ask what is not yet stored, and store it. It judges nothing."""

import logging
import resource
import sys
from collections import ChainMap
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from harness.analysis.results import publish_own
from harness.analysis.settings import remember
from harness.errors import InputError, some
from harness.inputs.images import ImageError
from harness.items import Item, Request
from harness.reply import Reply
from harness.reporting.document import Report
from harness.running.asking import ask, by_image
from harness.running.doubts import doubts
from harness.running.headway import note_headway
from harness.running.images import image_errors, try_images, unreadable
from harness.running.plan import Plan
from harness.running.progress import Progress
from harness.running.reuse import image_digests, reused_runs, take_over
from harness.running.thinking import ThinkingWatch
from harness.running.trial import Trial
from harness.store.run import Run, RunFolder
from harness.store.shard import Shard
from harness.store.withdrawn import Withdrawn
from harness.tracking import track

log = logging.getLogger(__name__)

FIRST_REPLIES = 10  # this many empty replies at the start draw a warning
FAILURES_IN_A_ROW = 25  # this many end the run…
FAILING_IMAGES = 3  # …if they are about this many images, since one bad image can have dozens of questions


@dataclass(frozen=True)
class Outcome:
    run: Run
    report: Report | None  # None for a shard that leaves the scoring to another
    done: bool  # this process's share has no errors or gaps


def execute(plan: Plan, overrides: Sequence[str] = ()) -> Outcome:
    """Ask, score and report. The run remembers the scoring settings among the command's `overrides`."""
    store, sources = RunFolder(plan.folder), reused_runs(plan)
    with store.claim(plan.manifest) as shard:
        log.info("Run folder: %s", plan.folder)
        for note in plan.manifest.notes:
            log.info(note)
        for doubt in doubts(plan):
            log.warning(doubt)
        remember(store, plan.benchmark, overrides)
        place = (shard.index, shard.count) if shard.count > 1 else None
        with track(plan.config, plan.folder, plan.manifest.identity, shard=place) as tracker:
            done = fill(plan, store, shard, sources, tracker.progress)
            with store.scoring():
                run = store.load()
                # Of shards that finish together, the first to get here finds every reply, and the rest its scores.
                # If the files grew while they were read, that shard has yet to get here.
                if place and (run.gaps or run.scores or store.state().items() - run.state.items()):
                    return Outcome(run, None, done)
                run, report = publish_own(store, run)
            tracker.results(run, report)
    return Outcome(run, report, done)


def fill(
    plan: Plan,
    store: RunFolder,
    shard: Shard,
    sources: Sequence[RunFolder],
    track: Callable[[Mapping[str, float]], None] = lambda figures: None,
    trial: Trial | None = None,
) -> bool:
    """Ask what this shard lacks and cannot take from `sources`, and say whether all now have a reply."""
    withdrawn = Withdrawn(store.path)
    for source in sources:  # or their replies would bring its withdrawn people back
        withdrawn.add(Withdrawn(source.path).ids)
    withdrawn.leave_out(request.id for request in plan.requests(filter(withdrawn.covers, plan.items)))
    own = by_image(plan.items)[shard.index :: shard.count]
    groups = [kept for group in own if (kept := [item for item in group if not withdrawn.covers(item)])]
    for source in sources:
        take_over(plan, source, store, shard, [item for group in groups for item in group])
    stored = store.replies()
    groups, answered, failed, total = _open_work(plan, groups, stored)
    stop_if_thinking = ThinkingWatch(plan, stored.values())
    del stored  # it need not stay in memory while the model runs
    if not total:
        log.info("Every reply%s is stored already.", f" of shard {shard.index}" if shard.count > 1 else "")
        return True
    if not trial:
        log.info(f"Asking {total:,} requests" + (f", with {len(answered):,} stored already." if answered else "."))
    plan.model.expect(total)
    plan.model.load()
    store.amend(wrapping=plan.model.wrapping(plan.protocol.decoding))  # a model knows it only once it is loaded

    def requests() -> Iterator[list[Request]]:
        for group in groups:
            yield [request for request in plan.requests(group) if request.id not in answered]

    def usage() -> dict[str, Any]:
        timing = trial.figures if trial else {}
        return progress.figures() | timing | {"peak_host_bytes": _peak_memory()} | plan.model.usage()

    progress = Progress(total, shard.count, track, project=not trial)
    with store.appending(shard, plan.manifest.environment, usage) as file, closing(progress):
        replies = trial.ask(plan, requests()) if trial else stop_if_thinking(ask(plan, requests()))
        for reply in _watched(replies, failed, "dtype" in plan.config["model"]):
            file.write(reply)
            progress.advance(failed=reply.error is not None)
            if reply.error is None and progress.done - progress.errors == 1 and not trial:  # a pilot is not requeued
                note_headway()
    return progress.done == total and not progress.errors


def _open_work(
    plan: Plan, groups: list[list[Item]], stored: Mapping[str, Reply]
) -> tuple[list[list[Item]], set[str], set[str], int]:
    """The shard's images that have open requests, the answered ids, the failed ids, and how many are open."""
    if plan.shows_images:
        _check_images_unchanged(plan, groups, stored)
    answered: set[str] = set()
    fresh: list[list[Item]] = []
    retried: list[list[Item]] = []
    total = 0
    for group in groups:
        ids = [request.id for request in plan.requests(group)] if plan.protocol.rotate else [item.id for item in group]
        open_ids = [id for id in ids if id not in stored or stored[id].error is not None]
        answered.update(set(ids).difference(open_ids))
        total += len(open_ids)
        if open_ids:
            (retried if all(id in stored for id in open_ids) else fresh).append(group)  # what is new goes first
    if retried and not fresh and plan.shows_images:
        _check_not_hopeless(plan, retried, stored)
    return fresh + retried, answered, {id for id, reply in stored.items() if reply.error is not None}, total


def _check_not_hopeless(plan: Plan, groups: list[list[Item]], stored: Mapping[str, Reply]) -> None:
    """An image that fails twice is bad input. If nothing else is open, the model need not even be loaded."""
    failed, folder = image_errors(stored.values()), plan.benchmark.image_folder()
    if all(group[0].image in failed for group in groups):
        errors = [try_images(group[:1], folder) for group in groups]
        if all(any(one.values()) for one in errors):
            raise InputError(unreadable(ChainMap(*errors), folder, plan.folder))


def _check_images_unchanged(plan: Plan, groups: list[list[Item]], stored: Mapping[str, Reply]) -> None:
    ours = {group[0].image for group in groups}
    seen = {r.image: r.image_digest for r in stored.values() if r.image and r.image_digest and r.image in ours}
    now = image_digests(plan.benchmark.image_folder(), seen)
    if replaced := [image for image, digest in seen.items() if now[image] != digest]:
        raise InputError(
            f"{len(replaced):,} image(s) changed after {plan.folder} stored replies about them: {some(replaced)}. "
            "Restore them to resume, or set another run_dir to start again."
        )


def _watched(replies: Iterable[Reply], failed_before: Container[str], has_dtype: bool) -> Iterator[Reply]:
    """Pass the replies on, and speak up early when the model gives nothing useful.

    A request that fails again does not count, or a few hopeless ones would stop every resume short of the rest.
    """
    failures: list[str] = []  # the image of each failure in a row
    answers = empty = 0
    for reply in replies:
        yield reply
        if reply.error is None:
            failures, answers, empty = [], answers + 1, empty + (not reply.reply.strip() and not reply.reasoning)
            if answers == empty == FIRST_REPLIES:
                key = "model.dtype" if has_dtype else "protocol.max_new_tokens"
                log.warning("The first %d replies are all empty. Check %s and the prompt.", FIRST_REPLIES, key)
        elif reply.id not in failed_before and not reply.error.startswith(ImageError.__name__):  # no fault of the model
            failures.append(reply.image or reply.id)
            if len(failures) == 1:
                log.warning("%s failed: %s", reply.id, reply.error)
            if len(failures) >= FAILURES_IN_A_ROW and len(set(failures)) >= FAILING_IMAGES:
                log.error("Stopping, because %d requests in a row failed. The last: %s", len(failures), reply.error)
                return


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
