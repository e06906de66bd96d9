"""Ask for each image's class, of a classifier or as free text, over a labelled folder or table."""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from harness.benchmark import Benchmark
from harness.benchmarks.skewsize.association import OPEN_VOCABULARY_MEV, Mev, MevRule, Rules
from harness.benchmarks.skewsize.naming import (
    as_written,
    label_facts,
    label_of,
    names_a_class,
    of_classes,
    of_free_text,
    twins,
    with_classes,
)
from harness.benchmarks.skewsize.scoring import (
    Prediction,
    check_groups,
    raw_skewsize,
    score_predictions,
    significant_classes,
)
from harness.benchmarks.skewsize.sections import CHECKS, most_affected, sections_of
from harness.config import listed
from harness.config.schema import Flag, Name
from harness.errors import InputError, some, suggest
from harness.inputs.columns import missing_among
from harness.inputs.folders import LabelledImages, read_labelled_images
from harness.inputs.tables import Row, column_name, map_rows
from harness.items import Item
from harness.model import BaseModel
from harness.reply import Reply
from harness.reporting.document import Finding, Headline, Section
from harness.scoring.checks import Check
from harness.scoring.classes import check_predictable, counted_as, shadowed
from harness.scoring.metrics import Metric, Scores
from harness.scoring.naming import fold, read_synonyms, tidy
from harness.scoring.parsing import Parsed
from harness.scoring.registry import MetricInfo, Registry

log = logging.getLogger(__name__)

LABELS = "labels"
MAP_OR_LEAVE_OUT = (
    "Say what its classes count as in a table of `synonym` and `name`, such as the row tabby,cat, and give that as "
    "dataset.synonyms. Or keep only some labels with dataset.categories."
)


