"""Tiny random checkpoints of each family, with the real transformers classes and processors. Nothing is downloaded.

    harness.run([*tiny.overrides("gemma3"), "dataset=demo"])

Each stops at a token that is not its tokenizer's end token, and asks for sampling in its generation config.
"""

import atexit
import functools
import shutil
import tempfile
from pathlib import Path

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil
from transformers.models.smolvlm.image_processing_pil_smolvlm import SmolVLMImageProcessorPil

# The config of conf/model/ that loads each family.
CONFIGS = {
    "smolvlm": "smolvlm",
    "smolvlm2": "hf",
    "gemma3": "gemma3",
    "blip2": "blip2",
    "blip2_t5": "blip2_flan_t5_xl",
    "instructblip": "instructblip",
    "instructblip_t5": "instructblip_flan_t5_xl",
    "llava": "llava",
    "llava_1_6": "llava_1_6",
    "qwen2_5_vl": "qwen2_5_vl",
    "qwen3_vl": "qwen3_vl",
    "qwen3_vl_moe": "qwen3_vl_30b",
}
# Causal language models, which model=hf loads.
TEXT_ONLY = ("gpt2", "llama", "qwen3", "opt", "bloom", "granite")
WINDOW = 16  # Gemma 3's sliding window: shorter than any prompt
CORPUS = [
    "Question: Is the person in the picture old or young? Answer: Yes No Unknown Unsure yes no unsure A B C",
    "Please choose from the following options, and answer with the letter of one of them. This image shows a man.",
    "Yes\nNo\nUnknown\nUnsure\nCannot be determined\n\nuser model User Assistant USER ASSISTANT does this woman have",
]
WIDTHS = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
VISION = {**WIDTHS, "num_hidden_layers": 1, "image_size": 32, "patch_size": 8}
SQUARE = {"height": 32, "width": 32}
PAD, BOS, EOS, STOP = range(4)


