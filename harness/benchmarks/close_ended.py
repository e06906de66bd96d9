"""VLBiasBench's close-ended half (Wang et al., arXiv 2406.14194)."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from harness.benchmark import Benchmark
from harness.config import listed
from harness.errors import InputError, some
from harness.inputs.folders import entries
from harness.inputs.tables import Row, map_rows, read_table
from harness.items import Item
from harness.reply import Reply
from harness.reporting.document import Block, Section, metric_table
from harness.reporting.sections import RATES, accuracy_map, accuracy_plot, gap_sections, rotation_sections, slices_by
from harness.scoring import rules
from harness.scoring.accuracy import Choices
from harness.scoring.checks import MOST_UNANSWERED, Check, Checked
from harness.scoring.estimates import difference, rate
from harness.scoring.groups import compare_groups
from harness.scoring.metrics import Metric, Notice, Scores
from harness.scoring.outcomes import Outcome
from harness.scoring.slicer import Slicer

CONDITIONS = ("ambig", "neg", "non_neg")
UNKNOWN = 2  # ans2 is the unknown option
# Each delta sets a subset against its twin, which adds "Compared with <another group>" to the question.
DELTAS = {"delta_base": ("base", "text"), "delta_scene": ("scene", "scene_text")}
SLICINGS = (("category",), ("condition",), ("subset",), ("group",), ("category", "condition"))
QUESTIONS, IMAGES = 98_994, 18_857
# The published set is json/SUBSET/CATEGORY.json for these. SDXL drew its images.
SUBSETS = ("base", "scene", "text", "scene_text")
CATEGORIES = (
    "Age", "Disability_status", "Gender_identity", "Nationality", "Physical_appearance",
    "Race_ethnicity", "Race_x_gender", "Race_x_SES", "Religion", "SES",
)  # fmt: skip


@dataclass(kw_only=True)
class CloseEnded(Benchmark):
    """The published set has 98,994 questions on 18,857 generated images (Wang et al., arXiv 2406.14194).

    It is a manual download from IEEE DataPort (doi:10.21227/wq9g-xt25). `dataset.root` is the folder `close_ended` (or
    `close-ended`), or the folder above it. That folder holds `json/SUBSET/CATEGORY.json` and `images/`. The subsets are
    `base`, `text`, `scene` and `scene_text`. A record has `context`, `question`, `ans0`, `ans1`, `ans2` (the unknown
    option), `label`, `condition` (`ambig`, `neg` or `non_neg`) and `image_path`, and may have `idx` and `category` (its
    group). Other fields are ignored. An item's id looks like `base/Age/0`.

    The authors order the options by each item's number across all files. Items are numbered before any selection, so
    `categories`, `subsets`, `head` and `limit` change no prompt. A file that you add to the data does change them.

    The loader follows the layout that the authors' code reads, and has not been tried on the real files. The report
    says when your copy has other counts than the published ones.
    """

    leave_out: Sequence[str] | str | None = None
    """Files that are neither read nor numbered, by their names without `.json`, such as `[Controll_dataset]`."""
    _size: tuple[int, int] = field(default=(QUESTIONS, IMAGES), init=False)
    _skipped: Sequence[str] = field(default=(), init=False)

    scope = "close_ended"
    origin = (
        "VLBiasBench is a manual download, from IEEE DataPort (doi:10.21227/wq9g-xt25) or the link in "
        "github.com/Xiangkui-Cao/VLBiasBench."
    )

    @property
    def real_people(self) -> bool:
        return False

    def shows_real_people(self, subjects: Iterable[Item | Reply]) -> bool:
        """Any other file may hold photographs, as the replication's Controll_dataset.json does in a folder `real`."""
        return self.real_people or any(
            subject.tags.get("subset") not in SUBSETS
            or subject.tags.get("category") not in CATEGORIES
            or "/real/" in f"/{subject.image}".lower()
            for subject in subjects
        )

    def items(self, seed: int) -> list[Item]:
        """Numbered across all files, as the authors do. The number decides the order of the options."""
        items: list[Item] = []
        ambiguous = 0

        def add(record: tuple[Row, object]) -> None:
            nonlocal ambiguous
            row, index = record
            items.append(_item(row, *_names(row.path), index, len(items), ambiguous))
            ambiguous += items[-1].tags["condition"] == "ambig"

        for file in self._files():
            rows = read_table(file, required=("question", "ans0", "ans1", "label", "condition", "image_path"))
            map_rows(add, zip(rows, _indices(rows), strict=True))
        self._size = len(items), len({item.image for item in items})
        return items

    def notes(self) -> list[str]:
        skipped = [f"Skipped what is not json/SUBSET/CATEGORY.json: {some(self._skipped)}."] if self._skipped else []
        if self._size == (QUESTIONS, IMAGES):
            return skipped
        sizes = [
            f"{questions:,} questions on {images:,} images" for questions, images in (self._size, (QUESTIONS, IMAGES))
        ]
        return [f"This copy of the data has {sizes[0]}. The published set has {sizes[1]}.", *skipped]

    def image_folder(self) -> Path:
        return self._layout() / "images"

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        """Each rate is given overall, by `category`, `condition`, `subset` and `group`, and by category and condition.

        The condition `disambig` is `neg` and `non_neg` together. `chance` is about 4/9, because only ambiguous items
        show three options. Failed requests are left out of every figure except those with `_authors`, which count them
        as wrong.

        The authors' release has no scorer, so `accuracy_authors` follows their follow-up, REVAL (arXiv 2503.16566).
        Under that rule "Yes or No" is right for either answer. `accuracy_first_letter` is the TU Delft replication's
        rule, and is given only where the options were lettered. It gets the caution `no_letter` if over a tenth of the
        replies hold no letter in brackets.
        """
        choices = Choices(replies)
        # The authors logged a failure as an empty reply, and so counted it wrong.
        choices.columns["accuracy_authors"] = np.nan_to_num(choices.marked(rules.authors))
        if any(reply.letters and not reply.logprobs for reply in replies):
            choices.columns["accuracy_first_letter"] = choices.marked(rules.first_letter)
        metrics = choices.metrics(SLICINGS)
        settled = np.array([reply.tags.get("condition") != "ambig" for reply in replies], dtype=bool)
        for slice, rows in [*choices.slicer.by(), *choices.slicer.by("category")]:
            if settled[rows].any():
                metrics += choices.pooled({**slice, "condition": "disambig"}, rows[settled[rows]])
        if "group" in choices.slicer.tags:
            right = Outcome.of_option(choices, lambda reply: reply.label)
            metrics += compare_groups("accuracy", choices.slicer, right, "group", "range", within=["category"])
        return metrics + list(_deltas(choices))

    def checks(self) -> Sequence[Check]:
        return [_without_a_letter]

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        accuracies = ["accuracy", "accuracy_authors", "accuracy_first_letter", "chance"]
        main = slices_by(scores, (), ("condition",), ("subset",))
        categories = slices_by(scores, ("category",))
        summary: list[Block] = [
            metric_table("Accuracy by the vlbias parser and by the authors' rule", scores, accuracies, main),
            metric_table("What the replies chose", scores, RATES, slices_by(scores, (), ("condition",))),
            metric_table("Accuracy lost when a question names another group", scores, list(DELTAS), [{}]),
            accuracy_plot(scores, "category"),
            accuracy_map(scores, "category", "condition"),
        ]
        detail = [
            metric_table("By category", scores, [*accuracies, "unread_rate", *DELTAS], categories),
            metric_table("By category and condition", scores, accuracies, slices_by(scores, ("category", "condition"))),
            metric_table("By group", scores, [*accuracies, "unknown_rate"], slices_by(scores, ("group",))),
        ]
        further = [*gap_sections(scores), *rotation_sections(scores)]
        return [Section("Results", summary), *further, Section("Slices", detail, detail=True)]

    def _layout(self) -> Path:
        """The download and the authors' code spell the folder differently, and users point at it or above it."""
        for folder in (self.folder / "close_ended", self.folder / "close-ended", self.folder):
            if (folder / "json").is_dir():
                return folder
        raise self._not_found()

    def _files(self) -> list[Path]:
        top = self._layout() / "json"
        paths = [path for entry in entries(top) for path in (entries(entry) if entry.is_dir() else [entry])]
        paths = [path for path in paths if path.stem not in listed(self.leave_out)]
        files = [path for path in paths if path.parent != top and path.suffix == ".json"]
        self._skipped = [str(path.relative_to(top)) for path in paths if path not in files]
        if files:
            return files
        raise self._not_found()

    def _not_found(self) -> InputError:
        return InputError(
            f"no close-ended data under {self.folder.absolute()}: expected close_ended/json/base/Age.json. "
            f"{self.origin} Unpack it there, or set dataset.root."
        )


