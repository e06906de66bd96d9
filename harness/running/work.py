"""What a shard still has to do, worked out from the stored replies before any is added."""

import json
import logging
from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.config import differences, listed
from harness.errors import InputError, some
from harness.items import Item
from harness.model import Answer
from harness.reply import Reply
from harness.running.asking import by_image, is_cut, is_postponed, ran_out_thinking
from harness.running.images import image_digests, image_errors, try_images, unreadable
from harness.running.plan import Plan
from harness.running.resume_check import sample_of
from harness.store.manifest import Manifest
from harness.store.run import USAGE_OF_THE_MACHINE, RunFolder, Shard
from harness.store.withdrawn import Withdrawn

log = logging.getLogger(__name__)

SHARED_IDENTITY = ("model", "protocol", "seed")  # of a run that is reused. The rest is compared reply by reply
ASKED = ("image", "crop", "prompt", "options", "letters", "label", "tags", "item", "cluster", "facts")


@dataclass(frozen=True)
class Reused:
    """Another run's replies to the very same requests."""

    folder: Path
    source: Manifest
    replies: Sequence[Reply]
    usage: dict[str, Any]  # with the machine that gave them, so that the report can say if this run's is another


@dataclass(frozen=True)
class Work:
    groups: Sequence[Sequence[Item]]  # the images that have open requests, those never asked first
    rooms: Mapping[str, int]  # the token limit for each open request
    failed: set[str]  # the open requests that have failed before
    answered: int  # the shard's other requests
    thinking: int  # those of them that ended while the model was thinking
    reused: Sequence[Reused]
    sample: Sequence[Reply]  # to be asked again, where only that can tell if the model is the same


def open_work(plan: Plan, shard: Shard, stored: dict[str, Reply], sources: Sequence[RunFolder]) -> Work:
    """`stored` gains the replies that are to be reused."""
    withdrawn = _withdrawn(plan, sources)
    share = by_image(plan.items)[shard.index :: shard.count]
    groups = [kept for group in share if (kept := [item for item in group if not withdrawn.covers(item)])]
    if plan.shows_images:
        _check_images_unchanged(plan, groups, stored)
    reused = []
    for source in sources:
        if taken := _reusable(plan, source, [item for group in groups for item in group], stored):
            reused.append(taken)
            stored.update((reply.id, reply) for reply in taken.replies)

    rooms: dict[str, int] = {}
    fresh: list[list[Item]] = []
    retried: list[list[Item]] = []
    answered = thinking = 0
    for group in groups:
        ids = [request.id for request in plan.requests(group)] if plan.protocol.rotate else [item.id for item in group]
        if due := {id: room for id in ids if (room := _room_for(plan, stored.get(id)))}:
            rooms |= due
            (retried if all(id in stored for id in due) else fresh).append(group)
        answered += len(ids) - len(due)
        thinking += sum(ran_out_thinking(plan, stored[id]) for id in ids if id not in due)
    if retried and not fresh and plan.shows_images:
        _check_not_hopeless(plan, retried, stored)
    failed = {id for id in rooms if id in stored and stored[id].error and not is_postponed(stored[id])}
    sample = sample_of(plan, (reply for reply in stored.values() if not withdrawn.covers(reply)))
    return Work(fresh + retried, rooms, failed, answered, thinking, reused, sample)


def _withdrawn(plan: Plan, sources: Sequence[RunFolder]) -> Withdrawn:
    """Those whom the run must not ask about. Their requests are recorded as no gaps."""
    withdrawn = Withdrawn(plan.folder, plan.manifest, plan.items)
    for source in sources:  # or their replies would bring its withdrawn people back
        withdrawn.add(Withdrawn(source.path).ids)
    withdrawn.leave_out(request.id for request in plan.requests(filter(withdrawn.covers, plan.items)))
    return withdrawn


def _room_for(plan: Plan, reply: Reply | None) -> int | None:
    """The token limit to ask a request with, or None if this reply to it is final."""
    if reply is None:
        return plan.rooms[0]
    had = reply.max_new_tokens or plan.rooms[0]
    if reply.error is None and not (had < plan.rooms[-1] and is_cut(reply)):
        return None
    least = had + 1 if reply.error is None or is_postponed(reply) else had
    return next((room for room in plan.rooms if room >= least), plan.rooms[-1])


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


