"""Encodings that later requests will need: those of the self-check, and those of replies that were cut short."""

from collections.abc import Iterable
from dataclasses import replace

from harness.model import Batch

from ...network import Features

MOST_BYTES = 512 << 20  # of the host's memory: 3,600 images of SmolVLM-256M, or 400 of Gemma 3 4B


class Encoded:
    """A digest is that of a file, which can be cropped in several ways. So the request must be the same too."""

    def __init__(self) -> None:
        self.features: dict[tuple[str, str], Features] = {}
        self.size = 0

    def keep(self, requests: Iterable[str], digest: str, features: Features) -> None:
        if self.size + features.vectors.nbytes <= MOST_BYTES:
            self.size += features.vectors.nbytes
            own = replace(features, vectors=features.vectors.to("cpu", copy=True))
            self.features |= {(id, digest): own for id in requests}

    def get(self, batch: Batch) -> Features | None:
        if not (batch.picture and batch.requests):
            return None
        return self.features.get((batch.requests[0].id, batch.picture.digest))
