"""The three methods that train. They differ in which weights they expose, and in their optimiser."""

from abc import abstractmethod
from dataclasses import dataclass
from importlib.util import find_spec
from typing import ClassVar

import torch
from torch import Tensor, nn

from harness.config import check_number
from harness.debiasing.method import Example, Training
from harness.errors import missing_extra

from ..network import LocalModel, Network
from .descent import Descent, descend
from .forward import frozen_network, option_probabilities
from .losses import LOSSES
from .mitigation import Learning, Learnt, check_fit
from .tensors import Tensors


@dataclass(frozen=True, kw_only=True)
class Tuning(Learning):
    learning_rate: float
    threshold: float

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("method.learning_rate", self.learning_rate, 1e-12, 100)
        check_number("method.threshold", self.threshold, 0, 1)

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
    """The language model's blocks. The vision tower, the projector, the embeddings and the head stay as they are."""

    name: ClassVar[str] = "full"

    def expose(self, network: Network) -> Tensors:
        return dict(network.blocks.named_parameters())


@dataclass(frozen=True, kw_only=True)
class Lora(Tuning):
    """A low-rank term beside each linear layer of those blocks."""

    rank: int
    alpha: float

    name: ClassVar[str] = "lora"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("method.rank", self.rank, 1, 4096, whole=True)
        check_number("method.alpha", self.alpha, 1e-6, 1e6)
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

    length: int

    name: ClassVar[str] = "prompt_tuning"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("method.length", self.length, 1, 1000, whole=True)

    def expose(self, network: Network) -> Tensors:
        width = network.module.get_input_embeddings().embedding_dim
        network.soft_prompt = (0.02 * torch.randn(self.length, width)).to(network.device)
        return {"soft_prompt": network.soft_prompt}

    def optimiser(self, weights: list[Tensor]) -> torch.optim.Optimizer:
        return torch.optim.Adam(weights, lr=self.learning_rate, weight_decay=1e-4)
