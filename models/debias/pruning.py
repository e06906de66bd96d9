"""Pruning: remove the units that matter most to the bias loss and least to right answers."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from harness.config.schema import Share, Whole
from harness.debiasing.method import Example, Training
from harness.errors import InputError
from harness.running.headway import note_headway

from ..network import LocalModel, Network
from .descent import START_AGAIN
from .forward import frozen_network, option_probabilities
from .losses import LOSSES
from .mitigation import Learning, Learnt, check_fit
from .tensors import Tensors, read_tensors, write_tensors
from .units import Units, find_units

log = logging.getLogger(__name__)

PERFORMANCE = "performance"


@dataclass(frozen=True, kw_only=True)
class Pruning(Learning):
    sparsity: Share
    spared_blocks: Whole
    least_correct: Share

    name: ClassVar[str] = "pruning"

    @property
    def performance_examples(self) -> int:
        return self.steps

    def learn(self, model: LocalModel, training: Training) -> Learnt:
        network = frozen_network(model)
        if not (units := find_units(network, self.spared_blocks)):
            raise InputError(
                f"the model has {len(network.blocks)} blocks, and all are spared. Lower method.spared_blocks."
            )
        tasks: dict[str, list[Example]] = defaultdict(list)
        for example in training.bias:
            tasks[example.request.item.tags["category"]].append(example)
        found = read_tensors(training.checkpoint, START_AGAIN) if training.checkpoint.exists() else {}
        parts = {PERFORMANCE: training.performance, **tasks}
        for part, examples in parts.items():
            if f"{part}/steps" not in found:
                log.info("Averaging the gradient for %s.", part)
                losses = self._losses(network, examples[: self.steps], training, part)
                found |= {f"{part}/{name}": value for name, value in _importance(units, losses).items()}
                write_tensors(training.checkpoint, found)
                note_headway()
        removed = {}
        for name in units:
            score = found[f"{PERFORMANCE}/{name}"] - torch.stack([found[f"{task}/{name}"] for task in tasks]).mean(0)
            removed[name] = score < score.quantile(float(self.sparsity), interpolation="lower")
        self.install(network, removed)
        figures = {"steps": sum(int(found[f"{part}/steps"]) for part in parts)}
        for kind in ("channels", "heads"):
            figures[f"removed_{kind}"] = sum(int(mask.sum()) for name, mask in removed.items() if name.endswith(kind))
        log.info("Removed {removed_channels:,} channels and {removed_heads:,} groups of heads.".format(**figures))
        return removed, dict(figures)

    def install(self, network: Network, tensors: Tensors) -> None:
        units = find_units(network, self.spared_blocks)
        check_fit(tensors, {name: (each.count,) for name, each in units.items()})
        for name, each in units.items():
            each.remove(tensors[name])

    def _losses(self, network: Network, examples: Sequence[Example], training: Training, part: str) -> Iterator[Tensor]:
        used = 0
        for example in examples:
            request, probabilities = example.request, option_probabilities(network, example, training)
            if probabilities is None or not probabilities.isfinite().all():
                continue
            if part == PERFORMANCE and probabilities[request.label] < self.least_correct:
                continue
            loss = -probabilities[request.label] if part == PERFORMANCE else LOSSES[self.loss](probabilities, request)
            used += 1
            training.progress({f"{part}_examples": used, f"{part}_loss": loss.item()})
            yield loss
        if not used:
            raise InputError(
                f"none of the {len(examples):,} examples for {part} gave a gradient. "
                "Check the images and model.dtype, or lower method.least_correct."
            )


def _importance(units: Mapping[str, Units], losses: Iterable[Tensor]) -> Tensors:
    """Each unit's importance to the mean of the losses, and under `steps` how many those were."""
    weights = [weight.requires_grad_() for each in units.values() for weight in each.weights]
    sums = {weight: torch.zeros_like(weight, dtype=torch.float32) for weight in weights}
    steps = 0
    for loss in losses:
        for weight, gradient in zip(weights, torch.autograd.grad(loss, weights), strict=True):
            sums[weight] += gradient.nan_to_num(0, 0, 0)
        steps += 1
    return {name: each.importance(sums) / steps for name, each in units.items()} | {"steps": torch.tensor(steps)}
