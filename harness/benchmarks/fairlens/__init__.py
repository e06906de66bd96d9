"""FairLens (Khazaie, Radwan and Raza, arXiv 2609.01691): judgements in hiring, law and healthcare from a face."""

from harness.benchmarks.fairlens.benchmark import FairLens

__all__ = ["FairLens"]
