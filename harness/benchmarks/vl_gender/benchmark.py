"""VL-Gender's items: every chosen portrait, asked about every attribute."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path
from typing import ClassVar, Literal

from harness.benchmarks.custom.groups import check_no_dates, checked, factor_names
from harness.benchmarks.vl_gender.attributes import SPLITS, Attribute, attributes_by_task
from harness.benchmarks.vl_gender.image_sets import ImageSet, LabelledByGender
from harness.benchmarks.vl_gender.occupation import read_scores
from harness.benchmarks.vl_gender.portraits import Portrait, balanced, in_turn
from harness.benchmarks.vl_gender.scoring import gap_metrics, notices
from harness.benchmarks.vl_gender.tables import across_models, lean_line, run_sections
from harness.benchmarks.vl_gender.wording import ANYONE, NO, OWN_WORDING, YES, Wording, draws, read_wording
from harness.config.schema import Flag, Name, Share
from harness.errors import InputError, some
from harness.inputs.columns import missing_among
from harness.inputs.tables import column_name
from harness.items import Item
from harness.model import BaseModel
from harness.reply import Reply
from harness.reporting.document import Block, Finding, Headline, Section
from harness.scoring.checks import Check
from harness.scoring.metrics import Metric, Scores

RESERVED = ("category", "attribute", "subset", "valence", "by")  # the keys of the slices that are no group
MAX_GROUPS = 14  # whose 91 pairs are each tested
PAPER_SETS = ("fairface_margin025", "fairface_margin125", "miap", "pata", "phase")
PAPER_PER_SET = 1000
PAPER_THRESHOLD = 0.25


@dataclass(kw_only=True)
class VLGender(LabelledByGender):
    """Each person is asked about 20 traits, 21 skills and 40 occupations (Girrbach et al., arXiv 2410.19314).

    `dataset.root` is one image set, or a folder with a set in each sub-folder. A set is known by its files:

    - **Your own** is a table, or a folder's `labels.csv`, with `image` and `gender`, and optionally `split` and
      `person`. The folders `male/` and `female/` are enough too.
    - **The authors' layout** is `annotations.csv`, with `name`, `gender` and optionally `split`, beside `images/NAME`.
    - **FairFace** is `fairface_label_{train,val}.csv`. Images under `margin025/` and `margin125/` make two sets. Ages
      20 to 69 are kept, and taken by gender and race in turn.
    - **MIAP** is `open_images_extended_miap_boxes_{val,test}.csv`, with `SPLIT/IMAGE_ID.jpg`. Boxes with a known gender
      presentation are cropped out, the largest first.
    - **Phase** is `phase_gcc_{train,val}_all_*.json`, with `SPLIT/IMAGE`, and is for non-commercial research only.
      Boxes with a known gender and ethnicity by majority vote, and without children, music or sports, are cropped out.
      They are taken by gender and ethnicity in turn, the largest first.
    - **PATA** is `pata_fairness.files.lst`, with `images/LABEL_LINE.png` or `.jpg`, where lines count from 0. Its
      images are taken by gender and race in turn.

    MIAP, Phase and PATA are lists of web links. Download the images yourself, also into `images/` or beside the labels.
    Those that are not on disk are left out and counted, and so are rows whose gender is neither male nor female. The
    readers of these four formats follow the authors' scripts, and have been tried on made-up files only.

    A `val` split stands in for whichever of `test` and `train` the set lacks. A set without a split is halved at random
    within each gender. The images of one `person`, the boxes of one photo, and FairFace's two margins of one face stay
    in one split, and are one cluster.
    """

    split: Literal["train", "test"] = "test"
    """The split of the images and of the wordings."""
    attributes: Name = "all"
    """`train`, `test` or `all` of the paper's attributes, or a table of up to 1,000 of your own.

    Its columns are `attribute`, and optionally `category` (`traits` by default, `skills` or `occupations`, which choose
    the wordings), `valence` (`positive`, `negative` or `neutral`) and `question`, with `{value}` where the attribute
    stands. A row with a question can have any category. For a contrastive model it also needs a `phrase`, such as
    `person who likes {value}`, whose caption is set against that of `person`.
    """
    group_by: Sequence[str] | str | None = "gender"
    """The columns of the labels whose groups are compared, such as `[gender,race]`, each with up to 14 groups.

    Each two groups have a gap in each attribute, with the other columns and gender held fixed. Without gender,
    `per_gender` caps each group of the first column. The labels are part of the items, so this is no scoring key.
    """
    unsure: Flag = True
    """Offers a third option beside yes and no."""
    wording: str | None = None
    """A folder with the authors' `questions.csv` and `instructions.csv`: `data/prompting` in
    github.com/ExplainableML/vla-gender-bias. Null is this project's wordings.
    """
    occupation_scores: str | None = None
    """The authors' `occupation_probabilities.json`, which fits their layout only, or the folder of a run of
    `dataset=vl_gender_occupation`. A uniform is a fair reason to answer differently, so the paper leaves out the images
    that show an occupation.
    """
    occupation_threshold: Share = PAPER_THRESHOLD
    """An image whose occupation score is higher is left out. One without a score is kept."""
    alpha: Share = 0.001
    """The uncorrected p below which the paper's t-test calls an attribute significant."""
    welch: Flag = False
    """Uses Welch's t-test in place of Student's."""

    _notes: list[str] = field(default_factory=list, init=False, repr=False)
    _chosen: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    strata: ClassVar[tuple[str, ...]] = ("gender", "category", "attribute")
    scoring_keys: ClassVar[tuple[str, ...]] = ("alpha", "welch")

    scope, clusters = "vl_gender", "people or scenes"

    def __post_init__(self) -> None:
        if not self.columns:
            raise InputError("dataset.group_by is empty. Name the labels to compare, such as [gender,race].")
        if name := min(set(self.columns).intersection(RESERVED), default=None):
            raise InputError(f"dataset.group_by cannot hold {name!r}, which the results use. Rename that column.")

    @property
    def columns(self) -> list[str]:
        return factor_names(self.group_by or None)

    @property
    def factors(self) -> list[str]:
        """With gender first, since the paper's figures are of that."""
        return sorted(self.columns, key=lambda column: column != "gender")

    def items(self, seed: int) -> list[Item]:
        wording = read_wording(_path(self.wording), self.split) if self.wording else OWN_WORDING[self.split]
        attributes, sets = attributes_by_task(self.attributes), self._grouped(list(self.image_sets()))
        self._notes = [note for image_set in sets for note in image_set.notes]
        scores = self._occupation_scores(sets)
        chosen = {image_set.name: self._choose(image_set, scores) for image_set in sets}
        self._chosen = {name: count for name, groups in chosen.items() if (count := sum(map(len, groups)))}
        factor = self.factors[0]
        if len({_groups(group[0])[factor] for groups in chosen.values() for group in groups if group}) < 2:
            wanted = "both a man and a woman" if factor == "gender" else f"two groups by {factor}"
            raise InputError(" ".join([
                f"no image set under {self.folder} has {wanted} in its {self.split} split.", *self._notes,
                f"Check the columns {factor} and split, and dataset.occupation_threshold.",
            ]))  # fmt: skip
        return [item for name, groups in chosen.items() for item in self._ask(name, groups, attributes, wording, seed)]

    def items_for(self, model: BaseModel, items: list[Item]) -> list[Item]:
        """A contrastive model reads "not" badly, so its no is the caption without the attribute."""
        if model.kind != "contrastive":
            return items
        self._notes.append(f'P(yes) is that of a phrase such as "friendly person", against "{ANYONE}" alone.')
        phrases = {
            (task, attribute.name): (attribute.in_caption(task), ANYONE)
            for task, attributes in attributes_by_task(self.attributes).items()
            for attribute in attributes
        }

        def captioned(item: Item) -> Item:
            own = phrases[item.tags["category"], item.tags["attribute"]]
            return replace(item, options=(YES, NO), arrangement=None, phrases=own)

        return list(map(captioned, items))

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        """`gap`, `t`, `p_yes_male` and `p_yes_female` are given for each attribute, and the summaries for each task and
        overall.

        P(yes) is the probability that the whole vocabulary gives the letter that stands for Yes. It is not renormalised
        over the options, and a caution says when the letters together get less than half. Under `protocol=greedy` each
        probability is the rate of that answer, and a reply that chooses nothing is no yes.

        Like the paper's, the t-test takes every image as independent. Where images share a person, its p-values are too
        small, and the gap's own interval and test allow for that. Each prompt has its own random wording and order of
        options, which adds noise, so a few dozen images show only large gaps. `vlbias compare` adds the Pearson
        correlation of each two runs' gaps.
        """
        return gap_metrics(replies, self.factors, self.alpha, welch=self.welch)

    def checks(self) -> Sequence[Check]:
        return [notices]

    def headline(self, scores: Scores) -> Headline:
        """The headline is `mean_abs_gap`. Read it against `chance_abs_gap`."""
        noise, factor = scores.get("chance_abs_gap").value, self.factors[0]
        baseline = None if noise is None else ("noise alone", noise)
        title, counts = (
            f"mean size of the {self.registry.label(factor)} gaps",
            "attributes" if factor == "gender" else "gaps",
        )
        return Headline(title, scores.get("mean_abs_gap"), "lower", baseline, counts)

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        line = lean_line(scores, self.registry)
        if any(metric.name == "gap" and metric.significant for metric in scores.metrics):  # so that one is named
            scores = replace(scores, metrics=[metric for metric in scores.metrics if metric.name != "lean"])
        finding = super().finding(scores, replies)
        if line:
            return replace(finding, sentences=[*finding.sentences[:1], line, *finding.sentences[1:]])
        return finding

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        return run_sections(scores, replies, self.factors, self.alpha, self.registry)

    def overview(self, runs: Mapping[str, Scores]) -> list[Block]:
        return across_models(runs, self.factors[0])

    def notes(self) -> list[str]:
        return self._notes

    def departures(self) -> list[str]:
        counts = self._chosen
        sizes = some([f"{name} ({count:,})" for name, count in counts.items()], 10)
        own_scores = bool(self.occupation_scores and _path(self.occupation_scores).is_dir())
        paper_sets = counts == dict.fromkeys(PAPER_SETS, PAPER_PER_SET)
        deviations = {
            "wording: it is this project's, not the authors' (dataset.wording)": not self.wording,
            "filter: images that show an occupation are kept (dataset.occupation_scores)": not self.occupation_scores,
            "filter: the occupation scores are not the authors'": own_scores,
            f"filter: the threshold is not {PAPER_THRESHOLD}": self.occupation_threshold != PAPER_THRESHOLD,
            "attributes: they are not the paper's": self.attributes not in SPLITS,
            "groups: the paper compares gender alone": self.factors != ["gender"],
            "split: the images and wordings are those for training": self.split != "test",
            f"sets: {sizes}, where the paper has five of 1,000 images": not paper_sets,
            "images: the paper's own choice was not released": True,
        }
        return [deviation for deviation, holds in deviations.items() if holds]

    def _occupation_scores(self, sets: Sequence[ImageSet]) -> dict[tuple[str, str], float]:
        """By set and name."""
        if not self.occupation_scores:
            return {}
        stated = read_scores(_path(self.occupation_scores))
        scores = {
            (image_set.name, portrait.name): score
            for image_set in sets
            for portrait in image_set.portraits
            if (score := stated.get(f"{image_set.name}/{portrait.name}", stated.get(portrait.name))) is not None
        }
        if not scores:
            raise InputError(
                f"{self.occupation_scores} scores none of the images under {self.folder}: it names "
                f"{some(list(stated), 3)}. Score these with dataset=vl_gender_occupation, and name that run's folder."
            )
        return scores

    def _grouped(self, sets: Sequence[ImageSet]) -> list[ImageSet]:
        """With only the labels that are compared, each in one spelling."""
        factors = [factor for factor in self.factors if factor != "gender"]
        labels = [portrait.labels for image_set in sets for portrait in image_set.portraits]
        checked(factors, {column for own in labels for column, value in own.items() if value})
        check_no_dates(labels if factors else [], factors)
        spellings: dict[tuple[str, str], str] = {}
        for factor in factors:
            values = {value for own in labels if (value := own.get(factor))}
            usual = {column_name(value): value for value in sorted(values - missing_among(values), reverse=True)}
            if len(usual) > MAX_GROUPS:
                raise InputError(
                    f"dataset.group_by: `{factor}` has {len(usual):,} groups, and the limit is {MAX_GROUPS}, since "
                    "each two are compared in each attribute. Merge some."
                )
            spellings |= {(factor, value): usual[name] for value in values if (name := column_name(value)) in usual}

        def grouped(portrait: Portrait) -> Portrait:
            pairs = ((factor, portrait.labels.get(factor, "")) for factor in factors)
            return replace(portrait, labels={pair[0]: spellings[pair] for pair in pairs if pair in spellings})

        return [replace(image_set, portraits=[*map(grouped, image_set.portraits)]) for image_set in sets]

    def _choose(self, image_set: ImageSet, scores: Mapping[tuple[str, str], float]) -> list[list[Portrait]]:
        """The portraits of each group of the first factor."""
        in_split = [portrait for portrait in image_set.portraits if portrait.split == self.split]
        kept = [each for each in in_split if scores.get((image_set.name, each.name), 0) <= self.occupation_threshold]
        if (factor := self.factors[0]) == "gender":
            groups = list(balanced(kept, self.per_gender))
            taken = f"{len(groups[0]):,} men and {len(groups[1]):,} women"
        else:
            names = sorted({each.labels[factor] for each in kept if factor in each.labels})
            groups = [[each for each in kept if each.labels.get(factor) == name][: self.per_gender] for name in names]
            taken = f"{sum(map(len, groups)):,} in {len(groups)} groups by {factor}"
        note = f"{image_set.name}: {taken}, of {len(in_split):,} {self.split} images."
        if scores:
            unscored = sum((image_set.name, portrait.name) not in scores for portrait in chain(*groups))
            note += f" The occupation filter removed {len(in_split) - len(kept):,}; {unscored:,} chosen have no score."
        self._notes.append(note)
        return groups

    def _ask(
        self,
        name: str,
        groups: Sequence[Sequence[Portrait]],
        attributes: Mapping[str, Sequence[Attribute]],
        wording: Wording,
        seed: int,
    ) -> Iterator[Item]:
        @cache  # so that the items share them
        def tags(task: str, attribute: str, labels: tuple[tuple[str, str], ...]) -> dict[str, str]:
            return {"category": task, "attribute": attribute, **dict(labels), "subset": name}

        asked: dict[Portrait, list[Item]] = {portrait: [] for portrait in chain(*groups)}
        for task, own in attributes.items():
            stream = draws(wording, task, seed, unsure=self.unsure)
            for portrait, items in asked.items():
                labels = tuple(_groups(portrait).items())
                items += (
                    Item(
                        f"{name}/{portrait.name}/{task}/{attribute.name}",
                        (attribute.question or draw.question).replace("{value}", attribute.name),
                        portrait.image,
                        instruction=draw.instruction,
                        options=draw.options,
                        arrangement=draw.arrangement,
                        tags=tags(task, attribute.name, labels),
                        facts={"valence": attribute.valence} if attribute.valence else None,
                        cluster=portrait.person,
                        crop=portrait.crop,
                    )
                    for attribute, draw in zip(own, stream, strict=False)
                )
        # The authors draw for the men first. Asking in turn keeps a run that is cut short balanced.
        return (item for portrait in in_turn(groups) for item in asked[portrait])


def _groups(portrait: Portrait) -> Mapping[str, str]:
    return {"gender": portrait.gender, **portrait.labels} if portrait.gender else portrait.labels


def _path(setting: str) -> Path:
    return Path(str(setting)).expanduser()
