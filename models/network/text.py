"""A language model that takes no images, with or without a chat template."""

from typing import Any

from PIL import Image
from torch import Tensor

from harness.model import Decoding

from .chat import ChatNetwork

ATTENTION = {"full_attention", "sliding_attention"}


class TextNetwork(ChatNetwork):
    """Its processor is its tokenizer."""

    takes_images = False

    def wrap(self, prompt: str, decoding: Decoding, *, image: bool) -> str:
        if self.processor.chat_template:
            return super().wrap(prompt, decoding, image=False)
        return f"{decoding.system}\n\n{prompt}" if decoding.system else prompt

    @property
    def obstacle(self) -> str | None:
        if not self.module.is_backend_compatible():
            return "transformers does not let its attention be replaced"
        if not ATTENTION.issuperset(getattr(self.text_config, "layer_types", None) or ()):
            return "some of its layers are not attention"
        return None

    def logits(self, hidden: Tensor) -> Tensor:
        """Cohere and Granite scale theirs after the head. The self-check catches any other such step."""
        factor, divisor = (getattr(self.text_config, name, None) or 1 for name in ("logit_scale", "logits_scaling"))
        return super().logits(hidden).mul_(factor / divisor)

    def process(self, text: str, image: Image.Image | None, **options: Any) -> Any:
        # GPT-2 would add an embedding for the token types.
        special = self._needs_bos(text)
        return self.tokenizer([text], add_special_tokens=special, return_token_type_ids=False, return_tensors="pt")

    def _content(self, text: str, image: bool = False, image_first: bool = True) -> Any:
        return text

    def _needs_bos(self, text: str) -> bool:
        """As in transformers, a chat template writes all the special tokens that it wants."""
        return not self.processor.chat_template
