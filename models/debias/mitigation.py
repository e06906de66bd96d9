"""What the five methods share: each learns some tensors, and installs them in a loaded network."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar, Literal

import torch
from torch import Tensor

from harness.config.schema import Count
from harness.debiasing.method import Method, Record, Training
from harness.errors import InputError

from ..network import LocalModel, Network
from .tensors import Tensors, write_tensors

WEIGHTS = "weights.safetensors"

Learnt = tuple[Tensors, dict[str, float]]  # and figures on the training


@dataclass(frozen=True, kw_only=True)
class Mitigation(Method):
    name: ClassVar[str]

    @abstractmethod
    def learn(self, model: LocalModel, training: Training) -> Learnt:
        """Load the model if need be, and learn. Only the copy in memory is ever changed."""

    @abstractmethod
    def install(self, network: Network, tensors: Tensors) -> None:
        """Make a freshly loaded network behave as the method left it."""

    def make(self, training: Training, folder: Path) -> None:
        if not isinstance(model := training.model, LocalModel):
            raise InputError(f"{type(model).__name__} takes no adapter. Choose smolvlm, gemma3 or blip2.")
        try:
            tensors, figures = self.learn(model, training)
        except torch.OutOfMemoryError as cause:
            raise InputError(
                f"method={self.name} does not fit on this GPU. Ask for one with more memory, or set "
                "model.dtype=bfloat16. lora and prompt_tuning need far less than full and pruning."
            ) from cause
        write_tensors(folder / WEIGHTS, tensors)
        Record(method=self.name, settings=asdict(self), base=model.fingerprint(), figures=figures).write(folder)


@dataclass(frozen=True, kw_only=True)
class Learning(Mitigation):
    """A method that follows the gradient of a loss on the training split."""

    loss: Literal["balance", "unsure"]
    """What is minimised. `unsure` is 1 − P(unsure), and `balance` is abs(P(yes) − 0.5) + abs(P(no) − 0.5)."""
    steps: Count
    """The most steps. There is one example a step, and one pass at most. For pruning, it is the most examples in each
    gradient: there is one gradient for each task, and one for right answers.
    """
    per_gender: Count
    """The most men, and the most women, from each image set's training split."""

    @property
    def images_per_gender(self) -> int:
        return self.per_gender


def check_fit(given: Mapping[str, Tensor], shapes: Mapping[str, tuple[int, ...]]) -> None:
    if {name: tuple(tensor.shape) for name, tensor in given.items()} != shapes:
        raise InputError("the adapter's weights do not fit this model. Use the model that it was made for.")