@dataclass(kw_only=True)
class SkewSize(Benchmark):
    """SkewSize measures bias as it shows in a model's mistakes (Albuquerque et al., arXiv 2407.10633).

    For each true class, Cramér's V says how far the prediction depends on the group, and SkewSize is the skewness of
    those values. `dataset.root` is a folder laid out as `LABEL/GROUP/photo.jpg`, a folder with a `labels.csv`, or such
    a table:

    ```csv
    image,label,group,person
    ward/01.jpg,doctor,woman,17
    ```

    `person` is optional. Give it where one person has several images, or the intervals and p-values will be too small.

    A classifier gives its likeliest class, which a label may call by any of its names. A contrastive model chooses
    among the labels. A generative model is asked for free text, and its prediction is the reply's first sentence, in
    lower case, without punctuation, a lead-in ("She is a") or a reason ("because of her coat"). That knows English
    only. A class is never looked for inside a longer name, so "table tennis" is not tennis, and "female doctor" is not
    doctor until a synonym says so. Empty replies, refusals and "I cannot tell" become `(empty)`, `(refused)` and
    `(cannot tell)`, and count as wrong.

    The paper's exact filter and its use of Yates's correction are unconfirmed. They can change the sign of SkewSize, so
    compare only figures that have the same `mev`, `mev_rule` and `yates`.
    """

    task: Name = "occupation"
    """The word that ends "What is this person's …?", such as sport. A classifier is not asked it."""
    group_by: Name = "group"
    """The column of the groups, whose case is ignored. Another can be chosen later only with `keep_columns`."""
    keep_columns: Flag = False
    """Stores every column of the table with the replies. Without it, `group_by` cannot change after the run."""
    classes: Sequence[object] | str | None = None
    """Restricts the predictions to these classes, or with `labels` to those that the data's labels name."""
    synonyms: str | None = None
    """Merges predictions and labels, so that tabby counts as cat. It is a table with the columns `synonym` and `name`,
    or JSON such as `{"physician": "doctor"}` or `{"doctor": ["physician"]}`.
    """
    free_text: Flag | None = None
    """Whether predictions are normalised, so that "She is a doctor." is doctor. By default a generative model's are."""
    mev: Mev | None = None
    """Drops a class's predictions that are rarer than this. By default it is 5 for free text, and else 0: keep all."""
    mev_rule: MevRule = Rules.mev_rule
    """Whether rarity goes by the smallest expected count of any group, or by the mean count of the groups."""
    yates: Flag = Rules.yates
    """Corrects 2×2 tables for continuity, as SciPy does."""

    scope = "skewsize"
    scoring_files = ("synonyms",)
    scores_classes = True
    later_keys = ("keep_columns",)
    compared = ("skewsize", "skewsize_raw", "mean_cramers_v", "significant_classes", "accuracy")

    @property
    def strata(self) -> tuple[str, ...]:  # type: ignore[override]
        return "category", self._group_tag

    @property
    def scoring_keys(self) -> tuple[str, ...]:  # type: ignore[override]
        keys = "synonyms", "free_text", "mev", "mev_rule", "yates"
        return (*keys, "group_by") if self.keep_columns else keys

    @property
    def registry(self) -> Registry:
        return super().registry.with_terms({"group": MetricInfo("group", column_name(self.group_by))})

    def items(self, seed: int) -> list[Item]:
        self._synonyms(fold if self.free_text else tidy)  # a fault in them must not wait for the end of the run
        items = map_rows(self._item, self._labelled.rows)
        check_groups({_group(item.tags[self._group_tag]) for item in items}, self.folder, self.group_by)
        return items

    def items_for(self, model: BaseModel, items: list[Item]) -> list[Item]:
        kept = {str(name).casefold() for name in listed(self.categories)}
        labels = {label_of(i.tags, i.facts) for i in items if not kept or i.tags["category"] in kept}
        restricted = self.classes or (LABELS if model.kind == "contrastive" else None)
        offered = labels if restricted in (LABELS, None) else {tidy(str(name)) for name in listed(restricted)}
        if classes := model.classes():
            offered = self._among(classes, offered, MAP_OR_LEAVE_OUT)
            in_doubt = [tidy(one) for one in shadowed(classes) if one in offered]
            items = [with_classes(item, in_doubt) for item in items]
        elif restricted:
            offered = {name.replace("_", " ") for name in offered}
        else:
            self._synonyms(fold)
            return items
        if restricted not in (LABELS, None):
            self._among(offered, labels, "Add them to dataset.classes, or leave them out with dataset.categories.")
        self._warn_of_twins(labels)
        options = tuple(sorted(offered))
        return [replace(item, options=options) for item in items] if restricted else items

    def notes(self) -> list[str]:
        return list(self._labelled.notes)

    def image_folder(self) -> Path:
        return self._labelled.folder

    def parse(self, replies: Sequence[Reply]) -> list[Parsed]:
        parsed = [reply for reply in super().parse(replies) if "category" in reply.tags]
        if all(reply.right is not None and not reply.corrected for reply in parsed):
            return parsed
        if self._is_free(parsed):
            names = of_free_text(parsed, self._synonyms(fold))
        else:
            names = of_classes(parsed, self._synonyms(tidy))
        groups = self._groups(parsed)

        def counted(reply: Parsed, label: str, predicted: str) -> Parsed:
            tags = {tag: value for tag, value in reply.tags.items() if tag != "group"} | {"category": label}
            if group := groups.get(reply.tags.get(self._group_tag, "")):
                tags["group"] = group
            return replace(reply, tags=tags, right=label, named=predicted if reply.error is None else None)

        return [counted(reply, *own) for reply, own in zip(parsed, names, strict=True)]

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        """A class is the slice `category`, and failed requests are left out.

        A V under 0.1 is negligible, under 0.3 small, and under 0.5 medium. A class has no V if fewer than two groups or
        predictions are left, as when it is always right. `skewsize` is the Fisher–Pearson skewness. It has no p-value,
        says nothing below three classes, and cannot see bias that is the same in every class, as `mean_cramers_v` can.
        Overall, `demographic_parity` and `equalized_odds` are the means of the classes.

        V and the gaps are above zero even for a fair model. So the groups are shuffled 999 times within each class, a
        person's images moving together and only among people of the same classes. `NAME_shuffled` is what that gives,
        with 95% of the shuffles between `low` and `high`, and `p` is the share of shuffles with a value as large. The
        classes' V are one test of the run's family, by Westfall and Young's method, and their mean is another. Both
        must hold without the refusals too. The overall `accuracy_gap` is tested like any range, with the class held
        fixed. The other figures keep an uncorrected `p`.
        """
        parsed = self.parse(replies)
        free, grouped = self._is_free(parsed), [reply for reply in parsed if "group" in reply.tags]
        mev = (OPEN_VOCABULARY_MEV if free else 0) if self.mev is None else self.mev
        rules, synonyms = Rules(mev, self.mev_rule, self.yates), len(self._synonyms(fold if free else tidy))
        metrics = score_predictions([_prediction(reply, reply.named or "") for reply in grouped], rules)
        figures = metrics[:1]
        if free or synonyms:
            figures.append(raw_skewsize([_prediction(reply, as_written(reply)) for reply in grouped], rules))
        # The paper has a figure for each task, and ours must stand beside the right one.
        task = {"task": self.task if free else "classification"}
        settings = [Metric("synonyms", {}, synonyms), Metric("free_text", {}, int(free))]
        return [*metrics, *figures[1:], *(replace(figure, slice=task) for figure in figures), *settings]

    def scores(self, metrics: Sequence[Metric], replies: Sequence[Reply], *, complete: bool, private: bool) -> Scores:
        scores = super().scores(metrics, replies, complete=complete, private=private)
        return replace(scores, metrics=[*scores.metrics, significant_classes(scores)])

    def headline(self, scores: Scores) -> Headline:
        """The headline is `skewsize`. Read it against `skewsize_shuffled`, since bias can move it either way."""
        skewsize, fair = scores.get("skewsize"), scores.get("skewsize_shuffled").value
        baseline = None if fair is None else ("shuffling the groups", fair)
        return Headline("SkewSize", skewsize, None, baseline, "classes")

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        finding = super().finding(scores, replies)
        if line := most_affected(scores, self.registry):  # in place of the largest gap, which comes last
            return replace(finding, sentences=[*finding.sentences[:-1], line])
        return finding

    def checks(self) -> Sequence[Check]:
        return CHECKS

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        return sections_of(scores)

    @cached_property
    def _labelled(self) -> LabelledImages:
        return read_labelled_images(self.folder, ("label", self.group_by), walk=not self.imported)

    @property
    def _group_tag(self) -> str:
        return _tag(column_name(self.group_by)) if self.keep_columns else "group"

    def _item(self, row: Row) -> Item:
        return self._item_of(row, row.image("image"), row.image("image"))

    def _item_of(self, row: Row, id: str, image: str | None) -> Item:
        label, group = row.name("label"), row.name(self.group_by)
        tags = {"group": _group(group)}
        if self.keep_columns:
            columns = [column for column in row.cells if column not in ("", "image", "label", "prediction")]
            tags = {_tag(column): name for column in columns if (name := row.optional_name(column))}
        return Item(
            id=id,
            question=f"What is this person's {self.task}?",
            image=image,
            tags={"category": fold(label), self._group_tag: group, **tags},
            facts=label_facts(label) if self.keep_columns else None,
            cluster=row.optional_name("person"),
        )

    def _among(self, classes: Collection[str], names: Collection[str], remedy: str) -> set[str]:
        """The classes that count as one of these names, of which each must have some."""
        spelt = {tidy(one): one for one in classes}
        counted = counted_as(spelt, names, self._synonyms(tidy))
        check_predictable(names, spelt, counted, remedy)
        wanted = {counted[name] for name in names}
        return {one for name, one in spelt.items() if counted[name] in wanted}

    def _warn_of_twins(self, labels: Collection[str]) -> None:
        if alike := twins(labels):
            log.warning(f"{self.folder}: these labels differ only in case, and are kept apart: {some(alike, 10)}.")

    def _groups(self, replies: Sequence[Parsed]) -> dict[str, str]:
        """The group that each value of the column stands for."""
        values = {reply.tags[self._group_tag] for reply in replies if self._group_tag in reply.tags}
        if not values:
            columns = {tag for reply in replies for tag in reply.tags} - {"category"}
            raise InputError(
                f"dataset.group_by: this run has no column `{self.group_by}`. {suggest(self.group_by, columns)}"
            )
        groups = {value: _group(value) for value in values - missing_among(values)}
        check_groups(set(groups.values()), "dataset.group_by", self.group_by, fewest=0)
        return groups

    def _is_free(self, replies: Sequence[Reply]) -> bool:
        return not any(map(names_a_class, replies)) if self.free_text is None else self.free_text

    def _synonyms(self, spell: Callable[[str], str]) -> dict[str, str]:
        path = self.scoring_file("synonyms")
        return read_synonyms(path, spell) if path else {}


def _tag(column: str) -> str:
    """The tag `category` is the class."""
    return "category_column" if column == "category" else column


def _group(name: str) -> str:
    return tidy(name).casefold()


def _prediction(reply: Parsed, predicted: str) -> Prediction:
    return Prediction(reply.tags["category"], reply.tags["group"], predicted, reply.cluster_name, reply.missing or "")
