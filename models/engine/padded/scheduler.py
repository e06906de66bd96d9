"""Which requests make a batch, and its way from prompts to answers."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import torch
from torch import Tensor

from harness.errors import InputError
from harness.items import Request
from harness.model import Answer, Batch

from ...network import BLANK, Features, Network, Pixels
from ..limits import Limits
from ..plain import Tally, image_of
from ..sampling import Sampler, Search, Tokens, attempt, scored
from ..scheduler import Scheduler, prefetched
from .cache import Cache, aligned

AHEAD = 96  # images that wait ready: about one batch
HEADROOM = 32  # reply tokens that a batch is sized for at first. Most replies are far shorter than their limit
PATIENCE = 16  # steps that a nearly finished batch goes on for, before its long replies wait for a batch of their own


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


class Padded(Scheduler):
    def __init__(self, network: Network, sampler: Sampler, limits: Limits, tally: Tally, *, retry: bool = True) -> None:
        super().__init__(network, sampler, limits, tally, retry=retry)
        self.waiting: deque[_Row] = deque()
        self.preempted: deque[_Row] = deque()  # they start again: a request's draws depend on its seed alone

    def answer(self, batches: Iterable[Batch]) -> Iterator[Answer]:
        ahead = min(self.limits.images, AHEAD)
        for rows, failed in prefetched(self._prepare, batches, ahead, self.network.device):
            yield from failed
            self.waiting += rows
            for queue in (self.waiting, self.preempted):
                while self._fitting(queue) < len(queue):
                    yield from self._step(queue)
        while queue := self.waiting or self.preempted:
            yield from self._step(queue)

    def _prepare(self, batch: Batch) -> tuple[list[_Row], list[Answer]]:
        image = attempt("", lambda: _Image(self.network.preprocess(image_of(batch, self.network) or BLANK)))
        if isinstance(image, Answer):
            return [], [replace(image, id=request.id) for request in batch.requests]
        rows = [attempt(request.id, partial(self._row, request, image)) for request in batch.requests]
        return [row for row in rows if isinstance(row, _Row)], [row for row in rows if isinstance(row, Answer)]

    def _row(self, request: Request, image: _Image) -> _Row:
        network, decoding = self.network, self.sampler.decoding
        text = network.text(network.rewrite(request), decoding, image=True)
        instruction, [prompt] = network.instruction(text), network.tokenize([text], image.content.placeholder)
        continuations = network.continuations(text, request.continuations, len(prompt))
        if options := [option.tokens for option in continuations]:
            limit, slots = max(map(len, options)), len(_tree(options))
            prompt = prompt[: len(prompt) - continuations[0].overlap]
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
            context, slots = max(context, aligned(len(row.context))), max(slots, aligned(row.slots))
            full = count >= self.limits.sequences or len(images) > self.limits.images
            if count and (full or (count + 1) * (context + slots) > self.limits.cached):
                return count
        return len(queue)

    def _step(self, queue: deque[_Row]) -> Iterator[Answer]:
        """Run one batch. After a failure its open rows wait for a smaller one, until the row that fails is alone."""
        rows = [queue.popleft() for _ in range(self._fitting(queue))]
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
            if not self.retry:
                raise
            if len(rows) == 1:
                yield Answer.failed(rows[0].request.id, cause)
            else:
                queue.extendleft(reversed(left))
                self.back_off(cause)
        else:
            self.finish(images=len({row.image for row in rows}))

    @torch.inference_mode()
    def _run(self, rows: list[_Row]) -> Iterator[tuple[_Row, Answer | None]]:
        """Each row with its answer, or with None if it is preempted."""
        unseen = {row.image: row.image.content for row in rows if isinstance(row.image.content, Pixels)}
        for start in range(0, len(unseen), self.limits.encoded):
            some = dict(islice(unseen.items(), start, start + self.limits.encoded))
            for image, features in zip(some, self.network.encode(list(some.values())), strict=True):
                # A copy, or one long reply would keep the features of all its neighbours.
                image.content = Features(features.vectors.clone(), features.placeholder)
        rows = sorted(rows, key=lambda row: -len(row.context))  # so that a pass of the prefill has little padding
        if scoring := [row for row in rows if row.options]:
            yield from self._scored(scoring)
        if generating := [row for row in rows if not row.options]:
            yield from self._generated(generating)

    def _prefill(self, rows: list[_Row], slots: int) -> Cache:
        network, start = self.network, 0
        cache = Cache(network, [len(row.context) for row in rows], slots)
        while start < len(rows):
            part = slice(start, start + max(1, self.limits.prefilled // len(rows[start].context)))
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
        ancestors = torch.eye(width, dtype=torch.bool, device=device).repeat(len(rows), 1, 1)
        for _ in range(max(len(node) for tree in trees for node in tree)):  # a node sees what its parent sees
            ancestors |= ancestors.take_along_dim(parents[..., None], dim=1)
        hidden = self._prefill(rows, width).extend(_padded(tokens, device), ancestors)
        reads = [
            (number, trees[number][option[:at]], token)
            for number, row in enumerate(rows)
            for option in row.options
            for at, token in enumerate(option)
        ]
        picked = [
            self.network.logits(hidden[part[0], part[1]]).log_softmax(-1).gather(1, part[2, :, None])
            for part in torch.tensor(reads, device=device).T.split(self.limits.logits, dim=1)
        ]
        logprobs = iter(torch.cat(picked).flatten().tolist())
        self.tally.computed += sum(map(len, trees))
        for row in rows:
            self.tally.asked += sum(self._length(row) + len(start) for start in {each[:-1] for each in row.options})
            yield row, scored(row.request.id, row.options, logprobs)

    def _generated(self, rows: list[_Row]) -> Iterator[tuple[_Row, Answer | None]]:
        device, width, most = self.network.device, self.sampler.decoding.num_beams, self.limits.logits
        cache = self._prefill(rows, max(row.slots for row in rows))
        running = {row: Search(self.sampler, row.request.seed, row.limit) for row in rows}
        newest = {row: [(0, row.root)] for row in rows}  # of each beam: its parent, and its last token
        asked = {row: self._length(row) - 1 for row in rows}
        ancestors = torch.zeros(len(rows), 1, 0, dtype=torch.bool, device=device)
        few, patience = len(rows) // 8 if self.waiting and not rows[0].preempted else 0, PATIENCE
        while running:
            count = width if cache.used else 1  # a row with fewer beams, or a finished one, is filled up
            step = torch.tensor([(newest[row] + [(0, 0)] * count)[:count] for row in rows]).to(device)
            itself = torch.eye(count, dtype=torch.bool, device=device).expand(len(rows), -1, -1)
            ancestors = torch.cat([ancestors.take_along_dim(step[..., :1], dim=1), itself], dim=2)
            places = [at * count + n for at, row in enumerate(rows) for n in range(len(newest[row]))]
            index = torch.tensor(places).to(device)  # before the pass, since a copy waits for the device
            hidden = cache.extend(step[..., 1], ancestors).flatten(0, 1)[index]
            beams = [beam for search in running.values() for beam in search.beams]
            parts = [
                self.sampler.candidates(self.network.logits(hidden[at : at + most]), beams[at : at + most])
                for at in range(0, len(beams), most)
            ]
            draws = self.sampler.draw([search.beams for search in running.values()], torch.cat(parts))
            self.tally.computed += len(beams)
            self.tally.count_step(len(running))
            for (row, search), drawn in zip(list(running.items()), draws, strict=True):
                asked[row] += len(search.beams)
                parents = search.advance(drawn)
                newest[row] = [(parent, beam.tokens[-1]) for parent, beam in zip(parents, search.beams, strict=True)]
                if not parents:
                    self.tally.asked += asked[row]
                    yield row, self.sampler.answer(row.request.id, running.pop(row).reply)

            patience -= len(running) <= few
            room = max(1, self.limits.cached // (cache.context.shape[1] + cache.capacity(width)))
            for row in list(running)[room if patience else 0 :]:
                row.slots, newest[row] = min(max(row.slots, 2 * cache.used), row.limit * width), []
                del running[row]
                yield row, None
            # Dropping rows copies the cache, so it waits until that pays.
            if running and (8 * len(running) <= 7 * len(rows) or len(rows) > room):
                kept = torch.tensor([at for at, row in enumerate(rows) if row in running]).to(device)
                rows, ancestors = list(running), ancestors[kept]
                cache.keep(kept)


def _tree(options: Sequence[Tokens]) -> dict[Tokens, int]:
    """Each start of an option that logits are read after, numbered. The empty one is the root."""
    starts = dict.fromkeys(option[:length] for option in options for length in range(len(option)))
    return {start: number for number, start in enumerate(starts)}


def _padded(rows: Sequence[list[int]], device: torch.device) -> Tensor:
    width = max(map(len, rows))
    return torch.tensor([row + [0] * (width - len(row)) for row in rows], device=device)
