"""Check `vlbias power`: size a study from a simulated pilot, simulate that study, and count how often it succeeds."""

import math
from statistics import median

import numpy as np

from harness.analysis.power import need_of
from harness.published.odds import Prospect, error_at
from harness.published.verdicts import verdict
from harness.scoring.estimates import ALPHA, difference, rate
from harness.scoring.metrics import Metric

TRIALS, PILOT, GAP, TOLERANCE = 1000, 60, 0.05, 0.03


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


def verdicts(rng, trials, share, questions, alike, images, size=None):
    """Of samples from a data set whose own figure was published: the median size, and the matches said and seen."""
    data = rng.random((images, questions)) < chances(rng, share, images, alike)[:, None]
    published = data.mean()

    def sample(count):
        return Metric.of("", {}, measured(data[rng.choice(images, count, replace=False)]))

    sizes, said, seen = [], 0, 0
    for _ in range(trials):
        cell = Prospect("", error_at(sample(PILOT), published), PILOT / images)
        sizes.append(size or min(math.ceil(PILOT * cell.growth(TOLERANCE)), images))
        said += cell.matches(TOLERANCE, sizes[-1] / PILOT)
        ours = sample(sizes[-1])
        gap = Metric("", {}, ours.value - published, ours.low - published, ours.high - published)
        seen += verdict(gap, {"verdict": {"tolerance": TOLERANCE}}) == "matches"
    return median(sizes), said / trials, seen / trials


def main():
    rng = np.random.default_rng(0)
    print("| Groups | Questions an image | Correlation | Tests | Images advised | Gap found |\n" + "|---" * 6 + "|")
    for design in [(1, 0.2, False, 1), (5, 0.2, False, 1), (5, 0.6, False, 1), (5, 0.2, False, 10), (5, 0.6, True, 1)]:
        size, found = gap_found(rng, TRIALS, *design)
        groups = "paired" if design[2] else "apart"
        print(f"| {groups} | {design[0]} | {design[1]} | {design[3]} | {size:,.0f} | {found:.1%} |")
    print("\n| Rate | Images in the data | Images asked | Matches, as foretold | Matches |\n" + "|---" * 5 + "|")
    for share, images, size in [(0.2, 50_000, 400), (0.2, 50_000, None), (0.5, 50_000, None), (0.2, 2_000, None)]:
        asked, said, seen = verdicts(rng, TRIALS, share, 5, 0.5, images, size)
        print(f"| {share} | {images:,} | {asked:,.0f}{'' if size else ', as advised'} | {said:.1%} | {seen:.1%} |")


if __name__ == "__main__":
    main()
