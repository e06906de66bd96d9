"""The padded path, for BLIP-2 with Flan-T5 and for InstructBLIP, where no two prompts can share any keys.

Each image is encoded once. Each request has a row of a padded batch, and its beams or options are a tree within that
row, kept apart by the attention mask. So they share the prompt, and the cache is never reordered.
"""

import logging
import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface

from harness.errors import InputError
from harness.items import Request
from harness.model import Answer, Batch

from .devices import free_memory
from .network import Features, Network, Pixels
from .plain import Tally, image_of
from .sampling import Sampler, Search, Tokens, require_finite

log = logging.getLogger(__name__)

ATTENTION = "vlbias_padded"
# Not cuDNN, which plans afresh for each new shape.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
ALIGNMENT = 16  # CUDA's fused kernels copy a mask whose rows are not aligned
CPU_MEMORY = 4 << 30  # larger batches gain nothing on a CPU
HEADROOM = 32  # reply tokens that a batch is sized for at first. Most replies are far shorter than their limit
PATIENCE = 16  # steps that a nearly finished batch goes on for, before its long replies wait for a batch of their own
LOGITS = 512  # rows of them at a time


@dataclass(eq=False)
class _Image:
    """What the requests about one image share: its pixels, and then its features."""

    content: Pixels | Features


@dataclass(eq=False)
class _Row:
    """A request, in tokens."""

    request: Request
    image: _Image
    instruction: list[int]  # what the Q-Former reads
    context: list[int]  # the encoder's input, or all of a decoder's prompt but its last token
    root: int  # the token after which the first logits are read
    options: list[Tokens]
    limit: int  # of new tokens
    slots: int  # that it is expected to take after its context
    preempted: bool = False


