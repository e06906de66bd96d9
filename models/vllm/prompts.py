"""Prompts as vLLM takes them. It expands the image itself, so its tokens and pixels are compared with ours."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import uuid4

import torch
from PIL import Image
from transformers.image_utils import make_flat_list_of_images

from harness.errors import InputError

from ..network import Network, Pixels, shared

SIZES = 1024  # of images, whose placeholders are remembered


@dataclass
class Shown:
    """One image, and the name under which vLLM keeps its pixels, its features and the prompts that start with it."""

    image: Image.Image
    name: str = field(default_factory=lambda: uuid4().hex)
    ours: Pixels | None = None  # of the first image of a size
    theirs: tuple[dict[str, Any], Any] | None = (
        None  # the options of vLLM's call of the image processor, and its result
    )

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


class Relay:
    """vLLM preprocesses an image on the thread that steps it, and its renderer takes no other thread.

    So threads of ours make its last call of the image processor on the images to come, and this hands the results over.
    """

    def __init__(self, images: Any) -> None:
        self.images = images
        self.options: dict[str, Any] | None = None
        self.shown: Shown | None = None  # the image that vLLM is being given
        self.processor = copy.copy(images)  # for vLLM
        self.processor.__class__ = type(type(images).__name__, (type(images),), {"preprocess": self._preprocess})

    def prepare(self, shown: Shown) -> None:
        if (options := self.options) is not None:
            shown.theirs = options, self.images.preprocess([shown.image], **options)

    def _preprocess(self, images: Any, **options: Any) -> Any:
        shown, self.options = self.shown, options
        if shown and shown.theirs and shown.theirs[0] == options and make_flat_list_of_images(images) == [shown.image]:
            (_, result), shown.theirs = shown.theirs, None  # only once, since vLLM reshapes it in place
            return result
        return self.images.preprocess(images, **options)


class Prompts:
    def __init__(self, network: Network, renderer: Any, relay: Relay | None) -> None:
        self.network, self.renderer, self.relay = network, renderer, relay
        self.placeholders: dict[tuple[int, int], str] = {}  # by the image's size, which is all that they depend on
        self.agreed = False  # on some prompt with an image

    def prepare(self, image: Image.Image) -> Shown:
        """The heavy part of the work on an image. Any thread may do it."""
        shown = Shown(image)
        with suppress(Exception):  # it is then done again with the first request, whose error it becomes
            if image.size not in self.placeholders:
                shown.ours = self.network.preprocess(image)
            if self.relay:
                self.relay.prepare(shown)
        return shown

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
        ours = shown.ours or self.network.preprocess(shown.image)
        spare = replace(shown, theirs=copy.deepcopy(shown.theirs))
        [item] = self._rendered(replace(prompt, shown=spare), skip_mm_cache=True)["mm_kwargs"]["image"]
        theirs = item["pixel_values"].data.flatten()
        if not torch.equal(theirs, ours.tensors["pixel_values"].flatten().to(theirs)):
            raise self._disagreement("vLLM's pixels differ from those of the checkpoint's own processor")
        return ours.placeholder

    def _rendered(self, prompt: Prompt, **how: bool) -> Any:
        given: dict[str, Any] = {"prompt_token_ids": prompt.short}
        if shown := prompt.shown:
            given |= {"multi_modal_data": {"image": shown.image}, "multi_modal_uuids": {"image": [shown.name]}}
        if self.relay:
            self.relay.shown = shown
        return self.renderer.render_cmpl([given], **how)[0]

    def _disagreement(self, how: str) -> Exception:
        """At the start it is a fault of the model or its options. Later it is one of that request."""
        return (ValueError if self.agreed else InputError)(f"{how}. Set model.engine=builtin.")