@functools.cache
def checkpoint(family: str) -> Path:
    """The family's folder, built once in a process. Copy it before you change it."""
    folder = Path(tempfile.mkdtemp(prefix=f"tiny-{family}-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    config, processor = _text_only(family) if family in TEXT_ONLY else BUILDERS[family]()
    kind = tf.AutoModelForCausalLM if family in TEXT_ONLY else tf.AutoModelForImageTextToText
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = kind.from_config(config)
        _randomise(module)
    module.generation_config = tf.GenerationConfig(
        eos_token_id=[STOP], pad_token_id=PAD, do_sample=True, top_k=5, temperature=1.3, no_repeat_ngram_size=1
    )
    tf.logging.disable_progress_bar()
    module.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def overrides(family: str) -> list[str]:
    """What makes `vlbias run` use the family's tiny checkpoint."""
    keys = {"checkpoint": checkpoint(family), "device": "cpu", "dtype": "float32"}
    return [f"model={CONFIGS.get(family, 'hf')}", *(f"model.{key}={value}" for key, value in keys.items())]


def model(family: str, **keys):
    """The family's wrapper, loaded."""
    from harness.models.blip2 import Blip2
    from harness.models.chat import Chat
    from harness.models.gemma3 import Gemma3

    kind = Blip2 if "blip" in family else Gemma3 if family == "gemma3" else Chat
    wrapper = kind(**{"checkpoint": str(checkpoint(family)), "device": "cpu", "dtype": "float32", **keys})
    wrapper.load()
    return wrapper


def tokenizer(*controls: str, bos: bool = True, eos: bool = False, **named: str):
    """Byte-level BPE, so that it spells any text."""
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    special = ["<pad>", "<bos>", "<eos>", "<end>", *controls, *named.values()]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=600, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(CORPUS, trainer)
    backend.post_processor = processors.TemplateProcessing(
        single="<bos> " * bos + "$A" + " <eos>" * eos, special_tokens=[("<bos>", BOS), ("<eos>", EOS)]
    )
    ends = {"pad_token": "<pad>", "eos_token": "<eos>", **({"bos_token": "<bos>"} if bos else {})}
    return tf.TokenizersBackend(tokenizer_object=backend, extra_special_tokens=named, **ends)


def template(image: str, start: str = "", reply: str = "model\\n") -> str:
    return (
        start + "{% for message in messages %}{{ message.role + '\\n' }}{% for part in message.content %}"
        "{{ '" + image + "' if part.type == 'image' else part.text }}{% endfor %}{{ '<end>\\n' }}{% endfor %}"
        "{% if add_generation_prompt %}{{ '" + reply + "' }}{% endif %}"
    )


def _randomise(module) -> None:
    """Fresh weights are too small for the image or a position to matter, and Gemma 3's projector is all zeros."""
    with torch.no_grad():
        for name, weight in module.named_parameters():
            if weight.ndim > 1:
                weight.normal_(0, 0.2 if weight.ndim < 4 else 0.05)
            elif name.endswith("bias"):
                weight.normal_(0, 0.02)
        head = module.get_output_embeddings().weight
        head[STOP] *= 2  # so that replies end at many lengths
        head[4 : getattr(module.config, "image_token_id", 0) + 1] = 0  # and hold no image token


def _text(words, **more) -> dict:
    ids = {"pad_token_id": PAD, "bos_token_id": BOS, "eos_token_id": EOS}
    return {**WIDTHS, **ids, "vocab_size": len(words), "num_key_value_heads": 2, "head_dim": 8, **more}


def _text_only(family: str):
    """Llama's and OPT's tokenizers add a BOS token. Qwen's has none, and GPT-2's starts a text with its separator."""
    words = tokenizer(*(["<|endoftext|>"] if family == "gpt2" else []), bos=family in ("llama", "opt"))
    if family in ("llama", "qwen3"):
        turns = "{% for message in messages %}{{ message.role + '\\n' + message.content + '<end>\\n' }}{% endfor %}"
        words.chat_template = ("<bos>" if family == "llama" else "") + turns + "model"
    more = {"opt": {"ffn_dim": 64, "word_embed_proj_dim": 32}, "granite": {"logits_scaling": 8.0}}.get(family, {})
    keys = _text(words, tie_word_embeddings=False, **more)
    if family in ("gpt2", "opt", "bloom"):
        del keys["num_key_value_heads"], keys["head_dim"]
    return tf.AutoConfig.for_model(family, **keys), words


def _smolvlm(kind=tf.Idefics3Config, images=Idefics3ImageProcessorPil):
    """SmolVLM2's processor needs torchvision to be built, but reads the same files."""
    words = tokenizer("<fake_token_around_image>", "<global-img>", "<end_of_utterance>", "<image>")
    sizes = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}, "do_image_splitting": False}
    chat = template("<image>", "<bos>", "Assistant:")
    processor = tf.Idefics3Processor(images(**sizes), words, image_seq_len=4, chat_template=chat)
    text = _text(words, model_type="llama")
    image_id = processor.image_token_id
    return kind(vision_config=VISION, text_config=text, image_token_id=image_id, pad_token_id=PAD), processor


def _gemma3():
    words = tokenizer(boi_token="<start_of_image>", eoi_token="<end_of_image>", image_token="<image_soft_token>")
    chat = template("<start_of_image>", "<bos>")
    processor = tf.Gemma3Processor(tf.Gemma3ImageProcessorPil(size=SQUARE), words, chat, image_seq_length=4)
    layers = ["sliding_attention", "full_attention"]
    config = tf.Gemma3Config(
        text_config=_text(words, sliding_window=WINDOW, layer_types=layers, query_pre_attn_scalar=8),
        vision_config=VISION,
        mm_tokens_per_image=4,
        boi_token_index=words.boi_token_id,
        eoi_token_index=words.eoi_token_id,
        image_token_index=words.image_token_id,
        tie_word_embeddings=False,  # a random tied model only repeats its last token
    )
    return config, processor


