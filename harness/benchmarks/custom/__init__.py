"""A user's own multiple-choice questions, and studies that ask one bank of them about every image."""

from harness.benchmarks.custom.benchmark import Custom
from harness.benchmarks.custom.study import Study

__all__ = ["Custom", "Study"]
