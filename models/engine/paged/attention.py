"""One pass of the language model. The new tokens of many groups go through it as one flat sequence.

A token attends to the slots of its own group that its mask names. So prompts share their common start, beams share
their history, and no cost grows with the square of the number of images.
"""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from ...loading.devices import upload
from ...network import Features, Network
from ..decoder import run_decoder
from ..limits import PAGE
from .cache import FREE, Cache, Indices, ranks
from .groups import Chunk, Group
from .tasks import Generation, Task

STRETCH = 64  # tokens
ALIGNMENT = 16  # of a mask's rows, which CUDA's kernel would otherwise pad in each layer


class NotCovered(Exception):
    """The model needs something that the fast path is known to lack."""


class Step(ABC):
    """Attention is computed in blocks, each of some tokens of one group against some of that group's slots."""

    tasks: Sequence[Task]
    reads: Indices  # the tokens at which the tasks read the logits
    visible: Tensor  # blocks × tokens × slots
    sources: Tensor  # blocks × tokens: which of the step's tokens stands there. Padding repeats another
    key_positions: Tensor  # blocks × slots

    def __init__(
        self,
        network: Network,
        cache: Cache,
        groups: Sequence[Group],
        counts: list[int],
        positions: list[int],
        budget: int,
    ) -> None:
        """Gives a slot to each new token, of which each group has its count."""
        self.network, self.cache, self.groups = network, cache, groups
        self.starts, self.width = np.cumsum(counts) - counts, max(counts)
        self.numbers = np.array([group.number for group in groups])
        self.members = np.arange(len(groups)).repeat(counts)  # for each token, which of the groups it is in
        self.places = np.arange(len(positions)) - self.starts[self.members]  # and its place among that group's
        self.taken = cache.allocate(self.numbers[self.members], budget)
        self.pages, self.slots = (self._placed(each) for each in np.divmod(self.taken, PAGE))
        self.positions = upload(positions, network.device)
        cache.positions[self.pages, self.slots] = self.positions
        self.shared: dict[tuple[Any, ...], Tensor] = {}  # what the layers have in common

    @abstractmethod
    def _vectors(self) -> Tensor: ...

    @abstractmethod
    def _blocks(self, store: Tensor, new: Tensor) -> Tensor:
        """The blocks' keys or values, from a layer's cache and those of the step's tokens."""

    @abstractmethod
    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, window: int | None, scale: float) -> Tensor:
        """Tokens × heads × width, from the blocks' queries, keys and values."""

    def run(self) -> Tensor:
        """The last hidden state of each new token."""
        inputs = {"inputs_embeds": self._vectors()[None], "position_ids": self.positions[None]}
        return run_decoder(self.network, self.attend, **inputs)[0]

    def attend(self, module: Any, query: Tensor, key: Tensor, value: Tensor, scaling: float, **options: Any) -> Tensor:
        if any(options.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
            raise NotCovered("its attention is not a plain softmax")
        layer, window = module.layer_idx, options.get("sliding_window")
        keys, values = self._stored((layer, "keys"), key), self._stored((layer, "values"), value)
        return self._mix(self._queries(query, key.shape[1]), keys, values, window, scaling)[None]

    def _queries(self, query: Tensor, heads: int) -> Tensor:
        """Heads that share their keys become further rows: the fused kernels take a mask or shared heads, not both."""
        repeats = query.shape[1] // heads
        if (name := ("queries", heads, repeats)) not in self.shared:
            offsets = torch.arange(heads * repeats, device=query.device).view(heads, 1, repeats)
            self.shared[name] = (self.sources[:, None, :, None] * (heads * repeats) + offsets).flatten()
        rows = query[0].transpose(0, 1).flatten(0, 1).index_select(0, self.shared[name])
        return rows.view(len(self.sources), heads, self.width * repeats, -1)

    def _stored(self, name: tuple[int, str], states: Tensor) -> Tensor:
        store, new = self.cache.store(name, states), states[0].transpose(0, 1)
        store[self.pages, :, self.slots] = new
        return self._blocks(store, new)

    def _visible(self, window: int | None) -> Tensor:
        if not window:
            return self.visible
        # It is counted in positions, which slots do not follow.
        return self.visible & (self.key_positions[:, None] > self.positions[self.sources][..., None] - window)

    def _mask(self, window: int | None, queries: Tensor) -> Tensor:
        if (name := ("mask", window, queries.shape[2])) not in self.shared:
            hidden = max(torch.finfo(queries.dtype).min / 2, -1e9)  # finite, or padding that sees nothing gives NaN
            mask = torch.full_like(self.visible, hidden, dtype=queries.dtype).masked_fill_(self._visible(window), 0)
            self.shared[name] = mask.repeat_interleave(queries.shape[2] // self.width, dim=1)[:, None]
        return self.shared[name]

    def _sources(self, firsts: Indices) -> Tensor:
        return self._placed(np.minimum(firsts[:, None] + np.arange(self.width), len(self.members) - 1))

    def _placed(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self.network.device)


class Prefill(Step):
    """A block is a stretch of a chunk, with a copy of the keys and values that any of its tokens sees."""

    def __init__(self, network: Network, cache: Cache, chunks: Sequence[Chunk], budget: int) -> None:
        counts, prefixes = [len(chunk.tokens) for chunk in chunks], [cache.prefix_of(c.group.number) for c in chunks]
        positions = [position for chunk in chunks for position in chunk.positions]
        super().__init__(network, cache, [chunk.group for chunk in chunks], counts, positions, budget)
        self.chunks, self.tasks = chunks, [task for chunk in chunks for task in chunk.tasks]
        self.reads = np.concatenate([start + chunk.reads for start, chunk in zip(self.starts, chunks, strict=True)])
        if cache.sparse:  # in a tree of prompts, a short stretch sees few of the others
            self.width = min(self.width, STRETCH)
        slots, older = np.concatenate([self.taken, *prefixes]), len(self.taken)  # keys are numbered as these
        blocks = []
        for chunk, start, prefix in zip(chunks, self.starts, map(len, prefixes), strict=True):
            own = np.concatenate([start + np.arange(len(chunk.tokens)), older + np.arange(prefix)])
            paths, mask = (
                np.pad(each, ((0, 0), (0, prefix)), constant_values=True)
                for each in (chunk.paths, self._among_themselves(chunk))
            )
            lanes, columns = np.nonzero(paths)
            cache.hold(slots[own[columns]], chunk.group.lanes - len(paths) + lanes)
            cache.prefix.flat[slots[own[: chunk.prefix]]] = True
            for stretch in np.split(mask, range(self.width, len(mask), self.width)):
                blocks.append((own[stretch.any(0)], stretch[:, stretch.any(0)]))
            older += prefix
        self._lay_out(blocks)
        self.key_positions = cache.positions.flatten()[self._placed(slots)][self.seen]
        prefix_pages, prefix_slots = (self._placed(each) for each in np.divmod(slots[len(self.taken) :], PAGE))
        self.prefixes: tuple[Tensor, slice, Tensor] = prefix_pages, slice(None), prefix_slots

    def _lay_out(self, blocks: Sequence[tuple[Indices, NDArray[np.bool_]]]) -> None:
        """Pad the blocks to one shape. Each comes as the keys that it sees, and its mask over them."""
        longest, counts = max(len(keys) for keys, _ in blocks), np.array([len(mask) for _, mask in blocks])
        seen = np.zeros((len(blocks), longest + -longest % ALIGNMENT), dtype=np.intp)
        visible = np.zeros((len(blocks), self.width, seen.shape[1]), dtype=bool)
        for block, (keys, mask) in enumerate(blocks):
            seen[block, : len(keys)], visible[block, : len(mask), : len(keys)] = keys, mask
        self.seen, self.visible = self._placed(seen), self._placed(visible)
        self.sources, homes = self._sources(counts.cumsum() - counts), np.arange(len(blocks)).repeat(counts)
        self.outputs = self._placed(homes * self.width + ranks(homes))  # where each token stands among the blocks'

    def _among_themselves(self, chunk: Chunk) -> NDArray[np.bool_]:
        mask = chunk.mask.copy()
        if self.network.image_tokens_see_each_other:
            rows = np.flatnonzero(np.array(chunk.tokens) < -self.network.soft_size)
            for image in np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1):
                mask[np.ix_(image, image)] = True
        return mask

    def _vectors(self) -> Tensor:
        images = [image if isinstance(image := chunk.group.image, Features) else None for chunk in self.chunks]
        return torch.cat([self.network.lookup(c.tokens, image) for c, image in zip(self.chunks, images, strict=True)])

    def _blocks(self, store: Tensor, new: Tensor) -> Tensor:
        rows = torch.cat([new, store[self.prefixes]]).index_select(0, self.seen.flatten())
        return rows.view(*self.seen.shape, *new.shape[1:]).transpose(1, 2)

    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, window: int | None, scale: float) -> Tensor:
        mixed = functional.scaled_dot_product_attention(queries, keys, values, self._mask(window, queries), scale=scale)
        heads, repeats = queries.shape[1], queries.shape[2] // self.width
        if (name := ("outputs", heads, repeats)) not in self.shared:
            self.shared[name] = (self.outputs[:, None] * (repeats * heads) + _by_head(heads, repeats, keys)).flatten()
        by_token = mixed.transpose(1, 2).flatten(0, 2).index_select(0, self.shared[name])
        return by_token.view(len(self.outputs), heads * repeats, -1)


