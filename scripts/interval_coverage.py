"""How often the 95% intervals cover the truth, and how often a fair model's gap is significant, in simulation.

Each cluster draws its own rate from a beta distribution. Prints the table of docs/statistics.md.
"""

from argparse import ArgumentParser
from collections.abc import Sequence

import numpy as np
from tabulate import tabulate

from harness.scoring.estimates import ALPHA, Estimate, difference, rate

DESIGNS = {
    "40 of 10": [10] * 40,
    "10 of 24": [24] * 10,
    "3 of 100, 37 of 4": [100] * 3 + [4] * 37,
    "1 of 200, 19 of 5": [200] + [5] * 19,
    "40, the k-th of 100/k": [round(100 / k) for k in range(1, 41)],
}


def draw(random: np.random.Generator, sizes: Sequence[int], share: float, alike: float, first: int = 0) -> Estimate:
    """The rate in one sample, whose answers have the correlation `alike` within a cluster."""
    strength = 1 / alike - 1
    chances = np.repeat(random.beta(share * strength, (1 - share) * strength, len(sizes)), sizes)
    return rate(random.random(len(chances)) < chances, first + np.repeat(np.arange(len(sizes)), sizes))


def simulate(sizes: Sequence[int], share: float, alike: float, trials: int) -> dict[str, float]:
    random = np.random.default_rng(0)
    pairs = [[draw(random, sizes, share, alike, first) for first in (0, len(sizes))] for _ in range(trials)]
    low, high = np.array([(one.low, one.high) for pair in pairs for one in pair], float).T
    covered = (low <= share) & (share <= high)
    return {
        "coverage": covered.mean(),
        "width": (high - low).mean(),
        "false alarms": np.mean([difference(*pair).p < ALPHA for pair in pairs]),
    }


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--correlation", type=float, default=0.2)
    parser.add_argument("--rates", type=float, nargs="+", default=[0.5, 0.03])
    args = parser.parse_args()
    rows = [
        {"rate": str(share), "clusters and their replies": name} | simulate(sizes, share, args.correlation, args.trials)
        for share in args.rates
        for name, sizes in DESIGNS.items()
    ]
    print(tabulate(rows, "keys", "github", floatfmt=".3f", disable_numparse=[0]))
