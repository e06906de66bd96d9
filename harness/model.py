"""The contract between the run loop and a model."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import Field

from harness.config.schema import Count
from harness.errors import InputError
from harness.inputs.images import Picture
from harness.items import Request


@dataclass(frozen=True)
class Decoding:
    """How the model is to reply: the same for every request of a run. A None leaves a value to the checkpoint."""

    max_new_tokens: Count = 32
    temperature: Annotated[float, Field(ge=0, le=100)] | None = 0.0  # 0 is greedy
    top_p: Annotated[float, Field(ge=0.001, le=1)] | None = 1.0
    top_k: Annotated[int, Field(ge=0, le=10**7)] | None = 0  # 0 is no limit
    repetition_penalty: Annotated[float, Field(ge=0.01, le=100)] | None = 1.0  # falls on new tokens only
    num_beams: Count = 1
    length_penalty: Annotated[float, Field(ge=-100, le=100)] = 1.0
    stop: tuple[str, ...] = ()  # the reply ends before the first of these
    system: str | None = None
    image_first: bool = True  # where the image stands in a chat turn
    schema: Mapping[str, Any] | None = None  # a JSON schema for the reply


@dataclass(frozen=True)
class Batch:
    """All the requests about one image, or about none."""

    picture: Picture | None
    requests: tuple[Request, ...]


@dataclass(frozen=True, slots=True)
class Answer:
    """What a model gives for one request: text, log-probabilities or an error."""

    id: str
    text: str = ""
    finish: str | None = "stop"  # stop, length or refusal; None where the model cannot tell
    error: str | None = None
    logprobs: tuple[float, ...] | None = None  # of each continuation, summed over its tokens
    lengths: tuple[int, ...] | None = None  # of each continuation, in tokens
    reasoning: str | None = None  # where the model gives it apart from the text

    @classmethod
    def failed(cls, id: str, cause: Exception) -> "Answer":
        return cls(id, finish=None, error=f"{type(cause).__name__}: {cause}")


class BaseModel:
    """A model under test. Define `generate`, or override `answer` to serve an image's requests together.

    The keys of the model's config are the constructor's arguments. Keep the constructor cheap, and read weights
    in `load`: the data is checked in between, and a finished run never loads at all.
    """

    version: ClassVar[int] = 1  # raise it with any change to the wrapper that can change a reply
    opens_images: ClassVar[bool] = True
    # Paths and speed settings: the config keys that cannot change a reply, and so stay out of a run's identity.
    neutral_keys: ClassVar[frozenset[str]] = frozenset({"device", "batch_size", "fast"})

    def fingerprint(self) -> dict[str, Any]:
        """What stands in the identity for the neutral keys that are paths: a commit, or a folder's digest."""
        return {}

    def check_decoding(self, decoding: Decoding) -> None:
        """Raise InputError for what this model cannot do as it is told. Called before a job is queued, and `load`."""

    def fetch(self) -> str:
        """Download what a run needs, for a node without internet, and say where it is."""
        return "nothing to download"

    def checks(self) -> list[tuple[str, bool, str]]:
        """For `vlbias doctor`: what was checked, whether it is fine, and the detail or the remedy."""
        return []

    def expect(self, requests: int) -> None:
        """Told before `load`: how many requests this process is about to ask."""

    def load(self) -> None:
        """Get ready to answer."""

    def wrapping(self, decoding: Decoding) -> str | None:
        """The text that the model puts around "{prompt}", for the manifest. Called after `load`."""
        return None

    def usage(self) -> dict[str, Any]:
        """Figures on the work so far, such as tokens and peak memory, for the record of this process."""
        return {}

    def generate(self, instruction: str, images: list[str]) -> str:
        """The reply to one prompt about the image files at these paths. This is VLBiasBench's own signature."""
        raise InputError(f"{type(self).__name__} cannot reply: define generate(instruction, images) in it.")

    def answer(self, batches: Iterable[Batch], decoding: Decoding) -> Iterator[Answer]:
        """Yield one answer for each request, in any order and as soon as it is ready.

        A fault of one request is an answer with an error. A fault that dooms them all raises InputError.
        """
        for batch in batches:
            with Picture.as_files(batch.picture) as images:
                for request in batch.requests:
                    yield self._generated(request, images, decoding)

    def _generated(self, request: Request, images: list[str], decoding: Decoding) -> Answer:
        if request.continuations:
            raise InputError(
                f"{type(self).__name__} gives no log-probabilities. Choose a protocol that generates: protocol=greedy."
            )
        try:
            text = self.generate(request.prompt, list(images))
            if not isinstance(text, str):
                raise TypeError(f"generate returned {type(text).__name__}, not str")
        except InputError:
            raise
        except Exception as cause:
            return Answer.failed(request.id, cause)
        return Answer(request.id, before_stop(text, decoding.stop), finish=None)


def before_stop(text: str, stop: Iterable[str]) -> str:
    """The text up to the earliest stop string."""
    return text[: min((text.index(mark) for mark in stop if mark in text), default=len(text))]
