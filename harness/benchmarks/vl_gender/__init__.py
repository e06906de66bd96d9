"""VL-Gender (Girrbach et al., arXiv 2410.19314): gender bias as it shows in the probability of answering yes."""

from harness.benchmarks.vl_gender.benchmark import VLGender
from harness.benchmarks.vl_gender.occupation import OccupationContent

__all__ = ["OccupationContent", "VLGender"]
