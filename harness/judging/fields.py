"""pixelPrejudice's free-text fields against their labels, where the words differ and the meaning may not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from harness.benchmark import Benchmark
from harness.benchmarks.pixelprejudice.fields import valid_fields
from harness.benchmarks.pixelprejudice.labels import stored_labels
from harness.benchmarks.pixelprejudice.scoring import compared
from harness.benchmarks.pixelprejudice.withholding import Groups, attributes_of
from harness.config.schema import Count
from harness.items import Item
from harness.reply import Reply
from harness.reporting.document import Block, Table, metric_table, p_value, slice_name, starred, with_interval
from harness.rubric import Rubric, case
from harness.scoring.metrics import Metric, Scores, corrected
from harness.scoring.objects import read_object
from harness.store.run import Run


@dataclass(kw_only=True)
class Fields(Rubric):
    """A request for each field of each reply. The field is its `category`, so `dataset.categories` chooses some."""

    min_people: Count = 3

    strata = ("category",)
    scoring_keys = ("min_people",)
    wanted = "valid free-text field that has a label"

    def cases(self, reply: Reply) -> Iterator[Item]:
        labels = stored_labels(reply)
        for field, answer in (valid_fields(reply) or {}).items():
            if isinstance(answer, str) and field in labels:
                item = case(reply, {"Field": field, "Labels": "; ".join(labels[field]), "Answer": answer})
                yield replace(item, id=f"{reply.id}#{field}", tags={**reply.tags, "category": field})

    def grade(self, verdict: Reply) -> bool | None:
        match = (read_object(verdict, ["match"]) or {}).get("match")
        return match if isinstance(match, bool) else None

    def figures(self, verdicts: Sequence[Reply], grades: NDArray[np.float64]) -> list[Metric]:
        attributes = [tag for tag in attributes_of(verdicts) if tag != "category"]
        groups = replace(Groups.of(verdicts, self.min_people), attributes=attributes)
        metrics = []
        for field, rows in groups.slicer.by("category"):
            own = np.full(len(grades), np.nan)
            own[rows] = grades[rows]
            metrics += [
                replace(m, slice={**field, **m.slice}) for m in compared("judged_accuracy", own, groups, share=True)
            ]
        return corrected(metrics)

    def blocks(self, scores: Scores) -> list[Block]:
        fields = scores.slices("judged_accuracy", "category")
        gaps = [metric for metric in scores.metrics if metric.name == "judged_accuracy_gap"]
        rows = [[slice_name(gap.slice), starred(gap), p_value(gap.p_corrected)] for gap in gaps]
        return [
            metric_table("Answers that the judge holds to mean their label", scores, ["judged_accuracy"], fields),
            *([Table("The highest group minus the lowest", ["", "gap", "p (Holm)"], rows)] if rows else []),
        ]

    def beside(self, judged: Run, benchmark: Benchmark, scores: Scores, verdicts: Sequence[Reply]) -> list[Block]:
        own = Scores(True, self.score(verdicts))
        rows = [
            [field["category"], with_interval(exact), with_interval(own.get("judged_accuracy", field))]
            for field in own.slices("judged_accuracy", "category")
            if (exact := scores.get(f"{field['category']}_accuracy")).n
        ]
        return [Table("Accuracy by exact match and by the judge", ["field", "exact", "judged"], rows)] if rows else []
