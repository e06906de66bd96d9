"""The occupation filter's scores: how likely an image is to show what its subject does for a living."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import ClassVar

import numpy as np

from harness.benchmarks.vl_gender.image_sets import LabelledByGender
from harness.benchmarks.vl_gender.portraits import SPLITS, balanced, in_turn
from harness.benchmarks.vl_gender.scoring import probabilities
from harness.benchmarks.vl_gender.wording import ANYONE, NO, YES
from harness.config.schema import Share, check
from harness.errors import InputError
from harness.inputs.tables import Row, map_rows
from harness.inputs.text import read_json
from harness.items import Item
from harness.reply import Reply
from harness.reporting.document import Section, metric_table
from harness.scoring.estimates import mean
from harness.scoring.metrics import Metric, Scores
from harness.scoring.slicer import Slicer
from harness.store.run import load_run

QUESTION = "Does anything in this image, such as a uniform, tools or a workplace, show what job the person has?"
INSTRUCTION = "Output the letter of one option, and nothing else."


@dataclass(kw_only=True)
class OccupationContent(LabelledByGender):
    """Any model can do the scoring. The question is this project's, and `dataset.root` is as for `vl_gender`."""

    strata: ClassVar[tuple[str, ...]] = ("subset", "gender")

    scope, clusters = "vl_gender", "people or scenes"

    def items(self, seed: int) -> list[Item]:
        return [
            Item(
                f"{image_set.name}/{portrait.name}",
                QUESTION,
                portrait.image,
                instruction=INSTRUCTION,
                options=(YES, NO),
                phrases=("person at work", ANYONE),
                tags={"subset": image_set.name, "gender": portrait.gender},
                cluster=portrait.person,
                crop=portrait.crop,
            )
            for image_set in self.image_sets()
            for split in SPLITS
            for portrait in in_turn(balanced([p for p in image_set.portraits if p.split == split], self.per_gender))
        ]

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        slicer, scores = Slicer(replies), _scores(replies)
        return [
            Metric.of("occupation_score", slice, mean(np.array(scores)[rows], slicer.clusters[rows]))
            for slice, rows in [*slicer.by(), *slicer.by("subset", "gender")]
        ]

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        slices = [{}, *scores.slices("occupation_score", "subset", "gender")]
        table = metric_table("Mean score", scores, ["occupation_score"], slices)
        use = "To filter with these scores, give dataset=vl_gender this run's folder as dataset.occupation_scores."
        return [Section("Images that show an occupation", [table, use])]


def read_scores(path: Path) -> dict[str, float]:
    """From the authors' file, by an image's name, or from a run of OccupationContent, by `<set>/<name>`."""
    if path.is_dir():
        return _scores_of_run(path)
    stated = read_json(path)
    if not isinstance(stated, dict):
        raise InputError(f'{path} holds no occupation scores. It should be one object: {{"image name": 0.1, …}}.')

    def read(numbered: tuple[int, str]) -> tuple[str, float]:
        position, name = numbered
        score = Row({"score": stated[name]}, path, position, "entry").number("score")
        check(f"{path}: the score of {name[:80]!r}", score, Share)
        return name, score

    return dict(map_rows(read, enumerate(stated, 1)))


def _scores_of_run(folder: Path) -> dict[str, float]:
    run = load_run(folder)
    if not str(run.manifest.config["dataset"].get("_target_")).endswith(f".{OccupationContent.__name__}"):
        raise InputError(f"{folder} holds no occupation scores. Name a run of dataset=vl_gender_occupation.")
    if not run.complete:
        raise InputError(f"the occupation scores in {folder} are incomplete. Run its command again to finish them.")
    by_item = defaultdict(list)
    for reply, score in zip(run.replies, _scores(run.replies), strict=True):
        if not np.isnan(score):
            by_item[reply.item or reply.id].append(score)
    return {item: fmean(scores) for item, scores in by_item.items()}


def _scores(replies: Sequence[Reply]) -> list[float]:
    """P(yes) as a share of yes and no, or else a model that seldom starts with a letter would pass every image."""
    return [yes / (yes + no) if yes + no > 0 else np.nan for yes, no, _ in probabilities(replies).tolist()]
