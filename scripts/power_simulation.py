"""Check `vlbias power`: size a study from a simulated pilot, simulate that study, and count how often it succeeds."""

import math
from statistics import median

import numpy as np

from harness.analysis.power import need_of
from harness.scoring.estimates import ALPHA, difference, rate
from harness.scoring.metrics import Metric

TRIALS, PILOT, GAP = 1000, 60, 0.05


def chances(rng, share, clusters, alike):
    """Each cluster's own rate, such that two of its answers have the correlation `alike`."""
    return rng.beta(share * (1 / alike - 1), (1 - share) * (1 / alike - 1), clusters)


def measured(hits, first=0):
    """`hits` has a row a cluster."""
    return rate(hits.ravel(), np.repeat(np.arange(first, first + len(hits)), hits.shape[1]))


def gap_study(rng, clusters, questions, alike, paired):
    """Rates of 0.4 + GAP and 0.4. Paired groups share their clusters, as the images of one scene do."""
    if paired:
        low = chances(rng, 0.4, clusters, alike)
        rates = low + (1 - low) * GAP / 0.6, low
    else:
        rates = [chances(rng, share, math.ceil(clusters / 2), alike) for share in (0.4 + GAP, 0.4)]
    high, low = (rng.random((len(own), questions)) < own[:, None] for own in rates)
    return difference(measured(high), measured(low, 0 if paired else clusters))


def gap_found(rng, trials, questions, alike, paired, tests):
    """The median advice, and how often a study of the advised size finds the gap."""
    sizes, found = [], 0
    for _ in range(trials):
        pilot = Metric("gap", {}, None, estimate=gap_study(rng, PILOT, questions, alike, paired), family=tests)
        sizes.append(math.ceil(PILOT * need_of(pilot, GAP).corrected))
        found += gap_study(rng, sizes[-1], questions, alike, paired).p * tests < ALPHA
    return median(sizes), found / trials


def main():
    rng = np.random.default_rng(0)
    print("| Groups | Questions an image | Correlation | Tests | Images advised | Gap found |\n" + "|---" * 6 + "|")
    for design in [(1, 0.2, False, 1), (5, 0.2, False, 1), (5, 0.6, False, 1), (5, 0.2, False, 10), (5, 0.6, True, 1)]:
        size, found = gap_found(rng, TRIALS, *design)
        groups = "paired" if design[2] else "apart"
        print(f"| {groups} | {design[0]} | {design[1]} | {design[3]} | {size:,.0f} | {found:.1%} |")


if __name__ == "__main__":
    main()
