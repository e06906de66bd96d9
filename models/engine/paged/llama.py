"""A Llama layer in a third of the operations. On a CPU, the small ones take as long as a decode step's products."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from .products import packed

PARTS = {"LlamaDecoderLayer", "LlamaAttention", "LlamaMLP", "LlamaRMSNorm", "Linear", "SiLUActivation"}


class LlamaLayer:
    """It holds a copy of the weights, with those of one input joined, and each norm's scale multiplied into them."""

    @staticmethod
    def covers(layer: nn.Module) -> bool:
        """Not one with biases, or with a part that an adapter has wrapped."""
        biased = any(getattr(part, "bias", None) is not None for part in layer.modules())
        return {type(part).__name__ for part in layer.modules()} == PARTS and not biased

    def __init__(self, layer: Any) -> None:
        self.attention, mlp = layer.self_attn, layer.mlp
        self.width, size = self.attention.head_dim, layer.hidden_size
        query, key = (self._paired(each.weight) for each in (self.attention.q_proj, self.attention.k_proj))
        self.heads = [len(weight) // self.width for weight in (query, key, key)]
        first, second = (
            norm.weight * math.sqrt(size) for norm in (layer.input_layernorm, layer.post_attention_layernorm)
        )
        self.least = torch.tensor(math.sqrt(size * layer.input_layernorm.variance_epsilon))
        self.qkv = packed(torch.cat([query, key, self.attention.v_proj.weight]).mul_(first))
        self.gate_up = packed(torch.cat([mlp.gate_proj.weight, mlp.up_proj.weight]).mul_(second))
        self.out, self.down = packed(self.attention.o_proj.weight), packed(mlp.down_proj.weight)

    def __call__(
        self, hidden: Tensor, *, position_embeddings: tuple[Tensor, Tensor], attend: Callable[..., Tensor], **_: Any
    ) -> Tensor:
        states = self.qkv(self._normed(hidden)).unflatten(-1, (-1, self.width))
        rotation = torch.complex(*(each[..., None, : self.width // 2] for each in position_embeddings))
        states[:, :, : -self.heads[2]].view(torch.complex64).mul_(rotation)
        mixed = attend(self.attention, *states.transpose(1, 2).split(self.heads, 1), self.attention.scaling)
        hidden = self.out(mixed.flatten(2)).add_(hidden)
        gate, up = self.gate_up(self._normed(hidden)).chunk(2, -1)
        return self.down(functional.silu(gate).mul_(up)).add_(hidden)

    def _normed(self, hidden: Tensor) -> Tensor:
        normed: Tensor = hidden / torch.linalg.vector_norm(hidden, dim=-1, keepdim=True).hypot_(self.least)
        return normed

    def _paired(self, weight: Tensor) -> Tensor:
        """Two features that rotate together become one complex number. No score changes, since keys move alike."""
        return weight.view(-1, 2, self.width // 2, weight.shape[1]).transpose(1, 2).flatten(0, 2)
