"""A pass of the language model with an attention function of our own, which keeps the keys and values."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface

from ..network import Network

NAME = "vlbias"
# Not cuDNN, which plans afresh for each new shape, and the shapes here change at every step.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def run_decoder(network: Network, attend: Callable[..., Tensor], **inputs: Tensor) -> Tensor:
    """The last hidden states. `attend(layer, query, key, value, **options)` gives batch × tokens × heads × width."""
    decoder = network.decoder
    usual, decoder.config._attn_implementation = decoder.config._attn_implementation, NAME
    try:
        with sdpa_kernel(KERNELS):
            hidden: Tensor = decoder(**inputs, use_cache=False, attend=attend).last_hidden_state
    finally:
        decoder.config._attn_implementation = usual
    return hidden


def _attention(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, attend: Any, **options: Any
) -> tuple[Tensor, None]:
    return attend(layer, query, key, value, **options), None


AttentionInterface.register(NAME, _attention)