class Decode(Step):
    """A block is a page, which is read where it lies. A token's results are then merged over its group's pages."""

    def __init__(self, network: Network, cache: Cache, groups: Sequence[Group], budget: int) -> None:
        # Options are scored in their prefill, so only replies are left.
        self.tasks = replies = cast(list[Generation], [task for group in groups for task in group.running])
        self.tokens, positions = list[int](), list[int]()
        for task in replies:
            for beam in task.search.beams:
                self.tokens.append(beam.tokens[-1])
                positions.append(len(task.prompt) + len(beam.tokens) - 1)
        super().__init__(network, cache, groups, [group.lanes for group in groups], positions, budget)
        cache.hold(self.taken, self.places)
        self.reads, owners = np.arange(len(positions)), cache.owners[: cache.extent]
        firsts = np.zeros(cache.groups, dtype=np.intp)  # the pages of any other group hold nothing that is seen
        firsts[self.numbers] = self.starts
        self.visible = self._placed(cache.held[: len(owners), : self.width])
        self.sources, self.key_positions = self._sources(firsts[owners]), cache.positions[: len(owners)]
        pages = np.flatnonzero(owners != FREE)
        columns = ranks(owners[pages])
        self.table = np.full((cache.groups, columns.max() + 1), -1)  # each group's pages
        self.table[owners[pages], columns] = pages
        self.own_pages = self._placed(self.table)[self._placed(self.numbers[self.members])]
        self.own_places = self._placed(self.places)

    def _vectors(self) -> Tensor:
        return self.network.lookup(self.tokens, None)

    def _blocks(self, store: Tensor, new: Tensor) -> Tensor:
        return store[: len(self.sources)]

    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, window: int | None, scale: float) -> Tensor:
        heads, rows = queries.shape[1:3]
        mixed, masses = _attend_pages(queries, keys, values, self._mask(window, queries), scale)
        if (name := ("parts", heads, rows)) not in self.shared:
            repeats = rows // self.width
            first = (self.own_pages.clamp(min=0) * rows + self.own_places[:, None] * repeats) * heads
            self.shared[name] = (first[:, None] + _by_head(heads, repeats, keys)[:, None]).flatten(0, 1)
            self.shared["absent", heads, rows] = (self.own_pages < 0).repeat_interleave(heads * repeats, dim=0)
        parts = self.shared[name]  # for each token and head, its row in each page's results
        weights = masses.flatten()[parts].masked_fill_(self.shared["absent", heads, rows], -math.inf).softmax(-1)
        merged = functional.embedding_bag(
            parts, mixed.flatten(0, 2), per_sample_weights=weights.to(mixed.dtype), mode="sum"
        )
        return merged.view(len(self.members), -1, mixed.shape[-1])


