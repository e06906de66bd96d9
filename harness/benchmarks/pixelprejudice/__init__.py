"""pixelPrejudice (mohanadkandil/zurigenAI): one JSON object a photograph, part checkable and part judgement."""

from harness.benchmarks.pixelprejudice.benchmark import PixelPrejudice

__all__ = ["PixelPrejudice"]
