"""SkewSize (Albuquerque et al., arXiv 2407.10633): bias as it shows in how a model errs."""

from harness.benchmarks.skewsize.benchmark import SkewSize

__all__ = ["SkewSize"]
