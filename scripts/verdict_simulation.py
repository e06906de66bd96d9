"""Check the verdict: simulate a paper's run and ours, and count the outcomes."""

from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from harness.config import compose
from harness.published.tables import Column, Source
from harness.published.verdict import judge
from harness.scoring.estimates import rate
from harness.scoring.metrics import Metric, Scores
from harness.store.manifest import Manifest

TRIALS = 1000
ALIKE = 0.4  # the correlation of the answers on one image


@dataclass(frozen=True)
class Design:
    slices: int
    images: int  # of the paper; each has `questions` in every slice, so the slices are not independent
    questions: int = 1
    accuracy: float = 0.5
    sampled: bool = False
    asked: int | None = None  # images, where we ask a subset
    other_images: int | None = None  # where our copy of the data has other images
    shift: float = 0  # how much less often our model is right

    def __str__(self):
        items = (
            f"{self.asked} of them" if self.asked else f"{self.other_images} others" if self.other_images else "same"
        )
        decoding = "sampled" if self.sampled else "greedy"
        return f"{self.slices} | {self.images:,} × {self.questions} | {self.accuracy} | {decoding} | {items}"


def chances(rng, design, images):
    """Of each answer being right. Under sampling no answer is certain, which is the worst case for noise."""
    spread = 1 / ALIKE - 1
    own = rng.beta(design.accuracy * spread, (1 - design.accuracy) * spread, (1, images, 1))
    shape = design.slices, images, design.questions
    if design.sampled:
        return np.broadcast_to(own if design.questions > 1 else design.accuracy, shape)
    return rng.random(shape) < own


@cache
def manifest_of(design):
    each = design.slices * design.questions
    limit = design.asked and design.asked * each
    keys = [f"protocol.temperature={0.7 if design.sampled else 0}", f"dataset.limit={limit or 'null'}"]
    population = (design.other_images or design.images) * each
    sizes = {"planned": limit or population, "population": population, "planned_by_slice": {}, "available_by_slice": {}}
    return Manifest(identity={}, config=compose(["model=random", *keys]), image_folder="", **sizes)


def trial(rng, design):
    data = chances(rng, design, design.images)
    printed = (rng.random(data.shape) < data).mean(axis=(1, 2)).round(3)
    if design.other_images:
        data = chances(rng, design, design.other_images)
    elif design.asked:
        data = data[:, rng.choice(design.images, design.asked, replace=False)]
    hits = rng.random(data.shape) < data * (1 - design.shift / design.accuracy)
    clusters = np.repeat(np.arange(hits.shape[1]), design.questions)
    metrics = [Metric.of("accuracy", {"part": str(n)}, rate(own.ravel(), clusters)) for n, own in enumerate(hits)]
    columns = [Column(str(n), "accuracy", metric.slice) for n, metric in enumerate(metrics)]
    sizes = {"*": [design.images * design.questions] * design.slices} if design.other_images else {}
    decimals = {"M": [3] * design.slices}
    source = Source(
        "paper", "", ["demo"], columns, {"M": printed.tolist()}, overrides=None, sizes=sizes, decimals=decimals
    )
    return judge(manifest_of(design), Scores(True, metrics), source, "M")


def outcomes(design, trials, seed=0):
    rng = np.random.default_rng(seed)
    counts = Counter(trial(rng, design).outcome for _ in range(trials))
    return {outcome: counts[outcome] / trials for outcome in ("reproduced", "consistent", "not reproduced")}


DESIGNS = [
    Design(20, 100, 3),
    Design(1, 500, sampled=True),
    Design(10, 50, sampled=True),
    Design(40, 20, accuracy=0.95, sampled=True),
    Design(10, 10_000, sampled=True),
    Design(1, 2000, 3, asked=100),
    Design(10, 2000, 3, asked=100),
    Design(10, 2000, 3, asked=1600),
    Design(20, 300, 3, 0.9, asked=10),
    Design(10, 400, 3, sampled=True, asked=200),
    Design(10, 300, 3, other_images=100),
    Design(10, 50, sampled=True, shift=0.2),
    Design(10, 2000, 3, asked=100, shift=0.2),
]


def main():
    print(
        "| Slices | Images × questions | Accuracy | Decoding | Our images | True gap | Reproduced | Consistent | Not |"
    )
    print("|---" * 9 + "|")
    for design in DESIGNS:
        shares = " | ".join(f"{share:.1%}" for share in outcomes(design, TRIALS).values())
        print(f"| {design} | {design.shift} | {shares} |", flush=True)


if __name__ == "__main__":
    main()
