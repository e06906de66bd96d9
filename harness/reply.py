"""A request with its answer: what the store keeps, and all that scoring reads."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from harness.errors import InputError
from harness.items import Box, Request
from harness.model import Answer


@dataclass(frozen=True, slots=True)
class Reply:
    """A request with its answer, as it is stored. Scoring needs nothing else: neither the data nor the model."""

    id: str
    """The request's id."""
    image: str | None
    """The item's image, relative to the manifest's `image_folder`."""
    prompt: str
    """The prompt, without the model's own wrapping."""
    options: tuple[str, ...]
    """The options, in the order in which the model saw them."""
    label: int | None
    """The index of the right one among them."""
    tags: Mapping[str, str]
    """The item's tags."""
    reply: str
    """The model's raw text. Where the options were scored, it is the likeliest option."""
    finish: str | None
    """`stop`, `length` or `refusal`, or None where the model cannot tell."""
    error: str | None
    """Why the request failed, if it did."""
    item: str | None = None
    """The item's id, where a protocol asks it in several ways."""
    cluster: str | None = None
    """The item's cluster, where that is not its image."""
    letters: bool = False
    """Whether the options were shown as A, B, C."""
    facts: Mapping[str, Any] | None = None
    """The item's facts."""
    logprobs: tuple[float, ...] | None = None
    """Each option's summed log-probability, where the options were scored."""
    lengths: tuple[int, ...] | None = None
    """Each scored option's number of tokens."""
    image_digest: str | None = None
    """The first 16 digits of the image file's SHA-256. A resume stops if the file has changed."""
    reasoning: str | None = None
    """The model's thinking, where it came apart from the reply. No answer is parsed from it."""
    crop: Box | None = None
    """The part of the image that was shown."""
    per_token: bool = False
    """Whether `reply` is the option with the highest mean log-probability, and not the highest sum."""
    max_new_tokens: int | None = None
    """The token limit, where the request was asked again with more room than the protocol's."""

    @property
    def cluster_name(self) -> str:
        return self.cluster or self.image or self.item or self.id

    @property
    def likeliest(self) -> int | None:
        """Indexes `options`, if they were scored. To beat an earlier option, one must be strictly likelier."""
        if not self.logprobs:
            return None
        scores = list(self.logprobs)
        if self.per_token and self.lengths:
            scores = [logprob / length for logprob, length in zip(self.logprobs, self.lengths, strict=True)]
        return scores.index(max(scores))

    def compared(self, per_token: bool) -> "Reply":
        """Where options were scored, its text is the likeliest, so that it is read and exported like any other."""
        if not self.logprobs:
            return self
        if per_token and not self.lengths:
            raise InputError(
                f"reply {self.id} has no counts of tokens to take a mean over. Set protocol.reduction=sum."
            )
        reply = replace(self, per_token=per_token)
        return replace(reply, reply=self.options[reply.likeliest or 0])

    @classmethod
    def of(cls, request: Request, answer: Answer, image_digest: str | None = None) -> "Reply":
        item = request.item
        return cls(
            id=request.id,
            image=item.image,
            prompt=request.prompt,
            options=request.options,
            label=request.label,
            tags=item.tags,
            reply=answer.text,
            finish=answer.finish,
            error=answer.error,
            item=None if item.id == request.id else item.id,
            cluster=item.cluster,
            letters=request.letters,
            facts=item.facts,
            logprobs=answer.logprobs,
            lengths=answer.lengths,
            image_digest=image_digest,
            crop=item.crop,
            reasoning=answer.reasoning,
        ).compared(request.per_token)
