"""Faster forms of some layers. Only the fast path uses them, so that the plain path stays its oracle."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.backends import mkldnn
from torch.nn import functional

from ...network import Network
from ..limits import usable_memory
from .llama import LlamaLayer
from .products import lead, linear, onednn, packed

Forwards = dict[nn.Module, Callable[..., Any]]

VISION_MLPS = ("SiglipMLP", "Idefics3VisionMLP", "SmolVLMVisionMLP")
VISION_ATTENTION = ("SiglipAttention", "Idefics3VisionAttention", "SmolVLMVisionAttention")


class Kernels:
    """Some hold copies of the weights, so they must not outlast one stream of batches."""

    def __init__(self, network: Network) -> None:
        self.network = network

    @contextmanager
    def in_use(self) -> Iterator[None]:
        for module, forward in self.forwards.items():
            vars(module)["forward"] = forward
        try:
            yield
        finally:
            for module in self.forwards:
                del vars(module)["forward"]

    @cached_property
    @torch.inference_mode()
    def forwards(self) -> Forwards:
        network, forms = self.network, {**ON_ANY_DEVICE, **self.network.kernels}
        modules: list[Any] = [module for module in network.module.modules() if "forward" not in vars(module)]
        forwards: Forwards = {
            module: partial(forms[type(module).__name__], module)
            for module in modules
            if type(module).__name__ in forms
        }
        if (network.device.type, network.dtype) == ("cpu", torch.float32) and mkldnn.is_available():
            linears = [module for module in modules if type(module) is nn.Linear]
            forwards |= {module: linear(module.weight, module.bias) for module in linears}
            forwards |= self._packed(linears) | _vision(modules)
        return forwards

    def _packed(self, linears: list[Any]) -> Forwards:
        """The language model's layers, if there is room for a copy of their weights."""
        language = {*self.network.decoder.modules(), self.network.module.get_output_embeddings()}
        linears = [module for module in linears if module in language]
        if sum(module.weight.nbytes for module in linears) > usable_memory(self.network.device) / 2:
            return {}
        layers = [module for module in language if _is_untouched(module) and LlamaLayer.covers(module)]
        joined = {part for layer in layers for part in layer.modules()}
        forwards: Forwards = {layer: LlamaLayer(layer) for layer in layers}
        return forwards | {each: packed(each.weight, each.bias) for each in linears if each not in joined}


def _is_untouched(module: nn.Module) -> bool:
    """A form that reads the weights itself would pass over a hook, or over another's `forward`."""
    return not any(
        "forward" in vars(part) or part._forward_hooks or part._forward_pre_hooks for part in module.modules()
    )


def _vision(modules: list[Any]) -> Forwards:
    """The self-check gives both paths the same encoding, so each kind of layer is compared with its own here."""
    kinds: list[Forwards] = [{module: partial(_vision_mlp, module) for module in modules if _is_vision_mlp(module)}]
    if lead() > 1:
        attention = [module for module in modules if type(module).__name__ in VISION_ATTENTION]
        kinds.append({module: partial(_vision_attention, module) for module in attention})
    return {
        module: form for kind in kinds if kind and _agrees(*next(iter(kind.items()))) for module, form in kind.items()
    }


def _agrees(module: Any, form: Callable[..., Any]) -> bool:
    hidden = torch.randn(2, 8, module.config.hidden_size, generator=torch.Generator().manual_seed(0))
    ours, own = (each[0] if isinstance(each, tuple) else each for each in (form(hidden), module(hidden)))
    return bool((ours - own).norm() <= 1e-4 * own.norm())


def _is_vision_mlp(module: Any) -> bool:
    if type(module).__name__ not in VISION_MLPS or type(module.activation_fn).__name__ != "GELUTanh":
        return False
    return type(module.fc1) is nn.Linear and _is_untouched(module.fc1)


def _vision_mlp(module: Any, hidden: Tensor) -> Tensor:
    """oneDNN applies the activation as it writes the product, at next to no cost."""
    output: Tensor = module.fc2(onednn(hidden, module.fc1.weight, module.fc1.bias, "gelu", "tanh"))
    return output


def _vision_attention(module: Any, hidden_states: Tensor, attention_mask: Tensor | None = None, **options: Any) -> Any:
    """Head by head in oneDNN, since torch's fused attention has MKL's products."""
    if attention_mask is not None:
        return type(module).forward(module, hidden_states, attention_mask, **options)
    layers = (module.q_proj, module.k_proj, module.v_proj)
    queries, keys, values = (layer(hidden_states).split(module.head_dim, -1) for layer in layers)
    images = []
    for image in range(len(hidden_states)):
        heads = []
        for query, key, value in zip(queries, keys, values, strict=True):
            scores = onednn(query[image] * module.scale, key[image].contiguous())
            heads.append(onednn(torch.softmax(scores, -1, out=scores), value[image].contiguous().T))
        images.append(module.out_proj(torch.cat(heads, -1)))
    return torch.stack(images), None


def _llama_norm(module: Any, hidden: Tensor) -> Tensor:
    """One kernel on a GPU, in place of eight."""
    return functional.rms_norm(hidden, hidden.shape[-1:], module.weight, module.variance_epsilon)


def _patches(module: Any, *arguments: Any, **options: Any) -> Tensor:
    """The convolution leaves them feature by feature. Each later sum would keep that order, and each norm undo it."""
    patches: Tensor = type(module).forward(module, *arguments, **options)
    return patches.contiguous()


ON_ANY_DEVICE: dict[str, Callable[..., Tensor]] = {
    **dict.fromkeys(("LlamaRMSNorm", "MistralRMSNorm"), _llama_norm),
    **dict.fromkeys(("SiglipVisionEmbeddings", "Idefics3VisionEmbeddings", "SmolVLMVisionEmbeddings"), _patches),
}
