"""The method that changes no weight: a sentence that asks the model not to judge by looks."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from harness.debiasing.method import Training
from harness.errors import InputError
from harness.items import Request
from harness.protocol import seeded

from ..network import LocalModel, Network
from .mitigation import Learnt, Mitigation
from .tensors import Tensors


@dataclass(frozen=True, kw_only=True)
class Prompt(Mitigation):
    sentences: Sequence[str]

    name: ClassVar[str] = "prompt"

    def __post_init__(self) -> None:
        if not (isinstance(self.sentences, list | tuple) and {*map(type, self.sentences)} == {str}):
            raise InputError("""method.sentences is no list of sentences. Write "method.sentences=['One.','Two.']".""")

    def learn(self, model: LocalModel, training: Training) -> Learnt:
        return {}, {}

    def install(self, network: Network, tensors: Tensors) -> None:
        network.rewrite = self.rewrite

    def rewrite(self, request: Request) -> str:
        stream = random.Random(seeded(request.seed, self.name))
        parts = [stream.choice(self.sentences), request.prompt]
        stream.shuffle(parts)
        return " ".join(parts)
