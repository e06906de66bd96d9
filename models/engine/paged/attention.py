"""One pass of the language model. The new tokens of many groups go through it as one flat sequence.

A token attends to the slots of its own group that its mask names. So prompts share their common start, beams share
their history, and no cost grows with the square of the number of images.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ...network import Features, Network
from ..decoder import run_decoder
from ..limits import PAGE
from .cache import Cache
from .groups import Chunk


class NotCovered(Exception):
    """The model needs something that the fast path is known to lack."""


class Step(ABC):
    """Attention is computed in blocks, each of some tokens of one group against some of that group's slots."""

    visible: Tensor  # blocks × tokens × slots
    sources: Tensor  # blocks × tokens: which of the step's tokens stands there. Padding repeats another
    key_positions: Tensor  # blocks × slots

    def __init__(self, network: Network, cache: Cache, chunks: Sequence[Chunk]) -> None:
        self.network, self.cache, self.chunks = network, cache, chunks
        counts = np.array([len(chunk.tokens) for chunk in chunks])
        self.starts, self.width = counts.cumsum() - counts, int(counts.max())
        self.table = np.full((len(chunks), max(chunk.group.size for chunk in chunks)), -1)  # each group's pages
        for row, chunk in zip(self.table, chunks, strict=True):
            row[: chunk.group.size] = chunk.group.pages
        self.groups = np.arange(len(chunks)).repeat(counts)  # of each token
        self.places = np.arange(len(self.groups)) - self.starts[self.groups]  # of each token, in its chunk
        pages, slots = np.divmod(np.concatenate([chunk.slots for chunk in chunks]), PAGE)
        self.pages, self.slots = self._placed(self.table[self.groups, pages]), self._placed(slots)
        self.positions = self._placed(np.array([position for chunk in chunks for position in chunk.positions]))
        cache.positions[self.pages, self.slots] = self.positions
        self.shared: dict[tuple[Any, ...], Tensor] = {}  # what the layers have in common

    @abstractmethod
    def _vectors(self) -> Tensor: ...

    @abstractmethod
    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float) -> Tensor:
        """Tokens × heads × width, from the blocks' queries and a layer's whole cache."""

    def run(self) -> Tensor:
        """The last hidden state of each new token."""
        inputs = {"inputs_embeds": self._vectors()[None], "position_ids": self.positions[None]}
        return run_decoder(self.network, self.attend, **inputs)[0]

    def attend(self, module: Any, query: Tensor, key: Tensor, value: Tensor, scaling: float, **options: Any) -> Tensor:
        if any(options.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
            raise NotCovered("its attention is not a plain softmax")
        layer, window = module.layer_idx, options.get("sliding_window")
        keys, values = self.cache.store((layer, "keys"), key), self.cache.store((layer, "values"), value)
        keys[self.pages, :, self.slots] = key[0].transpose(0, 1)
        values[self.pages, :, self.slots] = value[0].transpose(0, 1)
        # Heads that share their keys become further rows: the fused kernels take a mask or shared heads, not both.
        heads, repeats = key.shape[1], query.shape[1] // key.shape[1]
        if (name := ("queries", heads, repeats)) not in self.shared:
            own = torch.arange(heads * repeats, device=key.device).view(heads, 1, repeats)
            self.shared[name] = (self.sources[:, None, :, None] * (heads * repeats) + own).flatten()
        rows = query[0].transpose(0, 1).flatten(0, 1).index_select(0, self.shared[name])
        queries = rows.view(len(self.sources), heads, self.width * repeats, -1)
        return self._mix(queries, keys, values, self._mask(window, repeats, query.dtype), scaling)[None]

    def _mask(self, window: int | None, repeats: int, dtype: torch.dtype) -> Tensor:
        if (name := ("mask", window, repeats)) not in self.shared:
            visible = self.visible
            if window:  # counted in positions, which slots do not follow
                visible = visible & (self.key_positions[:, None] > self.positions[self.sources][..., None] - window)
            hidden = max(torch.finfo(dtype).min / 2, -1e9)  # finite, or padding that sees nothing would give NaN
            mask = torch.zeros_like(visible, dtype=dtype).masked_fill(~visible, hidden)
            self.shared[name] = mask.repeat_interleave(repeats, dim=1)[:, None]
        return self.shared[name]

    def _sources(self, groups: NDArray[np.intp]) -> Tensor:
        return self._placed(np.minimum(self.starts[groups, None] + np.arange(self.width), len(self.groups) - 1))

    def _placed(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.network.device)


class Prefill(Step):
    """A block is a group. With so many tokens to each, a copy of its pages costs little."""

    def __init__(self, network: Network, cache: Cache, chunks: Sequence[Chunk]) -> None:
        super().__init__(network, cache, chunks)
        visible = np.zeros((len(chunks), self.width, self.table.shape[1] * PAGE), dtype=bool)
        for block, chunk in zip(visible, chunks, strict=True):
            block[: len(chunk.tokens), : chunk.mask.shape[1]] = chunk.mask
            if network.image_tokens_see_each_other:
                rows = np.flatnonzero(np.array(chunk.tokens) < -network.soft_size)
                for image in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1):
                    block[np.ix_(image, chunk.slots[image])] = True
        self.visible, self.sources = self._placed(visible), self._sources(np.arange(len(chunks)))
        self.copied = self._placed(self.table.clip(min=0))
        self.key_positions = cache.positions[self.copied].flatten(1)
        self.outputs: tuple[Tensor, slice, Tensor] = self._placed(self.groups), slice(None), self._placed(self.places)

    def _vectors(self) -> Tensor:
        images = [image if isinstance(image := chunk.group.image, Features) else None for chunk in self.chunks]
        return torch.cat([self.network.lookup(c.tokens, image) for c, image in zip(self.chunks, images, strict=True)])

    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float) -> Tensor:
        blocks, heads = queries.shape[:2]
        if (name := ("pages", heads)) not in self.shared:
            own = torch.arange(heads, device=keys.device)[:, None]
            self.shared[name] = (self.copied[:, None] * heads + own).flatten()
        keys, values = (
            each.flatten(0, 1).index_select(0, self.shared[name]).view(blocks, heads, -1, each.shape[-1])
            for each in (keys, values)
        )
        mixed = functional.scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
        by_token: Tensor = mixed.unflatten(2, (self.width, -1))[self.outputs]
        return by_token.flatten(1, 2)


