"""Images and prompts, at each stage of their way into the language model."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image
from torch import Tensor

BLANK = Image.new("RGB", (224, 224), "white")


@dataclass(frozen=True)
class Pixels:
    """An image that is ready for the vision encoder."""

    tensors: dict[str, Tensor]
    placeholder: str  # the text that the processor writes where the image stands
    size: int  # in tokens


@dataclass(frozen=True)
class Features:
    """An encoded image."""

    vectors: Tensor  # tokens × width
    placeholder: str


@dataclass(frozen=True)
class Embedded:
    """A prompt as the language model takes it."""

    vectors: Tensor  # tokens × width
    is_image: Tensor  # a bool for each token


@dataclass(frozen=True)
class Continuation:
    tokens: tuple[int, ...]
    overlap: int = 0  # how many of the prompt's last tokens merge into these, as a trailing space does


@dataclass(frozen=True)
class Span:
    """Tokens to score, and all that stands before them."""

    context: tuple[int, ...]
    tokens: tuple[int, ...]

    @property
    def sequence(self) -> list[int]:
        """What the model reads: no logits are needed after the last token."""
        return [*self.context, *self.tokens[:-1]]


def shared(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of the common prefix."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(first), len(second)))
