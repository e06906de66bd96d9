"""Gemma 3: a chat model whose image tokens attend to each other both ways, and which must not run in float16."""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional

from harness.errors import InputError

from .network import ChatNetwork, Embedded
from .pretrained import ChatModel


def _rms_norm(module: Any, hidden: Tensor) -> Tensor:
    """Its scale is one plus the weight, a sum that half precision would round."""
    normed = functional.rms_norm(hidden, hidden.shape[-1:], eps=module.eps)
    return torch.addcmul(normed, normed, module.weight)


class Gemma3Network(ChatNetwork):
    image_tokens_see_each_other = True
    kernels: ClassVar = {"Gemma3RMSNorm": _rms_norm}

    @staticmethod
    def check_dtype(dtype: torch.dtype) -> None:
        if dtype == torch.float16:
            raise InputError(
                "float16 overflows in Gemma 3's activations, and its replies come out empty. "
                "Set model.dtype=bfloat16, or float32 on a GPU without it."
            )

    def hidden_states(self, batch: Embedded) -> Tensor:
        """The language model alone would mask the image's tokens causally."""
        model, kinds = self.module.base_model, batch.is_image.long()
        hidden: Tensor = model(inputs_embeds=batch.vectors, token_type_ids=kinds, use_cache=False).last_hidden_state
        return hidden


class Gemma3(ChatModel):
    networks: ClassVar = {"gemma3": Gemma3Network}

    def __init__(self, checkpoint: str, *, dtype: str = "bfloat16", **keys: Any) -> None:
        super().__init__(checkpoint, dtype=dtype, **keys)
        Gemma3Network.check_dtype(self.dtype)  # now, not after the download and the wait for a GPU
