"""Any chat model that AutoModelForImageTextToText loads, such as LLaVA or Qwen-VL, and any causal language model."""

from collections.abc import Mapping
from typing import Any, ClassVar

from .gemma3 import Gemma3Network
from .network import ChatNetwork
from .pretrained import ChatModel


class LlavaNetwork(ChatNetwork):
    def __init__(self, module: Any, processor: Any, arguments: Mapping[str, Any]) -> None:
        super().__init__(module, processor, arguments)
        config = module.config
        if config.vision_config.model_type == "clip_vision_model":
            # Older copies lack these, and the processor then cannot count an image's tokens.
            processor.patch_size = config.vision_config.patch_size
            processor.vision_feature_select_strategy = config.vision_feature_select_strategy
            processor.num_additional_image_tokens = 1  # CLIP's class token


class Chat(ChatModel):
    networks: ClassVar = {"gemma3": Gemma3Network, "llava": LlavaNetwork, "llava_next": LlavaNetwork}


class TextOnly(ChatModel):
    """A causal language model that is known to take no images, so that a run with images is refused before
    a download.
    """

    def check_images(self) -> None:
        raise self.no_images()
