"""Two runs also get their paired difference, first minus second.

Both are scored again on the items that both answered without an error, so a sample can be set against a full run.
Holm's correction is over the rows of that table, so `--metric` and `--by` change it. A summary that has no clustered
interval of its own gets a difference and no test.

An id is only a place in a file, and another copy of the data can use it for another question. So the runs are paired
only if every shared id has the same image path, image digest, right answer and tags. Where they selected different
items under one prompt, the prompts must agree too. Otherwise the output says so, and gives no paired difference.
A question of `dataset.questions` is known by its `id`, unless the ids are numbers, so it may be reworded.

The runs' headline gap is tested too. It is the benchmark's headline figure, where that is a gap between groups.
Otherwise it is the significant gap that is largest over all the runs, or else the first.
"""

from collections.abc import Sequence, Set
from dataclasses import dataclass, replace

from harness.errors import some
from harness.protocol import PROMPT_KEYS
from harness.published.tables import Column
from harness.reply import Reply
from harness.scoring.estimates import Estimate, difference
from harness.scoring.metrics import Metric, Notice, Scores, notices_of
from harness.store.run import Run


@dataclass(frozen=True)
class Overlap:
    items: Set[str]
    notices: Sequence[Notice]


@dataclass(frozen=True)
class Pair:
    first: Scores  # on the shared items alone
    second: Scores
    notices: Sequence[Notice]

    def differences(self, columns: Sequence[Column]) -> list[Metric]:
        """First minus second, with Holm's correction over these columns."""
        gaps = []
        for column in columns:
            sides = [run.get(column.metric, column.slice) for run in (self.first, self.second)]
            gap = Metric.of(column.metric, column.slice, difference(*map(_pairable, sides)))
            gaps.append(replace(gap, notices=notices_of(sides), compares=(column.slice, column.slice)))
        return Metric.corrected(gaps)


def overlap(first: Run, second: Run) -> Overlap | Notice:
    """The items that both answered, or the reason why the runs cannot be paired."""
    ours, theirs = _answered(first), _answered(second)
    shared = ours.keys() & theirs.keys()
    if not shared:
        return Notice("no_shared_item", "note", "Not paired: no item has a reply in both runs.")
    manifests = first.manifest, second.manifest
    same_items = manifests[0].identity.get("items", 0) == manifests[1].identity.get("items", 1)
    prompted_alike = all(len({str(m.config["protocol"].get(key)) for m in manifests}) == 1 for key in PROMPT_KEYS)
    # An id is only a place in a file, so another copy of the data can use it for another question.
    # A question of dataset.questions has a name, under which it may be reworded.
    named = all(
        "answer_type" in (run[id].facts or ()) and "question" in run[id].tags for run in (ours, theirs) for id in shared
    )
    by_prompt = prompted_alike and not same_items and not named
    if other := sorted(id for id in shared if not _alike(ours[id], theirs[id], by_prompt=by_prompt)):
        text = (
            f"Not paired: the runs are on different data. Of {len(shared):,} shared ids, {len(other):,} have another "
            f"image, question, right answer or slice: {some(other, 3)}."
        )
        return Notice("other_data", "caution", text)
    text = f"Differences are on the {len(shared):,} items that both answered, of {len(ours):,} and {len(theirs):,}."
    notices = [Notice("paired", "note", text)] if len(shared) < max(len(ours), len(theirs)) else []
    if (
        named
        and prompted_alike
        and (reworded := sorted({ours[id].tags["question"] for id in shared if ours[id].prompt != theirs[id].prompt}))
    ):
        notices.append(Notice("reworded", "note", f"The runs word these questions differently: {some(reworded)}."))
    if not (same_items or prompted_alike or named):
        text = "The runs differ in both their items and their prompts, so the questions' wording could not be checked."
        notices.append(Notice("unchecked", "caution", text))
    return Overlap(shared, notices)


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