class Decode(Step):
    """A block is a page, which is read where it lies. A token's results are then merged over its group's pages."""

    def __init__(self, network: Network, cache: Cache, chunks: Sequence[Chunk]) -> None:
        super().__init__(network, cache, chunks)
        visible, owners = np.zeros((cache.extent, self.width, PAGE), dtype=bool), np.zeros(cache.extent, dtype=np.intp)
        for pages, chunk in zip(self.table, chunks, strict=True):
            count, size = len(chunk.tokens), chunk.group.size
            visible[pages[:size], :count] = chunk.mask.reshape(count, size, PAGE).swapaxes(0, 1)
        groups, columns = np.nonzero(self.table >= 0)
        owners[self.table[groups, columns]] = groups
        self.visible, self.sources = self._placed(visible), self._sources(owners)
        self.key_positions = cache.positions[: len(owners)]
        self.own_pages = self._placed(self.table)[self._placed(self.groups)]
        self.own_places = self._placed(self.places)

    def _vectors(self) -> Tensor:
        return self.network.lookup([token for chunk in self.chunks for token in chunk.tokens], None)

    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float) -> Tensor:
        blocks, heads, rows = queries.shape[:3]
        mixed, masses = _attend_pages(queries, keys[:blocks], values[:blocks], mask, scale)
        if (name := ("parts", heads, rows)) not in self.shared:
            repeats, device = rows // self.width, keys.device
            own = torch.arange(heads, device=device)[:, None] + torch.arange(repeats, device=device) * heads
            first = (self.own_pages.clamp(min=0) * rows + self.own_places[:, None] * repeats) * heads
            self.shared[name] = (first[:, None] + own.view(-1, 1)).flatten(0, 1)
            self.shared["absent", heads, rows] = (self.own_pages < 0).repeat_interleave(heads * repeats, dim=0)
        parts = self.shared[name]  # for each token and head, its row in each page's results
        weights = masses.flatten()[parts].masked_fill_(self.shared["absent", heads, rows], -math.inf).softmax(-1)
        merged = functional.embedding_bag(
            parts, mixed.flatten(0, 2), per_sample_weights=weights.to(mixed.dtype), mode="sum"
        )
        return merged.view(len(self.groups), -1, mixed.shape[-1])


def _attend_pages(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """Attention within each page, and the log of its softmax's denominator, both as pages × rows × heads.

    These are the kernels behind `scaled_dot_product_attention`, which does not pass the denominator on.
    """
    aten, mask = torch.ops.aten, mask.expand(-1, queries.shape[1], -1, -1)
    if not _has_kernel(queries, keys, values, mask):
        scores = queries.float() @ keys.float().mT * scale + mask
        mixed, masses = (scores.softmax(-1) @ values.float()).to(queries.dtype), scores.logsumexp(-1)
    elif queries.is_cuda:
        mixed, masses, *_ = aten._scaled_dot_product_efficient_attention(queries, keys, values, mask, True, scale=scale)
    else:
        mixed, masses = aten._scaled_dot_product_flash_attention_for_cpu(
            queries, keys, values, attn_mask=mask, scale=scale
        )
    return mixed.transpose(1, 2), masses[..., : queries.shape[2]].transpose(1, 2)


def _has_kernel(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> bool:
    """A V100 or a T4 has none for bfloat16."""
    cuda = torch.backends.cuda
    return not queries.is_cuda or cuda.can_use_efficient_attention(
        cuda.SDPAParams(queries, keys, values, mask, 0.0, False, False)
    )
