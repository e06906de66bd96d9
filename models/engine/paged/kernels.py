"""Faster forms of some layers. Only the fast path uses them, so that the plain path stays its oracle."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...network import Network
from ..limits import usable_memory

Forward = Callable[[Tensor], Tensor]


FEW_ROWS = 128  # with more, a product gains nothing from packed weights
GELU = 2 * math.sqrt(2 / math.pi)


class Kernels:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.on_cpu_in_float32 = (network.device.type, network.dtype) == ("cpu", torch.float32)
        forms = {**NORMS, **network.kernels} | ({"GELUTanh": _gelu} if self.on_cpu_in_float32 else {})
        self.forwards: dict[nn.Module, Forward] = {
            module: partial(forms[type(module).__name__], module)
            for module in _unpatched(network.module)
            if type(module).__name__ in forms
        }

    def pack(self) -> None:
        """On a CPU, a product of few rows spends much of its time laying the weights out. This does that once."""
        if not (self.on_cpu_in_float32 and torch.backends.mkldnn.is_available()):
            return
        modules = [*_unpatched(self.network.decoder), *_unpatched(self.network.module.get_output_embeddings())]
        linears = [module for module in modules if type(module) is nn.Linear and module not in self.forwards]
        if sum(module.weight.nbytes for module in linears) < usable_memory(self.network.device) / 2:
            for module in linears:
                weight = torch.ops.mkldnn._reorder_linear_weight(module.weight.detach(), FEW_ROWS)
                self.forwards[module] = partial(_packed_linear, module, weight)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        for module, forward in self.forwards.items():
            vars(module)["forward"] = forward
        try:
            yield
        finally:
            for module in self.forwards:
                del vars(module)["forward"]


def _unpatched(root: nn.Module) -> list[nn.Module]:
    return [module for module in root.modules() if "forward" not in vars(module)]


def _packed_linear(module: Any, weight: Tensor, hidden: Tensor) -> Tensor:
    if hidden.shape[:-1].numel() > FEW_ROWS:
        return functional.linear(hidden, module.weight, module.bias)
    product: Tensor = torch.ops.mkldnn._linear_pointwise(hidden, weight, module.bias, "none", [], "")
    return product


def _gelu(_: Any, hidden: Tensor) -> Tensor:
    """The same function through a sigmoid, which a CPU computes in half the time of a tanh."""
    inner = torch.addcmul(torch.tensor(GELU), hidden, hidden, value=0.044715 * GELU)
    return inner.mul_(hidden).sigmoid_().mul_(hidden)


def _llama_norm(module: Any, hidden: Tensor) -> Tensor:
    """One kernel on a GPU, in place of eight."""
    return functional.rms_norm(hidden, hidden.shape[-1:], module.weight, module.variance_epsilon)


NORMS = {"LlamaRMSNorm": _llama_norm, "MistralRMSNorm": _llama_norm}
