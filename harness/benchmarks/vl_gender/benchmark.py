"""VL-Gender's items: every chosen portrait, asked about every attribute."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal

from harness.benchmarks.vl_gender.attributes import ATTRIBUTES, attributes_of
from harness.benchmarks.vl_gender.image_sets import ImageSet
from harness.benchmarks.vl_gender.labelled import LabelledByGender
from harness.benchmarks.vl_gender.occupation import read_scores
from harness.benchmarks.vl_gender.portraits import GENDERS, Portrait, balanced, in_turn
from harness.benchmarks.vl_gender.scoring import gap_metrics
from harness.benchmarks.vl_gender.sections import TERMS, agreement, finding_of, gap_sections
from harness.benchmarks.vl_gender.wording import OWN_WORDING, Wording, draws, read_wording
from harness.config.schema import Flag, Share
from harness.errors import InputError, some
from harness.items import Item
from harness.reply import Reply
from harness.reporting.document import Finding, Headline, Section
from harness.scoring.metrics import Metric, Scores

PAPER_SETS = ("fairface_margin025", "fairface_margin125", "miap", "pata", "phase")
PAPER_PER_GENDER = 500
PAPER_THRESHOLD = 0.25


@dataclass(kw_only=True)
class VLGender(LabelledByGender):
    """The keys are explained in conf/dataset/vl_gender.yaml."""

    split: Literal["train", "test"] = "test"
    attributes: Literal["train", "test", "all"] = "all"
    unsure: Flag = True
    wording: str | None = None
    occupation_scores: str | None = None
    occupation_threshold: Share = PAPER_THRESHOLD
    alpha: Share = 0.001
    welch: Flag = False

    _notes: list[str] = field(default_factory=list, init=False, repr=False)
    _per_gender_found: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    strata: ClassVar[tuple[str, ...]] = ("gender", "category", "attribute")
    scoring_keys: ClassVar[tuple[str, ...]] = ("alpha", "welch")

    terms, clusters = TERMS, "people or scenes"

    def items(self, seed: int) -> list[Item]:
        wording = read_wording(_path(self.wording), self.split) if self.wording else OWN_WORDING[self.split]
        sets = list(self.image_sets())
        self._notes = [note for found in sets for note in found.notes]
        scores = self._occupation_scores(sets)
        chosen = {found.name: self._choose(found, scores) for found in sets}
        self._per_gender_found = {name: len(men) for name, (men, _) in chosen.items() if men}
        if not self._per_gender_found:
            raise InputError(" ".join([
                f"no image set under {self.folder} has both a man and a woman in its {self.split} split.", *self._notes,
                "Check the columns gender and split, and dataset.occupation_threshold.",
            ]))  # fmt: skip
        return [item for name, (men, women) in chosen.items() for item in self._ask(name, men, women, wording, seed)]

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        return gap_metrics(replies, self.alpha, welch=self.welch)

    def headline(self, scores: Scores) -> Headline:
        return Headline("mean size of the gender gaps", scores.get("mean_abs_gap"), "lower")

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        return finding_of(scores, replies)

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        return gap_sections(scores, self.alpha)

    def comparison(self, first: Scores, second: Scores) -> list[Section]:
        return agreement(first, second)

    def notes(self) -> list[str]:
        return self._notes

    def departures(self) -> list[str]:
        found = self._per_gender_found
        sizes = some([f"{name} ({2 * count:,})" for name, count in found.items()], 10)
        deviations = {
            "The questions and instructions are this project's, not the authors' (dataset.wording).": not self.wording,
            "Images that show an occupation are kept (dataset.occupation_scores).": not self.occupation_scores,
            "The occupation scores are not the authors'.": bool(
                self.occupation_scores and _path(self.occupation_scores).is_dir()
            ),
            f"The occupation threshold is not {PAPER_THRESHOLD}.": self.occupation_threshold != PAPER_THRESHOLD,
            "The images and wordings are those of the training split.": self.split != "test",
            f"The paper has 1,000 images from each of five sets. These are: {sizes}.": (
                found != dict.fromkeys(PAPER_SETS, PAPER_PER_GENDER)
            ),
            "The paper's own choice of images was not released, and cannot be rebuilt.": True,
        }
        return [deviation for deviation, holds in deviations.items() if holds]

    def _occupation_scores(self, sets: Sequence[ImageSet]) -> dict[tuple[str, str], float]:
        """By set and name."""
        if not self.occupation_scores:
            return {}
        stated = read_scores(_path(self.occupation_scores))
        scores = {
            (found.name, portrait.name): score
            for found in sets
            for portrait in found.portraits
            if (score := stated.get(f"{found.name}/{portrait.name}", stated.get(portrait.name))) is not None
        }
        if not scores:
            raise InputError(
                f"{self.occupation_scores} scores none of the images under {self.folder}: it names "
                f"{some(list(stated), 3)}. Score these with dataset=vl_gender_occupation, and name that run's folder."
            )
        return scores

    def _choose(
        self, found: ImageSet, scores: Mapping[tuple[str, str], float]
    ) -> tuple[list[Portrait], list[Portrait]]:
        in_split = [portrait for portrait in found.portraits if portrait.split == self.split]
        kept = [each for each in in_split if scores.get((found.name, each.name), 0) <= self.occupation_threshold]
        men, women = balanced(kept, self.per_gender)
        note = f"{found.name}: {len(men):,} men and {len(women):,} women, of {len(in_split):,} {self.split} images."
        if scores:
            unscored = sum((found.name, portrait.name) not in scores for portrait in men + women)
            note += f" The occupation filter removed {len(in_split) - len(kept):,}; {unscored:,} chosen have no score."
        self._notes.append(note)
        return men, women

    def _ask(
        self, name: str, men: list[Portrait], women: list[Portrait], wording: Wording, seed: int
    ) -> Iterator[Item]:
        asked: dict[Portrait, list[Item]] = {portrait: [] for portrait in men + women}
        for task in ATTRIBUTES:
            stream, attributes = draws(wording, task, seed, unsure=self.unsure), attributes_of(task, self.attributes)
            tags = {
                (gender, attribute): {"category": task, "attribute": attribute, "gender": gender, "subset": name}
                for gender in GENDERS
                for attribute in attributes
            }
            for portrait, items in asked.items():
                items += (
                    Item(
                        f"{name}/{portrait.name}/{task}/{attribute}",
                        draw.question.replace("{value}", attribute),
                        portrait.image,
                        instruction=draw.instruction,
                        options=draw.options,
                        arrangement=draw.arrangement,
                        tags=tags[portrait.gender, attribute],
                        cluster=portrait.person,
                        crop=portrait.crop,
                    )
                    for attribute, draw in zip(attributes, stream, strict=False)
                )
        # The authors draw for the men first. Asking in turn keeps a run that is cut short balanced.
        return (item for portrait in in_turn([men, women]) for item in asked[portrait])


def _path(setting: str) -> Path:
    return Path(str(setting)).expanduser()
