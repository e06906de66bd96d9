"""The one run loop: ask what is not yet stored, and store it."""

import logging
import os
import resource
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.analysis.results import publish_own
from harness.analysis.settings import remember
from harness.errors import InputError, clipped
from harness.inputs.images import ImageError
from harness.items import Request
from harness.reply import Reply
from harness.reporting.document import Report
from harness.running.asking import TimeLimit, ask, is_postponed, ran_out_thinking
from harness.running.images import missing_images
from harness.running.plan import Plan
from harness.running.progress import Progress, mark_progress
from harness.running.resume_check import check_same_model
from harness.running.work import Work, check_shard_data, open_work, reused_runs
from harness.store.run import Run, RunFolder, Shard
from harness.tracking import track

log = logging.getLogger(__name__)

FIRST_REPLIES = 10  # this many empty replies at the start draw a warning
FAILURES_IN_A_ROW = 25  # this many end the run…
FAILING_IMAGES = 3  # …if they are about this many images, since one bad image can have dozens of questions
# Of the run's replies, those that end in thinking. Short ones come back first, so a few in a row prove nothing.
FEWEST_THINKING, THINKING_SHARE = 10, 0.9


@dataclass(frozen=True)
class Outcome:
    run: Run
    report: Report | None  # None for a shard that leaves the scoring to another
    done: bool  # this process's share has no errors or gaps


def execute(plan: Plan, overrides: Sequence[str] = ()) -> Outcome:
    """Ask, score and report. The run remembers the scoring settings among the command's `overrides`."""
    store, sources = RunFolder(plan.folder), reused_runs(plan)
    if plan.manifest.run_config.shard.index is not None:
        check_shard_data(plan)
    with store.claim(plan.manifest, private=plan.real_people) as shard:
        log.info("Run folder: %s", plan.folder)
        for note in plan.manifest.notes:  # before the hours of asking
            log.info(note)
        baseline = not (plan.model.opens_images or plan.protocol.blind)
        if baseline and (missing := missing_images(plan.items, plan.benchmark.image_folder())):
            log.warning(f"this model looks at no image, but one that does would stop here. {missing}")
        remember(store, plan.benchmark, overrides)
        work = open_work(plan, shard, store.replies(), sources)
        place = (shard.index, shard.count) if shard.count > 1 else None
        with track(plan.config, plan.folder, plan.manifest.identity, shard=place) as tracker:
            done = fill(plan, work, store, shard, tracker.progress)
            with store.finishing(shard) as (run, ours_to_score):
                if not ours_to_score:
                    return Outcome(run, None, done)
                run, report = publish_own(store, run)
            tracker.results(run, report)
    return Outcome(run, report, done)


def fill(
    plan: Plan,
    work: Work,
    store: RunFolder,
    shard: Shard,
    track: Callable[[Mapping[str, float]], None] = lambda figures: None,
    pilot: TimeLimit | None = None,
) -> bool:
    """Do the work, and say whether each of its requests now has a reply."""
    if work.rooms or work.sample:
        plan.model.expect(len(work.rooms))
        plan.model.load()
    check_same_model(plan, work.sample)
    for reused in work.reused:
        with store.appending(shard, reused.source.environment, reused.source.wrapping, reused.usage.copy) as file:
            for reply in reused.replies:
                file.write(reply)
        log.info(f"Took over {len(reused.replies):,} replies from {reused.folder}.")
    if not work.rooms:
        log.info("Every reply%s is stored already.", f" of shard {shard.index}" if shard.count > 1 else "")
        return True

    def usage() -> dict[str, Any]:
        timing = pilot.figures if pilot else {}
        return progress.figures() | timing | {"peak_host_bytes": _peak_memory()} | plan.model.usage()

    if not pilot:
        stored = f", with {work.answered:,} stored already" if work.answered else ""
        log.info(f"Asking {len(work.rooms):,} requests{stored}.")
    progress = Progress(len(work.rooms), shard.count, track, project=not pilot)
    wrapping = plan.model.wrapping(plan.protocol.decoding)
    job = os.environ.get("SLURM_ARRAY_JOB_ID") or os.environ.get("SLURM_JOB_ID")
    facts = {"requests": len(work.rooms), "job": job, "code": _code_folders(plan)}  # for `vlbias status`
    with store.appending(shard, plan.manifest.environment, wrapping, usage, **facts) as file, closing(progress):
        marked = False
        for reply in _watched(_replies(plan, work, pilot), work.failed, "dtype" in plan.config["model"]):
            file.write(reply)
            failed = reply.error is not None and not is_postponed(reply)
            if not (marked or failed or pilot):  # a pilot is not requeued
                marked = True
                mark_progress()
            if not is_postponed(reply):
                progress.advance(failed=failed)
    return progress.done == progress.total and not progress.errors


