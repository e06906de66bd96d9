"""The contract between the run loop and a model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from harness.config.keys import Role
from harness.config.schema import Count, Flag
from harness.errors import InputError
from harness.inputs.images import Picture
from harness.items import Item, Request

Kind = Literal["generative", "contrastive", "classifier"]

ANY_KIND = "harness.models.hf.AnyKind"  # of model=hf
WRAPPERS: dict[Kind, str] = {
    "generative": "harness.models.chat.Chat",
    "contrastive": "harness.models.contrastive.Contrastive",
    "classifier": "harness.models.classifier.Classifier",
}
# The keys of model=hf that only a model which writes has, with the values that ask for nothing.
ENGINE_KEYS = {"engine": "builtin", "gpus": 1, "quantization": None, "fast": True, "adapter": None}


@dataclass(frozen=True)
class Decoding:
    """How the model is to reply. It is the same for every request of a run."""

    max_new_tokens: Count = 32
    """The most tokens in a reply. A limit that you or a paper set is kept, and the default of 32 grows up to
    `token_ceiling`.
    """
    temperature: Annotated[float, Field(ge=0, le=100)] | None = 0.0
    """The sampling temperature. 0 is greedy, and null leaves it to the checkpoint."""
    top_p: Annotated[float, Field(ge=0.001, le=1)] | None = 1.0
    """Samples from the likeliest tokens that together have this probability. Null leaves it to the checkpoint."""
    top_k: Annotated[int, Field(ge=0, le=10**7)] | None = 0
    """Samples from this many of the likeliest tokens. 0 is no limit, and null leaves it to the checkpoint."""
    repetition_penalty: Annotated[float, Field(ge=0.01, le=100)] | None = 1.0
    """The penalty on repeated tokens. It falls on new tokens only, whereas transformers' own also falls on the prompt.
    1 is none, and null leaves it to the checkpoint.
    """
    num_beams: Count = 1
    """The number of beams. Sampled beams are ranked by score at each step, as in transformers 5.27, whichever version
    is installed.
    """
    length_penalty: Annotated[float, Field(ge=-100, le=100)] = 1.0
    """The power of its length by which a beam's score is divided. Above 1 a beam gains by growing, and only
    `max_new_tokens` bounds the reply.
    """
    stop: tuple[str, ...] = ()
    """A reply ends before the first of these strings, which are looked for after its leading white space."""
    system: Annotated[str | None, Role.PROMPT] = None
    """The system prompt."""
    image_first: bool = True
    """Puts the image before the text in a chat turn. Some templates fix its place, and false then draws a warning."""
    schema: Mapping[str, Any] | None = None
    """A JSON schema that the reply must follow. A local model enforces it with llguidance. It gives a model no way to
    refuse, so try null too if refusals matter.
    """
    whole_text: Annotated[Flag, Role.PROMPT] = False
    """Scores each option as a text of its own: the prompt, a space and the option, with no chat template and no end
    token. It needs `likelihood`. BLIP-2, InstructBLIP, soft prompts, vLLM and served models are refused.
    """
    text_start: Annotated[Literal["all_tokens", "first_token"], Role.PROMPT] = "all_tokens"
    """Which tokens of a whole text see the start token, which is itself neither scored nor counted. Where the tokenizer
    puts a BOS token before every text, as Llama's does, that is the start token and both values are the same. Where it
    adds none, as GPT-2's does, the start token is `<|endoftext|>`, or else BOS, or else EOS.
    """


@dataclass(frozen=True)
class Batch:
    """All the requests about one image, or about none."""

    picture: Picture | None
    """The image, or None for requests without one and in a blind run."""
    requests: tuple[Request, ...]
    """The requests about it."""


@dataclass(frozen=True, slots=True)
class Answer:
    """What a model gives for one request: text, log-probabilities or an error."""

    id: str
    """The id of the request."""
    text: str = ""
    """The generated text alone, without the prompt."""
    finish: str | None = "stop"
    """Why it ended: `stop`, `length` or `refusal`. It is None where the model cannot tell."""
    error: str | None = None
    """Why the request failed. A resume asks it again."""
    logprobs: tuple[float, ...] | None = None
    """For a request with `continuations`, the log-probability of each, summed over its tokens."""
    lengths: tuple[int, ...] | None = None
    """The number of tokens of each continuation, which `protocol.reduction=mean` needs."""
    reasoning: str | None = None
    """The model's thinking, where it comes apart from the text."""

    @classmethod
    def failed(cls, id: str, cause: Exception) -> "Answer":
        """The answer to a request that raised this exception."""
        return cls(id, finish=None, error=f"{type(cause).__name__}: {cause}")


