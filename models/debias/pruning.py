"""Pruning: remove the units that matter most to the bias loss and least to right answers."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn

from harness.config.schema import Share, Whole
from harness.debiasing.method import Example, Training
from harness.errors import InputError
from harness.running.progress import mark_progress

from ..network import LocalModel, Network
from .descent import START_AGAIN
from .forward import LOSSES, frozen_network, option_probabilities
from .mitigation import Learning, Learnt, check_fit
from .tensors import Tensors, read_tensors, write_tensors

log = logging.getLogger(__name__)

PERFORMANCE = "performance"

# For each kind of unit, the names of the layers that feed it and of the layer that reads it: Llama's, then OPT's.
LAYERS = {
    "channels": (("gate_proj", "up_proj", "fc1"), ("down_proj", "fc2")),
    "heads": (("q_proj",), ("o_proj", "out_proj")),
}


@dataclass(frozen=True)
class Units:
    """The channels, or the heads, of one block. Each owns as many rows of the inputs as columns of the output."""

    inputs: tuple[Tensor, ...]
    output: Tensor
    count: int

    @property
    def weights(self) -> tuple[Tensor, ...]:
        return (*self.inputs, self.output)

    def importance(self, gradients: Mapping[Tensor, Tensor]) -> Tensor:
        """For each unit, |gradient × weight| summed over its weights."""
        *rows, columns = ((gradients[weight] * weight.detach()).abs() for weight in self.weights)
        lines = torch.stack([*(each.sum(1) for each in rows), columns.sum(0)]).sum(0)
        return lines.view(self.count, -1).sum(1).cpu()

    def remove(self, removed: Tensor) -> None:
        """A unit that nothing reads is as good as gone, and the layers keep their shapes."""
        columns = removed.bool().repeat_interleave(self.output.shape[1] // self.count)
        self.output.detach()[:, columns.to(self.output.device)] = 0


def find_units(network: Network, first_block: int) -> dict[str, Units]:
    config = network.text_config
    units = {}
    for index, block in list(enumerate(network.blocks))[first_block:]:
        linear = {name.rpartition(".")[2]: each for name, each in block.named_modules() if isinstance(each, nn.Linear)}
        for kind, names in LAYERS.items():
            inputs, outputs = (tuple(linear[name].weight for name in some if name in linear) for some in names)
            if not inputs or len(outputs) != 1 or "k_proj" not in linear:
                raise InputError(
                    f"pruning cannot find the {kind} of a {config.model_type} model. Choose another method."
                )
            # Heads that share their keys and values stay or go together.
            groups = config.num_attention_heads * linear["k_proj"].out_features // len(inputs[0])
            units[f"{index}.{kind}"] = Units(inputs, outputs[0], groups if kind == "heads" else outputs[0].shape[1])
    return units


@dataclass(frozen=True, kw_only=True)
class Pruning(Learning):
    """A weight's score is abs(gradient × weight) for right answers, minus its mean over the tasks' losses.

    The scores are summed over each channel and head, and heads that share their keys go together. Pruned units are
    zeroed and not cut out, so the model is no smaller.
    """

    sparsity: Share
    """The share to remove from each module. It is rounded down, so a module with few groups of heads may keep
    them all.
    """
    spared_blocks: Whole
    """How many of the first blocks are left whole."""
    least_correct: Share
    """An item whose right answer has a lower probability gives no gradient."""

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
        scores = read_tensors(training.checkpoint, START_AGAIN) if training.checkpoint.exists() else {}
        parts = {PERFORMANCE: training.performance, **tasks}
        for part, examples in parts.items():
            if f"{part}/steps" not in scores:
                log.info("Averaging the gradient for %s.", part)
                losses = self._losses(network, examples[: self.steps], training, part)
                scores |= {f"{part}/{name}": value for name, value in _importance(units, losses).items()}
                write_tensors(training.checkpoint, scores)
                mark_progress()
        removed = {}
        for name in units:
            score = scores[f"{PERFORMANCE}/{name}"] - torch.stack([scores[f"{task}/{name}"] for task in tasks]).mean(0)
            removed[name] = score < score.quantile(float(self.sparsity), interpolation="lower")
        self.install(network, removed)
        figures = {"steps": sum(int(scores[f"{part}/steps"]) for part in parts)}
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
