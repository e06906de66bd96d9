"""The tiny checkpoints with heads of 32, the smallest that vLLM's attention takes."""

import functools
import json
import re
from unittest import mock

from safetensors.torch import load_file, save_file

from tests import tiny


@functools.cache
def checkpoint(family):
    def build():
        config, processor = original()
        text = config.text_config
        text.head_dim, text.num_attention_heads, text.num_key_value_heads = 32, 1, 1
        if "qwen" in family:
            text.rope_parameters |= {"mrope_section": [8, 4, 4], "mrope_interleaved": family != "qwen2_5_vl"}
        if family == "gemma3":  # vLLM looks these up
            text.vocab_size += processor.tokenizer.add_tokens(["\n" * count for count in range(1, 5)])
        return config, processor

    original = tiny.BUILDERS[family]
    with mock.patch.dict(tiny.BUILDERS, {family: build}):
        folder = tiny.checkpoint.__wrapped__(family)
    if "qwen" in family:  # vLLM loads one, as the Hub's copies have it
        video = "Qwen2VLVideoProcessor" if family == "qwen2_5_vl" else "Qwen3VLVideoProcessor"
        (folder / "video_preprocessor_config.json").write_text(json.dumps({"video_processor_type": video}))
    if "llava" in family or family == "gemma3":  # vLLM knows only the names that the Hub's copies use
        weights = load_file(folder / "model.safetensors")
        renamed = {re.sub(r"vision_tower\.(?!vision_model)", r"\g<0>vision_model.", k): v for k, v in weights.items()}
        save_file(renamed, folder / "model.safetensors", {"format": "pt"})
    return folder


def model(family, **keys):
    return tiny.model(family, checkpoint=str(checkpoint(family)), **keys)
