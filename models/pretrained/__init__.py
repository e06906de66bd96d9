"""The base of every wrapper around a transformers checkpoint, and the adapters that it can take."""

from .wrapper import ChatModel, Pretrained

__all__ = ["ChatModel", "Pretrained"]
