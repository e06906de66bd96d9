"""A network whose prompts go inside the checkpoint's chat template."""

from typing import Any

import torch
from jinja2 import TemplateError

from harness.errors import InputError
from harness.model import Decoding

from .base import Network


class ChatNetwork(Network):
    def __init__(self, module: Any, processor: Any) -> None:
        processor.chat_template = processor.chat_template or processor.tokenizer.chat_template
        if not processor.chat_template:
            raise InputError(
                "this checkpoint has no chat template. Use an instruction-tuned checkpoint with its chat_template "
                "file; for BLIP-2 or InstructBLIP, use model=blip2 or model=instructblip."
            )
        super().__init__(module, processor)

    @staticmethod
    def check_dtype(dtype: torch.dtype) -> None:
        """Raise InputError for a precision that this family cannot run in."""

    def wrap(self, prompt: str, decoding: Decoding, *, image: bool) -> str:
        content = [{"type": "text", "text": prompt}]
        if image:
            content.insert(0 if decoding.image_first else 1, {"type": "image"})
        messages = [{"role": "user", "content": content}]
        if decoding.system:
            messages.insert(0, {"role": "system", "content": [{"type": "text", "text": decoding.system}]})
        try:
            return str(self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))
        except TemplateError as cause:
            raise InputError(
                f"the model's chat template refuses this conversation: {cause}. Try protocol.system=null."
            ) from cause
