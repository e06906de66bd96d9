"""From a step's hidden states to what each task reads. Logits are computed only there, and fetched together."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from ...loading.devices import upload
from ..sampling import Sampler
from .attention import Step
from .tasks import Generation, Scoring, Task


@dataclass(frozen=True)
class Readout:
    step: Step
    hidden: Tensor
    sampler: Sampler
    at_once: int  # rows of logits. One row of Gemma 3's is a megabyte

    def results(self) -> dict[Task, Sequence[Any]]:
        """The candidates for each beam of a reply, and the log-probability of each token of an option."""
        rows = {
            task: [start + row for row in own]
            for start, chunk in zip(self.step.starts.tolist(), self.step.chunks, strict=True)
            for task, own in chunk.reads.items()
        }
        scoring = {task: own for task, own in rows.items() if isinstance(task, Scoring)}
        generating = {task: own for task, own in rows.items() if isinstance(task, Generation)}
        values = iter(
            (self._logprobs(scoring) if scoring else []) + (self._candidates(generating) if generating else [])
        )
        order: list[Task] = [*scoring, *generating]
        return {task: list(islice(values, len(rows[task]))) for task in order}

    def _logprobs(self, tasks: Mapping[Scoring, list[int]]) -> list[Any]:
        reads = [
            read
            for task, own in tasks.items()
            for read in zip(own, (token for option in task.options for token in option), strict=True)
        ]
        wanted, rows = sorted(set(reads)), sorted({row for row, _ in reads})
        picked = []
        for part, logits in self._logits(rows):
            local = {row: number for number, row in enumerate(rows[part])}
            here = wanted[bisect_left(wanted, (min(local), 0)) : bisect_left(wanted, (max(local) + 1, 0))]
            picked.append(logits.log_softmax(-1)[[local[row] for row, _ in here], [token for _, token in here]])
        logprobs = dict(zip(wanted, torch.cat(picked).tolist(), strict=True))
        return [logprobs[read] for read in reads]

    def _candidates(self, tasks: Mapping[Generation, list[int]]) -> list[Any]:
        beams = [beam for task in tasks for beam in task.search.beams]
        rows = [row for own in tasks.values() for row in own]
        return torch.cat([self.sampler.candidates(logits, beams[part]) for part, logits in self._logits(rows)]).tolist()

    def _logits(self, rows: list[int]) -> Iterator[tuple[slice, Tensor]]:
        hidden = self.hidden[upload(rows, self.hidden.device)]
        for start in range(0, len(rows), self.at_once):
            part = slice(start, start + self.at_once)
            yield part, self.step.network.logits(hidden[part])
