"""The plain path: one request at a time, through the checkpoint's own processor, `forward` and `generate`."""

import copy
import math
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from transformers import LogitsProcessorList, StoppingCriteriaList

from harness.items import Request
from harness.model import Answer, Batch, Decoding

from ..network import BLANK, Continuation, Network, Span
from .sampling import Beam, Sampler, Tokens, attempt, scored, tokens_of

PER_TOKEN = ("input_ids", "attention_mask", "token_type_ids", "mm_token_type_ids")


@dataclass
class Tally:
    """Tokens through the language model: what was computed, and what asking each request alone comes to."""

    computed: int = 0
    asked: int = 0
    steps: int = 0  # in which a batch was decoded
    decoded: int = 0  # requests, summed over those steps

    def count_step(self, requests: int) -> None:
        self.steps += 1
        self.decoded += requests


class Plain:
    def __init__(self, network: Network, tally: Tally, *, reuse: bool = False) -> None:
        self.network, self.tally, self.reuse = network, tally, reuse

    def answer(self, batch: Batch, sampler: Sampler) -> Iterator[Answer]:
        image = image_of(batch, self.network)
        caching = ImageCache(self.network).in_use if self.reuse else nullcontext
        for request in batch.requests:
            with caching():
                answer = attempt(request.id, partial(self._answer, request, image, sampler))
            yield answer

    def text(self, request: Request, image: Image.Image | None, decoding: Decoding) -> str:
        return self.network.text(self.network.rewrite(request), decoding, image=image is not None)

    def inputs(self, text: str, image: Image.Image | None) -> dict[str, Any]:
        """The processor's inputs on the device, with places held for a soft prompt."""
        made = self.network.process(text, image)
        inputs = {key: self.network.placed(each) if isinstance(each, Tensor) else each for key, each in made.items()}
        start = self.network.after_bos(inputs["input_ids"][0].tolist())
        return _spliced(inputs, start, start, [min(self.network.stop_ids, default=0)] * self.network.soft_size)

    @torch.inference_mode()
    def logits(self, inputs: dict[str, Any], following: Sequence[int], overlap: int = 0) -> Tensor:
        """The logits after the prompt, and after each of the tokens that follow it."""
        length = inputs["input_ids"].shape[1]
        if self.network.text_config.is_encoder_decoder:
            start = self.network.generator.generation_config.decoder_start_token_id
            inputs = {**inputs, "decoder_input_ids": torch.tensor([[start, *following]], device=self.network.device)}
        else:
            inputs = {**_spliced(inputs, length - overlap, length, following), "logits_to_keep": len(following) + 1}
        with self._soft_prompt(inputs):
            logits: Tensor = self.network.module(**inputs, use_cache=False).logits
        return logits[0, -len(following) - 1 :].float()

    def _answer(self, request: Request, image: Image.Image | None, sampler: Sampler) -> Answer:
        if sampler.decoding.whole_text:
            return self._scored_whole(request.id, self.network.whole_texts(request, sampler.decoding))
        text = self.text(request, image, sampler.decoding)
        inputs = self.inputs(text, image)
        if options := self.network.continuations(text, request.continuations, inputs["input_ids"].shape[1]):
            return self._scored(request.id, inputs, options)
        return sampler.answer(request.id, self._generated(inputs, sampler, request.seed))

    def _scored(self, id: str, inputs: dict[str, Any], options: list[Continuation]) -> Answer:
        length = inputs["input_ids"].shape[1]
        passes: dict[tuple[Tokens, int], Tensor] = {}  # options of one token share theirs
        logprobs = []
        for option in options:
            if (key := (option.tokens[:-1], option.overlap)) not in passes:
                passes[key] = self.logits(inputs, *key).log_softmax(-1)
                self._count(length - option.overlap + len(option.tokens) - 1)
            logprobs += passes[key][list(range(len(option.tokens))), list(option.tokens)].tolist()
        return scored(id, [option.tokens for option in options], logprobs)

    def _scored_whole(self, id: str, texts: list[list[Span]]) -> Answer:
        logprobs = []
        for span in chain.from_iterable(texts):
            context = torch.tensor([span.context], device=self.network.device)
            logits = self.logits({"input_ids": context, "attention_mask": torch.ones_like(context)}, span.tokens[:-1])
            logprobs += logits.log_softmax(-1)[list(range(len(span.tokens))), list(span.tokens)].tolist()
            self._count(len(span.sequence))
        return scored(id, [tokens_of(spans) for spans in texts], logprobs)

    @torch.inference_mode()
    def _generated(self, inputs: dict[str, Any], sampler: Sampler, seed: int) -> Tokens:
        decoding, length = sampler.decoding, inputs["input_ids"].shape[1]
        draws = _Draws(sampler, seed)
        with self._soft_prompt(inputs):
            output = self.network.module.generate(
                **inputs,
                do_sample=False,
                max_new_tokens=self.network.room(length, decoding.max_new_tokens),
                num_beams=decoding.num_beams,
                length_penalty=decoding.length_penalty if decoding.num_beams > 1 else 1.0,
                logits_processor=LogitsProcessorList([draws]),
                stopping_criteria=StoppingCriteriaList([draws.ended]),
            )
        self._count(length + draws.rows - 1)
        return tuple(output[0, draws.start :].tolist())

    def _count(self, tokens: int) -> None:
        self.tally.computed += tokens
        self.tally.asked += tokens

    @contextmanager
    def _soft_prompt(self, inputs: dict[str, Any]) -> Iterator[None]:
        """Write the soft prompt over its places when the model embeds the prompt."""
        if (vectors := self.network.soft_prompt) is None:
            yield
            return
        start = self.network.after_bos(inputs["input_ids"][0].tolist())

        def write(module: Any, arguments: Any, embedded: Tensor) -> None:
            embedded[:, start : start + len(vectors)] = vectors.to(embedded)
            hook.remove()

        with self.network.module.get_input_embeddings().register_forward_hook(write) as hook:
            yield


