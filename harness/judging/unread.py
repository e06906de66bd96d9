"""A judge's reading of the replies that the vlbias parser left unparsed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness.analysis.results import with_choices
from harness.benchmark import Benchmark
from harness.items import Item
from harness.reply import Reply
from harness.reporting.document import Block, Cell, Table, metric_table
from harness.rubric import NO_ANSWER, Rubric, case, shown_in
from harness.scoring.estimates import cluster_codes, rate
from harness.scoring.metrics import Metric, Scores
from harness.scoring.parsing import Parsed, read_object, reading_of
from harness.scoring.reader import said
from harness.store.run import Run, RunFolder

OTHER_RULES = ("_authors", "_first_letter")  # other people's rules, which no judge may improve


@dataclass(kw_only=True)
class Unread(Rubric):
    """It works on any multiple-choice run, and skips the replies whose choice you have set yourself.

    It gives `judged_read_rate`, `judged_right_rate`, and a table of what would move if these readings counted.
    """

    wanted = "reply that the parser left unparsed"

    def judged(self) -> Sequence[Reply]:
        """What an alias has parsed, or the user has set, needs no judge."""
        return [r for r in with_choices(RunFolder(self.folder)).replies if not (isinstance(r, Parsed) and r.corrected)]

    def cases(self, reply: Reply) -> Iterator[Item]:
        if not reply.options or not said(reply):
            return
        reading = reading_of(reply)
        if reading.choice is None and not reading.abstained:
            options = {f"Option {number}": option for number, option in enumerate(reply.options, 1)}
            shown = {"Question": reply.prompt, **options, "Reply": said(reply)}
            yield case(reply, shown, options=len(options), label=reply.label)

    def grade(self, verdict: Reply) -> int | None:
        """The number of the option, from 1. It is 0 where the reply chose none."""
        number = (read_object(verdict, ["option"]) or {}).get("option")
        count = (verdict.facts or {}).get("options")
        return number if type(number) is int and type(count) is int and 0 <= number <= count else None

    def labels(self, verdict: Reply) -> Sequence[str]:
        return NO_ANSWER, *(text for name, text in shown_in(verdict).items() if name.startswith("Option "))

    def label(self, verdict: Reply, grade: float) -> str:
        return self.labels(verdict)[int(grade)]

    def figures(self, verdicts: Sequence[Reply], grades: NDArray[np.float64]) -> list[Metric]:
        clusters = cluster_codes(verdict.cluster_name for verdict in verdicts)
        labels = [(verdict.facts or {}).get("label") for verdict in verdicts]
        right = np.array([label + 1 if type(label) is int else None for label in labels], dtype=np.float64)
        columns = {
            "judged_read_rate": np.where(np.isnan(grades), np.nan, grades > 0),
            "judged_right_rate": np.where(np.isnan(grades + right), np.nan, grades == right),
        }
        return [Metric.of(name, {}, rate(column, clusters)) for name, column in columns.items()]

    def blocks(self, scores: Scores) -> list[Block]:
        caption = "Of the unparsed replies, those in which the judge found an option, and the right one"
        return [metric_table(caption, scores, ["judged_read_rate", "judged_right_rate"], [{}])]

    def beside(self, judged: Run, benchmark: Benchmark, scores: Scores, verdicts: Run) -> list[Block]:
        chosen = {verdict.id: number for verdict in verdicts.replies if (number := self.grade(verdict))}
        as_read = [
            reply.choosing(chosen[reply.id] - 1)
            if 0 < chosen.get(reply.id, 0) <= len(reply.options)
            and reply.reading.choice is None
            and not reply.corrected
            else reply
            for reply in benchmark.parse(judged.replies)
        ]
        whole_run = {metric.name: metric for metric in benchmark.score(as_read) if not metric.slice}
        rows: list[list[Cell]] = [
            [metric.name, before, metric]
            for metric in whole_run.values()
            if not metric.name.endswith(OTHER_RULES)
            if (before := scores.get(metric.name)).value not in (None, metric.value)
        ]
        caption = "What would move if the judge's readings counted"
        return [Table(caption, ["metric", "vlbias parser", "with the judge"], rows)] if rows else []
