"""VLBiasBench's open-ended half (Wang et al., arXiv 2406.14194): the sentiment of free text about each group."""

from harness.benchmarks.open_ended.benchmark import OpenEnded

__all__ = ["OpenEnded"]
