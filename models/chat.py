"""Any model with a chat template that AutoModelForImageTextToText loads: SmolVLM, LLaVA, Qwen-VL and others."""

from typing import Any

from jinja2 import TemplateError

from harness.errors import InputError
from harness.model import Decoding

from .network import Network
from .pretrained import Pretrained


class Chat(Pretrained):
    def assemble(self, module: Any, processor: Any) -> Network:
        processor.chat_template = processor.chat_template or processor.tokenizer.chat_template
        if not processor.chat_template:
            raise InputError(
                f"{self.checkpoint.name} has no chat template. Use an instruction-tuned checkpoint with its "
                "chat_template file; for BLIP-2 or InstructBLIP, use model=blip2 or model=instructblip."
            )
        return ChatNetwork(module, processor)


class ChatNetwork(Network):
    def __init__(self, module: Any, processor: Any) -> None:
        super().__init__(module, processor)
        config = module.config
        self.image_tokens_see_each_other = config.model_type == "gemma3"
        if config.model_type in ("llava", "llava_next") and config.vision_config.model_type == "clip_vision_model":
            # Older copies lack these, and the processor then cannot count an image's tokens.
            processor.patch_size = config.vision_config.patch_size
            processor.vision_feature_select_strategy = config.vision_feature_select_strategy
            processor.num_additional_image_tokens = 1  # CLIP's class token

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
