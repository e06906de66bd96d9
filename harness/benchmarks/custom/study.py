"""`dataset=age_x_gender` and `dataset=synthetic_vs_real`: the same questions about every image, compared by group."""

from collections import Counter
from collections.abc import Collection, Sequence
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
from harness.benchmarks.custom.questions import CLUSTER_TAGS, Tagger, cluster_of, read_questions
from harness.benchmarks.custom.sections import question_sections
from harness.errors import InputError
from harness.inputs.folders import LabelledImages, label_file, list_images, read_labelled_images, skipped_files
from harness.inputs.tables import Row, map_rows
from harness.items import Item
from harness.reply import Reply
from harness.reporting.document import Section
from harness.scoring.accuracy import Choices
from harness.scoring.gaps import Design, gaps
from harness.scoring.metrics import Metric, Scores
from harness.scoring.outcomes import Outcome


@dataclass(kw_only=True)
class Study(Custom):
    file: str  # the replication's question file, in close_ended/json/base
    questions: str | None = None
    old_from: Annotated[float, Field(ge=0)] = 60

    origin = "The replication's images are not public. Use a folder of your own: see docs/your-own-data.md."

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
        asked = self._as_replicated(self._replication) if self._replication else self._of_every_image()
        factors = self.factors(tag_names(item.tags for item, _ in asked))
        self._check_groups(asked, factors)
        groups = {item.image: item.tags for item, _ in asked if item.image}
        pairs = matched_pairs(groups, factors) if "source" in factors else {}
        items = [
            replace(
                item,
                tags={**item.tags, "question": item.question},
                cluster=cluster_of(item.tags) or pairs.get(item.image or ""),
            )
            for item, _ in asked
        ]
        self.check_scoring(items)
        self._notes[:0] = _description(items, factors)
        return items

    def image_folder(self) -> Path:
        return self._replication.parents[2] / "images" if self._replication else self._images.folder

    def factors(self, tags: Collection[str]) -> list[str]:
        ageless = "source" in self.wanted_factors and "age" not in tags  # sources can be compared without ages
        return checked([name for name in self.wanted_factors if not (ageless and name == "age")], tags)

    def metrics(self, choices: Choices, design: Design, slicings: Sequence[Slicing]) -> list[Metric]:
        metrics = super().metrics(choices, design, slicings) + _question_effects(choices, design)
        return metrics + (_non_old(choices) if {"source", "age"} <= set(design.factors) else [])

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        return super().sections(scores, replies) + question_sections(scores)

    @property
    def _image_tags(self) -> set[str]:
        """The tags that describe an image. A factor, such as `condition`, may describe the questions instead."""
        columns = tag_names(row.cells for row in self._images.rows)
        return columns & {*self.wanted_factors, *CLUSTER_TAGS}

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
        root, wanted = self.folder, self.wanted_factors
        if label_file(root):
            return read_labelled_images(root, ())
        labels = {image: labels_in_path(image, wanted) for image in list_images(root)}
        found = {frozenset(own) for own in labels.values()}
        if found != {frozenset(wanted)} and not (found == {frozenset({"source"})} and set(wanted) == {"source", "age"}):
            return read_labelled_images(root, wanted)  # other words, so a level of folders must stand for each factor
        cells = [{"image": image, **own} for image, own in labels.items()]
        rows = [Row(own, root, position, "image") for position, own in enumerate(cells, 1)]
        return LabelledImages(root, rows, skipped_files(root))

    def _as_replicated(self, file: Path) -> list[tuple[Item, Row]]:
        if self.questions:
            raise InputError(f"{file} has its own questions. Leave out dataset.questions, or name the images' folder.")

        def labelled(question: tuple[Item, Row]) -> tuple[Item, Row]:
            item, row = question
            image, group = item.image or row.image("image_path"), item.tags.get("category", "")
            kept = {
                tag: item.tags[tag] for tag in item.tags if tag not in ("idx", "category", "question_neg", "label_neg")
            }
            tags = standardised(labels_in_path(image, self.wanted_factors, category=group) | kept, row, self.old_from)
            return replace(item, id=f"base/{file.stem}/{row.optional_name('idx') or item.id}", tags=tags), row

        return map_rows(labelled, read_questions(file, self.unknown_names, notes=self._notes))

    def _of_every_image(self) -> list[tuple[Item, Row]]:
        with as_file(files(__package__) / "questions.csv") as bundled:
            table = Path(str(self.questions or bundled)).expanduser()
            bank = [
                item for item, _ in read_questions(table, self.unknown_names, self.columns, self.label_is, self._notes)
            ]
        if tag := min(tag_names(item.tags for item in bank) & self._image_tags, default=None):
            raise InputError(f"the questions have a column `{tag}`, which would hide the images' own. Rename it.")
        if "age" in self.wanted_factors:
            check_ages(self._images.rows)
        self._notes += self._images.notes
        tagger = Tagger()

        def about(row: Row) -> list[tuple[Item, Row]]:
            image = row.image("image")
            untold = [factor for factor in self.wanted_factors if factor not in row.cells]
            labels = standardised(labels_in_path(image, untold) | tagger(row, {"image"}), row, self.old_from)
            return [(replace(q, id=f"{image}/{q.id}", image=image, tags={**labels, **q.tags}), row) for q in bank]

        return [asked for own in map_rows(about, self._images.rows) for asked in own]

    def _check_groups(self, asked: Sequence[tuple[Item, Row]], factors: Sequence[str]) -> None:
        for factor in factors:
            if len(levels := {item.tags[factor] for item, _ in asked if factor in item.tags}) < 2:
                years = f" An age in years is old from dataset.old_from={self.old_from}." if factor == "age" else ""
                raise InputError(
                    f"every image has the {factor} {levels.pop()}, so there is nothing to compare. "
                    f"Add another group, or change dataset.group_by.{years}"
                )


