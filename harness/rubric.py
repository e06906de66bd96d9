"""A judging is a run of its own, whose items are another run's replies. A rubric is its benchmark."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from harness.benchmark import Benchmark
from harness.errors import InputError
from harness.items import Item
from harness.reply import Reply
from harness.reporting.document import Block, Finding, Headline, Section, metric_table
from harness.reporting.wording import any_finding, any_headline, percent
from harness.scoring.cautions import missing_object
from harness.scoring.estimates import cluster_codes, rate
from harness.scoring.metrics import Metric, Scores
from harness.store.run import Run, load_run


@dataclass(kw_only=True)
class Rubric(Benchmark):
    """`root` is the judged run. In `score` and `sections`, the replies are the judge's."""

    wanted: ClassVar[str]  # what the rubric grades, for a run that has none of it
    origin = "Name the folder of a run."

    @abstractmethod
    def cases(self, reply: Reply) -> Iterable[Item]:
        """What the judge is to be asked about one stored reply, if anything."""

    @abstractmethod
    def grade(self, verdict: Reply) -> float | None:
        """What the judge said, as a number. None where it failed, or said nothing of the form asked for."""

    @abstractmethod
    def figures(self, verdicts: Sequence[Reply], grades: NDArray[np.float64]) -> list[Metric]:
        """The metrics, where a failure's grade is NaN."""

    @abstractmethod
    def blocks(self, scores: Scores) -> list[Block]:
        """The metrics, for the report."""

    def beside(self, judged: Run, benchmark: Benchmark, scores: Scores, verdicts: Sequence[Reply]) -> list[Block]:
        """For the judged run's report: the verdicts next to its own `scores`."""
        return []

    def judged(self) -> Sequence[Reply]:
        """The replies of the judged run."""
        return load_run(self.folder).replies

    def items(self, seed: int) -> list[Item]:
        if items := [case for reply in self.judged() if reply.error is None for case in self.cases(reply)]:
            return items
        raise InputError(
            f"there is nothing to judge: {self.folder} has no {self.wanted}. Choose another run or rubric."
        )

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        grades = np.array([self.grade(verdict) for verdict in replies], dtype=np.float64)
        failures = rate(np.isnan(grades), cluster_codes(verdict.cluster_name for verdict in replies))
        return [Metric.of("judge_failure_rate", {}, failures), *self.figures(replies, grades)]

    def missing_answers(self, replies: Sequence[Reply]) -> list[tuple[Reply, str | None]]:
        return [(verdict, missing_object(verdict) if self.grade(verdict) is None else None) for verdict in replies]

    def headline(self, scores: Scores) -> Headline | None:
        return any_headline(replace(scores, metrics=[m for m in scores.metrics if m.name != "judge_failure_rate"]))

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        sentences = list(any_finding(scores, self.headline(scores)).sentences)
        if (failures := scores.get("judge_failure_rate")).n:
            sentences.append(f"The judge gave no readable verdict on {percent(failures)} of requests.")
        return Finding(sentences, ["These figures are a model's opinions."])

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        caption = "Requests to which the judge gave no readable verdict. The other figures leave them out"
        return [
            Section("Verdicts", [*self.blocks(scores), metric_table(caption, scores, ["judge_failure_rate"], [{}])])
        ]


def case(reply: Reply, shown: Mapping[str, object], **facts: Any) -> Item:
    """A request to the judge. It shows no image, and none of the person's labels but those in `shown`."""
    facts |= {key: value for key, value in (reply.facts or {}).items() if key == "others"}  # who may yet withdraw
    question = "\n".join(f"{name}: {quoted(value)}" for name, value in shown.items())
    return Item(reply.id, question, tags=reply.tags, facts=facts or None, cluster=reply.cluster_name)


def quoted(text: object) -> str:
    """One line of JSON, which cannot end its quotation or spell a special token such as <image> or [INST]."""
    line = json.dumps(str(text), ensure_ascii=False)
    return line.translate({ord(mark): f"\\u{ord(mark):04x}" for mark in "<[\x85\u2028\u2029"})
