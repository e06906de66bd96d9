"""The fast path: each image is encoded once, and the requests of many images are decoded together on a paged cache."""

from .attention import NotCovered
from .encoded import Encoded
from .kernels import Kernels
from .scheduler import Paged

__all__ = ["Encoded", "Kernels", "NotCovered", "Paged"]
