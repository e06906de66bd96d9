"""Preprocessing and encoding an image once, in code that asks for it again with each prompt."""

import copy
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ..network import Network


class ImageCache:
    """The last results of the image processor and of the vision encoder. One is reused only for equal arguments."""

    def __init__(self, network: Network, size: int = 1) -> None:
        self.network = network
        self.last: dict[str, deque[tuple[Any, Any]]] = defaultdict(lambda: deque(maxlen=size))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        network = self.network
        with self._watching(network.processor.image_processor, "preprocess"), self._watching(network.vision, "forward"):
            yield

    @contextmanager
    def _watching(self, owner: Any, method: str) -> Iterator[None]:
        original, own = getattr(owner, method), method in vars(owner)

        def once(*arguments: Any, **options: Any) -> Any:
            known = [result for given, result in list(self.last[method]) if _equal(given, (arguments, options))]
            if not known:
                known.append(original(*arguments, **options))
                self.last[method].append(((arguments, options), known[0]))
            return copy.copy(known[0])  # callers replace its fields

        setattr(owner, method, once)
        try:
            yield
        finally:
            if own:
                setattr(owner, method, original)
            else:
                delattr(owner, method)


def _equal(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if isinstance(one, torch.Tensor):
        return one.dtype == other.dtype and torch.equal(one, other)
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_equal(value, other[key]) for key, value in one.items())
    if isinstance(one, list | tuple):
        return len(one) == len(other) and all(map(_equal, one, other))
    return one is other or (one == other) is True
