"""Attention for the fast path. The tokens of many images and prompts go through the model as one flat sequence.

Each image has a lane of the cache. A token sees only the slots on its own path through that lane, so prompts share
their common start, beams share their history, and no cost grows with the square of the number of images.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import AttentionInterface

from .network import Network

NAME = "vlbias_lanes"
ALIGNMENT = 16  # CUDA's fused kernels copy a mask whose rows are not aligned
# Not cuDNN, which plans afresh for each new shape, and the shapes here change at every step.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

Slots = NDArray[np.intp]


class Segment(NamedTuple):
    """New tokens at the end of a path."""

    tokens: Sequence[int]
    path: Slots  # the slot of the token at each position, the new ones included


class Cache:
    """Keys and values, as lanes × heads × slots × width for each layer."""

    def __init__(self, device: torch.device) -> None:
        self.positions = torch.zeros(0, 0, dtype=torch.long, device=device)  # of the token in each slot
        self.stores: dict[tuple[int, str], Tensor] = {}

    @property
    def slots(self) -> int:
        return self.positions.shape[1]

    def reshape(self, lanes: int, slots: int) -> None:
        """Trade lanes for slots. One layer at a time, so that the cache is never held twice."""
        fewer, more = lanes - len(self.positions), slots - self.slots
        self.positions = torch.nn.functional.pad(self.positions, (0, more, 0, fewer))
        for key, store in self.stores.items():
            self.stores[key] = torch.nn.functional.pad(store, (0, 0, 0, more, 0, 0, 0, fewer))

    def store(self, key: tuple[int, str], like: Tensor) -> Tensor:
        if key not in self.stores:  # zeros, because a mask does not hide a NaN
            self.stores[key] = like.new_zeros(len(self.positions), like.shape[1], self.slots, like.shape[3])
        return self.stores[key]


class Step:
    """One pass of the language model over the new tokens of some lanes."""

    def __init__(self, network: Network, cache: Cache, work: Mapping[int, Sequence[Segment]], extent: int) -> None:
        self.network, self.cache, self.extent = network, cache, aligned(extent)
        counts = {lane: sum(len(segment.tokens) for segment in segments) for lane, segments in work.items()}
        first, last = min(work), max(work)
        dense = 2 * len(work) > last - first  # a few idle lanes cost less than a copy of the busy ones
        order = {lane: lane - first if dense else index for index, lane in enumerate(work)}
        self.shape = height, width = max(order.values()) + 1, max(counts.values())

        visible = np.zeros((height, width, self.extent), dtype=bool)
        columns: list[tuple[int, int, int, int]] = []
        for lane, segments in work.items():
            starts = accumulate((len(segment.tokens) for segment in segments), initial=0)
            for start, segment in zip(starts, segments, strict=False):
                count, path = len(segment.tokens), segment.path
                visible[order[lane], start : start + count][:, path] = True if count == 1 else self._sight(segment)
                place, old = order[lane] * width + start, len(path) - count
                columns += [(lane, slot, old + n, place + n) for n, slot in enumerate(path[old:].tolist())]
        self.rows = {(lane, slot): row for row, (lane, slot, _, _) in enumerate(columns)}

        device = network.device
        self.lanes, self.slots, self.positions, self.places = torch.tensor(columns, device=device).T.contiguous()
        self.busy = slice(first, last + 1) if dense else torch.tensor(list(work), device=device)
        self.sources = self.places.new_zeros(height * width)  # the token at each place; padding repeats the first
        self.sources[self.places] = torch.arange(len(columns), device=device)
        self.visible = torch.from_numpy(visible).to(device)
        self.masks: dict[tuple[int | None, int], Tensor] = {}
        cache.positions[self.lanes, self.slots] = self.positions

    def run(self, vectors: Tensor) -> Tensor:
        """The last hidden state of each new token."""
        decoder = self.network.decoder
        usual, decoder.config._attn_implementation = decoder.config._attn_implementation, NAME
        try:
            with sdpa_kernel(KERNELS):
                positions = self.positions[None]
                output = decoder(inputs_embeds=vectors[None], position_ids=positions, use_cache=False, step=self)
        finally:
            decoder.config._attn_implementation = usual
        hidden: Tensor = output.last_hidden_state[0]
        return hidden

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        (height, width), heads = self.shape, key.shape[1]
        group = query.shape[1] // heads
        past = []
        for name, new in (("keys", key), ("values", value)):
            store = self.cache.store((layer, name), new)
            store[self.lanes, :, self.slots] = new[0].transpose(0, 1)
            past.append(store[self.busy, :, : self.extent])
        # Heads that share their keys become further rows: the fused kernels take a mask or shared heads, not both.
        rows = (
            query[0].transpose(0, 1)[self.sources].view(height, width, heads, group, -1).transpose(1, 2).flatten(2, 3)
        )
        mixed = torch.nn.functional.scaled_dot_product_attention(
            rows, past[0], past[1], self._mask(window, group, query.dtype), scale=scale
        )
        by_place = mixed.reshape(height, heads, width, -1).transpose(1, 2).reshape(height * width, heads * group, -1)
        return by_place[self.places][None]

    def _mask(self, window: int | None, group: int, dtype: torch.dtype) -> Tensor:
        if (window, group) not in self.masks:
            visible = self.visible
            if window:  # counted in positions, which slots do not follow
                oldest = self.positions[self.sources].view(*self.shape, 1) - window
                visible = visible & (self.cache.positions[self.busy, None, : self.extent] > oldest)
            hidden = max(torch.finfo(dtype).min / 2, -1e9)  # finite, or padding that sees nothing would give NaN
            mask = torch.zeros_like(visible, dtype=dtype).masked_fill(~visible, hidden)
            self.masks[window, group] = mask.repeat_interleave(group, dim=1)[:, None]
        return self.masks[window, group]

    def _sight(self, segment: Segment) -> NDArray[np.bool_]:
        """New tokens × positions: what each may see."""
        count, length = len(segment.tokens), len(segment.path)
        sight = np.tri(count, length, length - count, dtype=bool)
        if self.network.image_tokens_see_each_other:
            is_image = np.array(segment.tokens) < -self.network.soft_size
            block = np.cumsum(~is_image)
            sight[:, -count:] |= np.outer(is_image, is_image) & np.equal.outer(block, block)
        return sight


def aligned(slots: float) -> int:
    return math.ceil(slots / ALIGNMENT) * ALIGNMENT


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, step: Step, scaling: float, **options: Any
) -> tuple[Tensor, None]:
    if any(options.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError("its attention is not a plain softmax")
    return step.attend(module.layer_idx, query, key, value, scaling, options.get("sliding_window")), None


AttentionInterface.register(NAME, _attention)