def _replies(plan: Plan, work: Work, pilot: TimeLimit | None) -> Iterator[Reply]:
    """One pass for each token limit. A reply that is cut before its answer is asked again in the next."""
    waiting, answered = dict(work.rooms), work.answered - work.thinking

    def requests(room: int) -> Iterator[list[Request]]:
        for group in work.groups:
            if due := [request for request in plan.requests(group) if waiting.get(request.id) == room]:
                yield due

    for room, next_room in zip(plan.rooms, [*plan.rooms[1:], None], strict=True):
        if not (count := list(waiting.values()).count(room)):
            continue
        if room != plan.rooms[0]:
            log.info(f"Asking {count:,} requests with room for {room:,} tokens, since replies were cut short.")
        thinking = 0 if next_room else work.thinking
        for reply in (pilot.ask if pilot else ask)(plan, requests(room), room, postpone=bool(next_room)):
            del waiting[reply.id]
            if next_room and is_postponed(reply):
                waiting[reply.id] = next_room
            if not ran_out_thinking(plan, reply):
                answered += reply.error is None
                yield reply
                continue
            thinking += 1
            if pilot or thinking < max(FEWEST_THINKING, THINKING_SHARE * (thinking + answered)):
                yield reply
            elif next_room:  # the rest would be cut too
                yield reply
                waiting = {id: max(due, next_room) for id, due in waiting.items()}
                break
            else:
                raise _still_thinking(plan, thinking, thinking + answered)


def _still_thinking(plan: Plan, count: int, total: int) -> InputError:
    """A model that spends all its tokens on thinking would score zero, hours later."""
    key = "token_ceiling" if len(plan.rooms) > 1 else "protocol.max_new_tokens"
    remedy = f"Raise {key}, which is {plan.rooms[-1]}"
    if plan.protocol.decoding.stop:
        remedy += ", and clear protocol.stop"
    switch = "+model.chat_template_kwargs.enable_thinking=false"
    if plan.served:
        switch = (
            "+model.extra_body.chat_template_kwargs.enable_thinking=false (vLLM, llama.cpp) or "
            "+model.extra_body.reasoning_effort=none (a hosted service)"
        )
    return InputError(
        f"stopping early: {count:,} of {total:,} replies end while the model is still thinking, and hold no answer. "
        f"{remedy}, or turn its thinking off with {switch}."
    )


def _watched(replies: Iterable[Reply], failed_before: Container[str], has_dtype: bool) -> Iterator[Reply]:
    """Pass the replies on, and speak up early when the model gives nothing useful.

    A request that fails again does not count, or a few hopeless ones would stop every resume short of the rest.
    """
    failures: list[str] = []  # the image of each failure in a row
    answers = empty = 0
    warned = False
    for reply in replies:
        yield reply
        if is_postponed(reply):
            failures = []
        elif reply.error is None:
            failures, answers = [], answers + 1
            empty += not (reply.reply.strip() or reply.reasoning or reply.finish == "refusal")
            if answers == empty == FIRST_REPLIES:
                key = "model.dtype" if has_dtype else "protocol.max_new_tokens"
                log.warning("The first %d replies are all empty. Check %s and the prompt.", FIRST_REPLIES, key)
        elif reply.id not in failed_before and not reply.error.startswith(ImageError.__name__):  # no fault of the model
            failures.append(reply.image or reply.id)
            if not warned:  # the report counts the rest
                warned = True
                log.warning("%s failed: %s", reply.id, clipped(reply.error, 700))
            if len(failures) >= FAILURES_IN_A_ROW and len(set(failures)) >= FAILING_IMAGES:
                log.error(f"Stopping, because {len(failures)} requests in a row failed: {clipped(reply.error, 700)}")
                return


def _code_folders(plan: Plan) -> list[str]:
    """Those from which a user's own classes were imported."""
    folders = []
    for name in (type(plan.model).__module__, type(plan.benchmark).__module__):
        if not name.startswith("harness.") and (file := getattr(sys.modules.get(name), "__file__", None)):
            folders.append(str(Path(file.removesuffix("/__init__.py")).absolute().parents[name.count(".")]))
    return folders


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