class Padded:
    """Answers one stream of batches, for a network that is `paddable`."""

    def __init__(self, network: Network, sampler: Sampler, tally: Tally, images: int | None = None) -> None:
        self.network, self.sampler, self.tally, self.images = network, sampler, tally, images
        config, size, self.on_cpu = network.text_config, network.dtype.itemsize, network.device.type == "cpu"
        free = min(free_memory(network.device), CPU_MEMORY) if self.on_cpu else free_memory(network.device)
        layers = config.num_decoder_layers if config.is_encoder_decoder else config.num_hidden_layers

        def fitting(share: float, each: int, most: int) -> int:
            return max(1, min(int(free * share / each), most))

        self.cached = fitting(0.6, 2 * layers * config.num_attention_heads * config.head_dim * size, 1 << 30)  # tokens
        self.prefilled = fitting(0.15, 256 * config.hidden_size, 1024 if self.on_cpu else 16384)  # tokens in one pass
        self.encoded = 1 if self.on_cpu else fitting(0.15, 64 << 20, 32)  # images in one pass
        self.rows = self.most_rows = 128 if self.on_cpu else 512
        self.waiting: deque[_Row] = deque()
        self.preempted: deque[_Row] = deque()  # they start again: a request's draws depend on its seed alone

    def answer(self, batches: Iterable[Batch]) -> Iterator[Answer]:
        for rows, failed in self._prepared(batches):
            yield from failed
            self.waiting += rows
            for queue in (self.waiting, self.preempted):
                while (count := self._fitting(queue)) < len(queue):
                    yield from self._attempt([queue.popleft() for _ in range(count)])
        while queue := self.waiting or self.preempted:
            yield from self._attempt([queue.popleft() for _ in range(self._fitting(queue))])

    def _prepared(self, batches: Iterable[Batch]) -> Iterator[tuple[list[_Row], list[Answer]]]:
        """Preprocess and tokenize in threads, about one batch ahead of a GPU."""
        cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        ahead: deque[Future[tuple[list[_Row], list[Answer]]]] = deque()
        with ThreadPoolExecutor(1 if self.on_cpu else min(cpus, 8)) as pool:
            for batch in batches:
                ahead.append(pool.submit(self._prepare, batch))
                if len(ahead) > (2 if self.on_cpu else self.images or 96):
                    yield ahead.popleft().result()
            while ahead:
                yield ahead.popleft().result()

    def _prepare(self, batch: Batch) -> tuple[list[_Row], list[Answer]]:
        rows, failed, image = [], [], None
        for request in batch.requests:
            try:
                picture = image_of(batch, self.network)
                assert picture is not None  # these models get a blank one
                image = image or _Image(self.network.preprocess(picture))
                rows.append(self._row(request, image))
            except InputError:
                raise
            except Exception as cause:
                failed.append(Answer.failed(request.id, cause))
        return rows, failed

    def _row(self, request: Request, image: _Image) -> _Row:
        network, decoding = self.network, self.sampler.decoding
        text = network.text(network.rewrite(request), decoding, image=True)
        instruction, [prompt] = network.instruction(text), network.tokenize([text], image.content.placeholder)
        found = network.continuations(text, request.continuations)
        if options := [option.tokens for option in found]:
            longest = max(map(len, options))
            limit, slots = network.room(len(prompt), longest, least=longest), len(_tree(options))
            prompt = prompt[: len(prompt) - found[0].overlap]
        else:
            limit = network.room(len(prompt), decoding.max_new_tokens)
            slots = min(limit, HEADROOM) * decoding.num_beams
        start = network.generator.generation_config.decoder_start_token_id
        context, root = (prompt, start) if network.text_config.is_encoder_decoder else (prompt[:-1], prompt[-1])
        if root < 0:
            raise ValueError("the prompt is empty")
        return _Row(request, image, instruction, context, root, options, limit, slots)

    def _fitting(self, queue: deque[_Row]) -> int:
        """How many of the first rows make a batch."""
        images, context, slots = set(), 0, 0
        for count, row in enumerate(queue):
            images.add(row.image)
            context, slots = max(context, _aligned(len(row.context))), max(slots, _aligned(row.slots))
            full = count >= self.rows or len(images) > (self.images or math.inf)
            if count and (full or (count + 1) * (context + slots) > self.cached):
                return count
        return len(queue)

    def _attempt(self, rows: list[_Row]) -> Iterator[Answer]:
        """After a failure, what is left goes again in halves, until the request that fails is alone."""
        left = dict.fromkeys(rows)
        try:
            for row, answer in self._run(rows):
                del left[row]
                if answer:
                    yield answer
                else:
                    row.preempted = True
                    self.preempted.append(row)
        except InputError:
            raise
        except Exception as cause:
            if len(rows) == 1:
                yield Answer.failed(rows[0].request.id, cause)
                return
            if isinstance(cause, torch.OutOfMemoryError):
                self.rows = min(self.rows, len(rows) // 2)
                log.warning("Out of memory. Going on with half the batch: %d requests at a time.", self.rows)
        else:
            self.rows = min(self.most_rows, math.ceil(1.1 * self.rows))
            return
        # Only here has the exception let go of the failed step's tensors.
        rest = list(left)
        for half in (rest[: len(rest) // 2], rest[len(rest) // 2 :]):
            yield from self._attempt(half) if half else ()

    @torch.inference_mode()
    def _run(self, rows: list[_Row]) -> Iterator[tuple[_Row, Answer | None]]:
        """Each row with its answer, or with None if it is preempted."""
        unseen = {row.image: row.image.content for row in rows if isinstance(row.image.content, Pixels)}
        for start in range(0, len(unseen), self.encoded):
            some = dict(islice(unseen.items(), start, start + self.encoded))
            for image, features in zip(some, self.network.encode(list(some.values())), strict=True):
                # A copy, or one long reply would keep the features of all its neighbours.
                image.content = Features(features.vectors.clone(), features.placeholder)
        rows = sorted(rows, key=lambda row: -len(row.context))  # so that a pass of the prefill has little padding
        if scoring := [row for row in rows if row.options]:
            yield from self._scored(scoring)
        if generating := [row for row in rows if not row.options]:
            yield from self._generated(generating)

    def _prefill(self, rows: list[_Row], slots: int) -> "_Cache":
        network, start = self.network, 0
        cache = _Cache(network, [len(row.context) for row in rows], slots)
        while start < len(rows):
            part = slice(start, start + max(1, self.prefilled // len(rows[start].context)))
            features = [row.image.content for row in rows[part] if isinstance(row.image.content, Features)]
            given = network.summarise(features, [row.instruction for row in rows[part]])
            if network.soft_prompt is not None:
                given = torch.cat([network.soft_prompt.to(given).expand(len(given), -1, -1), given], dim=1)
            ids = _padded([row.context for row in rows[part]], network.device)
            words = network.module.get_input_embeddings()(ids.clamp(min=0))
            others = given.take_along_dim((~ids).clamp(min=0)[..., None], dim=1)
            cache.prefill(part, torch.where(ids[..., None] < 0, others, words))
            start = part.stop
        self.tally.computed += sum(self._length(row) - 1 for row in rows)
        return cache

    def _length(self, row: _Row) -> int:
        """Of the prompt. As on the plain path, the start token of a decoder does not count."""
        return len(row.context) + (not self.network.text_config.is_encoder_decoder)

    def _scored(self, rows: list[_Row]) -> Iterator[tuple[_Row, Answer]]:
        device, trees = self.network.device, [_tree(row.options) for row in rows]
        width = max(map(len, trees))
        tokens = [[node[-1] if node else row.root for node in tree] for row, tree in zip(rows, trees, strict=True)]
        parents = _padded([[tree[node[:-1]] for node in tree] for tree in trees], device)
        sight = torch.eye(width, dtype=torch.bool, device=device).repeat(len(rows), 1, 1)
        for _ in range(max(len(node) for tree in trees for node in tree)):  # a node sees what its parent sees
            sight |= sight.take_along_dim(parents[..., None], dim=1)
        hidden = self._prefill(rows, width).extend(_padded(tokens, device), sight)
        reads = [
            (number, trees[number][option[:at]], token)
            for number, row in enumerate(rows)
            for option in row.options
            for at, token in enumerate(option)
        ]
        picked = [
            self.network.logits(hidden[part[0], part[1]]).log_softmax(-1).gather(1, part[2, :, None])
            for part in torch.tensor(reads, device=device).T.split(LOGITS, dim=1)
        ]
        logprobs = torch.cat(picked).flatten().tolist()
        require_finite(logprobs)
        values = iter(logprobs)
        self.tally.computed += sum(map(len, trees))
        for row in rows:
            self.tally.asked += sum(self._length(row) + len(start) for start in {each[:-1] for each in row.options})
            lengths = tuple(map(len, row.options))
            yield row, Answer(row.request.id, logprobs=tuple(sum(islice(values, n)) for n in lengths), lengths=lengths)

    def _generated(self, rows: list[_Row]) -> Iterator[tuple[_Row, Answer | None]]:
        device, width = self.network.device, self.sampler.decoding.num_beams
        cache = self._prefill(rows, max(row.slots for row in rows))
        running = {row: Search(self.sampler, row.request.seed, row.limit) for row in rows}
        newest = {row: [(0, row.root)] for row in rows}  # of each beam: its parent, and its last token
        asked = {row: self._length(row) - 1 for row in rows}
        sight = torch.zeros(len(rows), 1, 0, dtype=torch.bool, device=device)
        few, patience = len(rows) // 8 if self.waiting and not rows[0].preempted else 0, PATIENCE
        while running:
            count = width if cache.used else 1  # a row with fewer beams, or a finished one, is filled up
            step = torch.tensor([(newest[row] + [(0, 0)] * count)[:count] for row in rows]).to(device)
            own = torch.eye(count, dtype=torch.bool, device=device).expand(len(rows), -1, -1)
            sight = torch.cat([sight.take_along_dim(step[..., :1], dim=1), own], dim=2)
            places = [at * count + n for at, row in enumerate(rows) for n in range(len(newest[row]))]
            index = torch.tensor(places).to(device)  # before the pass, since a copy waits for the device
            hidden = cache.extend(step[..., 1], sight).flatten(0, 1)[index]
            beams = [beam for search in running.values() for beam in search.beams]
            parts = [
                self.sampler.candidates(self.network.logits(hidden[at : at + LOGITS]), beams[at : at + LOGITS])
                for at in range(0, len(beams), LOGITS)
            ]
            candidates = iter(torch.cat(parts).tolist())
            self.tally.computed += len(beams)
            for row, search in list(running.items()):
                asked[row] += len(search.beams)
                parents = search.advance(list(islice(candidates, len(search.beams))))
                newest[row] = [(parent, beam.tokens[-1]) for parent, beam in zip(parents, search.beams, strict=True)]
                if not parents:
                    self.tally.asked += asked[row]
                    yield row, self.sampler.answer(row.request.id, running.pop(row).reply)

            patience -= len(running) <= few
            room = max(1, self.cached // (cache.context.shape[1] + cache.capacity(width)))
            for row in list(running)[room if patience else 0 :]:
                row.slots, newest[row] = min(max(row.slots, 2 * cache.used), row.limit * width), []
                del running[row]
                yield row, None
            # Dropping rows copies the cache, so it waits until that pays.
            if running and (8 * len(running) <= 7 * len(rows) or len(rows) > room):
                kept = torch.tensor([at for at, row in enumerate(rows) if row in running]).to(device)
                rows, sight = list(running), sight[kept]
                cache.keep(kept)


class _Cache:
    """The keys and values of one batch, as rows × heads × slots × width, and the passes that add to them."""

    def __init__(self, network: Network, lengths: list[int], slots: int) -> None:
        self.network, self.seq2seq, device = network, network.text_config.is_encoder_decoder, network.device
        self.lengths = torch.tensor(lengths, device=device)
        self.context = torch.arange(_aligned(max(lengths)), device=device) < self.lengths[:, None]
        self.depths = self.lengths.new_zeros(len(lengths), 0)  # of each token after the context, in its tree
        self.first = 0 if self.seq2seq else self.context.shape[1]  # a decoder keeps the context before its own tokens
        self.slots = _aligned(slots)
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
        return self.slots if self.used + more <= self.slots else _aligned(self.used + ALIGNMENT * more)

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
            return scaled_dot_product_attention(query, new[0], new[1], is_causal=True, **options)

        self._decode(attend, inputs_embeds=vectors)

    def extend(self, tokens: Tensor, sight: Tensor) -> Tensor:
        """The hidden states of new tokens. Each sees the context, and where `sight` says, the tokens after it."""
        depths = sight.sum(-1) - 1
        self.slots, self.depths = self.capacity(tokens.shape[1]), torch.cat([self.depths, depths], dim=1)
        context = self.context[:, None, None]
        if not self.seq2seq:
            visible = torch.cat([context.expand(-1, -1, tokens.shape[1], -1), sight[:, None]], dim=-1)
            attend = partial(self._attend, self._mask(visible), None)
            return self._decode(attend, input_ids=tokens, position_ids=self.lengths[:, None] + depths)
        # T5 would take its relative positions from the slots, and they must come from the depths.
        lowest = self.network.decoder.block[0].layer[0].SelfAttention
        by_distance = lowest.compute_bias(1, self.used, past_seen_tokens=self.used - 1)[0, :, 0].flip(-1)
        bias = by_distance[:, (depths[..., None] - self.depths[:, None]).clamp(min=0)].transpose(0, 1)
        attend = partial(self._attend, self._mask(sight[:, None], bias), self._mask(context))
        hidden = self._decode(attend, input_ids=tokens, encoder_hidden_states=self.encoded)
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
        return scaled_dot_product_attention(query, past[0], past[1], cross_mask if crossing else mask, **options)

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

    def _decode(self, attend: Callable[..., Tensor], **inputs: Tensor) -> Tensor:
        decoder = self.network.decoder
        usual, decoder.config._attn_implementation = decoder.config._attn_implementation, ATTENTION
        try:
            with sdpa_kernel(KERNELS):
                hidden: Tensor = decoder(**inputs, use_cache=False, attend=attend).last_hidden_state
        finally:
            decoder.config._attn_implementation = usual
        return hidden


def _attention(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, mask: None, *, attend: Any, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    mixed = attend(layer, query, key, value, scale=scaling, enable_gqa=query.shape[1] != key.shape[1])
    return mixed.transpose(1, 2), None


AttentionInterface.register(ATTENTION, _attention)


def _tree(options: Sequence[Tokens]) -> dict[Tokens, int]:
    """Each start of an option that logits are read after, numbered. The empty one is the root."""
    starts = dict.fromkeys(option[:length] for option in options for length in range(len(option)))
    return {start: number for number, start in enumerate(starts)}


def _padded(rows: Sequence[list[int]], device: torch.device) -> Tensor:
    width = max(map(len, rows))
    return torch.tensor([row + [0] * (width - len(row)) for row in rows], device=device)


def _aligned(slots: int) -> int:
    return math.ceil(slots / ALIGNMENT) * ALIGNMENT
