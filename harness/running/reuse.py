"""`reuse=RUN`: taking over another run's replies to the very same requests."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from harness.config import differences, listed
from harness.errors import InputError
from harness.inputs.embedded import PREFIX, is_embedded
from harness.inputs.images import digest_of
from harness.items import Item
from harness.model import Answer
from harness.reply import Reply
from harness.running.plan import Plan
from harness.store.run import USAGE_OF_THE_MACHINE, Run, RunFolder
from harness.store.shard import Shard

log = logging.getLogger(__name__)

SHARED_IDENTITY = ("model", "protocol", "seed")  # the rest is compared reply by reply
ASKED = ("image", "crop", "prompt", "options", "letters", "label", "tags", "item", "cluster", "facts")


def reused_runs(plan: Plan) -> list[RunFolder]:
    """The runs that `reuse` names. One whose replies this run would not have given is refused."""
    sources = [RunFolder(str(path)) for path in listed(plan.config.get("reuse"))]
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


def take_over(plan: Plan, source: RunFolder, store: RunFolder, shard: Shard, items: Sequence[Item]) -> None:
    """Copy the source's replies to those requests about these items that the store has no reply to."""
    run, stored = source.load(), store.replies()
    offered = {id: reply for id, reply in source.replies().items() if reply.error is None}
    pairs = [(offered[request.id], request) for request in plan.requests(items) if request.id in offered]
    if not pairs:
        log.warning("%s has no reply to any request%s.", source.path, " of this shard" if shard.count > 1 else "")
    pairs = [(reply, request) for reply, request in pairs if reply.id not in stored or stored[reply.id].error]
    same = [reply for reply, request in pairs if _asked(reply) == _asked(Reply.of(request, Answer(request.id)))]
    if plan.shows_images:
        digests = image_digests(plan.benchmark.image_folder(), (reply.image for reply in same if reply.image))
        same = [reply for reply in same if not reply.image or reply.image_digest == digests[reply.image]]
    if changed := len(pairs) - len(same):
        log.warning(f"{changed:,} replies of {source.path} are about an item or image that has changed: asking again.")
    if same:
        with store.appending(shard, run.manifest.environment, lambda: _usage(run, len(same))) as file:
            for reply in same:
                file.write(reply)
        store.amend(wrapping=run.manifest.wrapping)  # the model may never have to load
        log.info(f"Took over {len(same):,} replies from {source.path}.")


def image_digests(folder: Path, images: Iterable[str]) -> Mapping[str, str]:
    """Of the files as they are now."""

    def digest(image: str) -> str:
        if is_embedded(image):  # its name is its digest
            return image.removeprefix(PREFIX)
        try:
            return digest_of((folder / image).read_bytes())
        except OSError as cause:
            raise InputError(f"cannot read {folder / image}: {cause.strerror}. Restore it to go on.") from cause

    names = list(dict.fromkeys(images))
    with ThreadPoolExecutor(8) as pool:
        return dict(zip(names, pool.map(digest, names), strict=True))


def _asked(reply: Reply) -> str:
    """As JSON, in which a stored list equals the tuple that it was written from."""
    return json.dumps([None if (part := getattr(reply, name)) == {} else part for name in ASKED], sort_keys=True)


def _usage(source: Run, count: int) -> dict[str, Any]:
    """With the machine that gave the replies, so that the report can say if this run's is another."""
    usages = [writer.get("usage", {}) for writer in source.writers]
    machine = {key: sorted({str(usage[key]) for usage in usages if usage.get(key)}) for key in USAGE_OF_THE_MACHINE}
    taken = {"reused_replies": count, "reused_from": source.folder.resolve().name}
    return taken | {key: ", ".join(values) for key, values in machine.items() if values}
