"""What every family of model must offer, with the way that most of them do it."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import count, groupby
from typing import Any, ClassVar

import torch
from PIL import Image
from torch import Tensor, nn
from transformers import GenerationConfig

from harness.errors import InputError
from harness.items import Request
from harness.model import BaseModel, Decoding

from .inputs import Continuation, Embedded, Features, Pixels, Span, shared
from .thinking import PROMPT, Detokenizer, ends_in_thinking

END_OF_TEXT = "<|endoftext|>"


class Network(ABC):
    takes_images: ClassVar[bool] = True
    needs_image: ClassVar[bool] = False
    image_tokens_see_each_other = False
    kernels: ClassVar[Mapping[str, Callable[[Any, Tensor], Tensor]]] = {}  # faster forwards, by a layer's class name

    def __init__(self, module: Any, processor: Any) -> None:
        self.module, self.processor = module.eval(), processor
        self.tokenizer = processor.tokenizer if self.takes_images else processor
        self.device: torch.device = module.device
        self.dtype: torch.dtype = module.get_input_embeddings().weight.dtype
        self.text_config = module.config.text_config if hasattr(module.config, "text_config") else module.config
        # What an adapter may set, besides changing weights.
        self.soft_prompt: Tensor | None = None  # vectors that follow the BOS token
        self.rewrite: Callable[[Request], str] = lambda request: request.prompt

        self.defaults: GenerationConfig = module.generation_config
        sources = (self.defaults, self.generator.generation_config, self.text_config, self.tokenizer)

        def first(name: str) -> Any:
            return next((ids for each in sources if (ids := getattr(each, name, None)) is not None), None)

        stops = first("eos_token_id")
        self.stop_ids: frozenset[int] = frozenset([stops] if isinstance(stops, int) else stops or ())
        # Whatever else the checkpoint asks of `generate` would reach the plain path alone, and override the protocol.
        self.generator.generation_config = GenerationConfig(
            eos_token_id=sorted(self.stop_ids) or None,
            pad_token_id=min(self.stop_ids, default=0),
            decoder_start_token_id=first("decoder_start_token_id"),
        )
        self.detokenize = Detokenizer(self.tokenizer)
        controls = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        self._controls = re.compile("|".join(re.escape(token) for token in controls if len(token) > 1) or "(?!)")

    @abstractmethod
    def wrap(self, prompt: str, decoding: Decoding, *, image: bool) -> str:
        """The prompt inside the model's own template."""

    def text(self, prompt: str, decoding: Decoding, *, image: bool) -> str:
        """All that the model reads."""
        return self.wrap(self._escaped(prompt), decoding, image=image)

    def opens_thinking(self, decoding: Decoding) -> bool:
        return ends_in_thinking(self.wrap(PROMPT, decoding, image=True))

    def check_scoring(self, decoding: Decoding) -> None:
        if decoding.whole_text:
            if self.needs_image or self.text_config.is_encoder_decoder or self.soft_size:
                raise InputError(
                    "this model cannot score a whole text, because it reads none without an image or a soft prompt "
                    "before it. Use a causal language model, such as model=gpt2, or a chat model."
                )
        elif self.opens_thinking(decoding):
            raise self.thinking_error("this model's template opens a thinking block")

    def thinking_error(self, cause: str) -> InputError:
        return InputError(
            f"{cause}, so the options would be scored in place of its thinking, not as its answer. "
            f"{self.thinking_remedy()} Or choose a protocol that generates, with room to think: "
            "protocol=greedy protocol.max_new_tokens=2048."
        )

    def thinking_remedy(self) -> str:
        return "The template has no switch for thinking, so use the model's instruct checkpoint."

    @property
    def generator(self) -> Any:
        """The module whose `generate` does the decoding."""
        return self.module

    @property
    def vision(self) -> Any:
        encoder = self.module.get_encoder(modality="image")
        if encoder in (self.module, self.module.base_model):
            raise NotImplementedError("its vision encoder is not a module of its own")
        return encoder

    @property
    def decoder(self) -> Any:
        """The language model without its head."""
        return self.module.get_decoder().base_model

    @property
    def blocks(self) -> nn.ModuleList:
        depth = self.text_config.num_hidden_layers
        return next(each for each in self.decoder.modules() if isinstance(each, nn.ModuleList) and len(each) == depth)

    @property
    def obstacle(self) -> str | None:
        """Why prompts cannot be given to the language model as embeddings alone, if they cannot."""
        if self.text_config.is_encoder_decoder:
            return "it is an encoder-decoder model"
        if hasattr(self.module.base_model, "get_rope_index"):
            return "its positions have three dimensions"
        return None

    @property
    def paddable(self) -> bool:
        """Whether the padded path covers it. That path is for some of the models that have an obstacle."""
        return False

    def process(self, text: str, image: Image.Image | None, **options: Any) -> Any:
        """The processor's own inputs for a wrapped prompt."""
        options = {"add_special_tokens": self._needs_bos(text), "padding": False, **options}
        if image is not None and (chosen := getattr(self.processor, "image_options", None)):
            options["images_kwargs"] = dict(chosen)
        return self.processor(images=None if image is None else [image], text=[text], return_tensors="pt", **options)

    def preprocess(self, image: Image.Image) -> Pixels:
        inputs = self.process(str(self.processor.image_token), image, return_text_replacement_offsets=True)
        wanted = inspect.signature(self.module.base_model.get_image_features).parameters
        size = int((inputs["input_ids"] == self.module.config.image_token_id).sum())
        [[offsets]] = inputs["text_replacement_offsets"]
        return Pixels({key: inputs[key] for key in wanted if key in inputs}, offsets["replacement"], size)

    def encode(self, images: Sequence[Pixels]) -> list[Features]:
        """Run the vision encoder, on neighbours of one shape together."""
        encoded: list[Features] = []
        for _, neighbours in groupby(images, lambda image: [tensor.shape for tensor in image.tensors.values()]):
            alike = list(neighbours)
            stacked = {key: torch.cat([image.tensors[key] for image in alike]) for key in alike[0].tensors}
            inputs = {key: self.placed(tensor) for key, tensor in stacked.items()}
            pieces = self.module.base_model.get_image_features(**inputs, return_dict=True).pooler_output
            vectors = torch.cat([piece.flatten(0, -2) for piece in pieces]).to(self.dtype)
            parts = vectors.split([image.size for image in alike])
            encoded += [Features(part, image.placeholder) for part, image in zip(parts, alike, strict=True)]
        return encoded

    def instruction(self, text: str) -> list[int]:
        """The ids of a wrapped prompt for `summarise`, in a model whose view of an image depends on the prompt."""
        return []

    def summarise(self, images: Sequence[Features], instructions: Sequence[list[int]]) -> Tensor:
        """Requests × tokens × width: what stands for the image in each prompt."""
        return torch.stack([image.vectors for image in images])

    def tokenize(self, texts: Sequence[str], placeholder: str | None) -> list[list[int]]:
        """The ids of wrapped prompts. A negative one, ~n, is the nth vector of the soft prompt and then the image."""
        prompts = []
        for ids in self._ids(texts, placeholder):
            if placeholder is not None:
                image_id, row = self.module.config.image_token_id, count(self.soft_size)
                ids = [~next(row) if token == image_id else token for token in ids]
            start = self.after_bos(ids)
            prompts.append([*ids[:start], *(~row for row in range(self.soft_size)), *ids[start:]])
        return prompts

    def lookup(self, ids: Sequence[int], image: Features | None) -> Tensor:
        """The vectors for ids from `tokenize`."""
        index = torch.tensor(ids, device=self.device)
        words: Tensor = self.module.get_input_embeddings()(index.clamp(min=0))
        given = [part.to(words) for part in (self.soft_prompt, image.vectors if image else None) if part is not None]
        return torch.where(index[:, None] < 0, torch.cat(given)[(~index).clamp(min=0)], words) if given else words

    def embed(self, prompt: str, image: Features | None, decoding: Decoding) -> Embedded:
        text = self.text(prompt, decoding, image=image is not None)
        [ids] = self.tokenize([text], image.placeholder if image else None)
        return Embedded(self.lookup(ids, image), torch.tensor(ids, device=self.device) < -self.soft_size)

    def last_logits(self, prompts: Sequence[Embedded]) -> Tensor:
        """The float32 logits that follow each prompt, with gradients."""
        if self.obstacle:
            raise InputError(f"this model cannot be trained here: {self.obstacle}. Use smolvlm, gemma3 or blip2.")
        ends = [len(prompt.vectors) - 1 for prompt in prompts]
        # Padding stands on the right, where no real token can see it.
        batch = Embedded(
            nn.utils.rnn.pad_sequence([prompt.vectors for prompt in prompts], batch_first=True),
            nn.utils.rnn.pad_sequence([prompt.is_image for prompt in prompts], batch_first=True),
        )
        return self.logits(self.hidden_states(batch)[list(range(len(prompts))), ends])

    def hidden_states(self, batch: Embedded) -> Tensor:
        hidden: Tensor = self.decoder(inputs_embeds=batch.vectors, use_cache=False).last_hidden_state
        return hidden

    def logits(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.module.get_output_embeddings()(hidden)
        return logits.float()

    def continuations(self, text: str, options: Sequence[str], length: int = 0) -> list[Continuation]:
        """The tokens of each option, as the tokenizer cuts them after this wrapped prompt of `length` tokens."""
        if not options:
            return []
        context = "" if self.text_config.is_encoder_decoder else text
        space = " " if context[-1:].strip() else ""
        texts = [context, *(context + space + option for option in options)]
        alone, *joined = self.tokenizer(texts, add_special_tokens=False)["input_ids"]
        kept = min(shared(alone, ids) for ids in joined)  # the same for all, or their sums would not compare
        continuations = [Continuation(tuple(ids[kept:]), len(alone) - kept) for ids in joined]
        if not all(continuation.tokens for continuation in continuations):
            raise ValueError(f"one of the options {list(options)} has no tokens to score")
        self.room(length, 0, least=max(len(continuation.tokens) for continuation in continuations))
        return continuations

    @cached_property
    def text_start(self) -> tuple[tuple[int, ...], bool]:
        """The tokens after which a text starts, and whether the tokenizer puts them before every text by itself."""
        bare, full = (self.tokenizer("a", add_special_tokens=special)["input_ids"] for special in (False, True))
        if added := full[: full.index(bare[0])]:
            return tuple(added), True
        # This one parts the texts of pretraining, even where chat tuning has named others as BOS and EOS.
        separator = self.tokenizer.get_added_vocab().get(END_OF_TEXT)
        for token in (separator, self.tokenizer.bos_token_id, self.tokenizer.eos_token_id):
            if token is not None:
                return (token,), False
        raise InputError("this model's tokenizer has no token that starts or ends a text. Choose another model.")

    def whole_texts(self, request: Request, decoding: Decoding) -> list[list[Span]]:
        """For each option, the spans that make up the text of the prompt and that option."""
        (start, always), prompt = self.text_start, self.rewrite(request)
        texts = [self._escaped(f"{prompt} {option}" if prompt else option) for option in request.continuations]
        spans = []
        for ids in map(tuple, self.tokenizer(texts, add_special_tokens=False)["input_ids"]):
            if not ids:
                raise ValueError("one of the options has no tokens to score")
            self.room(len(start) + len(ids) - 1, 0, least=0)
            # A model that has never seen a text without its BOS token would give noise for one.
            if decoding.text_start == "first_token" and not always and len(ids) > 1:
                spans.append([Span(start, ids[:1]), Span(ids[:1], ids[1:])])
            else:
                spans.append([Span(start, ids)])
        return spans

    def room(self, length: int, wanted: int, least: int = 1) -> int:
        """How many of the wanted tokens fit after a prompt. Past its positions a model crashes, or talks nonsense."""
        context: int | None = getattr(self.text_config, "max_position_embeddings", None)
        if context and length + least > context:
            raise ValueError(f"the prompt takes {length:,} tokens and leaves no room in the model's {context:,}")
        return min(wanted, context - length) if context else wanted

    @property
    def soft_size(self) -> int:
        return 0 if self.soft_prompt is None else len(self.soft_prompt)

    def after_bos(self, ids: list[int]) -> int:
        bos = self.tokenizer.bos_token_id
        return ids.index(bos) + 1 if bos in ids else 0

    def placed(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self.dtype if tensor.is_floating_point() else None)

    def _escaped(self, prompt: str) -> str:
        """A zero-width space keeps "<image>" or "</s>" in a prompt from acting as one."""
        return self._controls.sub(lambda token: f"{token[0][0]}\u200b{token[0][1:]}", prompt)

    def _needs_bos(self, text: str) -> bool:
        """Some templates write the BOS token themselves, and the tokenizer must not add a second."""
        return not (self.tokenizer.bos_token and text.startswith(self.tokenizer.bos_token))

    def _ids(self, texts: Sequence[str], placeholder: str | None) -> list[list[int]]:
        """What the processor would give, without preprocessing the image again for each text."""
        if placeholder is not None:
            texts = [text.replace(self.processor.image_token, placeholder) for text in texts]
        return list(self.tokenizer(list(texts), add_special_tokens=self._needs_bos(texts[0]))["input_ids"])


class LocalModel(BaseModel):
    """A model whose network is in this process, where training can reach it."""

    network: Network  # after `load`
