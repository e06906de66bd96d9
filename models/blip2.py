"""BLIP-2 and InstructBLIP: a Q-Former's summary of the image, then the prompt, with no chat template."""

from collections.abc import Sequence
from typing import Any

from PIL import Image

from harness.errors import InputError
from harness.model import Decoding

from .network import Network, Pixels
from .pretrained import Pretrained


class Blip2(Pretrained):
    def __init__(self, checkpoint: str, *, template: str = "Question: {prompt} Answer:", **keys: Any) -> None:
        super().__init__(checkpoint, **keys)
        if not isinstance(template, str) or "{prompt}" not in template:
            raise InputError(f"model.template={template} leaves out the question. Write {{prompt}} in it, in quotes.")
        self.template = template

    def assemble(self, module: Any, processor: Any) -> Network:
        if not hasattr(module, "qformer"):
            raise InputError(f"{self.checkpoint.name} is neither BLIP-2 nor InstructBLIP. Use model=hf.")
        return Blip2Network(module, processor, self.template)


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
    def obstacle(self) -> str | None:
        instructed = self.module.config.model_type == "instructblip"
        return "its Q-Former reads each prompt" if instructed else super().obstacle

    def process(self, text: str, image: Image.Image | None, **options: Any) -> Any:
        inputs = super().process(text, image, **options)
        longest = self.module.config.qformer_config.max_position_embeddings
        if "qformer_input_ids" in inputs and inputs["qformer_input_ids"].shape[1] > longest:
            raise ValueError(f"the prompt is longer than the {longest} tokens that the Q-Former reads")
        return inputs

    def preprocess(self, image: Image.Image) -> Pixels:
        pixels = self.processor.image_processor(image, return_tensors="pt")["pixel_values"]
        return Pixels({"pixel_values": pixels}, "", self.module.config.num_query_tokens)

    def _ids(self, texts: Sequence[str], placeholder: str | None) -> list[list[int]]:
        config = self.module.config
        image = [] if placeholder is None else [config.image_token_id] * config.num_query_tokens
        return [image + ids for ids in super()._ids(texts, None)]
