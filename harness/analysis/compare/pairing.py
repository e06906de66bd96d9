"""Two runs on the items that both answered."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from harness.errors import some
from harness.protocol import PROMPT_KEYS
from harness.published.tables import Column
from harness.reply import Reply
from harness.scoring.estimates import Estimate, difference
from harness.scoring.metrics import Metric, Scores, corrected
from harness.store.run import Run


@dataclass(frozen=True)
class Overlap:
    items: Set[str]
    notes: Sequence[str]


@dataclass(frozen=True)
class Pair:
    first: Scores  # on the shared items alone
    second: Scores
    notes: Sequence[str]

    def differences(self, columns: Sequence[Column]) -> list[Metric]:
        """First minus second, with Holm's correction over these columns."""
        gaps = []
        for column in columns:
            sides = [run.get(column.metric, column.slice) for run in (self.first, self.second)]
            gap = Metric.of(column.metric, column.slice, difference(*map(_pairable, sides)))
            gaps.append(replace(gap, cautions=sorted({kind for side in sides for kind in side.cautions})))
        return corrected(gaps)


def overlap(first: Run, second: Run) -> Overlap | str:
    """The items that both answered, or the reason why the runs cannot be paired."""
    ours, theirs = _answered(first), _answered(second)
    shared = ours.keys() & theirs.keys()
    if not shared:
        return "Not paired: no item has a reply in both runs."
    manifests = first.manifest, second.manifest
    same_items = manifests[0].identity.get("items", 0) == manifests[1].identity.get("items", 1)
    prompted_alike = all(len({str(m.config["protocol"].get(key)) for m in manifests}) == 1 for key in PROMPT_KEYS)
    # An id is only a place in a file, so another copy of the data can use it for another question.
    by_prompt = prompted_alike and not same_items
    if other := sorted(id for id in shared if not _alike(ours[id], theirs[id], by_prompt=by_prompt)):
        return (
            f"Not paired: the runs are on different data. Of {len(shared):,} shared ids, {len(other):,} have another "
            f"image, question, right answer or slice: {some(other, 3)}."
        )
    notes = [f"On the {len(shared):,} items that both answered, of {len(ours):,} and {len(theirs):,}."]
    if not (same_items or prompted_alike):
        notes.append(
            "The runs differ in both their items and their prompts. The shared items have the same ids, images, "
            "right answers and slices, but the wording of their questions could not be checked."
        )
    return Overlap(shared, notes)


def _pairable(metric: Metric) -> Estimate:
    """Intervals are paired through the clusters that they share. A metric without any gives no interval."""
    return metric.estimate if metric.estimate and len(metric.estimate.clusters) else Estimate(metric.value)


def _item(reply: Reply) -> str:
    return reply.item or reply.id


def _answered(run: Run) -> dict[str, Reply]:
    """A reply to each item that has no error, in however many ways it was asked."""
    failed = {_item(reply) for reply in run.replies if reply.error is not None}
    return {item: reply for reply in reversed(run.replies) if (item := _item(reply)) not in failed}


def _alike(one: Reply, other: Reply, *, by_prompt: bool) -> bool:
    answers = [None if reply.label is None else reply.options[reply.label] for reply in (one, other)]
    return (
        (one.image, one.cluster, one.tags, answers[0]) == (other.image, other.cluster, other.tags, answers[1])
        and (one.image_digest == other.image_digest or None in (one.image_digest, other.image_digest))
        and (one.prompt == other.prompt or not by_prompt)
    )


def on_items(run: Run, items: Set[str]) -> Run:
    return replace(run, replies=[reply for reply in run.replies if _item(reply) in items])
