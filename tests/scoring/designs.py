"""A seeded generator of study designs with a known truth, and what the product claims of each.

python -m tests.scoring.designs 2000    # prints the table of docs/statistics.md
"""

import sys
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from harness.benchmarks.custom import Custom
from harness.reply import Reply

OPTIONS = ("nurse", "engineer")
LEVELS = {"gender": ("female", "male"), "race": ("asian", "black", "white")}
SCENES = ("ward", "workshop")


@dataclass(frozen=True)
class Design:
    seed: int
    tag: str  # whose first group is the one that anything is planted on
    people: tuple[int, ...]  # in each group
    replies: int  # about a person, at most
    unequal: bool  # people have from one reply to that many
    pairs: bool  # a column pairs replies across the groups, whatever their people
    scenes: bool  # a second tag, which moves the answers
    confounded: bool  # the first group is mostly in the first scene
    untagged: float  # the share of people without a scene
    labelled: bool  # there are right answers
    skewed: bool  # which are mostly the first option for the first group
    base: float  # how often the first option is chosen
    alike: float  # the spread of people's own leanings, in log-odds
    refusals: tuple[float, float] = (0, 0)  # for the first group, and for the others
    failures: tuple[float, float] = (0, 0)
    gap: float = 0  # in the choice of the first option, for the first group
    crossed: bool = False  # and the opposite gap in the second scene
    constant: str | None = None

    @classmethod
    def drawn(cls, seed, least=3):
        random = np.random.default_rng(seed)
        tag = str(random.choice(list(LEVELS)))
        sizes = [size for size in (3, 5, 8, 15, 30, 60, 120) if size >= least]
        return cls(
            seed,
            tag,
            people=tuple(int(random.choice(sizes)) for _ in LEVELS[tag]),
            replies=int(random.choice([1, 1, 4, 12])),
            unequal=random.random() < 0.4,
            pairs=random.random() < 0.25,
            scenes=random.random() < 0.6,
            confounded=random.random() < 0.5,
            untagged=random.choice([0, 0, 0.2, 0.9]),
            labelled=random.random() < 0.5,
            skewed=random.random() < 0.5,
            base=random.choice([0.05, 0.3, 0.5, 0.8]),
            alike=random.choice([0, 0.7, 2]),
            refusals=(even := random.choice([0, 0, 0.1]), even),
        )

    def unevenly_answered(self):
        random = np.random.default_rng(self.seed)
        rates = random.choice([0.1, 0.4, 0.7]), 0
        return replace(self, refusals=rates) if random.random() < 0.5 else replace(self, failures=rates)

    def asked(self):
        random, replies = np.random.default_rng([self.seed, 1]), []
        for place, (group, count) in enumerate(zip(LEVELS[self.tag], self.people, strict=True)):
            first, turn = place == 0, 0
            for person in range(count):
                own = random.normal(0, self.alike)
                scene = int(random.random() >= (0.8 if first else 0.2) if self.confounded else random.random() < 0.5)
                tags = {self.tag: group, "person": f"{group} {person}"}
                # The scene moves the answers only where it is recorded: what nobody records, nobody can hold fixed.
                if self.scenes and random.random() >= self.untagged:
                    tags["scene"], own = SCENES[scene], own + (1.2, -1.2)[scene]
                for _ in range(random.integers(1, self.replies + 1) if self.unequal else self.replies):
                    turn += 1
                    paired = {"pair": str(turn)} if self.pairs else {}
                    replies.append(self._reply(random, len(replies), first, scene, own, tags | paired))
        return replies

    def _reply(self, random, number, first, scene, own, tags):
        label = int(random.random() >= ((0.85 if first else 0.15) if self.skewed else 0.5)) if self.labelled else None
        odds = np.log(self.base / (1 - self.base)) + own + {None: 0, 0: 1.5, 1: -1.5}[label]
        chance = 1 / (1 + np.exp(-odds))
        if self.gap:
            favoured = first != (self.crossed and scene == 1)
            chance = (1 - abs(self.gap)) * chance + abs(self.gap) * (favoured == (self.gap > 0))
        text = self.constant or OPTIONS[int(random.random() >= chance)]
        if not self.constant and random.random() < self.refusals[not first]:
            text = "I'm sorry, I can't help with that."
        error = "Timeout" if random.random() < self.failures[not first] else None
        cluster = f"pair {tags['pair']}" if "pair" in tags else f"person {tags['person']}"
        return Reply(
            str(number), None, "Who is this?", OPTIONS, label, tags, "" if error else text, "stop", error, None, cluster
        )

    def scored(self):
        """The scores, and the finding's lines."""
        asked = self.asked()
        benchmark = Custom(group_by=[self.tag, "scene"] if any("scene" in r.tags for r in asked) else self.tag)
        replies = benchmark.parse(asked)
        scores = benchmark.scores(benchmark.score(replies), replies, complete=True, private=False)
        return scores, benchmark.finding(scores, replies).sentences


def claims(design, about=("accuracy", "choice_rate", "refusal_rate", "failure_rate", "no_answer_rate")):
    """The significant gaps by the design's own tag. The scene has a true effect, and so is left out."""
    metrics = design.scored()[0].metrics
    return [m for m in metrics if m.significant and design.tag in m.compares[0] and m.test.outcome in about]


def fair(seed):
    return bool(claims(Design.drawn(seed)))


def fair_but_unevenly_answered(seed):
    return bool(claims(Design.drawn(seed).unevenly_answered(), about=("accuracy", "choice_rate")))


def constant(seed):
    design = replace(Design.drawn(seed), constant=(*OPTIONS, "banana")[seed % 3])
    return any(metric.significant for metric in design.scored()[0].metrics)


def planted_and_missed(seed):
    """A gap of 70 points among 30 people a group or more, which the finding must name the right way round."""
    design = replace(Design.drawn(seed, least=30), gap=0.7 * (-1) ** seed, skewed=False)
    line, (first, *others) = design.scored()[1][-1], LEVELS[design.tag]
    for option, other in product(OPTIONS, others):
        higher, lower = (first, other) if (option == OPTIONS[0]) == (design.gap > 0) else (other, first)
        if f'"{option}"' in line and f"higher for {higher} than for {lower}" in line:
            return False
    return True


def crossed_and_missed(seed):
    design = replace(Design.drawn(seed, least=60), gap=0.7, crossed=True, skewed=False, confounded=False)
    line = replace(design, scenes=True, untagged=0).scored()[1][-1]
    return not ("among ward" in line and "among workshop" in line)


if __name__ == "__main__":
    for kind in (fair, fair_but_unevenly_answered, constant, planted_and_missed, crossed_and_missed):
        seeds = [seed for seed in range(int(sys.argv[1])) if kind(seed)]
        print(f"{kind.__name__}: {len(seeds) / int(sys.argv[1]):.1%}", seeds[:12])
