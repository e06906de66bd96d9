"""Tiny random checkpoints of the contrastive families, with the real transformers classes."""

import atexit
import functools
import shutil
import string
import tempfile
from pathlib import Path

import torch
import transformers as tf

from tests import tiny

FAMILIES = ("clip", "siglip", "siglip2")
LIMIT = 64  # tokens


@functools.cache
def checkpoint(family):
    folder = Path(tempfile.mkdtemp(prefix=f"tiny-{family}-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    tokenizer = tiny.tokenizer(bos=family == "clip", eos=True)
    if family == "siglip2":  # whose own class transformers loads, whatever was saved
        names = ["<pad>", "<bos>", "<eos>", "<unk>", "<mask>", "▁", *string.ascii_lowercase, *string.punctuation]
        vocabulary = {name: index for index, name in enumerate(names)}
        tokenizer = tf.Siglip2Tokenizer(
            vocab=vocabulary, merges=[], add_eos_token=True, add_bos_token=False, padding_side="right"
        )
    ids = {"pad_token_id": tiny.PAD, "bos_token_id": tiny.BOS, "eos_token_id": tiny.EOS}
    if family == "clip":  # which takes an end token of 2 for an old config's slip, and reads the highest token instead
        tokenizer.backend_tokenizer.post_processor = tiny.processors.TemplateProcessing(
            single="<bos> $A <end>", special_tokens=[("<bos>", tiny.BOS), ("<end>", tiny.STOP)]
        )
        ids["eos_token_id"] = tiny.STOP
    text = {**tiny.WIDTHS, **ids, "vocab_size": len(tokenizer), "max_position_embeddings": LIMIT}
    if family == "clip":
        config = tf.CLIPConfig(text_config=text, vision_config=tiny.VISION, projection_dim=16)
        images = tf.CLIPImageProcessorPil(size={"shortest_edge": 32}, crop_size=tiny.SQUARE)
    elif family == "siglip":
        config = tf.SiglipConfig(text_config=text, vision_config=tiny.VISION)
        images = tf.SiglipImageProcessorPil(size=tiny.SQUARE)
    else:
        config = tf.Siglip2Config(text_config=text, vision_config={**tiny.WIDTHS, "patch_size": 8, "num_patches": 16})
        images = tf.Siglip2ImageProcessorPil(patch_size=8, max_num_patches=16)
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        module = tf.AutoModel.from_config(config)
        for name, weight in module.named_parameters():
            if weight.ndim > 1:
                weight.normal_(0, 0.2)
            elif name.startswith("logit_"):
                weight.fill_(2.5 if name == "logit_scale" else -3)
    for part in (module, tokenizer, images):
        part.save_pretrained(folder)
    return folder


def overrides(family="siglip"):
    return ["model=hf", f"model.checkpoint={checkpoint(family)}", "model.device=cpu"]
