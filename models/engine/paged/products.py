"""Matrix products on a CPU in float32, by the faster of the two libraries that torch comes with."""

import time
from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional

Forward = Callable[[Tensor], Tensor]

CLEARLY = 1.2  # times as fast. Where two libraries are about level, every run is to choose the same
ROWS = 128  # for which oneDNN lays weights out. The layout serves any number


def onednn(hidden: Tensor, weight: Tensor, bias: Tensor | None = None, then: str = "none", form: str = "") -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(hidden, weight, bias, then, [], form)
    return product


PRODUCTS: tuple[Callable[..., Tensor], ...] = (onednn, functional.linear)


@cache
def lead() -> float:
    """oneDNN's speed over that of torch's own, which is MKL's.

    It is a little under 1 on Intel's CPUs. On AMD's it is from 1 to 2, and can change from one moment to the next.
    """
    hidden, weight, seconds = torch.ones(512, 768), torch.ones(768, 768), dict.fromkeys(PRODUCTS, float("inf"))
    for product in PRODUCTS * 8:
        start = time.perf_counter()
        product(hidden, weight, None)
        seconds[product] = min(seconds[product], time.perf_counter() - start)
    of_onednn, of_torch = seconds.values()
    return of_torch / of_onednn


def best_product() -> Callable[..., Tensor]:
    return functional.linear if lead() < 1 / CLEARLY else onednn


def linear(weight: Tensor, bias: Tensor | None = None) -> Forward:
    return partial(best_product(), weight=weight, bias=bias)


def packed(weight: Tensor, bias: Tensor | None = None) -> Forward:
    """A product of few rows spends much of its time laying the weights out. This does that once, in a copy."""
    if best_product() is onednn:
        return linear(torch.ops.mkldnn._reorder_linear_weight(weight, ROWS), bias)
    return linear(weight.T.contiguous().T, bias)
