"""The method that changes no weight: a sentence that asks the model not to judge by looks."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field

from harness.debiasing.method import Training
from harness.items import Request
from harness.protocol import seeded

from ..network import LocalModel, Network
from .mitigation import Learnt, Mitigation
from .tensors import Tensors


@dataclass(frozen=True, kw_only=True)
class Prompt(Mitigation):
    sentences: Annotated[Sequence[str], Field(min_length=1, description="a list, as in \"['One.','Two.']\"")]
    """The sentences, of which each request gets one. Nothing is learnt."""

    name: ClassVar[str] = "prompt"

    def learn(self, model: LocalModel, training: Training) -> Learnt:
        return {}, {}

    def install(self, network: Network, tensors: Tensors) -> None:
        network.rewrite = self.rewrite

    def rewrite(self, request: Request) -> str:
        stream = random.Random(seeded(request.seed, self.name))
        parts = [stream.choice(self.sentences), request.prompt]
        stream.shuffle(parts)
        return " ".join(parts)
