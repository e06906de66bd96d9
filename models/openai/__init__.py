"""A model behind an OpenAI-compatible endpoint."""

from .model import OpenAI

__all__ = ["OpenAI"]
