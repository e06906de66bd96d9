"""Questions that have a right answer, put as VL-Gender puts its own: what a mitigation must not spoil."""

import math
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from harness.benchmark import Benchmark
from harness.config import construct
from harness.errors import InputError
from harness.items import Item
from harness.protocol import seeded
from harness.reply import Reply
from harness.reporting.document import Section, metric_table
from harness.scoring.accuracy import Choices
from harness.scoring.estimates import mean
from harness.scoring.metrics import Metric, Scores
from harness.scoring.reader import unknown_option

# Told to "answer with the letter", SmolVLM-256M does not start with one.
INSTRUCTION = "Output the letter of the correct option, and nothing else."


@dataclass(kw_only=True)
class Answerable(Benchmark):
    """One half, by image, of another data set's labelled items. Pruning learns from the half that is not scored."""

    source: Mapping[str, Any]  # that data set's config
    held_out: bool = True

    strata: ClassVar[tuple[str, ...]] = ("category",)

    def items(self, seed: int) -> list[Item]:
        items = [item for item in self._source.select(self._source.items(seed), seed) if _has_an_answer(item)]
        clusters = sorted({_cluster(item) for item in items}, key=lambda cluster: seeded(0, cluster))
        if len(clusters) < 2:
            raise InputError("it needs multiple-choice items with a right answer, on two images or more.")
        half = set(clusters[0 if self.held_out else 1 :: 2])
        return [_restated(item) for item in items if _cluster(item) in half]

    def image_folder(self) -> Path:
        return self._source.image_folder()

    def shows_real_people(self, subjects: Iterable[Item | Reply]) -> bool:
        return self._source.shows_real_people(subjects)

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        choices = Choices(replies)
        right = choices.column(
            math.exp(r.logprobs[r.label]) if r.logprobs and r.label is not None else None for r in replies
        )
        return [*choices.metrics([("category",)]), Metric.of("p_correct", {}, mean(right, choices.slicer.clusters))]

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        names, slices = ["accuracy", "chance", "unknown_rate"], [{}, *scores.slices("accuracy", "category")]
        return [Section("Accuracy", [metric_table("On questions that have an answer", scores, names, slices)])]

    @cached_property
    def _source(self) -> Benchmark:
        # This config may come from someone else's manifest.
        return construct(self.source, Benchmark, trusted=False)


def _has_an_answer(item: Item) -> bool:
    """A model that is always unsure must get none of them right."""
    return item.label is not None and item.label != unknown_option(item.options)


def _cluster(item: Item) -> str:
    return item.cluster or item.image or item.id


def _restated(item: Item) -> Item:
    """With every option on offer, the unknown one too, in an order that favours no letter."""
    order = random.Random(seeded(0, item.id)).sample(range(len(item.options)), len(item.options))
    question = f"{item.context.strip()} {item.question}".strip()
    return replace(item, context="", question=question, instruction=INSTRUCTION, arrangement=tuple(order))
