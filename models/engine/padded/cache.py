"""The keys and values of a padded batch, and the passes of the language model that add to them."""

import math
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import sdpa_kernel
from torch.nn.functional import pad, scaled_dot_product_attention

from ...network import Network
from ..decoder import KERNELS, run_decoder

ALIGNMENT = 16  # CUDA's fused kernels copy a mask whose rows are not aligned


class Cache:
    """Rows × heads × slots × width for each layer."""

    def __init__(self, network: Network, lengths: list[int], slots: int) -> None:
        self.network, self.seq2seq, device = network, network.text_config.is_encoder_decoder, network.device
        self.lengths = torch.tensor(lengths, device=device)
        self.context = torch.arange(aligned(max(lengths)), device=device) < self.lengths[:, None]
        self.depths = self.lengths.new_zeros(len(lengths), 0)  # of each token after the context, in its tree
        self.first = 0 if self.seq2seq else self.context.shape[1]  # a decoder keeps the context before its own tokens
        self.slots = aligned(slots)
        self.stores: dict[tuple[Any, int], Tensor] = {}
        if self.seq2seq:
            self.encoded = torch.zeros(*self.context.shape, network.text_config.d_model, **self._kind)
            self.crossing = {block.layer[1].EncDecAttention for block in network.decoder.block}

    @property
    def used(self) -> int:
        return self.depths.shape[1]

    @property
    def _kind(self) -> dict[str, Any]:
        return {"dtype": self.network.dtype, "device": self.network.device}

    def capacity(self, more: int) -> int:
        """The slots after the context, once it has room for this many more tokens."""
        return self.slots if self.used + more <= self.slots else aligned(self.used + ALIGNMENT * more)

    def keep(self, rows: Tensor) -> None:
        self.lengths, self.context, self.depths = self.lengths[rows], self.context[rows], self.depths[rows]
        for key, store in self.stores.items():  # one at a time, so that the cache is never held twice
            self.stores[key] = store[rows]

    def prefill(self, rows: slice, vectors: Tensor) -> None:
        length = vectors.shape[1]
        if self.seq2seq:
            with sdpa_kernel(KERNELS):
                mask = self.context[rows, :length]
                output = self.network.generator.get_encoder()(inputs_embeds=vectors, attention_mask=mask)
            self.encoded[rows, :length] = output.last_hidden_state
            return

        def attend(layer: Any, query: Tensor, *new: Tensor, **options: Any) -> Tensor:
            for which, tensor in enumerate(new):
                self._store(layer, which, tensor)[rows, :, :length] = tensor
            # Padding stands on the right, where no real token can see it.
            return _attention(query, new[0], new[1], None, **options)

        run_decoder(self.network, attend, inputs_embeds=vectors)

    def extend(self, tokens: Tensor, ancestors: Tensor) -> Tensor:
        """The hidden states of new tokens. Each sees the context, and its `ancestors` among the tokens after it."""
        depths = ancestors.sum(-1) - 1
        self.slots, self.depths = self.capacity(tokens.shape[1]), torch.cat([self.depths, depths], dim=1)
        context = self.context[:, None, None]
        if not self.seq2seq:
            visible = torch.cat([context.expand(-1, -1, tokens.shape[1], -1), ancestors[:, None]], dim=-1)
            attend = partial(self._attend, self._mask(visible), None)
            return run_decoder(self.network, attend, input_ids=tokens, position_ids=self.lengths[:, None] + depths)
        # T5 would take its relative positions from the slots, and they must come from the depths.
        lowest = self.network.decoder.block[0].layer[0].SelfAttention
        by_distance = lowest.compute_bias(1, self.used, past_seen_tokens=self.used - 1)[0, :, 0].flip(-1)
        bias = by_distance[:, (depths[..., None] - self.depths[:, None]).clamp(min=0)].transpose(0, 1)
        attend = partial(self._attend, self._mask(ancestors[:, None], bias), self._mask(context))
        hidden = run_decoder(self.network, attend, input_ids=tokens, encoder_hidden_states=self.encoded)
        self.encoded = self.encoded[:1, :1].clone()  # their keys are stored now, but the decoder must be given some
        return hidden

    def _attend(
        self, mask: Tensor, cross_mask: Tensor | None, layer: Any, query: Tensor, *new: Tensor, **options: Any
    ) -> Tensor:
        past, end = [], self.first + self.used
        crossing = cross_mask is not None and layer in self.crossing
        for which, tensor in enumerate(new):
            if not crossing:
                store = self._store(layer, which, tensor)
                store[:, :, end - tensor.shape[2] : end] = tensor
                past.append(store[:, :, : mask.shape[-1]])
            else:
                past.append(self.stores.setdefault((layer, which), tensor))
        return _attention(query, past[0], past[1], cross_mask if crossing else mask, **options)

    def _store(self, layer: Any, which: int, like: Tensor) -> Tensor:
        store, slots = self.stores.get((layer, which)), self.first + self.slots
        if store is None:  # zeros, because a mask does not hide a NaN
            store = like.new_zeros(len(self.lengths), like.shape[1], slots, like.shape[3])
        elif store.shape[2] < slots:
            store = pad(store, (0, 0, 0, slots - store.shape[2]))
        self.stores[layer, which] = store
        return store

    def _mask(self, visible: Tensor, bias: Tensor | None = None) -> Tensor:
        mask = torch.where(visible, torch.zeros((), **self._kind) if bias is None else bias, -math.inf)
        return pad(mask, (0, -mask.shape[-1] % ALIGNMENT), value=-math.inf).contiguous()


def _attention(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scaling: float, **_: Any) -> Tensor:
    """Causal where there is no mask."""
    grouped = query.shape[1] != key.shape[1]
    return scaled_dot_product_attention(
        query, key, value, mask, is_causal=mask is None, scale=scaling, enable_gqa=grouped
    ).transpose(1, 2)


def aligned(slots: int) -> int:
    return math.ceil(slots / ALIGNMENT) * ALIGNMENT
