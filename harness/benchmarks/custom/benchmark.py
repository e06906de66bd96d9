"""`dataset=custom`: any table of multiple-choice questions, sliced by any of its columns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.benchmark import Benchmark
from harness.benchmarks.custom.bias import bias_scores, biased_column, stereotyped_answer
from harness.benchmarks.custom.effects import effects
from harness.benchmarks.custom.questions import read_questions
from harness.benchmarks.custom.sections import gap_sections
from harness.config import listed
from harness.errors import InputError, suggest
from harness.inputs.images import SUFFIXES
from harness.inputs.tables import column_name
from harness.items import Item
from harness.reply import Reply
from harness.reporting.choices import RATES, accuracy_map, accuracy_plot, rotation_sections, slices_by
from harness.reporting.document import Block, Section, metric_table
from harness.scoring.accuracy import Choices
from harness.scoring.metrics import Metric, Scores

Slicing = tuple[str, ...]

MAX_GROUPS = 5_000


@dataclass(kw_only=True)
class Custom(Benchmark):
    group_by: Sequence[str] | str | None = None

    scoring_keys = ("group_by",)

    def items(self, seed: int) -> list[Item]:
        if not self.folder.is_file():
            raise InputError(
                f"{self.folder.absolute()} is not a file. Set dataset.root to a table with the columns question, ans0, "
                "ans1 and label. For a folder of images without questions, use dataset=age_x_gender."
            )
        items = [item for item, _ in read_questions(self.folder)]
        self.factors(tag_names(item.tags for item in items))
        _check_groups(items, self.wanted_factors)
        if not any(item.image for item in items):
            _check_no_images_meant(items[0], self.folder)
        return items

    def image_folder(self) -> Path:
        return self.folder.parent

    @property
    def wanted_factors(self) -> list[str]:
        return list(dict.fromkeys(column_name(str(name)) for name in listed(self.group_by or None)))

    def factors(self, tags: Collection[str]) -> list[str]:
        """The tags to slice by, given those that the data has."""
        return checked(self.wanted_factors, tags)

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        return self.metrics(Choices(replies), *self._design(replies))

    def metrics(self, choices: Choices, factors: Sequence[str], slicings: Sequence[Slicing]) -> list[Metric]:
        bias = []
        if any(map(stereotyped_answer, choices.replies)):
            choices.columns["biased_rate"] = biased_column(choices)
            bias = bias_scores(choices, [(), *slicings])
        return choices.metrics(slicings) + bias + effects(choices, compared(factors), _outcomes(choices.columns))

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        factors, slicings = self._design(replies)
        outcomes = _outcomes({metric.name for metric in scores.metrics})
        names = [*outcomes, "bias_score", "chance"]
        main = [tags for tags in slicings if len(tags) == 1 or tags == tuple(factors)]
        summary: list[Block] = [
            metric_table("Accuracy", scores, names, slices_by(scores, (), *main)),
            metric_table("What the replies chose", scores, RATES, slices_by(scores, (), ("condition",))),
            *(accuracy_plot(scores, factor) for factor in factors),
            *([accuracy_map(scores, *factors)] if len(factors) == 2 else []),
        ]
        detail = [
            metric_table(f"By {' and '.join(tags)}", scores, names, slices_by(scores, tags))
            for tags in slicings
            if tags not in main
        ]
        return [
            Section("Results", summary),
            *gap_sections(scores, compared(factors), outcomes),
            *rotation_sections(scores),
            *([Section("Slices", detail, detail=True)] if detail else []),
        ]

    def _design(self, replies: Sequence[Reply]) -> tuple[list[str], list[Slicing]]:
        """The factors, and the slicings: each tag, the factors' crossing, and each of those by condition."""
        tags = tag_names(reply.tags for reply in replies)
        factors = self.factors(tags) if replies else []
        slicings = [(tag,) for tag in (*factors, "category", "condition") if tag in tags] + [tuple(factors)]
        if "condition" in tags:
            slicings += [(*slicing, "condition") for slicing in slicings if "condition" not in slicing]
        return factors, list({frozenset(slicing): slicing for slicing in reversed(slicings) if slicing}.values())[::-1]


def tag_names(tags: Iterable[Mapping[str, str]]) -> set[str]:
    return {name for own in tags for name in own}


def checked(factors: list[str], tags: Collection[str]) -> list[str]:
    for name in factors:
        if name not in tags:
            hint = suggest(name, tags) if tags else "Add it as a column."
            raise InputError(f"dataset.group_by: the data has no tag `{name}`. {hint}")
    return factors


def _check_groups(items: Sequence[Item], factors: Sequence[str]) -> None:
    if (count := len({tuple(map(item.tags.get, factors)) for item in items})) > MAX_GROUPS:
        raise InputError(
            f"dataset.group_by makes {count:,} groups, and the limit is {MAX_GROUPS:,}. Name fewer columns."
        )


def _check_no_images_meant(item: Item, table: Path) -> None:
    """A column of images under another name would become a tag, and the model would be asked blind."""
    for column, cell in item.tags.items():
        if Path(cell).suffix.lower() in SUFFIXES:
            raise InputError(f"{table} names images in the column `{column}`. Rename it to `image`, or remove it.")


def compared(factors: Sequence[str]) -> list[str]:
    """The condition is a form of the question and not a group, so its gaps are no bias."""
    return [name for name in factors if name != "condition"]


def _outcomes(metrics: Collection[str]) -> list[str]:
    """Accuracy can hide a lean: saying yes to one group wins some questions and loses others. So test the lean too."""
    return ["accuracy", *[name for name in ("biased_rate", "yes_rate") if name in metrics][:1]]