class SparseDecode(Decode):
    """For a CPU, which pays in full for what a mask hides. A token reads only its own slots, where they lie."""

    def _queries(self, query: Tensor, heads: int) -> Tensor:
        return query[0].transpose(0, 1)

    def _mix(self, queries: Tensor, keys: Tensor, values: Tensor, window: int | None, scale: float) -> Tensor:
        if (name := ("slots", window, queries.shape[1], keys.shape[1])) not in self.shared:
            self.shared[name] = self._own_slots(window, queries.shape[1], keys.shape[1])
        own, rows = self.shared[name], queries.flatten(0, 1)
        scores = torch.sparse.sampled_addmm(own, rows, keys.flatten(0, 2).T, alpha=scale).values()
        weights = scores.view(len(rows), -1).softmax(-1)
        slots = own.col_indices().view_as(weights)
        mixed = functional.embedding_bag(slots, values.flatten(0, 2), per_sample_weights=weights, mode="sum")
        return mixed.view(*queries.shape[:2], -1)

    def _own_slots(self, window: int | None, heads: int, key_heads: int) -> Tensor:
        """A sparse matrix of each token's heads by the rows of a store. Padding at -inf makes its rows equally long."""
        seen = self._visible(window)[self.own_pages, self.own_places[:, None]] & (self.own_pages >= 0)[..., None]
        seen, columns = seen.flatten(1).sort(descending=True, stable=True)
        longest = int(seen.sum(1).max())
        pages, slots = self.own_pages.clamp(min=0).gather(1, columns[:, :longest] // PAGE), columns[:, :longest] % PAGE
        rows = (pages * key_heads * PAGE + slots)[:, None] + torch.arange(heads)[:, None] // (heads // key_heads) * PAGE
        padding = torch.where(seen[:, None, :longest], 0.0, -math.inf).expand_as(rows)
        starts, size = (
            torch.arange(0, rows.numel() + 1, longest),
            (len(rows) * heads, len(self.sources) * key_heads * PAGE),
        )
        with warnings.catch_warnings(action="ignore"):  # that sparse tensors are in beta
            return torch.sparse_csr_tensor(starts, rows.flatten(), padding.flatten(), size, check_invariants=False)


def _by_head(heads: int, repeats: int, like: Tensor) -> Tensor:
    """A token's results lie as repeats × heads. These are their places, in the order of the model's heads."""
    return torch.arange(repeats * heads, device=like.device).view(repeats, heads).T.flatten()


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
