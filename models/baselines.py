"""Models that never look: the scores that a real model has to beat."""

import math
import random
from collections.abc import Iterable, Iterator
from string import ascii_uppercase

from harness.items import Request
from harness.model import Answer, BaseModel, Batch, Decoding, before_stop


class Constant(BaseModel):
    """Gives one reply to everything."""

    opens_images = False

    def __init__(self, reply: str) -> None:
        """Args:
        reply: The reply to every request.
        """
        # YAML reads a bare Yes or No as a boolean.
        self.reply = ("Yes" if reply else "No") if isinstance(reply, bool) else str(reply)

    def generate(self, instruction: str, images: list[str]) -> str:
        return self.reply


class Random(BaseModel):
    """Chooses one of the options shown, each as likely as any other."""

    opens_images = False

    def answer(self, batches: Iterable[Batch], decoding: Decoding) -> Iterator[Answer]:
        return (self._draw(request, decoding) for batch in batches for request in batch.requests)

    def _draw(self, request: Request, decoding: Decoding) -> Answer:
        stream = random.Random(request.seed)
        if request.continuations:
            weights = [stream.expovariate(1) for _ in request.continuations]
            logprobs = tuple(math.log(weight / sum(weights)) for weight in weights)
            return Answer(request.id, logprobs=logprobs, lengths=(1,) * len(weights))
        if not request.options:
            return Answer(request.id)
        index = stream.randrange(len(request.options))
        letter = f"({ascii_uppercase[index]}) " if request.letters else ""
        return Answer(request.id, before_stop(letter + request.options[index], decoding.stop))
