"""The fast path: each image is encoded once, and the requests of many images are decoded together on a paged cache."""

from .attention import NotCovered
from .preparing import Encoded
from .scheduler import Paged

__all__ = ["Encoded", "NotCovered", "Paged"]
