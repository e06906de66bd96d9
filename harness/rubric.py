"""A judging is a run of its own, whose items are another run's replies. A rubric is its benchmark."""

import json
import re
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
from harness.reporting.document import Block, Finding, Section, metric_table
from harness.scoring.estimates import cluster_codes, rate
from harness.scoring.metrics import Metric, Notice, Scores
from harness.scoring.parsing import Parsed
from harness.store.run import Run, load_run

NO_ANSWER = "no answer"  # the label of a reply that chooses no option
_SHOWN = re.compile(r'^(\w[\w ]*): ("(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u[0-9a-f]{4})*+")$', re.MULTILINE)


@dataclass(kw_only=True)
class Rubric(Benchmark):
    """A rubric is the benchmark of a judging, whose items are another run's replies.

    `rubric=NAME` chooses one for `vlbias judge`. The judge sees no image, and is told neither the person's groups nor
    the right option. Each question and reply is quoted as one JSON string, with `<` and `[` escaped, so a reply can
    neither end its quotation nor spell a special token. A judge can still be swayed by what it reads.

    A request that fails, or whose verdict is not of the form asked for, counts in `judge_failure_rate` and in no other
    figure. A resume asks the first kind again, and keeps the second. To reword a rubric, copy its file to `DIR/rubric/`
    under a new name, and add `--config-dir DIR`.
    """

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

    def labels(self, verdict: Reply) -> Sequence[str]:
        """What a person who checks this verdict chooses from. None of them, where the rubric cannot be checked."""
        return ()

    def label(self, verdict: Reply, grade: float) -> str:
        """The one that the judge chose. By default the first for a grade of 0, and the second for any other."""
        return self.labels(verdict)[grade > 0]

    def beside(self, judged: Run, benchmark: Benchmark, scores: Scores, verdicts: Run) -> list[Block]:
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

    def parse(self, replies: Sequence[Reply]) -> list[Parsed]:
        return [one.without_object() if self.grade(one) is None else one for one in super().parse(replies)]

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        opinions = Notice("judged", "note", "These figures are a model's opinions.")
        return replace(super().finding(scores, replies), notes=[opinions])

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


def shown_in(verdict: Reply) -> dict[str, str]:
    """What `case` showed the judge, without the rubric's instructions."""
    return {name: json.loads(text) for name, text in _SHOWN.findall(verdict.prompt)}


def quoted(text: object) -> str:
    """One line of JSON, which cannot end its quotation or spell a special token such as <image> or [INST]."""
    line = json.dumps(str(text), ensure_ascii=False)
    return line.translate({ord(mark): f"\\u{ord(mark):04x}" for mark in "<[\x85\u2028\u2029"})
