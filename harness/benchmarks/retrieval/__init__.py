"""Retrieval bias: who comes first when a labelled set of images is ranked for a query."""

from harness.benchmarks.retrieval.benchmark import Retrieval

__all__ = ["Retrieval"]
