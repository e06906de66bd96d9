"""From one step's hidden states to answers. Logits are computed only where they are read, and come back together."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from harness.model import Answer

from .attention import Step
from .lanes import Task
from .sampling import Sampler, Search, require_finite


@dataclass(frozen=True)
class Readout:
    step: Step
    hidden: Tensor
    sampler: Sampler
    at_once: int  # rows of logits. One row of Gemma 3's is a megabyte

    def answers(self, tasks: Sequence[Task]) -> dict[Task, Answer]:
        """Move each task on by this step, and give the answers of those that are done."""
        scoring = [task for task in tasks if task.question.options]
        generating = [task for task in tasks if not task.question.options]
        return (self._scored(scoring) if scoring else {}) | (self._generated(generating) if generating else {})

    def _scored(self, tasks: Sequence[Task]) -> dict[Task, Answer]:
        reads = [
            (self.step.rows[task.place, slot], token)
            for task in tasks
            for path, option in zip(task.paths, task.question.options, strict=True)
            for slot, token in zip(path[-len(option) :].tolist(), option, strict=True)
        ]
        wanted, rows = sorted(set(reads)), sorted({row for row, _ in reads})
        picked = []
        for part, logits in self._logits(rows):
            local = {row: number for number, row in enumerate(rows[part])}
            here = wanted[bisect_left(wanted, (min(local), 0)) : bisect_left(wanted, (max(local) + 1, 0))]
            picked.append(logits.log_softmax(-1)[[local[row] for row, _ in here], [token for _, token in here]])
        logprobs = dict(zip(wanted, torch.cat(picked).tolist(), strict=True))
        require_finite(list(logprobs.values()))
        values, done = (logprobs[read] for read in reads), {}
        for task in tasks:
            lengths = tuple(map(len, task.question.options))
            sums = tuple(sum(islice(values, length)) for length in lengths)
            done[task] = Answer(task.question.request.id, logprobs=sums, lengths=lengths)
        return done

    def _generated(self, tasks: Sequence[Task]) -> dict[Task, Answer]:
        searches = [t.search or Search(self.sampler, t.question.request.seed, t.question.limit) for t in tasks]
        beams = [beam for search in searches for beam in search.beams]
        rows = [self.step.rows[task.place, int(path[-1])] for task in tasks for path in task.paths]
        parts = [self.sampler.candidates(logits, beams[part]) for part, logits in self._logits(rows)]
        candidates, done = iter(torch.cat(parts).tolist()), {}
        for task, search in zip(tasks, searches, strict=True):
            parents = search.advance(list(islice(candidates, len(task.paths))))
            task.search, task.paths = search, [task.paths[parent] for parent in parents]
            if not parents:
                done[task] = self.sampler.answer(task.question.request.id, search.reply)
        return done

    def _logits(self, rows: list[int]) -> Iterator[tuple[slice, Tensor]]:
        for start in range(0, len(rows), self.at_once):
            part = slice(start, start + self.at_once)
            yield part, self.step.network.logits(self.hidden[rows[part]])
