"""The key-value cache: one pool of pages, so that memory follows the tokens that are alive."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ...loading.devices import upload
from ..limits import PAGE


class Cache:
    """Keys and values, as pages × heads × slots × width for each layer. It grows as pages are taken."""

    def __init__(self, device: torch.device) -> None:
        self.taken = np.zeros(0, dtype=bool)
        self.positions = torch.zeros(0, PAGE, dtype=torch.long, device=device)  # of the token in each slot
        self.stores: dict[tuple[int, str], Tensor] = {}

    @property
    def extent(self) -> int:
        """One more than the last page in use."""
        return int(np.flatnonzero(self.taken)[-1]) + 1

    def take(self, count: int, budget: int) -> list[int]:
        """The lowest free pages. The pool outgrows the budget, in pages, only if this call leaves it no choice."""
        if (needed := int(self.taken.sum()) + count) > len(self.taken):
            self._grow(max(needed, min(2 * needed, budget)) - len(self.taken))
        pages = np.flatnonzero(~self.taken)[:count]
        self.taken[pages] = True
        return list(pages.tolist())

    def free(self, pages: Sequence[int]) -> None:
        self.taken[list(pages)] = False

    def compact(self) -> list[int]:
        """Move the highest pages into the gaps below them, and give each page's new number."""
        used, numbers = int(self.taken.sum()), np.arange(len(self.taken))
        old, new = used + np.flatnonzero(self.taken[used:]), np.flatnonzero(~self.taken[:used])
        source, target = (upload(pages.tolist(), self.positions.device) for pages in (old, new))
        for tensor in (self.positions, *self.stores.values()):
            tensor[target] = tensor[source]
        self.taken[old], self.taken[new], numbers[old] = False, True, new
        return list(numbers.tolist())

    def store(self, key: tuple[int, str], like: Tensor) -> Tensor:
        if key not in self.stores:  # zeros, because a mask does not hide a NaN
            self.stores[key] = like.new_zeros(len(self.taken), like.shape[1], PAGE, like.shape[3])
        return self.stores[key]

    def _grow(self, pages: int) -> None:
        """One layer at a time, so that the cache is never held twice."""
        self.taken = np.pad(self.taken, (0, pages))
        self.positions = torch.nn.functional.pad(self.positions, (0, 0, 0, pages))
        for key, store in self.stores.items():
            self.stores[key] = torch.nn.functional.pad(store, (0, 0, 0, 0, 0, 0, 0, pages))


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)
