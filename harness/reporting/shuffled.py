"""A statistic beside what shuffling the groups gives, as the cells of a table."""

from harness.reporting.document import p_value, starred, with_interval
from harness.scoring.metrics import Scores, Slice

SHUFFLED_HEADER = ("n", "value", "shuffled", "p", "p, corrected")


def shuffled_cells(scores: Scores, name: str, slice: Slice) -> list[str]:
    metric, shuffled = scores.get(name, slice), scores.get(f"{name}_shuffled", slice)
    return [
        f"{metric.n:,}",
        starred(metric),
        with_interval(shuffled),
        p_value(metric.p),
        p_value(metric.p_corrected),
    ]
