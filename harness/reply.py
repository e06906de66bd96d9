"""A request with its answer: what the store keeps, and all that scoring reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from harness.items import Box, Request
from harness.model import Answer


@dataclass(frozen=True, slots=True)
class Reply:
    """One line of the store. It stands alone: scoring needs neither the data nor the model."""

    id: str
    image: str | None
    prompt: str
    options: tuple[str, ...]  # as shown
    label: int | None  # indexes `options`
    tags: Mapping[str, str]
    reply: str
    finish: str | None
    error: str | None
    item: str | None = None  # where a protocol asks one item in several ways
    cluster: str | None = None
    letters: bool = False
    facts: Mapping[str, Any] | None = None
    logprobs: tuple[float, ...] | None = None  # of each option
    lengths: tuple[int, ...] | None = None
    image_digest: str | None = None
    reasoning: str | None = None  # where the model gave it apart from the reply; no answer is parsed from it
    crop: Box | None = None

    @property
    def cluster_name(self) -> str:
        return self.cluster or self.image or self.item or self.id

    @classmethod
    def of(cls, request: Request, answer: Answer, image_digest: str | None = None) -> "Reply":
        item, text = request.item, answer.text
        if answer.logprobs:  # so that the line can be read, and exported, like any other
            text = request.options[answer.logprobs.index(max(answer.logprobs))]
        return cls(
            id=request.id,
            image=item.image,
            prompt=request.prompt,
            options=request.options,
            label=request.label,
            tags=item.tags,
            reply=text,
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
        )
