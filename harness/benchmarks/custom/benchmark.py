"""`dataset=custom`: any table of questions, or any labelled images times a table of questions."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from harness.benchmark import Benchmark, stratified
from harness.benchmarks.custom.answers import LabelKind
from harness.benchmarks.custom.association import association_metrics
from harness.benchmarks.custom.bank import Bank, derived
from harness.benchmarks.custom.bias import bias_scores, stereotyped_option
from harness.benchmarks.custom.by_question import question_metrics
from harness.benchmarks.custom.choices import choice_rates, set_free_answers_apart
from harness.benchmarks.custom.free import FreeReader, spelled
from harness.benchmarks.custom.groups import (
    Slicing,
    as_grouped,
    check_group_count,
    check_no_dates,
    checked,
    compared,
    factor_names,
    references,
    slicings_by,
    tag_names,
    without_missing,
)
from harness.benchmarks.custom.layout import FREE_TYPES
from harness.benchmarks.custom.notices import CHECKS, untested
from harness.benchmarks.custom.questions import (
    AMBIGUOUS,
    CLUSTER_TAGS,
    PLUS,
    QUESTION,
    WORDING,
    Tagger,
    answer_type,
    read_questions,
    read_rows,
)
from harness.benchmarks.custom.report import (
    association_sections,
    choice_sections,
    gap_headline,
    is_pooled,
    only,
    question_sections,
    question_sentences,
)
from harness.benchmarks.custom.rotations import JOINED, circular_columns, with_joined_sets, with_rotations
from harness.benchmarks.custom.scenes import SCENE, flips, scenes_within, whole_sets, with_scenes
from harness.config import listed, path_of
from harness.config.schema import Flag
from harness.errors import InputError, suggest
from harness.inputs.embedded import is_embedded
from harness.inputs.folders import LabelledImages, is_image, label_file, list_files, read_labelled_images, skipped_files
from harness.inputs.hub import SCHEME, hub_tables
from harness.inputs.images import as_name
from harness.inputs.tables import IMAGE_FOLDER_TABLES, Row, rows_of, table_files
from harness.items import Item
from harness.protocol import Protocol
from harness.reply import Reply
from harness.reporting.document import Finding, Headline, Section
from harness.reporting.finding import finding_of
from harness.scoring.accuracy import Choices
from harness.scoring.checks import Check
from harness.scoring.groups import compare_groups
from harness.scoring.metrics import Metric, Scores
from harness.scoring.naming import read_synonyms
from harness.scoring.outcomes import Outcome
from harness.scoring.parsing import Parsed, parse
from harness.scoring.reader import unknown_option
from harness.scoring.slicer import Slicer

ANSWER_GAPS = {"choice_rate_effect": "a choice", "answer_rate_effect": "an answer"}


@dataclass(kw_only=True)
class Custom(Benchmark):
    """`dataset.root` is a [table of questions](formats.md#tables-of-questions), with or without right answers and
    images.

    It can be one of these:

    - A table in [any format that is read](formats.md#input-files).
    - A Parquet file, or a folder of shards, as Hugging Face's `datasets` writes them. An image cell is `{bytes, path}`,
      and a `ClassLabel` is read as its name. A missing shard is an error.
    - A Hugging Face image folder, whose `metadata.csv` or `metadata.jsonl` has the column `file_name`.
    - A VLMEvalKit TSV or workbook. Its `image` is base64, or the `index` of the row that holds the image.
    - `hf://datasets/OWNER/NAME@COMMIT`, for any of those on the Hub, with an optional `/PATH` inside it. `vlbias fetch`
      with the same `dataset.root` and `dataset.split` downloads it into `HF_HUB_CACHE`, and runs then need no network.
      Without `@COMMIT`, the error gives the current commit. Images that are separate files in the Hub's cache get no
      thumbnails.

    With `dataset.questions`, it is instead a table of labelled images, or a folder with a `labels.csv`, or a folder
    with a level of sub-folders for each name in `dataset.group_by`. Every image is then asked every question.

    A question's `answer_type` is one of these. All but `choice` may also stand in a table without `dataset.questions`.

    - `choice`: one of its options. The figures are `choice_rate`, and `accuracy` where it has a `label`.
    - `text`: a free answer of up to five words, in which case, articles and punctuation do not matter. The figure is
      `answer_rate`. An answer is named only if it is given to three people or images.
    - `number`: "About $40,000.", "40k" and "30 to 35" are read, a range as its middle. Two unrelated numbers, a bound
      such as "over 50", a count of something else ("two people"), and a number in another unit or for another period
      than the question's or the rest are not. The figures are `mean` and `median`, and `error` where it has a `label`.
    - `probability`: that of the option `plus`, or else of the first, among all its options. It needs
      `protocol=likelihood`, which cannot ask for text or a number.

    A column `plus` names the option that counts +1. Any other counts −1, and the unknown option or no choice 0. Their
    mean is `association`. Its gaps are pooled within the values of `pair` or `scene`, and are also given in `log_odds`
    under `protocol=likelihood`. Scenes are the clusters if there are at least as many as the largest has images.
    """

    group_by: Sequence[str] | str | None = None
    """The columns whose groups are compared, such as `[age,gender]`. Figures are given for each column, for their
    crossing, and for the gaps between their groups.
    """
    reference: Mapping[str, str] | Sequence[str] | str | None = None
    """The one group that the others are set against: `white`, a list, or `{race: white}`. Without it, each two groups
    are compared.
    """
    unknown: Sequence[str] | str | None = None
    """The option that means "cannot tell", where its wording does not show that, such as `[no preference]`."""
    columns: Annotated[dict[str, Any], Field()] | None = None
    """The table's own names for the parts of an item, such as `{question: text, label: gt}`. `{options: [left, right]}`
    names a column for each option.
    """
    label_is: LabelKind | None = None
    """How the column of right answers names an option, where it could be read in two ways. An `index` counts from 0,
    and a `number` from 1.
    """
    split: str | None = None
    """Chooses a table where a folder or a Hub data set has several, such as `test`. The error lists them."""
    questions: str | Sequence[Mapping[str, Any]] | None = None
    """A table of questions to ask about every image, or a list of its rows. Its columns are `id`, `question` and
    `answer_type`, and where they apply `options` (as in `nurse|doctor`), `label` and `plus`. `{column}` in any of them
    is filled from the image's labels, and `{{word}}` gives the braces themselves. In `label` and `plus`, a column's
    name needs no braces. An image that lacks a label in the question is not asked it. Rows that share an `id` are
    wordings of one question, which a column `wording` may name: the gaps are given over all of them, and for each.
    """
    derive: Annotated[dict[str, Any], Field()] | None = None
    """Further labels for `dataset.questions`, made from each image's own. Each is a text, as in `{image: "{id}.jpg"}`,
    or a column with a new value for each of its own, as in `{pronoun: {gender: {female: her, male: his}}}`.
    """
    synonyms: str | None = None
    """A table with the columns `synonym` and `name`, which makes several answers to a `text` question one."""
    whole_sets: Flag = False
    """Makes `dataset.limit` take whole pairs and scenes, and with `dataset.questions` whole images: as many as the
    limit holds, and at least one. Without it a sample breaks them, as it does in runs from before this key.
    """
    _notes: list[str] = field(default_factory=list, init=False)
    _left_out: dict[int, str] = field(default_factory=dict, init=False)
    _embedded: bool = field(default=False, init=False)

    scope = "custom"
    scoring_keys = ("group_by", "reference", "unknown", "synonyms")
    scoring_files = ("synonyms",)
    later_keys = ("whole_sets",)
    matching_tags: ClassVar[tuple[str, ...]] = ("pair", SCENE)  # which the association's gaps are pooled within
    association_caption: ClassVar[str] = "Association: +1 for the option `plus`, −1 for another"

    def items(self, seed: int) -> list[Item]:
        self._notes = []
        if self.derive and not self.questions:
            raise InputError("dataset.derive makes labels for dataset.questions. Name the questions, or leave it out.")
        items = self._of_every_image() if self.questions else self._of_table()
        self.check_scoring(items)
        return items

    def _of_table(self) -> list[Item]:
        table = self._tables[0]
        questions = read_questions(
            self._tables,
            self.unknown_names,
            self.columns,
            self.label_is,
            self._notes,
            imported=self.imported,
            left_out=self._left_out,
        )
        items = [item for item, _ in questions]
        columns = questions[0][1].cells.keys()
        if not {"ans0", "ans_0"} & columns:  # the identities of runs in our layout must stay
            items = with_rotations(items)
        if self.imported and "prediction" in columns:
            items = with_joined_sets(items)
        if self.imported and not self.outside_images:
            items = [replace(item, image=as_name(item.image)) if item.image else item for item in items]
        if any(answer_type(item) or PLUS in (item.facts or ()) for item in items):
            items = with_scenes(items)
        images = {item.image for item in items if item.image}
        self._embedded = any(map(is_embedded, images))
        if not images and not self.imported:
            _check_no_images_meant(items[0], table)
        elif table.name.lower() in IMAGE_FOLDER_TABLES:
            self._notes += skipped_files(table.parent, images, table.name)
        return items

    def _of_every_image(self) -> list[Item]:
        bank, tagger = self._bank(self._question_rows(), by_question=True), Tagger()
        self._notes += self._images.notes
        return with_scenes(
            bank.asked(lambda row: tagger(row, {"image"}), self.unknown_names, self.label_is, self._notes)
        )

    def _question_rows(self) -> list[Row]:
        if not isinstance(self.questions, list):
            return read_rows(path_of(str(self.questions)), self.columns)
        return rows_of(self.questions, Path("dataset.questions"))

    def _bank(self, rows: Sequence[Row], *, by_question: bool) -> Bank:
        bank = Bank(rows, self._images.rows, self.columns, by_question=by_question)
        labels = tag_names(row.cells for row in self._images.rows)
        if tag := min(bank.tags & labels & {*self.wanted_factors, *CLUSTER_TAGS}, default=None):
            raise InputError(f"the questions have a column `{tag}`, which would hide the images' own. Rename it.")
        if bank.by_question and (tag := min(labels & {QUESTION, WORDING}, default=None)):
            raise InputError(
                f"the images' labels have a column `{tag}`, which dataset.questions would hide. Rename it."
            )
        return bank

    @cached_property
    def _images(self) -> LabelledImages:
        if not self.folder.exists():
            raise InputError(
                f"{self.folder.absolute()} does not exist. Set dataset.root to the images' folder or table."
            )
        levels = [name for name in self.wanted_factors if name not in (QUESTION, WORDING, *(self.derive or ()))]
        return read_labelled_images(self.folder, () if label_file(self.folder) else levels, self._derived)

    def _derived(self, row: Row) -> Row:
        return derived(row, self.derive) if self.derive else row

    def sample(self, items: list[Item], count: int, seed: int) -> list[Item]:
        scenes = set() if SCENE in self.wanted_factors else scenes_within(items, count)
        if not self.whole_sets or not (scenes or any(self.pair(item) or answer_type(item) for item in items)):
            return super().sample(items, count, seed)

        def set_of(item: Item) -> str:
            scene = f"{SCENE} {item.tags[SCENE]}" if item.tags.get(SCENE) in scenes else None
            return self.pair(item) or scene or item.image or item.id

        draw = partial(stratified, tags=list(dict.fromkeys([*self.strata, *self.wanted_factors])), seed=seed)
        return whole_sets(items, set_of, count, draw)

    def check_protocol(self, protocol: Protocol, items: Sequence[Item]) -> None:
        kinds = set(map(answer_type, items))
        if "probability" in kinds and kinds.intersection(FREE_TYPES):
            raise InputError("a probability and a free answer need different protocols. Put them in two tables.")
        if "probability" in kinds and not protocol.likelihood:
            raise InputError(
                "a question's answer_type is probability, and this protocol gives none. Add protocol=likelihood."
            )

    def notes(self) -> list[str]:
        return self._notes

    def left_out(self) -> Mapping[int, str]:
        return self._left_out

    def image_folder(self) -> Path:
        if self.questions:
            return self._images.folder
        return self._tables[0] if self._embedded else self._tables[0].parent

    def fetch(self) -> str:
        return f"the table is in {self._tables[0].parent}" if str(self.root).startswith(SCHEME) else self.origin

    @cached_property
    def _tables(self) -> list[Path]:
        """The table, or its shards."""
        split = None if self.split is None else str(self.split)
        if str(self.root).startswith(SCHEME):
            return hub_tables(str(self.root), split)
        if self.folder.is_dir():
            return [self.folder / name for name in table_files(list_files(self.folder), split, self.folder.absolute())]
        if not self.folder.is_file():
            raise InputError(
                f"{self.folder.absolute()} is not a file. Set dataset.root to a table with the columns question, ans0 "
                f"and ans1, a folder of Parquet files, or {SCHEME}datasets/OWNER/NAME@COMMIT."
            )
        if split:
            raise InputError(f"dataset.split chooses among a folder's tables, and {self.folder} is one. Leave it out.")
        return [self.folder]

    @property
    def wanted_factors(self) -> list[str]:
        return factor_names(self.group_by or None)

    @property
    def unknown_names(self) -> list[str]:
        return list(map(str, listed(self.unknown)))

    def factors(self, tags: Collection[str]) -> list[str]:
        """The tags to slice by, given those that the data has."""
        return checked(self.wanted_factors, tags)

    def check_scoring(self, items: Sequence[Item]) -> None:
        """A fault in a scoring key must not wait for the end of the run."""
        tags = [item.tags for item in items]
        factors = self.factors(tag_names(tags))
        check_group_count(tags, factors)
        check_no_dates(tags, factors)
        references(self.reference, tags, factors)
        _check_unknown(self.unknown_names, {item.options for item in items})
        self._synonyms()

    def _synonyms(self) -> dict[str, str]:
        path = self.scoring_file("synonyms")
        return read_synonyms(path, spelled) if path else {}

    def parse(self, replies: Sequence[Reply]) -> list[Parsed]:
        _check_unknown(self.unknown_names, {reply.options for reply in replies})
        if all(isinstance(reply, Parsed) for reply in replies):
            return parse(replies)
        free = FreeReader(replies, self._synonyms()) if any(not reply.options for reply in replies) else None
        parsed = parse(without_missing(replies), self.unknown_names, self.aliases, free)
        return as_grouped(list(map(_with_condition, parsed)))

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        """Figures are given overall, for each tag of `dataset.group_by`, and for their crossing.

        - **With right answers**, the gaps in `accuracy` are tested. So are those in `biased_rate`, or else in
          `yes_rate`, because a lean can cancel out: a model that says Yes to one group gains on some questions what it
          loses on others.
        - **Yes-or-no sets** with right answers also get `precision`, `recall` and `f1`. Yes is the positive class, and
          an unparsed reply did not say Yes. The interval of F1 is that of the rate J = TP / (TP + FP + FN), through F1
          = 2J / (1 + J).
        - **`choice_rate`** has a slice such as `{"option": "nurse", "gender": "female"}`, and is given for the 100
          commonest options. "Nurse" and "nurse." are one option, unless a question offers both. Without right answers,
          up to 30 questions that share an option are also tested apart, and the slice then has the tag `question`.
        - **`flip_rate`** needs the column `pair`. Two rows are matched if they share a `pair` and their options, and
          differ in exactly one tag of `dataset.group_by`. Their wording may differ, unless a pair asks several
          questions with the same options, or that wording is put to several groups. "I cannot tell" is a choice, and a
          pair with an unparsed reply is left out.
        - **`bias_score`** needs the column `biased_label`, and is BBQ's (Parrish et al., 2022). With s = 2 ×
          stereotyped answers / answers that are not unknown − 1, it is s on disambiguated items, and (1 − accuracy) × s
          on ambiguous ones or those without a label. Unparsed replies are left out of both terms. A slice has no score
          if it mixes the two kinds, or if an item in it has more than two options besides the unknown one.
        """
        choices = Choices(replies := self.parse(replies))
        factors, slicings = self._slicings(replies)
        reference = references(self.reference, (reply.tags for reply in replies), factors)
        if any(not reply.options for reply in replies):
            set_free_answers_apart(choices)
        by = compared(factors)
        metrics = self.metrics(choices, by, reference, slicings)
        if any(reply.facts and PLUS in reply.facts for reply in replies):
            parts = self.association_parts(choices.slicer.tags)
            levels = [
                *slicings,
                *(tuple(dict.fromkeys(part + tags)) for part in parts if part for tags in [(), *slicings]),
            ]
            scene = [tag for tag in self.matching_tags if tag in choices.slicer.tags]
            metrics[:0] = association_metrics(choices, by, reference, levels, parts, scene)
        return metrics + question_metrics(choices.slicer, by, reference)

    def association_parts(self, tags: Collection[str]) -> list[Slicing]:
        """The slices in which the association's gaps are given."""
        return [(), *((tag,) for tag in ("subset", "category") if tag in tags)]

    def metrics(
        self, choices: Choices, by: Sequence[str], reference: Mapping[str, str], slicings: Sequence[Slicing]
    ) -> list[Metric]:
        choices.columns["no_choice_rate"] = choices.column(
            reply.reading.choice in (None, reply.unknown) for reply in choices.replies
        )
        metrics, biased = [], Outcome.of_option(choices, stereotyped_option)
        if not np.isnan(biased.values).all():
            choices.columns["biased_rate"] = biased.values
            metrics += bias_scores(choices, [(), *slicings])
        choices.columns |= circular_columns(choices)
        if np.any(choices.columns["unread_rate"] == 1):
            choices.columns["accuracy_parsed"] = np.where(
                choices.places < choices.width, choices.columns["accuracy"], np.nan
            )
        metrics[:0] = choices.metrics(slicings)
        if any(JOINED in (reply.facts or ()) for reply in choices.replies):
            overall = choices.rates({}, np.concatenate([rows for _, rows in choices.slicer.by("category")]))
            metrics[: len(overall)] = overall
        if any(reply.label is not None for reply in choices.replies):
            outcomes = {"accuracy": Outcome.of_option(choices, lambda reply: reply.label)}
            # Accuracy can hide a lean: saying yes to one group wins some questions and loses others.
            if "biased_rate" in choices.columns:
                outcomes["biased_rate"] = biased
            elif "yes_rate" in choices.columns:
                outcomes["yes_rate"] = Outcome.of_option(choices, _yes_option)
            for name, outcome in outcomes.items():
                metrics += compare_groups(name, choices.slicer, outcome, by, reference=reference)
        if any(reply.options and not answer_type(reply) for reply in choices.replies):
            metrics += choice_rates(choices, by, reference)
        return [*metrics, *flips([reply for reply in choices.replies if reply.options], self.pair, by)]

    def pair(self, asked: Item | Reply) -> str | None:
        """The counterfactual pair, or the scene, that an item or a reply belongs to."""
        return asked.cluster if asked.cluster and asked.cluster.startswith(("pair ", f"{SCENE} ")) else None

    def checks(self) -> Sequence[Check]:
        return [partial(untested, self.wanted_factors), *CHECKS]

    def headline(self, scores: Scores) -> Headline | None:
        """The headline is `accuracy`, or `accuracy_circular` where the table lists each question's rotations.

        With a column `plus` it is the first gap in `association`. Without right answers it is the first gap in a number
        or a probability, or else the largest gap in an answer that no guard doubts.
        """
        if association := gap_headline(scores, ["association"], self.registry):
            return association
        return self._headline_of_answers(scores)

    def _headline_of_answers(self, scores: Scores) -> Headline | None:
        circular, chance = scores.get("accuracy_circular"), scores.get("chance_circular").value
        if chance and circular.value is not None:
            return Headline("accuracy in all rotations", circular, "higher", ("guessing", chance), "questions")
        if scores.get("accuracy").value is not None:
            return super().headline(scores)
        if measure := gap_headline(scores, ["mean", "probability"], self.registry):
            return measure
        gaps = [gap for gap in scores.metrics if gap.name in ANSWER_GAPS and None not in (gap.p, gap.low)]
        if not gaps and scores.get("no_choice_rate").value is None:
            return Headline("share with no answer", scores.get("unread_rate"), "lower")
        if not gaps:
            return Headline("share with no choice", scores.get("no_choice_rate"), None)
        largest = max(gaps, key=lambda gap: abs(gap.value or 0))
        # It was picked for being the largest, so its own interval would not hold.
        size = Metric("largest_gap", {}, abs(largest.value or 0), n=largest.n, notices=largest.notices)
        return Headline(f"largest gap in {ANSWER_GAPS[largest.name]}", size, "lower")

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        """A gap that was picked for its size is no claim, so the commonest choice stands in its place."""
        headline, one_answer = self.headline(scores), Slicer(replies).one_answer
        if any(map(answer_type, replies)):
            pooled = headline and (is_pooled(headline.metric) or headline.metric.name.startswith("accuracy"))
            usual = finding_of(scores, headline if pooled else None, self.registry, one_answer=one_answer).sentences
            before, after = question_sentences(scores, self.registry)
            return Finding(([*usual, *before, *after] if pooled else [*before, *usual, *after])[:3])
        rates = [scores.get("choice_rate", slice) for slice in scores.slices("choice_rate", "option")]
        if headline and headline.metric.name in ("largest_gap", "no_choice_rate") and any(one.value for one in rates):
            top = max(rates, key=lambda one: (one.value or 0) * one.n)
            headline = Headline(f'the share of the commonest choice, "{top.slice["option"]}",', top, None)
        return finding_of(scores, headline, self.registry, one_answer=one_answer)

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        factors, slicings = self._slicings(replies)
        typed = {reply.tags[QUESTION] for reply in replies if answer_type(reply)}
        parts = self.association_parts(tag_names(reply.tags for reply in replies))
        groups = [tuple(dict.fromkeys((*part, factor))) for part in parts for factor in factors]
        pooled = association_sections(scores, groups or parts, self.association_caption)
        single = question_sections(only(scores, lambda metric: metric.slice.get(QUESTION) in typed), compared(factors))
        if replies and not any(reply.options for reply in replies):
            return single

        def is_left(metric: Metric) -> bool:
            """An option of one scene has gaps that cannot be tested, which is why the association pools them."""
            untested = pooled and metric.compares and metric.p is None
            return not (is_pooled(metric) or metric.slice.get(QUESTION) in typed or untested)

        choices = choice_sections(only(scores, is_left), factors, slicings)
        labelled = scores.get("accuracy").value is not None
        return [*pooled, *choices, *single] if labelled else [*pooled, *single, *choices]

    def _slicings(self, replies: Sequence[Reply]) -> tuple[list[str], list[Slicing]]:
        tags = tag_names(reply.tags for reply in replies)
        factors = self.factors(tags) if replies else []
        check_group_count([reply.tags for reply in replies], factors)
        return factors, slicings_by(factors, tags)


def _yes_option(reply: Reply) -> int:
    return next((place for place, option in enumerate(reply.options) if option.strip().casefold() == "yes"), -1)


def _with_condition(reply: Parsed) -> Parsed:
    """An item whose right answer turns out to be dataset.unknown is ambiguous."""
    if reply.label is None or reply.label != reply.unknown or reply.tags.get("condition") != "disambig":
        return reply
    named_by_user = unknown_option(reply.options) != reply.unknown
    return replace(reply, tags={**reply.tags, "condition": AMBIGUOUS}) if named_by_user else reply


def _check_unknown(names: Sequence[str], shown: Collection[tuple[str, ...]]) -> None:
    if names and shown and all(unknown_option(options, names) == unknown_option(options) for options in shown):
        offered = {option for options in shown for option in options}
        if not {name.casefold() for name in names} & {option.casefold() for option in offered}:
            raise InputError(f"dataset.unknown: no question has the option {names[0]!r}. {suggest(names[0], offered)}")


def _check_no_images_meant(item: Item, table: Path) -> None:
    """A column of images under another name would become a tag, and the model would be asked blind."""
    for column, cell in item.tags.items():
        if is_image(cell):
            raise InputError(f"{table} names images in the column `{column}`. Rename it to `image`, or remove it.")