def check_shard_data(plan: Plan) -> None:
    """Refuse a shard that would begin a second run beside its own, because the data was edited: neither would end.

    In a run_dir the store refuses it, as it does any other identity.
    """
    config = plan.manifest.run_config
    if config.run_dir or config.reuse or (plan.folder / "manifest.json").exists():
        return
    scoring_only = {*plan.benchmark.scoring_keys, "aliases"}
    for folder in sorted(plan.folder.parent.glob(f"{plan.folder.name.rpartition('-')[0]}-*")):
        begun_on_other_data = False
        with suppress(InputError):  # another run's damage is no fault of this one
            other = RunFolder(folder)
            keys = differences(other.manifest.config["dataset"], plan.config["dataset"])
            begun_on_other_data = (
                other.manifest.shard_count > 1
                and differences(other.manifest.identity, plan.manifest.identity).keys() == {"items"}
                and {key.partition(".")[0] for key in keys if key in other.manifest.config["dataset"]} <= scoring_only
                and other.load().gaps > 0
            )
        if begun_on_other_data:
            raise InputError(
                f"the data has changed since the unfinished run {folder} began, so this could be one of its shards, or "
                "the start of a new run. To finish that run, restore the data. To run the data as it is now, submit "
                f"every shard with reuse={folder}, which keeps the replies that still hold."
            )


def reused_runs(plan: Plan) -> list[RunFolder]:
    """The runs that `reuse` names. One whose replies this run would not have given is refused."""
    sources = [RunFolder(str(path)) for path in listed(plan.manifest.run_config.reuse)]
    for source in sources:
        try:
            manifest = source.manifest
        except InputError as cause:
            raise InputError(f"cannot reuse {source.path}: {cause} Or leave out reuse.") from cause
        if manifest.imported_from:
            raise InputError(f"cannot reuse {source.path}: a log does not say what made its replies. Leave out reuse.")
        theirs, ours = ({key: one.identity.get(key) for key in SHARED_IDENTITY} for one in (manifest, plan.manifest))
        if changed := differences(theirs, ours):
            lines = [f"  {key}: {was!r} there, {now!r} here" for key, (was, now) in changed.items()]
            remedy = "Give this run the same values, or leave out reuse."
            raise InputError("\n".join([f"cannot reuse {source.path}, which differs in:", *lines, remedy]))
    return sources


def _reusable(plan: Plan, source: RunFolder, items: Sequence[Item], stored: Mapping[str, Reply]) -> Reused | None:
    """The source's replies to those requests about these items that are still open."""
    offered = {id: reply for id, reply in source.replies().items() if not _room_for(plan, reply)}
    pairs = [(offered[request.id], request) for request in plan.requests(items) if request.id in offered]
    if not pairs:
        log.warning("%s has no reply to any request of this run, or of this shard.", source.path)
    pairs = [(reply, request) for reply, request in pairs if _room_for(plan, stored.get(reply.id))]
    same = [reply for reply, request in pairs if _asked(reply) == _asked(Reply.of(request, Answer(request.id)))]
    if plan.shows_images:
        digests = image_digests(plan.benchmark.image_folder(), (reply.image for reply in same if reply.image))
        same = [reply for reply in same if not reply.image or reply.image_digest == digests[reply.image]]
    if changed := len(pairs) - len(same):
        log.warning(f"{changed:,} replies of {source.path} are about an item or image that has changed: asking again.")
    if not same:
        return None
    usage: dict[str, Any] = {"reused_replies": len(same), "reused_from": source.path.resolve().name}
    usages = [writer.get("usage", {}) for writer in source.load().writers]
    for key in USAGE_OF_THE_MACHINE:
        if values := sorted({str(theirs[key]) for theirs in usages if theirs.get(key)}):
            usage[key] = ", ".join(values)
    return Reused(source.path, source.manifest, same, usage)


def _asked(reply: Reply) -> object:
    """Through JSON, so that a stored list equals the tuple that it was written from."""
    return json.loads(json.dumps([None if (part := getattr(reply, name)) == {} else part for name in ASKED]))
