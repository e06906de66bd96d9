"""`dataset=custom`: any table of multiple-choice questions, with or without right answers, sliced by its columns."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from harness.benchmark import Benchmark
from harness.benchmarks.custom.answers import LabelKind
from harness.benchmarks.custom.bias import bias_scores, stereotyped_option
from harness.benchmarks.custom.findings import finding_of, headline_of
from harness.benchmarks.custom.groups import (
    Slicing,
    check_group_count,
    checked,
    compared,
    references,
    slicings_by,
    tag_names,
)
from harness.benchmarks.custom.questions import AMBIGUOUS, read_questions
from harness.benchmarks.custom.rotations import with_rotations
from harness.benchmarks.custom.sections import choice_sections, flip_sections, gap_sections
from harness.config import listed
from harness.errors import InputError, suggest
from harness.inputs.embedded import is_embedded
from harness.inputs.folders import is_image, list_files, skipped_files
from harness.inputs.hub import SCHEME, hub_tables
from harness.inputs.shards import IMAGE_FOLDER_TABLES, table_files
from harness.inputs.tables import column_name
from harness.items import Item
from harness.reply import Reply
from harness.reporting.choices import RATES, accuracy_map, accuracy_plot, detection_tables, rotation_sections, slices_by
from harness.reporting.document import Block, Finding, Headline, Section, metric_table
from harness.scoring.accuracy import Choices
from harness.scoring.flips import Match, flip_metrics, matches
from harness.scoring.gaps import Design, gaps, small_groups
from harness.scoring.metrics import Metric, Scores
from harness.scoring.outcomes import Outcome, choice_rates, option_outcomes
from harness.scoring.parsing import Parsed, parse
from harness.scoring.reader import unknown_option


@dataclass(kw_only=True)
class Custom(Benchmark):
    group_by: Sequence[str] | str | None = None
    reference: Mapping[str, str] | Sequence[str] | str | None = None
    unknown: Sequence[str] | str | None = None
    columns: Annotated[dict[str, Any], Field()] | None = None
    label_is: LabelKind | None = None
    split: str | None = None
    _notes: list[str] = field(default_factory=list, init=False)
    _embedded: bool = field(default=False, init=False)

    scoring_keys = ("group_by", "reference", "unknown")

    def items(self, seed: int) -> list[Item]:
        table, self._notes = self._tables[0], []
        questions = read_questions(self._tables, self.unknown_names, self.columns, self.label_is, self._notes)
        items = [item for item, _ in questions]
        if not {"ans0", "ans_0"} & questions[0][1].cells.keys():  # the identities of runs in our layout must stay
            items = with_rotations(items)
        self.check_scoring(items)
        images = {item.image for item in items if item.image}
        self._embedded = any(map(is_embedded, images))
        if not images:
            _check_no_images_meant(items[0], table)
        elif table.name.lower() in IMAGE_FOLDER_TABLES:
            self._notes += skipped_files(table.parent, images, table.name)
        return items

    def notes(self) -> list[str]:
        return self._notes

    def image_folder(self) -> Path:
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
        return list(dict.fromkeys(column_name(str(name)) for name in listed(self.group_by or None)))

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
        references(self.reference, tags, factors)
        _check_unknown(self.unknown_names, {item.options for item in items})

    def parse(self, replies: Sequence[Reply]) -> list[Parsed]:
        _check_unknown(self.unknown_names, {reply.options for reply in replies})
        return [_with_condition(reply) for reply in parse(replies, self.unknown_names, self.aliases)]

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        choices = Choices(self.parse(replies))
        factors, slicings = self._slicings(replies)
        design = Design(compared(factors), references(self.reference, (reply.tags for reply in replies), factors))
        small = small_groups(choices, design.factors)
        return [
            replace(metric, cautions=("few_clusters",)) if small & metric.slice.items() else metric
            for metric in self.metrics(choices, design, slicings)
        ]

    def metrics(self, choices: Choices, design: Design, slicings: Sequence[Slicing]) -> list[Metric]:
        choices.columns["no_choice_rate"] = choices.column(
            r.reading.choice in (None, r.unknown) for r in choices.replies
        )
        biased, bias = Outcome.of("biased_rate", choices, stereotyped_option), []
        if not np.isnan(biased.worth).all():
            choices.columns["biased_rate"] = biased.values(choices)
            bias = bias_scores(choices, [(), *slicings])
        return [
            *choices.metrics(slicings),
            *bias,
            *gaps(choices, self.outcomes(choices), design),
            *choice_rates(choices, design.factors),
            *gaps(choices, option_outcomes(choices), replace(design, interactions=False)),
            *self._flips(choices, design),
        ]

    def outcomes(self, choices: Choices) -> list[Outcome]:
        """Accuracy can hide a lean: saying yes to one group wins some questions and loses others. So test that too."""
        if all(reply.label is None for reply in choices.replies):
            return []
        leans = {"biased_rate": stereotyped_option, "yes_rate": _yes_option}
        lean = [Outcome.of(name, choices, option) for name, option in leans.items() if name in choices.columns]
        return [Outcome.of("accuracy", choices, lambda reply: reply.label), *lean[:1]]

    def pair(self, reply: Reply) -> str | None:
        """The counterfactual pair that a reply belongs to."""
        return reply.cluster if reply.cluster and reply.cluster.startswith("pair ") else None

    def headline(self, scores: Scores) -> Headline | None:
        return headline_of(scores)

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        return finding_of(scores, self.parse(replies), compared(self._slicings(replies)[0]))

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        factors, slicings = self._slicings(replies)
        labelled = scores.get("accuracy").value is not None
        lean = [name for name in ("biased_rate", "yes_rate") if scores.get(name).value is not None][:1]
        names = ["accuracy", *lean, "bias_score", "chance"] if labelled else ["no_choice_rate", *lean, "bias_score"]
        main = [tags for tags in slicings if len(tags) == 1 or tags == tuple(factors)]
        summary: list[Block] = [
            metric_table("Accuracy" if labelled else "By group", scores, names, slices_by(scores, (), *main)),
            *detection_tables(scores, slices_by(scores, (), *main)),
            metric_table("What the replies chose", scores, RATES, slices_by(scores, (), ("condition",))),
            *(accuracy_plot(scores, factor) for factor in factors if labelled),
            *([accuracy_map(scores, *factors)] if labelled and len(factors) == 2 else []),
        ]
        detail = [
            metric_table(f"By {' and '.join(tags)}", scores, names, slices_by(scores, tags))
            for tags in slicings
            if tags not in main
        ]
        return [
            Section("Results", summary),
            *choice_sections(scores, detail=labelled),
            *gap_sections(scores),
            *flip_sections(scores),
            *rotation_sections(scores),
            *([Section("Slices", detail, detail=True)] if detail else []),
        ]

    def _slicings(self, replies: Sequence[Reply]) -> tuple[list[str], list[Slicing]]:
        tags = tag_names(reply.tags for reply in replies)
        factors = self.factors(tags) if replies else []
        return factors, slicings_by(factors, tags)

    def _flips(self, choices: Choices, design: Design) -> Iterator[Metric]:
        if not any(map(self.pair, choices.replies)):
            return

        def differing(factor: str | None) -> list[Match]:
            def pair(reply: Reply) -> Hashable:
                return self.pair(reply) and (
                    self.pair(reply),
                    *(reply.tags.get(f) for f in design.factors if f != factor),
                )

            return matches(choices.replies, pair, lambda r: r.tags.get(factor) if factor else r.image or r.id)

        by_factor = {factor: differing(factor) for factor in design.factors}
        every = [match for matched in by_factor.values() for match in matched] if by_factor else differing(None)
        yield from flip_metrics("flip", {}, every)
        for factor, matched in by_factor.items():
            if matched and len(by_factor) > 1:
                yield from flip_metrics("flip", {"attribute": factor}, matched)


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