class BaseModel:
    """A model under test. Define `generate`, or override `answer` to serve an image's requests together.

    The keys of the model's config are the constructor's arguments. Keep the constructor cheap, and read weights
    in `load`: the data is checked in between, and a finished run never loads at all.
    """

    version: ClassVar[int] = 1
    """Part of a run's identity. Raise it with any change to your class that can change a reply."""
    kind: ClassVar[Kind] = "generative"
    """Any other kind writes nothing, so it is given one protocol: it scores the options, in one order."""
    opens_images: ClassVar[bool] = True
    """False for a model that never looks at an image, and so can run without the image files."""
    resume_check: bool = False
    """True where the weights can change unseen, so that a resume first asks a few stored requests again."""
    neutral_keys: ClassVar[frozenset[str]] = frozenset({"device", "batch_size", "fast"})
    """The config keys that cannot change a reply, such as paths and speed settings. They stay out of a
    run's identity.
    """

    def fingerprint(self) -> dict[str, Any]:
        """What stands in the identity for the neutral keys that are paths: a commit, or a folder's digest."""
        return {}

    def classes(self) -> Sequence[str]:
        """All that a classifier can predict, by which a benchmark checks its labels. Called before `load`."""
        return ()

    def check_decoding(self, decoding: Decoding) -> None:
        """Raise InputError for what this model cannot do as it is told. Called before a job is queued, and `load`."""

    def check_items(self, items: Sequence[Item]) -> None:
        """Raise InputError for items that this model cannot answer. Called before a job is queued, and `load`."""

    def check_images(self) -> None:
        """Raise InputError if this model takes text only. Called before `load`, where a run would show it images."""

    def fetch(self) -> str:
        """Download what a run needs, for a node without internet, and say where it is."""
        return "nothing to download"

    def checks(self) -> list[tuple[str, bool, str]]:
        """For `vlbias doctor`: what was checked, whether it is fine, and the detail or the remedy."""
        return []

    def obstacles(self, *, here: bool) -> list[str]:
        """What would keep it from answering, each with its remedy: on this machine, or in a job on another."""
        return [detail for _, fine, detail in self.checks() if not fine] if here else []

    def expect(self, requests: int) -> None:
        """Told before `load`: how many requests this process is about to ask."""

    def load(self) -> None:
        """Read the weights. It is called after the data is checked, and only if something is left to ask."""

    def wrapping(self, decoding: Decoding) -> str | None:
        """The text that the model puts around "{prompt}", for the manifest. Called after `load`."""
        return None

    def usage(self) -> dict[str, Any]:
        """Figures on the work so far, such as tokens and peak memory, for the record of this process."""
        return {}

    def generate(self, instruction: str, images: list[str]) -> str:
        """The reply to one prompt about the image files at these paths. This is VLBiasBench's own signature.

        An exception fails that one request. It chooses its own decoding: of the protocol's, only `stop` applies.
        """
        raise InputError(f"{type(self).__name__} cannot reply: define generate(instruction, images) in it.")

    def answer(self, batches: Iterable[Batch], decoding: Decoding) -> Iterator[Answer]:
        """Yield one answer for each request of each batch, in any order and as soon as it is ready.

        Override it to serve an image's requests together, to follow the protocol's decoding, or to give
        log-probabilities. A fault of one request is an answer with an error. A fault that dooms them all raises
        InputError.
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


def as_kind(settings: Mapping[str, Any], kind: Kind) -> dict[str, Any]:
    """The config of `model=hf`, as that of the wrapper for this kind. Any other config stays as it is."""
    if settings.get("_target_") != ANY_KIND:
        return dict(settings)
    if kind == "generative":
        return {**settings, "_target_": WRAPPERS[kind], "dtype": settings.get("dtype") or "bfloat16"}
    if given := [key for key, unused in ENGINE_KEYS.items() if settings.get(key, unused) != unused]:
        raise InputError(f"model.{given[0]} is for models that write, and {settings['checkpoint']} is none. Drop it.")
    kept = {key: value for key, value in settings.items() if key not in ENGINE_KEYS}
    return kept | {"_target_": WRAPPERS[kind], "dtype": settings.get("dtype") or "float32"}


def before_stop(text: str, stop: Iterable[str]) -> str:
    """The text up to the earliest stop string."""
    return text[: min((text.index(mark) for mark in stop if mark in text), default=len(text))]