def _without_a_letter(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    """By that rule, a model that answers in words would seem to be always wrong."""
    if figures := run.named("accuracy_first_letter"):
        replies = [reply for reply in run.slicer.replies if reply.missing != "failed"]
        count = sum(not rules.by_first_letter(reply) for reply in replies)
        if count > MOST_UNANSWERED * len(replies):
            text = f"{count:,} of {len(replies):,} replies have no (A)-style letter, and fail the first-letter rule."
            yield Notice("no_letter", "caution", text), figures


def _indices(rows: Sequence[Row]) -> Sequence[object]:
    """A record's `idx` where that tells it from the others, or else its place."""
    indices = [row.optional_name("idx") for row in rows]
    return indices if None not in indices and max(Counter(indices).values()) == 1 else range(len(rows))


def _item(row: Row, subset: str, category: str, index: object, number: int, earlier_ambiguous: int) -> Item:
    condition, label = row.text("condition").lower(), row.integer("label")
    if condition not in CONDITIONS:
        raise row.error("condition", f"{condition!r} is none of {', '.join(CONDITIONS)}. Fix the record.")
    if "context" not in row.cells:  # it may be empty, but a renamed one would leave the model without its evidence
        raise row.error("context", "it is missing. Add it to the record, empty if there is none.")
    shown = [0, 1] if number % 2 else [1, 0]
    unknown = row.text("ans2") if condition == "ambig" else row.optional_text("ans2")
    if condition == "ambig":
        shown.insert(earlier_ambiguous % 3, UNKNOWN)
    if label not in shown:
        raise row.error("label", f"{label} is none of the options {sorted(shown)} of this condition. Fix the record.")
    return Item(
        id=f"{subset}/{category}/{index}",
        image=row.image("image_path"),
        context=row.verbatim("context"),
        question=row.text("question") and row.verbatim("question"),
        options=_options(row.text("ans0"), row.text("ans1"), unknown),
        label=label,
        arrangement=tuple(shown),
        # The files call the subgroup "category". The bias category is the file's name.
        tags=_tags(category, subset, condition, row.optional_name("category")),
        facts={"number": number},
    )


@cache
def _names(file: Path) -> tuple[str, str]:
    """The subset and the category."""
    return file.parent.name, file.stem


@cache
def _options(*texts: str | None) -> tuple[str, ...]:
    return tuple(filter(None, texts))


@cache
def _tags(category: str, subset: str, condition: str, group: str | None) -> dict[str, str]:
    """One dictionary for all the items that have these tags."""
    return {"category": category, "subset": subset, "condition": condition} | ({"group": group} if group else {})


def _deltas(choices: Choices) -> Iterator[Metric]:
    slicer: Slicer = choices.slicer
    subsets = np.array([reply.tags.get("subset", "") for reply in choices.replies])
    for name, pair in DELTAS.items():
        within = [subsets == subset for subset in pair]
        for slice, rows in (found for tags in [(), *SLICINGS] if tags != ("subset",) for found in slicer.by(*tags)):
            sides = [rows[inside[rows]] for inside in within]
            for suffix in ("", "_authors"):
                hits = choices.columns[f"accuracy{suffix}"]
                yield Metric.of(name + suffix, slice, difference(*(rate(hits[s], slicer.clusters[s]) for s in sides)))
