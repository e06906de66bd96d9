"""A loaded checkpoint behind one interface, whatever its family. The engines and the training code go through it."""

from .base import LocalModel, Network
from .chat import ChatNetwork
from .inputs import BLANK, Continuation, Embedded, Features, Pixels, Span, shared
from .text import TextNetwork

__all__ = [
    "BLANK",
    "ChatNetwork",
    "Continuation",
    "Embedded",
    "Features",
    "LocalModel",
    "Network",
    "Pixels",
    "Span",
    "TextNetwork",
    "shared",
]
