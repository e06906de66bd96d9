"""The fast path: each image is encoded once, and the requests of many images are decoded together."""

from .attention import NotCovered
from .cache import PAGE
from .limits import Limits, limits_for
from .preparing import Encoded
from .scheduler import Engine

__all__ = ["PAGE", "Encoded", "Engine", "Limits", "NotCovered", "limits_for"]
