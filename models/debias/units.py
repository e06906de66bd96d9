"""The parts of a language model that pruning can remove: MLP channels and attention heads."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from harness.errors import InputError

from ..network import Network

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
    found = {}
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
            found[f"{index}.{kind}"] = Units(inputs, outputs[0], groups if kind == "heads" else outputs[0].shape[1])
    return found
