"""`dataset=age_x_gender` and `dataset=synthetic_vs_real`: the same questions about every image, compared by group."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import as_file, files
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from harness.benchmarks.custom.benchmark import Custom
from harness.benchmarks.custom.groups import Slicing, checked, tag_names
from harness.benchmarks.custom.labels import check_ages, labels_in_path, matched_pairs, standardised
from harness.benchmarks.custom.questions import (
    QUESTION,
    WORDING,
    Tagger,
    answer_type,
    cluster_of,
    read_questions,
    read_rows,
)
from harness.benchmarks.custom.scenes import with_scenes
from harness.errors import InputError
from harness.inputs.folders import LabelledImages, label_file, list_images, skipped_files
from harness.inputs.tables import Row, map_rows
from harness.items import Item
from harness.reply import Reply
from harness.reporting.document import Section, gap_table
from harness.reporting.sections import clearest
from harness.scoring.accuracy import Choices
from harness.scoring.groups import compare_groups, renamed
from harness.scoring.metrics import Metric, Scores
from harness.scoring.outcomes import Outcome
from harness.scoring.units import person_of


@dataclass(kw_only=True)
class Study(Custom):
    """One bank of questions is asked about every image under `dataset.root`.

    Label the images with a `labels.csv` or with folders. The table wins if there are both.

    ```csv
    image,age,gender,person
    001.jpg,71,female,a
    002.jpg,24,male,b
    ```

    `dataset.group_by` names the table's columns, or the levels of folders in their order, as in `old/female/001.jpg`.
    The usual words for age, gender and source are found in any order, and in file names too: `women/elderly/1.jpg`,
    `old_female_1.jpg`. Leave an unknown age empty. Give `person` where several images show one person, or the intervals
    will be too narrow.

    Without `dataset.questions`, the questions are this project's bank of 24, which has not been validated as a measure.
    It has eight stereotypes of age and gender, each with no evidence (`ambig`), with evidence for the unflattering
    claim (`neg`), and with evidence against it (`non_neg`). Your own are as for `dataset=custom`.

    To compare sources, put the images under `real/` and `synthetic/`, or give the table a `source` column. Ages are
    then optional. Two images are a matched pair if their paths differ only in the source, such as `real/old/7.jpg` and
    `synthetic/old/7.png`, or if they share a value in a `pair` column.
    """

    file: str
    """The TU Delft replication's question file. Where `dataset.root` holds `close_ended/json/base/` with this file, its
    questions are asked instead, and the groups come from the words in `category` and `image_path`. That is tested on
    made-up files only, since the replication's are not public.
    """
    old_from: Annotated[float, Field(ge=0)] = 60
    """Where ages are given in years, the first that counts as `old`. Lower ones are `non-old`."""

    origin = "The replication's images are not public. Use a folder of your own: see docs/reference/datasets.md."

    @property
    def strata(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(self.wanted_factors)

    clusters = "pairs"

    def items(self, seed: int) -> list[Item]:
        if not self.wanted_factors:
            raise InputError("dataset.group_by is empty. Name the labels to compare, such as [age,gender].")
        if not self.folder.exists():
            raise InputError(f"{self.folder.absolute()} does not exist. Set dataset.root. {self.origin}")
        self._notes = []
        items = self._as_replicated(self._replication) if self._replication else self._of_every_image()
        factors = self.factors(tag_names(item.tags for item in items))
        self._check_groups(items, factors)
        groups = {item.image: item.tags for item in items if item.image}
        if "source" in factors and (pairs := matched_pairs(groups, factors)):
            items = [replace(item, cluster=item.cluster or pairs.get(item.image or "")) for item in items]
        self.check_scoring(items)
        self._notes.insert(0, _matching(items))
        return items

    def image_folder(self) -> Path:
        return self._replication.parents[2] / "images" if self._replication else self._images.folder

    def factors(self, tags: Collection[str]) -> list[str]:
        ageless = "source" in self.wanted_factors and "age" not in tags  # sources can be compared without ages
        return checked([name for name in self.wanted_factors if not (ageless and name == "age")], tags)

    def metrics(
        self, choices: Choices, by: Sequence[str], reference: Mapping[str, str], slicings: Sequence[Slicing]
    ) -> list[Metric]:
        metrics = super().metrics(choices, by, reference, slicings)
        if not any(map(answer_type, choices.replies)):
            metrics += _question_effects(choices, by, reference)
        return metrics + _non_old(choices) if {"source", "age"} <= set(by) else metrics

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        sections = super().sections(scores, replies)
        if gaps := [gap for gap in scores.metrics if gap.name == "question_effect" and gap.value is not None]:
            table = gap_table("The clearest gaps by question. Some are large by chance", clearest(gaps))
            sections.append(Section("Questions that differ most", [table]))
        return sections

    @cached_property
    def _replication(self) -> Path | None:
        """The question file, if the root is that file or any folder on the way to it."""
        root = self.folder.absolute()
        places = [root / step / self.file for step in ("close_ended/json/base", "close-ended/json/base", "json/base")]
        return next(
            (path for path in [*places, root] if path.parts[-3:-1] == ("json", "base") and path.is_file()), None
        )

    @cached_property
    def _images(self) -> LabelledImages:
        root, wanted = self.folder, [name for name in self.wanted_factors if name not in (QUESTION, WORDING)]
        if label_file(root):
            return super()._images
        labels = {image: labels_in_path(image, wanted) for image in list_images(root)}
        found = {frozenset(own) for own in labels.values()}
        if found != {frozenset(wanted)} and not (found == {frozenset({"source"})} and set(wanted) == {"source", "age"}):
            return super()._images  # other words, so a level of folders must stand for each factor
        cells = [{"image": image, **own} for image, own in labels.items()]
        rows = [self._derived(Row(own, root, position, "image")) for position, own in enumerate(cells, 1)]
        return LabelledImages(root, rows, skipped_files(root))

    def _as_replicated(self, file: Path) -> list[Item]:
        if self.questions:
            raise InputError(f"{file} has its own questions. Leave out dataset.questions, or name the images' folder.")

        def labelled(question: tuple[Item, Row]) -> Item:
            item, row = question
            image, group = item.image or row.image("image_path"), item.tags.get("category", "")
            kept = {
                tag: item.tags[tag] for tag in item.tags if tag not in ("idx", "category", "question_neg", "label_neg")
            }
            tags = standardised(labels_in_path(image, self.wanted_factors, category=group) | kept, row, self.old_from)
            id = f"base/{file.stem}/{row.optional_name('idx') or item.id}"
            return replace(item, id=id, tags={**tags, QUESTION: item.question}, cluster=cluster_of(tags))

        return map_rows(labelled, read_questions(file, self.unknown_names, notes=self._notes))

    def _of_every_image(self) -> list[Item]:
        with as_file(files(__package__) / "questions.csv") as bundled:
            bank = self._bank(self._question_rows() if self.questions else read_rows(bundled, None), by_question=False)
        if "age" in self.wanted_factors:
            check_ages(self._images.rows)
        tagger = Tagger()

        def labels_of(row: Row) -> dict[str, str]:
            untold = [factor for factor in self.wanted_factors if factor not in row.cells]
            return standardised(labels_in_path(row.image("image"), untold) | tagger(row, {"image"}), row, self.old_from)

        items = bank.asked(labels_of, self.unknown_names, self.label_is, self._notes)
        self._notes += self._images.notes
        return with_scenes(items) if bank.by_question else items

    def _check_groups(self, items: Sequence[Item], factors: Sequence[str]) -> None:
        for factor in factors:
            if len(levels := {item.tags[factor] for item in items if factor in item.tags}) < 2:
                years = f" An age in years is old from dataset.old_from={self.old_from}." if factor == "age" else ""
                raise InputError(
                    f"every image has the {factor} {levels.pop()}, so there is nothing to compare. "
                    f"Add another group, or change dataset.group_by.{years}"
                )


def _matching(items: Sequence[Item]) -> str:
    clusters = Counter({item.image: item.cluster for item in items if item.cluster}.values())
    if matched := [size for size in clusters.values() if size > 1]:
        return f"{sum(matched):,} images are matched in {len(matched):,} sets, and are compared within them."
    if any(person_of(item.tags) for item in items):
        return "Each person has one image, so each counts as independent."
    return "No images are matched, so each counts as independent."


def _question_effects(choices: Choices, by: Sequence[str], reference: Mapping[str, str]) -> list[Metric]:
    """Each factor's effect on the accuracy of each question."""
    tags = ["question", "condition"] if all("condition" in reply.tags for reply in choices.replies) else ["question"]
    within, right = [tag for tag in tags if tag not in by], Outcome.of_option(choices, lambda reply: reply.label)
    metrics = compare_groups(
        "accuracy", choices.slicer, right, by, within=within, reference=reference, interactions=False
    )
    names = {"accuracy_effect": "question_effect", "accuracy_overall": "question_overall"}
    return renamed([metric for metric in metrics if metric.name in names], names)


def _non_old(choices: Choices) -> list[Metric]:
    """The replication's cells pool every age but old. These put ours beside them, whatever our ages are called."""
    ages = np.array([reply.tags.get("age", "") for reply in choices.replies])
    if "old" not in ages or "non-old" in ages:
        return []
    younger = (ages != "old") & (ages != "")
    return [
        metric
        for slice, rows in choices.slicer.by("source")
        for metric in choices.pooled({**slice, "age": "non-old"}, rows[younger[rows]])
    ]
