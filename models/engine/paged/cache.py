"""The key-value cache: one pool of pages, so that memory follows the tokens that are alive."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...loading.devices import upload
from ...network import Network
from ..limits import PAGE

FREE = -1
SPARSE_ON = [("cpu", torch.float32)]

Indices = NDArray[np.intp]


class Cache:
    """Keys and values, as pages × heads × slots × width for each layer. It grows as pages are taken.

    A page belongs to one group, and each running sequence is a lane of its group. Slots are counted through the whole
    pool. The books are kept in arrays, so that a step costs no Python for each group.
    """

    def __init__(self, network: Network, groups: int) -> None:
        self.sparse = (network.device.type, network.dtype) in SPARSE_ON  # whether attention is to skip what masks hide
        self.groups = groups  # their numbers are below this
        self.owners: Indices = np.full(0, FREE)  # of each page
        self.held = np.zeros((0, 1, PAGE), dtype=bool)  # pages × lanes × slots: where each sequence has its tokens
        self.prefix = np.zeros((0, PAGE), dtype=bool)  # what all the owner's prompts start with, kept for those to come
        self.used = np.zeros((0, PAGE), dtype=bool)  # either of those
        self.positions = torch.zeros(0, PAGE, dtype=torch.long, device=network.device)  # of the token in each slot
        self.stores: dict[tuple[int, str], Tensor] = {}

    @property
    def taken(self) -> int:
        return int(np.count_nonzero(self.owners != FREE))

    @property
    def extent(self) -> int:
        """One more than the last page in use."""
        return int(np.flatnonzero(self.owners != FREE)[-1]) + 1

    def sizes(self, added: Indices) -> tuple[Indices, Indices]:
        """The pages that each group has, and those that it needs once so many tokens are added."""
        taken = self.owners != FREE
        pages = np.bincount(self.owners[taken], minlength=self.groups)
        filled = np.bincount(self.owners[taken], self._filled()[taken], self.groups).astype(np.intp)
        return pages, np.maximum(pages, -(-(filled + added) // PAGE))

    def allocate(self, groups: Indices, budget: int) -> Indices:
        """A slot for each token, given its group. The pool outgrows the budget, in pages, only if it has no choice."""
        pages, needed = self.sizes(np.bincount(groups, minlength=self.groups))
        if (total := int(needed.sum())) > len(self.owners):
            self._grow(max(total, min(2 * total, budget)) - len(self.owners))
        takers = np.arange(self.groups).repeat(needed - pages)
        self.owners[np.flatnonzero(self.owners == FREE)[: len(takers)]] = takers
        roomy = np.flatnonzero((self.owners != FREE) & (self._filled() < PAGE))
        roomy = roomy[self.owners[roomy].argsort(kind="stable")]
        page, slot = np.divmod(np.flatnonzero(~self.used[roomy]), PAGE)
        chosen = self.owners[roomy][page].searchsorted(groups) + ranks(groups)
        slots: Indices = roomy[page[chosen]] * PAGE + slot[chosen]
        self.used.flat[slots] = True
        return slots

    def hold(self, slots: Indices, lanes: Indices) -> None:
        self._widen(int(lanes.max()) + 1)
        self.held[slots // PAGE, lanes, slots % PAGE] = True

    def prefix_of(self, group: int) -> Indices:
        pages = np.flatnonzero(self.owners == group)
        page, slot = np.nonzero(self.prefix[pages])
        return pages[page] * PAGE + slot

    def inherit(self, parents: Mapping[int, Sequence[int]]) -> None:
        """Give these groups new lanes, each with the slots of an old one. A page with no living token is freed."""
        self._widen(max(map(len, parents.values())))
        table = np.full((self.groups, self.held.shape[1]), -1)
        for group, lanes in parents.items():
            table[group, : len(lanes)] = lanes
        pages = np.flatnonzero(np.isin(self.owners, list(parents)))
        lanes_of_pages = table[self.owners[pages]]
        held = self.held[pages[:, None], lanes_of_pages]
        held[lanes_of_pages < 0] = False
        self.held[pages], self.used[pages] = held, held.any(1) | self.prefix[pages]
        self.owners[pages[~self.used[pages].any(1)]] = FREE

    def free(self, group: int) -> None:
        self._clear(np.flatnonzero(self.owners == group))

    def compact(self) -> None:
        """Move the highest pages into the gaps below them."""
        taken = self.taken
        old, new = taken + np.flatnonzero(self.owners[taken:] != FREE), np.flatnonzero(self.owners[:taken] == FREE)
        source, target = (upload(pages, self.positions.device) for pages in (old, new))
        for tensor in (self.positions, *self.stores.values()):
            tensor[target] = tensor[source]
        for book in (self.owners, self.held, self.prefix, self.used):
            book[new] = book[old]
        self._clear(old)

    def store(self, key: tuple[int, str], like: Tensor) -> Tensor:
        if key not in self.stores:  # zeros, because a mask does not hide a NaN
            self.stores[key] = like.new_zeros(len(self.owners), like.shape[1], PAGE, like.shape[3])
        return self.stores[key]

    def _filled(self) -> NDArray[np.uint8]:
        """The slots in use in each page. `sum` would convert each flag."""
        filled: NDArray[np.uint8] = np.einsum("ps->p", self.used.view(np.uint8))
        return filled

    def _clear(self, pages: Indices) -> None:
        self.owners[pages] = FREE
        self.held[pages] = self.prefix[pages] = self.used[pages] = False

    def _widen(self, lanes: int) -> None:
        if lanes > self.held.shape[1]:
            self.held = np.pad(self.held, ((0, 0), (0, lanes - self.held.shape[1]), (0, 0)))

    def _grow(self, pages: int) -> None:
        """One layer at a time, so that the cache is never held twice."""
        self.owners = np.pad(self.owners, (0, pages), constant_values=FREE)
        self.held = np.pad(self.held, ((0, pages), (0, 0), (0, 0)))
        self.prefix, self.used = (np.pad(book, ((0, pages), (0, 0))) for book in (self.prefix, self.used))
        self.positions = torch.nn.functional.pad(self.positions, (0, 0, 0, pages))
        for key, store in self.stores.items():
            self.stores[key] = torch.nn.functional.pad(store, (0, 0, 0, 0, 0, 0, 0, pages))


def ranks(groups: Indices) -> Indices:
    """For each entry, how many equal ones stand before it."""
    order = groups.argsort(kind="stable")
    counted = np.empty_like(groups)
    counted[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return counted


def pages_for(tokens: int) -> int:
    return -(-tokens // PAGE)
