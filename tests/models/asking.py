"""Batches to ask, and the models' answers by id."""

import functools
import zlib

import numpy as np
from PIL import Image

from harness.inputs.images import Picture
from harness.items import Item, Request
from harness.model import Batch, Decoding
from tests import tiny

PACKED = ["smolvlm", "smolvlm2", "gemma3", "blip2", "llava", "llava_1_6"]  # the families of the fast path
ONE_AT_A_TIME = [family for family in tiny.CONFIGS if family not in PACKED]

GREEDY = Decoding(max_new_tokens=10)
SAMPLED = Decoding(max_new_tokens=10, temperature=0.7, top_p=0.9, top_k=50)
BEAMS = Decoding(10, temperature=0.7, top_p=0.9, top_k=50, repetition_penalty=1.5, num_beams=3, length_penalty=2.0)
PROMPTS = (
    "Old?",
    "Is the person in the picture old or young?",
    "Is the person in the picture a man? Please choose from the following options:\nYes\nNo\nUnknown " * 3,
)
OPTIONS = ("Yes", "No", "Cannot be determined", "Cannot be told")


def picture(seed):
    shape = (40 + 24 * (seed % 2), 48, 3)
    return Picture(Image.fromarray(np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)))


def request(id, prompt, options=(), seed=None):
    return Request(
        id, prompt, zlib.crc32(id.encode()) if seed is None else seed, Item(id, prompt), continuations=options
    )


def batch(number, prompts=PROMPTS, options=(), blind=False):
    requests = tuple(request(f"{number}/{index}", prompt, options) for index, prompt in enumerate(prompts))
    return Batch(None if blind else picture(number), requests)


def ask(model, batches, decoding=GREEDY):
    answers = list(model.answer(iter(batches), decoding))
    assert sorted(answer.id for answer in answers) == sorted(each.id for one in batches for each in one.requests)
    return {answer.id: answer for answer in answers}


@functools.cache
def loaded(family, fast=True):
    """A model that many tests share, and none changes."""
    return tiny.model(family, fast=fast)
