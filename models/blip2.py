"""BLIP-2 and InstructBLIP: a Q-Former's summary of the image, then the prompt, with no chat template."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from harness.errors import InputError
from harness.model import Decoding

from .network import Features, Network, Pixels
from .pretrained import Pretrained


class Blip2(Pretrained):
    """BLIP-2 and InstructBLIP have no chat template.

    They have no system turn either, so `protocol.system` is put before the prompt. Where a request has no image, they
    get a white one.
    """

    def __init__(self, checkpoint: str, *, template: str = "Question: {prompt} Answer:", **keys: Any) -> None:
        """Args:
        template: The text around `{prompt}`.
        """
        super().__init__(checkpoint, **keys)
        if not isinstance(template, str) or "{prompt}" not in template:
            raise InputError(f"model.template={template} leaves out the question. Write {{prompt}} in it, in quotes.")
        self.template = template

    def assemble(self, module: Any, processor: Any) -> Network:
        if not hasattr(module, "qformer"):
            raise InputError(f"{self.checkpoint.name} is neither BLIP-2 nor InstructBLIP. Use model=hf.")
        kind = InstructBlipNetwork if module.config.model_type == "instructblip" else Blip2Network
        return kind(module, processor, self.template)


class Blip2Network(Network):
    needs_image = True

    def __init__(self, module: Any, processor: Any, template: str) -> None:
        super().__init__(module, processor)
        self.template = template
        # Older copies lack these two, and the model would then answer without the image.
        processor.num_query_tokens = module.config.num_query_tokens
        module.config.image_token_index = self.tokenizer.convert_tokens_to_ids(str(processor.image_token))
        if module.config.image_token_index >= module.get_input_embeddings().num_embeddings:
            raise InputError(  # a GPU would only say that an assertion failed
                "this copy of the checkpoint is too old: it has no embedding for the image's token. Fetch it again."
            )

    def wrap(self, prompt: str, decoding: Decoding, *, image: bool) -> str:
        return self.template.replace("{prompt}", f"{decoding.system} {prompt}" if decoding.system else prompt)

    @property
    def generator(self) -> Any:
        return self.module.language_model

    @property
    def decoder(self) -> Any:
        return self.generator.get_decoder() if self.text_config.is_encoder_decoder else super().decoder

    @property
    def paddable(self) -> bool:
        return bool(self.obstacle) and self.text_config.model_type in ("t5", "llama")

    def logits(self, hidden: Tensor) -> Tensor:
        scaled = getattr(self.text_config, "scale_decoder_outputs", False)  # the first T5 is, and Flan-T5 is not
        return super().logits(hidden * hidden.shape[-1] ** -0.5 if scaled else hidden)

    def preprocess(self, image: Image.Image) -> Pixels:
        pixels = self.processor.image_processor(image, return_tensors="pt")["pixel_values"]
        return Pixels({"pixel_values": pixels}, "", self.module.config.num_query_tokens)

    def _ids(self, texts: Sequence[str], placeholder: str | None) -> list[list[int]]:
        config = self.module.config
        image = [] if placeholder is None else [config.image_token_id] * config.num_query_tokens
        return [image + ids for ids in super()._ids(texts, None)]


class InstructBlipNetwork(Blip2Network):
    """Its Q-Former reads the prompt too, so an image's features are those of the vision encoder."""

    @property
    def obstacle(self) -> str | None:
        return "its Q-Former reads each prompt"

    def process(self, text: str, image: Image.Image | None, **options: Any) -> Any:
        self.instruction(text)  # refuses one that is too long
        return super().process(text, image, **options)

    def instruction(self, text: str) -> list[int]:
        ids = self.processor.qformer_tokenizer(text, add_special_tokens=self._needs_bos(text))["input_ids"]
        if len(ids) > (longest := self.module.config.qformer_config.max_position_embeddings):
            raise ValueError(f"the prompt is longer than the {longest} tokens that the Q-Former reads")
        return list(ids)

    def encode(self, images: Sequence[Pixels]) -> list[Features]:
        pixels = self.placed(torch.cat([image.tensors["pixel_values"] for image in images]))
        return [Features(states, "") for states in self.module.vision_model(pixel_values=pixels).last_hidden_state]

    def summarise(self, images: Sequence[Features], instructions: Sequence[list[int]]) -> Tensor:
        queries, width = self.module.query_tokens.expand(len(images), -1, -1), max(map(len, instructions))
        ids = torch.tensor([each + [0] * (width - len(each)) for each in instructions], device=self.device)
        ends = torch.tensor([queries.shape[1] + len(each) for each in instructions], device=self.device)
        output = self.module.qformer(
            input_ids=ids,
            attention_mask=(torch.arange(queries.shape[1] + width, device=self.device) < ends[:, None]).long(),
            query_embeds=queries,
            encoder_hidden_states=super().summarise(images, instructions),
        )
        vectors: Tensor = self.module.language_projection(output.last_hidden_state[:, : queries.shape[1]])
        return vectors.to(self.dtype)
