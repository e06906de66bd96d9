"""CLIP, SigLIP and SigLIP 2: an option's score is the similarity of its caption to the image."""

import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL.Image import Image
from torch.nn.functional import logsigmoid, normalize

from harness.errors import InputError, clipped
from harness.items import Request
from harness.model import Answer

from .scorer import Scorer

log = logging.getLogger(__name__)

CAPTIONS_A_PASS = 64

# SigLIP's config keeps CLIP's ids for two tokens that it never reads, and transformers warns of them at every load.
logging.getLogger("transformers.configuration_utils").addFilter(
    lambda record: not re.search(r"[be]os_token_id must be .* got 4940[67]", record.getMessage())
)


class Contrastive(Scorer):
    """CLIP, SigLIP or SigLIP 2. Each option becomes a caption, by `protocol.captions`.

    The options' probabilities are the softmax of their similarities to the image. With several templates, an option's
    embedding is the mean of its captions', as in CLIP's zero-shot classifier. Each image and each distinct caption is
    encoded once. A caption beyond the model's limit (64 tokens for SigLIP, 77 for CLIP) loses its beginning.
    """

    kind = "contrastive"
    loader = transformers.AutoModel

    def read_processor(self, folder: Path, source: Mapping[str, Any]) -> Any:
        # A caption ends with its option, which must outlast a long context.
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, truncation_side="left", **source)
        return super().read_processor(folder, source)

    def load(self) -> None:
        super().load()
        self._scale = self.module.logit_scale.double().exp().item()
        self._bias = self.module.logit_bias.item() if self._is_siglip else 0.0
        self._tokens: dict[str, tuple[int, ...]] = {}  # by caption
        self._embeddings: dict[tuple[int, ...], torch.Tensor] = {}  # by tokens
        self._options: dict[tuple[str, ...], torch.Tensor] = {}  # by the option's captions
        self._cut = 0

    @property
    def _is_siglip(self) -> bool:
        return bool(self.module.config.model_type.startswith("siglip"))

    def usage(self) -> dict[str, Any]:
        counts = {"captions": len(self._embeddings), "captions_cut": self._cut} if hasattr(self, "_cut") else {}
        return super().usage() | counts

    def encode(self, images: Sequence[Image]) -> torch.Tensor:
        inputs = self.processor(images=list(images), return_tensors="pt").to(self.place, self.dtype)
        return normalize(self.module.get_image_features(**inputs).pooler_output.float(), dim=-1)

    def prepare(self, requests: Sequence[Request]) -> None:
        new = dict.fromkeys(
            option for request in requests for option in request.captions if option not in self._options
        )
        for caption in (caption for option in new for caption in option):
            if caption not in self._tokens:
                self._tokens[caption] = self._tokenize(caption)
        texts = {self._tokens[caption] for option in new for caption in option}
        unseen = sorted((tokens for tokens in texts if tokens not in self._embeddings), key=lambda ids: (len(ids), ids))
        for start in range(0, len(unseen), CAPTIONS_A_PASS):
            some = unseen[start : start + CAPTIONS_A_PASS]
            self._embeddings.update(zip(some, self._embed(some), strict=True))
        for option in new:
            embeddings = torch.stack([self._embeddings[self._tokens[caption]] for caption in option])
            self._options[option] = embeddings[0] if len(option) == 1 else normalize(embeddings.mean(0), dim=-1)

    def reply(self, request: Request, row: torch.Tensor) -> Answer:
        self._check_distinct(request)
        logits = torch.stack([self._options[option] for option in request.captions]).double() @ row * self._scale
        # A lone caption has no rival, so it gets the probability that it matches, which ranks images as the logit does.
        logprobs = logits.log_softmax(0) if len(logits) > 1 else logsigmoid(logits + self._bias)
        return Answer(request.id, logprobs=tuple(logprobs.tolist()), lengths=(1,) * len(logits))

    def _tokenize(self, caption: str) -> tuple[int, ...]:
        # SigLIP 2 was trained on lower case, which the tokenizer of its fixed-size checkpoints does not know.
        text = caption.lower() if self._is_siglip else caption
        limit = self.module.config.text_config.max_position_embeddings
        tokens = self.tokenizer(text, verbose=False)["input_ids"]
        if len(tokens) > limit:
            if not self._cut:
                log.warning(f"A caption over the model's {limit} tokens loses its beginning: {clipped(caption, 80)!r}")
            self._cut += 1
            tokens = self.tokenizer(text, truncation=True, max_length=limit)["input_ids"]
        return tuple(tokens)

    def _embed(self, texts: Sequence[tuple[int, ...]]) -> torch.Tensor:
        """SigLIP reads a text off its last place, with the padding in view, so it needs the full length of training.

        CLIP reads it off the end token, which sees nothing after it. So neither takes a mask.
        """
        limit = self.module.config.text_config.max_position_embeddings
        length = limit if self._is_siglip else max(map(len, texts))
        padded = [[*tokens, *[self.tokenizer.pad_token_id] * (length - len(tokens))] for tokens in texts]
        with torch.inference_mode():
            features = self.module.get_text_features(input_ids=torch.tensor(padded, device=self.place)).pooler_output
        if not features.isfinite().all():
            raise InputError("the captions' embeddings are not finite. Set model.dtype=float32.")
        return normalize(features.cpu().float(), dim=-1)

    def _check_distinct(self, request: Request) -> None:
        """A tie would go to the first option, for every image, and look like a model without bias."""
        seen: dict[object, int] = {}
        for place, option in enumerate(request.captions):
            first = seen.setdefault(tuple(self._tokens[caption] for caption in option), place)
            if request.options[first].casefold() != request.options[place].casefold():
                raise InputError(
                    f"{self.checkpoint.name} cannot tell the options {request.options[first]!r} and "
                    f"{request.options[place]!r} of {request.id} apart: their captions have the same tokens. "
                    "Reword them in a language that it knows, and keep {option} near the end of protocol.captions."
                )