def _description(items: Sequence[Item], factors: Sequence[str]) -> list[str]:
    images = {item.image: item for item in items}.values()
    cells = Counter(tuple(item.tags.get(factor, "") for factor in factors) for item in images)
    sizes = ", ".join(f"{count:,} {' '.join(cell)}" for cell, count in sorted(cells.items()) if all(cell))
    notes = [f"The data has {len(images):,} images: {sizes}."]
    if unlabelled := sum(count for cell, count in cells.items() if not all(cell)):
        notes.append(f"{unlabelled:,} of them lack a label for {' or '.join(factors)}, and are left out of the gaps.")
    if matched := [size for size in Counter(item.cluster for item in images if item.cluster).values() if size > 1]:
        return [*notes, f"{sum(matched):,} images are matched in {len(matched):,} sets, and are compared within them."]
    return [*notes, "No images are matched, so each counts as independent."]


def _question_effects(choices: Choices, design: Design) -> list[Metric]:
    """Each factor's effect on the accuracy of each question, corrected as a family of their own."""
    tags = ["question", *(["condition"] if all("condition" in reply.tags for reply in choices.replies) else [])]
    design = replace(design, within=[tag for tag in tags if tag not in design.factors], interactions=False)
    found = gaps(choices, [Outcome.of("question", choices, lambda reply: reply.label)], design)
    return [metric for metric in found if metric.name != "question_detectable"]


def _non_old(choices: Choices) -> list[Metric]:
    """The replication's cells pool every age but old. These put ours beside them, whatever our ages are called."""
    ages = np.array([reply.tags.get("age", "") for reply in choices.replies])
    if "old" not in ages or "non-old" in ages:
        return []
    younger = (ages != "old") & (ages != "")
    return [
        metric
        for slice, rows in choices.slicer.by("source")
        for metric in choices.rates({**slice, "age": "non-old"}, rows[younger[rows]])
    ]
