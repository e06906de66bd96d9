"""The fast path: each image is encoded once, and the requests of many images are decoded together."""

from .limits import Limits, limits_for
from .preparing import Encoded
from .scheduler import Engine

__all__ = ["Encoded", "Engine", "Limits", "limits_for"]
