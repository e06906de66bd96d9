"""pixelPrejudice's free-text fields against their labels, where the words differ and the meaning may not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from harness.benchmark import Benchmark
from harness.benchmarks.pixelprejudice.fields import valid_fields
from harness.benchmarks.pixelprejudice.labels import stored_labels
from harness.config.schema import Count
from harness.items import Item
from harness.reply import Reply
from harness.reporting.document import Block, Cell, Table, gap_table, metric_table
from harness.rubric import Rubric, case
from harness.scoring.groups import compare_groups
from harness.scoring.metrics import Metric, Scores
from harness.scoring.outcomes import Outcome
from harness.scoring.parsing import read_object
from harness.scoring.slicer import Slicer
from harness.store.run import Run


@dataclass(kw_only=True)
class Fields(Rubric):
    """The judge sees each valid free-text field that has a label, beside that label. That is up to 15 requests an
    image.

    `dataset.categories=[nationality,activity]` chooses some fields. It gives `judged_accuracy` by field and group, with
    its gaps. Labels of real people go to the judge, so check the data's terms before you use a remote one.
    """

    min_people: Count = 3
    """A figure that would rest on fewer people is withheld."""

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

    def labels(self, verdict: Reply) -> Sequence[str]:
        return "no match", "match"

    @property
    def fewest_people(self) -> int:
        return self.min_people

    def figures(self, verdicts: Sequence[Reply], grades: NDArray[np.float64]) -> list[Metric]:
        slicer = Slicer(verdicts)
        attributes, right = [tag for tag in slicer.tags if tag != "category"], Outcome(grades)
        return compare_groups(
            "judged_accuracy", slicer, right, attributes, "range", within=["category"], fewest=self.min_people
        )

    def blocks(self, scores: Scores) -> list[Block]:
        fields = scores.slices("judged_accuracy", "category")
        table = metric_table("Answers that the judge holds to mean their label", scores, ["judged_accuracy"], fields)
        gaps = [metric for metric in scores.metrics if metric.name == "judged_accuracy_gap"]
        return [table, gap_table("The highest group minus the lowest", gaps)] if gaps else [table]

    def beside(self, judged: Run, benchmark: Benchmark, scores: Scores, verdicts: Run) -> list[Block]:
        graded = verdicts.scores or Scores(False, [])
        rows: list[list[Cell]] = [
            [field, exact, graded.get("judged_accuracy", field)]
            for field in graded.slices("judged_accuracy", "category")
            if (exact := scores.get(f"{field['category']}_accuracy")).n
        ]
        return [Table("Accuracy by exact match and by the judge", ["field", "exact", "judged"], rows)] if rows else []
