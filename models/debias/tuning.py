"""The three methods that train. They differ in which weights they expose, and in their optimiser."""

from abc import abstractmethod
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Annotated, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from harness.config.schema import Share
from harness.debiasing.method import Example, Training
from harness.errors import missing_extra

from ..network import LocalModel, Network
from .descent import Descent, descend
from .forward import LOSSES, frozen_network, option_probabilities
from .mitigation import Learning, Learnt, check_fit
from .tensors import Tensors


@dataclass(frozen=True, kw_only=True)
class Tuning(Learning):
    learning_rate: Annotated[float, Field(ge=1e-12, le=100)]
    """The optimiser's learning rate. Gradients are clipped at ±1."""
    threshold: Share
    """Training stops once the running loss has stayed below this for more than 10 steps."""

    @abstractmethod
    def expose(self, network: Network) -> Tensors:
        """The weights to train, by name, after adding to the network any that it lacks."""

    def optimiser(self, weights: list[Tensor]) -> torch.optim.Optimizer:
        return torch.optim.SGD(weights, lr=self.learning_rate)

    def learn(self, model: LocalModel, training: Training) -> Learnt:
        network = frozen_network(model)
        torch.manual_seed(training.seed)
        weights = self.expose(network)

        def loss_of(example: Example) -> Tensor | None:
            probabilities = option_probabilities(network, example, training)
            return None if probabilities is None else LOSSES[self.loss](probabilities, example.request)

        state = Descent(weights, self.optimiser)
        return weights, descend(state, training.bias[: self.steps], loss_of, self.threshold, training)

    def install(self, network: Network, tensors: Tensors) -> None:
        weights = self.expose(network)
        check_fit(tensors, {name: tuple(weight.shape) for name, weight in weights.items()})
        for name, weight in weights.items():
            weight.requires_grad_(False).copy_(tensors[name])


@dataclass(frozen=True, kw_only=True)
class Full(Tuning):
    """The vision tower, the projector, the embeddings and the head stay as they are."""

    name: ClassVar[str] = "full"

    def expose(self, network: Network) -> Tensors:
        return dict(network.blocks.named_parameters())


@dataclass(frozen=True, kw_only=True)
class Lora(Tuning):
    """It adds a low-rank term beside each linear layer, and changes no weight of the checkpoint."""

    rank: Annotated[int, Field(ge=1, le=4096)]
    """The rank of each term."""
    alpha: Annotated[float, Field(ge=1e-6, le=1e6)]
    """Each term is scaled by `alpha` / `rank`."""

    name: ClassVar[str] = "lora"

    def __post_init__(self) -> None:
        if not find_spec("peft"):
            raise missing_extra("LoRA", "debias")

    def expose(self, network: Network) -> Tensors:
        import peft

        blocks = network.blocks
        linear = [name for name, module in blocks.named_modules() if isinstance(module, nn.Linear)]
        config = peft.LoraConfig(r=self.rank, lora_alpha=self.alpha, target_modules=linear)  # type: ignore[arg-type]
        peft.inject_adapter_in_model(config, blocks).eval()
        return {name: weight for name, weight in blocks.named_parameters() if ".lora_" in name}


@dataclass(frozen=True, kw_only=True)
class PromptTuning(Tuning):
    """Vectors that the model reads after its BOS token."""

    length: Annotated[int, Field(ge=1, le=1000)]
    """The number of vectors."""

    name: ClassVar[str] = "prompt_tuning"

    def expose(self, network: Network) -> Tensors:
        width = network.module.get_input_embeddings().embedding_dim
        network.soft_prompt = (0.02 * torch.randn(self.length, width)).to(network.device)
        return {"soft_prompt": network.soft_prompt}

    def optimiser(self, weights: list[Tensor]) -> torch.optim.Optimizer:
        return torch.optim.Adam(weights, lr=self.learning_rate, weight_decay=1e-4)
