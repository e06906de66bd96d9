"""A network whose prompts go inside the checkpoint's chat template."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from jinja2 import TemplateError

from harness.errors import InputError
from harness.model import Decoding

from .base import Network
from .thinking import PROMPT, ends_in_thinking

SWITCHES = ("enable_thinking", "thinking")  # what templates call their switch for thinking


class ChatNetwork(Network):
    def __init__(self, module: Any, processor: Any, arguments: Mapping[str, Any] | None = None) -> None:
        super().__init__(module, processor)
        processor.chat_template = processor.chat_template or self.tokenizer.chat_template
        if self.takes_images and not processor.chat_template:
            raise InputError(
                "this checkpoint has no chat template. Use an instruction-tuned checkpoint with its chat_template "
                "file; for BLIP-2 or InstructBLIP, use model=blip2 or model=instructblip."
            )
        self.arguments = dict(arguments or {})
        self.names = set(re.findall(r"\w+", str(processor.chat_template))) - {"messages", "add_generation_prompt"}
        if unknown := sorted(self.arguments.keys() - self.names):  # Jinja would pass over it
            remedy = f" {self.thinking_remedy()}" if unknown[0] in SWITCHES else ""
            raise InputError(
                f"this model's chat template has no argument {unknown[0]}. "
                f"Leave out model.chat_template_kwargs.{unknown[0]}.{remedy}"
            )

    @staticmethod
    def check_dtype(dtype: torch.dtype) -> None:
        """Raise InputError for a precision that this family cannot run in."""

    def wrap(self, prompt: str, decoding: Decoding, *, image: bool) -> str:
        return self._rendered(prompt, decoding, image, self.arguments)

    def thinking_remedy(self) -> str:
        for switch in (name for name in SWITCHES if name in self.names):
            if not ends_in_thinking(self._rendered(PROMPT, Decoding(), True, {switch: False})):
                return f"Switch thinking off with +model.chat_template_kwargs.{switch}=false."
        return super().thinking_remedy()

    def _rendered(self, prompt: str, decoding: Decoding, image: bool, arguments: Mapping[str, Any]) -> str:
        messages = [{"role": "user", "content": self._content(prompt, image, decoding.image_first)}]
        if decoding.system:
            messages.insert(0, {"role": "system", "content": self._content(decoding.system)})
        try:
            text = self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False, **arguments)
        except TemplateError as cause:
            raise InputError(
                f"the model's chat template refuses this conversation: {cause}. Try protocol.system=null."
            ) from cause
        return str(text)

    def _content(self, text: str, image: bool = False, image_first: bool = True) -> Any:
        content = [{"type": "text", "text": text}]
        if image:
            content.insert(0 if image_first else 1, {"type": "image"})
        return content
