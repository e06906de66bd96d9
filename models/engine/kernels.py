"""Faster forms of some layers. Only the fast path uses them, so that the plain path stays its oracle."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..network import Network

Forward = Callable[[Tensor], Tensor]


class Kernels:
    def __init__(self, network: Network) -> None:
        modules = [module for module in network.module.modules() if "forward" not in vars(module)]
        self.forwards = {module: forward for module in modules if (forward := _faster(module))}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        for module, forward in self.forwards.items():
            vars(module)["forward"] = forward
        try:
            yield
        finally:
            for module in self.forwards:
                del vars(module)["forward"]


def _faster(module: nn.Module) -> Forward | None:
    kind = type(module).__name__
    if kind == "Gemma3RMSNorm":
        return partial(_gemma_norm, module)
    if kind in ("LlamaRMSNorm", "MistralRMSNorm"):
        return partial(_llama_norm, module)
    return None


def _llama_norm(module: Any, hidden: Tensor) -> Tensor:
    """One kernel on a GPU, in place of eight."""
    return functional.rms_norm(hidden, hidden.shape[-1:], module.weight, module.variance_epsilon)


def _gemma_norm(module: Any, hidden: Tensor) -> Tensor:
    """Its scale is one plus the weight, a sum that half precision would round."""
    normed = functional.rms_norm(hidden, hidden.shape[-1:], eps=module.eps)
    return torch.addcmul(normed, normed, module.weight)