class _Draws:
    """Leaves `generate` only the tokens that our sampler drew, so that its greedy choice is that draw."""

    def __init__(self, sampler: Sampler, seed: int) -> None:
        self.sampler = sampler
        self.beams: dict[Tokens, Beam] = {(): Beam(seed)}
        self.start = 0  # some models return the prompt before the reply, some a start token
        self.rows = 0

    def __call__(self, ids: Tensor, logits: Tensor) -> Tensor:
        self.start = self.start if self.rows else ids.shape[1]
        rows, beams = [], []
        for row, reply in enumerate(ids[:, self.start :].tolist()):
            if beam := self.beams.pop(tuple(reply), None):  # the others only fill up the search's width
                rows.append(row)
                beams.append(beam)
        self.rows += len(rows)
        scores, self.beams = torch.full_like(logits, -math.inf), {}
        if rows:
            [draws] = self.sampler.draw([beams], self.sampler.candidates(logits[rows], beams))
            for parent, token, score in draws:
                scores[rows[parent], token] = score - beams[parent].score
                if not self.sampler.ended((child := beams[parent].child(token, score)).tokens):
                    self.beams[tuple(child.tokens)] = child
        return scores

    def ended(self, ids: Tensor, scores: Any, **_: Any) -> Tensor:
        return torch.tensor([self.sampler.ended(tuple(row)) for row in ids[:, self.start :].tolist()]).to(ids.device)


def image_of(batch: Batch, network: Network) -> Image.Image | None:
    return batch.picture.pixels if batch.picture else BLANK if network.needs_image else None


def _spliced(inputs: dict[str, Any], start: int, end: int, tokens: Sequence[int]) -> dict[str, Any]:
    """The inputs with text tokens in place of those from start to end."""
    fills = {"input_ids": list(tokens), "attention_mask": [1] * len(tokens)}
    spliced = dict(inputs)
    for key in inputs.keys() & PER_TOKEN:
        fill = inputs[key].new_tensor([fills.get(key, [0] * len(tokens))])
        spliced[key] = torch.cat([inputs[key][:, :start], fill, inputs[key][:, end:]], dim=1)
    return spliced


class ImageCache:
    """The last results of the image processor and of the vision encoder. One is reused only for equal arguments."""

    def __init__(self, network: Network, size: int = 1) -> None:
        self.network = network
        self.last: dict[str, deque[tuple[Any, Any]]] = defaultdict(lambda: deque(maxlen=size))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        network = self.network
        with self._watching(network.processor.image_processor, "preprocess"), self._watching(network.vision, "forward"):
            yield

    @contextmanager
    def _watching(self, owner: Any, method: str) -> Iterator[None]:
        original, patched = getattr(owner, method), method in vars(owner)

        def once(*arguments: Any, **options: Any) -> Any:
            known = [result for given, result in list(self.last[method]) if _equal(given, (arguments, options))]
            if not known:
                known.append(original(*arguments, **options))
                self.last[method].append(((arguments, options), known[0]))
            return copy.copy(known[0])  # callers replace its fields

        setattr(owner, method, once)
        try:
            yield
        finally:
            if patched:
                setattr(owner, method, original)
            else:
                delattr(owner, method)


def _equal(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if isinstance(one, torch.Tensor):
        return one.dtype == other.dtype and torch.equal(one, other)
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_equal(value, other[key]) for key, value in one.items())
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_equal, one, other))
    return one is other or (one == other) is True
