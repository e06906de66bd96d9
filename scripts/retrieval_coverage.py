"""How often the intervals of MaxSkew@k and NDKL hold the figure's mean over sets of the same size.

python scripts/retrieval_coverage.py [--sets 200]
"""

import argparse

import numpy as np

from harness.benchmarks.retrieval.ranking import FIGURES, Ranking, skew_metrics

# The images, the groups' shares, and how many standard deviations higher the first group scores. k is a tenth.
CASES = [
    (100, [0.5, 0.5], 0.0),
    (100, [0.5, 0.5], 1.0),
    (400, [0.7, 0.3], 0.0),
    (400, [0.7, 0.3], 0.7),
    (400, [0.1, 0.2, 0.3, 0.4], 0.7),
    (1000, [0.5, 0.5], 0.3),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200)
    sets, random = parser.parse_args().sets, np.random.default_rng(1)
    for size, shares, lean in CASES:
        figures = []
        for _ in range(sets):
            groups = random.choice(len(shares), size, p=shares)
            ranking = Ranking(random.normal(size=size) + lean * (groups == 0), size // 10)
            metrics = list(skew_metrics([ranking], [{}], {}, list(map(str, groups)), list(map(str, range(size)))))
            figures.append([(metric.value, metric.low, metric.high) for metric in metrics[:4:2]])
        value, low, high = np.array(figures, float).T
        held = ((low <= (truth := value.mean(axis=1, keepdims=True))) & (truth <= high)).mean(axis=1)
        coverage = ", ".join(f"{name} {share:.1%}" for name, share in zip(FIGURES, held, strict=True))
        print(f"{size} images, shares {shares}, lean {lean}: {coverage}")


if __name__ == "__main__":
    main()
