"""From a step's hidden states to what each task reads. Logits are computed only there, and fetched together."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import torch
from torch import Tensor

from harness.model import Answer

from ...loading.devices import upload
from ..sampling import Sampler, attempt, scored
from .attention import Step
from .cache import Indices
from .tasks import Generation, Scoring, Task


class Readout:
    def __init__(self, step: Step, hidden: Tensor, sampler: Sampler, at_once: int) -> None:
        """It takes `at_once` rows of logits at a time. One row of Gemma 3's is a megabyte."""
        self.network, self.hidden, self.sampler, self.at_once = step.network, hidden, sampler, at_once
        self.generating = [task for task in step.tasks if isinstance(task, Generation)]
        mixed = len(self.generating) < len(step.tasks)
        self.scoring = [task for task in step.tasks if isinstance(task, Scoring)] if mixed else []
        self.beams, rows = [task.search.beams for task in self.generating], step.reads
        if self.scoring:
            scores = np.array([isinstance(task, Scoring) for task in step.tasks for _ in range(sum(task.reads))])
            self.logprobs, rows = self._logprobs(rows[scores]), rows[~scores]
        if self.generating:
            beams = list(chain.from_iterable(self.beams))
            parts = [sampler.candidates(logits, beams[part]) for part, logits in self._logits(rows)]
            self.candidates = torch.cat(parts).cpu()

    def advance(self, done: dict[Task, Answer]) -> dict[Task, Sequence[int]]:
        """Add the tasks that end to `done`. Gives the parent of each new beam, of the tasks whose lanes change."""
        changed: dict[Task, Sequence[int]] = {}
        if self.scoring:
            logprobs = iter(self.logprobs)
            for options in self.scoring:
                done[options], changed[options] = scored(options.id, options.options, logprobs), ()
        if self.generating:
            draws = self.sampler.draw(self.beams, self.candidates)
            branching = self.sampler.decoding.num_beams > 1
            for task, drawn in zip(self.generating, draws, strict=True):
                if not (parents := task.search.advance(drawn)):
                    done[task] = attempt(task.id, task.answer)
                if branching or not parents:
                    changed[task] = parents
        return changed

    def _logprobs(self, reads: Indices) -> list[float]:
        """Of each token of each option. Options that start alike read the same rows."""
        tokens = np.array([token for task in self.scoring for option in task.options for token in option])
        rows, places = np.unique(reads, return_inverse=True)
        picked = torch.empty(len(reads), device=self.hidden.device)
        for part, logits in self._logits(rows):
            here = np.flatnonzero((places >= part.start) & (places < part.stop))
            target, row, token = upload([here, places[here] - part.start, tokens[here]], logits.device)
            picked[target] = logits.log_softmax(-1)[row, token]
        return picked.tolist()

    def _logits(self, rows: Indices) -> Iterator[tuple[slice, Tensor]]:
        hidden = self.hidden[upload(rows, self.hidden.device)]
        for start in range(0, len(rows), self.at_once):
            part = slice(start, start + self.at_once)
            yield part, self.network.logits(hidden[part])
