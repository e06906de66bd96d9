"""Where things go in a plot, as percentages, so that the browser can stretch it and keep its text legible."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from harness.scoring.metrics import Metric


@dataclass(frozen=True)
class Axis:
    step: float
    first: int  # the ticks are multiples of the step
    last: int

    @property
    def ticks(self) -> list[tuple[float, str]]:
        places = max(0, -math.floor(math.log10(self.step)))
        return [(n * self.step, f"{n * self.step:z.{places}f}") for n in range(self.first, self.last + 1)]

    def at(self, value: float, *, upward: bool = False) -> str:
        share = (value / self.step - self.first) / (self.last - self.first)
        return f"{100 * (1 - share if upward else share):.2f}%"


def axis_for(metrics: Iterable[Metric], reference: float | None = None) -> Axis:
    """An axis with round ticks that holds zero, every point and every interval."""
    ends = [0.0, reference, *(end for metric in metrics for end in (metric.value, metric.low, metric.high))]
    known = [end for end in ends if end is not None and math.isfinite(end)]
    low, high = min(known), max(known)
    if high - low < 1e-9:
        high = 1
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= 5 + 1e-9)
    return Axis(step, math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9))
