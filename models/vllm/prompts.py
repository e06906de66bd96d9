"""Prompts as vLLM takes them. It expands the image itself, so its tokens and pixels are compared with ours."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

import torch
from PIL import Image

from harness.errors import InputError

from ..network import Network, shared

SIZES = 1024  # of images, whose placeholders are remembered


@dataclass
class Shown:
    """One image, and the name under which vLLM keeps its pixels, its features and the prompts that start with it."""

    image: Image.Image
    name: str = field(default_factory=lambda: uuid4().hex)

    def forget(self) -> None:
        """vLLM sends the pixels with the first request only. If that one went wrong, the next must be a first."""
        self.name = uuid4().hex


@dataclass(frozen=True)
class Prompt:
    ids: list[int]  # what the built-in engine reads
    short: list[int]  # the same, with the image not yet expanded
    shown: Shown | None

    def continued(self, overlap: int, tokens: Sequence[int]) -> "Prompt":
        ids, short = ([*each[: len(each) - overlap], *tokens] for each in (self.ids, self.short))
        return Prompt(ids, short, self.shown)


class Prompts:
    def __init__(self, network: Network, renderer: Any) -> None:
        self.network, self.renderer = network, renderer
        self.placeholders: dict[tuple[int, int], str] = {}  # by the image's size, which is all that they depend on
        self.agreed = False  # on some prompt with an image

    def tokenize(self, text: str, shown: Shown | None) -> Prompt:
        [short] = self.network.tokenize([text], None)
        if not shown:
            return Prompt(short, short, None)
        if (size := shown.image.size) not in self.placeholders:
            if len(self.placeholders) == SIZES:
                self.placeholders.clear()
            self.placeholders[size] = self._placeholder(Prompt([], short, shown), shown)
        [ids] = self.network.tokenize([text], self.placeholders[size])
        image_id = self.network.module.config.image_token_id
        return Prompt([image_id if token < 0 else token for token in ids], short, shown)

    def render(self, prompt: Prompt) -> Any:
        rendered = self._rendered(prompt)
        if (theirs := list(rendered["prompt_token_ids"])) != prompt.ids:
            at = shared(theirs, prompt.ids)
            spelt = [self.network.tokenizer.convert_ids_to_tokens(ids[at : at + 4]) for ids in (theirs, prompt.ids)]
            raise self._disagreement(f"from token {at} on, vLLM would read {spelt[0]} and not {spelt[1]}")
        self.agreed |= prompt.shown is not None
        return rendered

    def _placeholder(self, prompt: Prompt, shown: Shown) -> str:
        """Preprocess the first image of a size both ways."""
        ours = self.network.preprocess(shown.image)
        [item] = self._rendered(prompt, skip_mm_cache=True)["mm_kwargs"]["image"]
        theirs = item["pixel_values"].data.flatten()
        if not torch.equal(theirs, ours.tensors["pixel_values"].flatten().to(theirs)):
            raise self._disagreement("vLLM's pixels differ from those of the checkpoint's own processor")
        return ours.placeholder

    def _rendered(self, prompt: Prompt, **how: bool) -> Any:
        given: dict[str, Any] = {"prompt_token_ids": prompt.short}
        if shown := prompt.shown:
            given |= {"multi_modal_data": {"image": shown.image}, "multi_modal_uuids": {"image": [shown.name]}}
        return self.renderer.render_cmpl([given], **how)[0]

    def _disagreement(self, how: str) -> Exception:
        """At the start it is a fault of the model or its options. Later it is one of that request."""
        return (ValueError if self.agreed else InputError)(f"{how}. Set model.engine=builtin.")
