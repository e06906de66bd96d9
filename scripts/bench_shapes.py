"""Models of real shapes with random weights, so that the benchmark needs no download."""

import re
from collections.abc import Iterable
from typing import Any

import torch
import transformers as tf
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, processors

from harness.models.blip2 import Blip2
from harness.models.gemma3 import Gemma3
from harness.models.loading import devices
from harness.models.loading.processors import quickened
from harness.models.pretrained import Pretrained

PIECE = r"\w+|[^\w ]"  # a token for each word and mark: about what the real tokenizers give
GEMMA_TURN = (
    "<bos>user\n{% for part in messages[0].content %}{{ '<start_of_image>' if part.type == 'image' else part.text }}"
    "{% endfor %}\nmodel\n"
)


def _layers(width: int, depth: int, heads: int, inner: int) -> dict[str, Any]:
    return {"hidden_size": width, "num_hidden_layers": depth, "num_attention_heads": heads, "intermediate_size": inner}


def _vicuna(width: int, depth: int, heads: int, inner: int) -> dict[str, Any]:
    return _layers(width, depth, heads, inner) | {"model_type": "llama", "vocab_size": 32064}


def _flan_t5(width: int, depth: int, heads: int, inner: int) -> dict[str, Any]:
    sizes = {"d_model": width, "num_layers": depth, "num_heads": heads, "d_ff": inner, "vocab_size": 32128}
    flan = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "decoder_start_token_id": 0}
    return sizes | flan | {"model_type": "t5"}


NARROW = _layers(32, 1, 4, 32)
SMALL = (_layers(768, 8, 12, 3072), _layers(768, 2, 12, 3072))  # the vision encoder and the Q-Former
VIT_G = (_layers(1408, 39, 16, 6144), _layers(768, 12, 12, 3072))
BLIP2 = {  # those two, and the language model: OPT unless it says otherwise
    "blip2-narrow": (NARROW, NARROW, NARROW | {"model_type": "opt", "vocab_size": 1024, "ffn_dim": 32}),
    "blip2-200m": (*SMALL, _layers(768, 12, 12, 3072)),
    "blip2-opt-2.7b": (*VIT_G, _layers(2560, 32, 32, 10240)),
    "blip2-flan-t5-base": (*SMALL, _flan_t5(768, 12, 12, 2048)),
    "blip2-flan-t5-xl": (*VIT_G, _flan_t5(2048, 24, 32, 5120)),
    "instructblip-200m": (*SMALL, _vicuna(768, 12, 12, 2048)),
    "instructblip-vicuna-7b": (*VIT_G, _vicuna(4096, 32, 32, 11008)),
    "instructblip-flan-t5-base": (*SMALL, _flan_t5(768, 12, 12, 2048)),
    "instructblip-flan-t5-xl": (*VIT_G, _flan_t5(2048, 24, 32, 5120)),
}
GEMMA3 = {
    "gemma3-narrow": (NARROW | {"image_size": 224}, NARROW | {"vocab_size": 1024, "head_dim": 8}),
    "gemma3-4b": (
        _layers(1152, 27, 16, 4304) | {"image_size": 896},
        _layers(2560, 34, 8, 10240) | {"vocab_size": 262208, "head_dim": 256},
    ),
}
SHAPES = (*BLIP2, *GEMMA3)


def random_model(shape: str, prompts: Iterable[str], device: str, dtype: str) -> Pretrained:
    """It all but never draws a stop token, so every reply runs to the limit."""
    words = sorted({piece for prompt in prompts for piece in re.findall(PIECE, prompt)})
    wrapper = (Blip2 if shape in BLIP2 else Gemma3)(f"random/{shape}", device=device, dtype=dtype)
    config, processor = parts_of(shape, words)
    devices.configure()
    torch.manual_seed(0)
    with torch.device(device):
        module = tf.AutoModelForImageTextToText.from_config(config, dtype=wrapper.dtype)
    wide = set(module._keep_in_fp32_modules or ()) if wrapper.dtype == torch.float16 else set()
    for name, weight in module.named_parameters():
        if weight.ndim > 1:  # some start at or near zero, which would hide the image
            # T5 does not scale its attention: its queries' weights do that.
            torch.nn.init.normal_(weight, std=0.02 / 8 if name.endswith("Attention.q.weight") else 0.02)
        if wide & set(name.split(".")):  # as `from_pretrained` leaves them
            weight.data = weight.data.float()
    quickened(processor.image_processor)
    wrapper.network = wrapper.assemble(module, processor)
    return wrapper


def parts_of(shape: str, words: list[str]) -> tuple[Any, Any]:
    """The model's config and its processor."""
    return _blip2(shape, words) if shape in BLIP2 else _gemma3(shape, words)


def _tokenizer(words: list[str], size: int, *controls: str, **named: str) -> Any:
    special = ["<pad>", "<eos>", "<bos>", "<unk>", *controls, *named.values()]
    vocabulary = [*special, *words, *(f"_{number}" for number in range(size - len(special) - len(words)))]
    backend = Tokenizer(models.WordLevel({word: id for id, word in enumerate(vocabulary)}, unk_token="<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Split(Regex(PIECE), "removed", invert=True)
    backend.post_processor = processors.TemplateProcessing(single="<bos> $A", special_tokens=[("<bos>", 2)])
    backend.add_special_tokens(special)
    ends = {"pad_token": "<pad>", "eos_token": "<eos>", "bos_token": "<bos>"}
    return tf.TokenizersBackend(tokenizer_object=backend, extra_special_tokens=named, **ends)


def _blip2(shape: str, words: list[str]) -> tuple[Any, Any]:
    vision, qformer, text = BLIP2[shape]
    if "model_type" not in text:
        text = text | {"model_type": "opt", "vocab_size": 50304, "ffn_dim": text["intermediate_size"]}
    parts = {"vision_config": vision, "qformer_config": qformer, "text_config": text | {"eos_token_id": 1}}
    images = tf.BlipImageProcessorPil(size={"height": 224, "width": 224})
    tokenizer = _tokenizer(words, text["vocab_size"], "<image>")
    if shape.startswith("instructblip"):
        config = tf.InstructBlipConfig(**parts, num_query_tokens=32)
        return config, tf.InstructBlipProcessor(images, tokenizer, _tokenizer(words, config.qformer_config.vocab_size))
    return tf.Blip2Config(**parts, num_query_tokens=32), tf.Blip2Processor(images, tokenizer)


def _gemma3(shape: str, words: list[str]) -> tuple[Any, Any]:
    vision, text = GEMMA3[shape]
    named = {"boi_token": "<start_of_image>", "eoi_token": "<end_of_image>", "image_token": "<image_soft_token>"}
    tokenizer = _tokenizer(words, text["vocab_size"], **named)
    config = tf.Gemma3Config(
        vision_config=vision | {"patch_size": 14, "vision_use_head": False},
        text_config=text | {"num_key_value_heads": 4, "sliding_window": 1024},
        boi_token_index=tokenizer.boi_token_id,
        eoi_token_index=tokenizer.eoi_token_id,
        image_token_index=tokenizer.image_token_id,
    )
    images = tf.Gemma3ImageProcessorPil(size={"height": vision["image_size"], "width": vision["image_size"]})
    return config, tf.Gemma3Processor(images, tokenizer, GEMMA_TURN)