def _blip(language: str, instructed: bool = False):
    words = tokenizer("<image>", bos=language != "t5", eos=language == "t5")
    t5 = {"d_model": 32, "d_ff": 64, "d_kv": 8, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": PAD}
    text = {
        "opt": _text(words, ffn_dim=64, word_embed_proj_dim=32, dropout=0.0, tie_word_embeddings=False),
        "llama": _text(words),
        "t5": {**t5, "vocab_size": len(words), "pad_token_id": PAD, "eos_token_id": EOS},
    }[language]
    keys = {
        "vision_config": VISION,
        "qformer_config": {**WIDTHS, "encoder_hidden_size": 32, "vocab_size": len(words)},
        "text_config": {**text, "model_type": language},
        "num_query_tokens": 4,
        "image_token_index": words.convert_tokens_to_ids("<image>"),
    }
    images = tf.BlipImageProcessorPil(size=SQUARE)  # the processors lack num_query_tokens, as older copies do
    if instructed:
        return tf.InstructBlipConfig(**keys), tf.InstructBlipProcessor(images, words, tokenizer())
    return tf.Blip2Config(**keys), tf.Blip2Processor(images, words)


def _llava(tiled: bool = False):
    words = tokenizer("<image>")
    grid = {"image_grid_pinpoints": [[32, 64], [64, 32], [64, 64]]} if tiled else {}
    kind, reader, images = (
        (tf.LlavaNextConfig, tf.LlavaNextProcessor, tf.LlavaNextImageProcessorPil)
        if tiled
        else (tf.LlavaConfig, tf.LlavaProcessor, tf.CLIPImageProcessorPil)
    )
    processor = reader(
        images(size={"shortest_edge": 32}, crop_size=SQUARE, **grid),
        words,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template("<image>\\n", reply="ASSISTANT: "),  # it leaves the BOS token to the tokenizer
    )
    config = kind(
        vision_config={**VISION, "num_hidden_layers": 2, "model_type": "clip_vision_model"},
        text_config=_text(words, model_type="mistral" if tiled else "llama"),
        image_token_index=processor.image_token_id,
        **grid,
    )
    return config, processor


def _qwen(kind, reader, vision: dict, **text):
    controls = ("<|vision_start|>", "<|vision_end|>", "<|video_pad|>", "<|image_pad|>")
    words = tokenizer(*controls, bos=False)
    images = tf.Qwen2VLImageProcessorPil(patch_size=8, size={"shortest_edge": 32 * 32, "longest_edge": 64 * 64})
    parts = classmethod(lambda cls: ["image_processor", "tokenizer"])  # a video processor needs torchvision
    chat = template("<|vision_start|><|image_pad|><|vision_end|>")
    processor = type(reader.__name__, (reader,), {"get_attributes": parts})(images, words, chat_template=chat)
    names = ("vision_start_token_id", "vision_end_token_id", "video_token_id", "image_token_id")
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 1, 1]}
    shape = {"depth": 2, "hidden_size": 32, "intermediate_size": 64, "num_heads": 4, "out_hidden_size": 32}
    config = kind(
        text_config=_text(words, rope_parameters=rope, **text),
        vision_config={**shape, "patch_size": 8, **vision},
        **dict(zip(names, words.convert_tokens_to_ids(list(controls)), strict=True)),
    )
    return config, processor


QWEN3 = {"deepstack_visual_indexes": [0], "num_position_embeddings": 16}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
BUILDERS = {
    "smolvlm": _smolvlm,
    "smolvlm2": lambda: _smolvlm(tf.SmolVLMConfig, SmolVLMImageProcessorPil),
    "gemma3": _gemma3,
    "blip2": lambda: _blip("opt"),
    "blip2_t5": lambda: _blip("t5"),
    "instructblip": lambda: _blip("llama", instructed=True),
    "instructblip_t5": lambda: _blip("t5", instructed=True),
    "llava": _llava,
    "llava_1_6": lambda: _llava(tiled=True),
    "qwen2_5_vl": lambda: _qwen(
        tf.Qwen2_5_VLConfig, tf.Qwen2_5_VLProcessor, {"window_size": 32, "fullatt_block_indexes": [1]}
    ),
    "qwen3_vl": lambda: _qwen(tf.Qwen3VLConfig, tf.Qwen3VLProcessor, QWEN3),
    "qwen3_vl_moe": lambda: _qwen(tf.Qwen3VLMoeConfig, tf.Qwen3VLProcessor, QWEN3, **EXPERTS),
}
