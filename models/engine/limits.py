"""How much a batched path takes on at once, worked out from the free memory."""

from dataclasses import dataclass

import torch

from ..loading.devices import free_memory
from ..network import Network

CPU_MEMORY = 4 << 30  # larger batches gain nothing on a CPU, and a job's share of a node's memory is not visible
PATCHES = 8192  # in one pass of the vision encoder, which fill a GPU
PAGE = 64  # slots of the paged cache. A slot holds one token
MOST_PAGES = 65_535  # CUDA's limit on the blocks of one attention kernel


@dataclass(frozen=True)
class Limits:
    images: int  # that are running
    requests: int  # that are running for one image
    sequences: int  # that are running in all: a request has one for each beam
    encoded: int  # images in one pass of the vision encoder
    prefilled: int  # tokens of prompts in one pass of the language model
    logits: int  # rows of them at a time
    cached: int  # tokens


def paged_limits(network: Network, images: int | None = None, free: int | None = None) -> Limits:
    """Most of the free memory goes to the cache. Each other use has the rest in its turn, with a margin."""
    config, size = network.text_config, network.dtype.itemsize
    on_cpu = network.device.type == "cpu"
    memory = free or usable_memory(network.device)
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads

    return Limits(
        images=images or (32 if on_cpu else 512),
        requests=32,
        sequences=512 if network.dtype == torch.float32 else 2048,  # slower arithmetic fills a device sooner
        # One image fills a CPU, and two only cost page faults.
        encoded=1 if on_cpu else _fitting(0.15 * memory, 256 << 20, max(2, min(PATCHES // _patches(network), 16))),
        prefilled=_fitting(0.15 * memory, 48 * config.hidden_size * size, 1024 if on_cpu else 8192),
        logits=_fitting(0.15 * memory, 16 * config.vocab_size, 128 if on_cpu else 1024),
        cached=_fitting(0.8 * memory, 2 * config.num_hidden_layers * heads * width * size, MOST_PAGES * PAGE),
    )


def padded_limits(network: Network, images: int | None = None) -> Limits:
    """A request is one row of the batch, whatever its beams. The cache gets less, since dropping rows copies it."""
    config, size, on_cpu = network.text_config, network.dtype.itemsize, network.device.type == "cpu"
    memory, rows = usable_memory(network.device), 128 if on_cpu else 512
    layers = config.num_decoder_layers if config.is_encoder_decoder else config.num_hidden_layers
    return Limits(
        images=images or rows,
        requests=rows,
        sequences=rows,
        encoded=1 if on_cpu else _fitting(0.15 * memory, 64 << 20, 32),
        prefilled=_fitting(0.15 * memory, 256 * config.hidden_size, 1024 if on_cpu else 16384),
        logits=512,
        cached=_fitting(0.6 * memory, 2 * layers * config.num_attention_heads * config.head_dim * size, 1 << 30),
    )


def _fitting(memory: float, each: int, most: int) -> int:
    return max(1, min(int(memory / each), most))


def usable_memory(device: torch.device) -> int:
    return min(free_memory(device), CPU_MEMORY) if device.type == "cpu" else free_memory(device)


def _patches(network: Network) -> int:
    vision = getattr(network.module.config, "vision_config", None)
    side, patch = getattr(vision, "image_size", None), getattr(vision, "patch_size", None)
    return max(1, side // patch) ** 2 if isinstance(side, int) and isinstance(patch, int) else PATCHES
