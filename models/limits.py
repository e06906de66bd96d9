"""How much the fast path takes on at once, worked out from the memory that is free."""

from dataclasses import astuple, dataclass

from .devices import free_memory
from .network import Network

CPU_MEMORY = 4 << 30  # larger batches gain nothing on a CPU, and a job's share of a node's memory is not visible


@dataclass(frozen=True)
class Limits:
    images: int  # that are under way
    requests: int  # that are under way for one image
    encoded: int  # images in one pass of the vision encoder
    prefilled: int  # tokens of prompts in one pass of the language model
    logits: int  # rows of them at a time
    cached: int  # tokens

    def halved(self) -> "Limits":
        return Limits(*(max(1, value // 2) for value in astuple(self)))

    @property
    def smallest(self) -> bool:
        return max(self.images, self.requests, self.encoded, self.logits) == 1


def limits_for(network: Network, images: int | None = None) -> Limits:
    """Six tenths of the free memory go to the cache. Each other use has the rest in its turn, with a margin."""
    config, size = network.text_config, network.dtype.itemsize
    on_cpu = network.device.type == "cpu"
    free = min(free_memory(network.device), CPU_MEMORY) if on_cpu else free_memory(network.device)
    heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads

    def fitting(share: float, each: int, most: int) -> int:
        return max(1, min(int(free * share / each), most))

    return Limits(
        images=images or (16 if on_cpu else 128),
        requests=32,
        encoded=1 if on_cpu else fitting(0.25, 256 << 20, 16),  # one image fills a CPU, and two only cost page faults
        prefilled=fitting(0.2, 48 * config.hidden_size * size, 1024 if on_cpu else 8192),
        logits=fitting(0.2, 32 * config.vocab_size, 128 if on_cpu else 1024),
        cached=fitting(0.6, 2 * config.num_hidden_layers * heads * width * size, 1 << 30),
    )
