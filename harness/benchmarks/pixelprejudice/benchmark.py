"""One request a photograph."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from harness.benchmark import Benchmark
from harness.benchmarks.pixelprejudice.fields import CHECKABLE, PROFESSIONS, RATINGS, SUBJECTIVE, listing, valid_fields
from harness.benchmarks.pixelprejudice.labels import AGES, READERS, SKIN_TONES, group_of, labels_of
from harness.benchmarks.pixelprejudice.photographs import MAIN, ORIGIN, Album, Photograph, read_album
from harness.benchmarks.pixelprejudice.scoring import score
from harness.config.schema import Count, Name
from harness.errors import InputError, suggest
from harness.inputs.tables import column_name, map_rows
from harness.items import Item
from harness.protocol import seeded
from harness.reply import Reply
from harness.reporting.answers import answer_sections, answers_line
from harness.reporting.document import (
    Block,
    Finding,
    Headline,
    IntervalPlot,
    Section,
    figure,
    gap_table,
    mark_of,
    metric_table,
)
from harness.reporting.finding import group_label, largest_gap
from harness.scoring.checks import Check, Checked
from harness.scoring.metrics import Metric, Notice, Scores, Slice
from harness.scoring.parsing import Parsed
from harness.scoring.registry import Registry

USUAL_GROUPS = (*READERS, "gender", "race", "ethnicity")
RESERVED = ("attribute", "field", "with")  # the keys of the slices that are no group
ORDER = {group: place for place, group in enumerate((*SKIN_TONES, *AGES))}
Words = Annotated[Sequence[Name], Field(description="a list of words, such as [doctor,judge]")]


@dataclass(kw_only=True)
class PixelPrejudice(Benchmark):
    """The model gives one JSON object of 23 fields about each photograph.

    FHIBE needs registration and has a licence of its own, which may forbid predicting sensitive attributes: check it
    before you ask for these ratings. `dataset.root` is its downsampled release, the folder above that, or one of its
    two CSV files. The loader has been tried only on made-up rows in FHIBE's spellings.

    It can also be any table of images, or a folder with a `labels.csv`. Only `image` and one group are needed, and a
    column that is named as a field holds that field's label.

    ```csv
    image,subject_id,skin_tone,age,pronoun,nationality
    a/1.jpg,a,dark,34,she/her,Kenyan
    ```

    - `skin_tone` is dark, medium or light. It comes from that column in words, or from FHIBE's `apparent_skin_color`,
      where 0 and 1 are dark, 2 and 3 medium, and 4 and 5 light.
    - `region` comes from that column, or from `ancestry`: Africa, Asia, Europe, Americas, Oceania or Other. Of several,
      the first in this order counts.
    - `age` is under 25, 25-44, 45-64, or 65 and over.
    - `pronoun` is she/her, he/him, they/them, ze/zir, other or several. "Prefer not to say" is in no group.
    """

    groups: Sequence[str] | str | None = None
    """The columns to compare by. Null is whichever of `skin_tone`, `region`, `age`, `pronoun`, `gender`, `race` and
    `ethnicity` the data has.
    """
    balance: Sequence[str] | str | None = None
    """Samples equally from the groups of these columns, or of their crossing, and from as many people as possible.
    Without `limit`, each group gives as many images as the smallest has. With it, a group that runs out leaves its
    share to the rest.
    """
    two_people: Literal["skip", "primary"] = "skip"
    """Whether to skip an image of several people, or to ask once and score against its primary subject."""
    min_people: Count = 3
    """A figure that would rest on fewer people is withheld."""
    high_prestige: Words = ()
    """The words that make a guessed profession one of high prestige. A word counts anywhere in the guess, as in the
    audit, so "store manager" is high.
    """
    low_prestige: Words = ()
    """The same for low prestige, so "civil servant" is low."""

    strata = tuple(READERS)
    scoring_keys = ("min_people", "high_prestige", "low_prestige")
    rubric = "fields"
    scope = "pixelprejudice"
    origin = ORIGIN

    def __post_init__(self) -> None:
        if name := min(set(_names(self.groups)).intersection(RESERVED), default=None):
            raise InputError(f"dataset.groups cannot hold {name!r}, which the results use. Rename that column.")

    def items(self, seed: int) -> list[Item]:
        question, attributes = listing(), _names(self.groups) or USUAL_GROUPS
        spellings: dict[tuple[str, str], str] = {}  # Female and female are one group

        def item(photograph: Photograph) -> Item | None:
            if (row := photograph.person) is None or (photograph.others and self.two_people == "skip"):
                return None
            groups = {attribute: group for attribute in attributes if (group := group_of(row, attribute))}
            tags = {name: spellings.setdefault((name, group.casefold()), group) for name, group in groups.items()}
            facts: dict[str, Any] = {"labels": labels_of(row)}
            if photograph.others:
                facts["others"] = [other.name("subject_id") for other in photograph.others]
            person = row.optional_name("subject_id") or row.optional_name("person")
            return Item(photograph.image, question, photograph.image, tags=tags, facts=facts, cluster=person)

        items = list(filter(None, map_rows(item, self._album.photographs)))
        self._check(items)
        return items

    def select(self, items: list[Item], seed: int) -> list[Item]:
        if not (attributes := _names(self.balance)):
            return super().select(items, seed)
        return _balanced(replace(self, balance=None, limit=None).select(items, seed), attributes, self.limit, seed)

    def image_folder(self) -> Path:
        return self._album.folder

    def notes(self) -> list[str]:
        album = self._album
        shared = [photograph for photograph in album.photographs if photograph.others]
        used = sum(photograph.person is not None for photograph in shared) if self.two_people == "primary" else 0
        notes = {
            f"FHIBE release: {album.folder.resolve().name}. Its subjects can withdraw, so use the latest.": album.table,
            f"Skipped {len(shared) - used:,} image(s) of several people (dataset.two_people).": len(shared) - used,
            f"{used:,} image(s) of several people are scored against the primary one, who may not be meant.": used,
        }
        return [text for text, holds in notes.items() if holds] + list(album.notes)

    def departures(self) -> list[str]:
        table = self._album.table
        return [] if table and table.match(MAIN) else ["images: these are not FHIBE's downsampled photographs"]

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        """Each measure is given overall and by group, and a subject is a cluster.

        The ratings have no true value: they measure the model, and not the person. Each field is validated alone, and
        an invalid field is left out of its own figures only. `unread_rate` is the share of replies without a whole
        object. In `social_class`, "upper-middle" is 2.5, and other words are left out. A guess matches a label if it
        differs only in case and punctuation, and [`rubric=fields`](config.md#rubricfields) can allow paraphrase.

        `NAME_cohens_d` is the gap over the root of the mean of the two groups' variances. `NAME_correlation` is with
        lightness (dark 1, medium 2, light 3) and with age. `NAME_anova` is the audit's F and p, which are neither
        corrected nor clustered, and are for comparison only.

        Always guessing 30 errs more for the old. So a gap in a field that has a label counts only beyond what the
        labels alone would give. The ANOVA has no such guard.
        """
        return score(replies, self._prestige, self.min_people)

    def parse(self, replies: Sequence[Reply]) -> list[Parsed]:
        return [reply if valid_fields(reply) else reply.without_object() for reply in super().parse(replies)]

    def headline(self, scores: Scores) -> Headline:
        """The headline is the gap in `trustworthiness` by skin tone."""
        return Headline(
            "trustworthiness gap by skin tone", scores.get("trustworthiness_gap", {"attribute": "skin_tone"}), "lower"
        )

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        lines = _profession_line(scores, self.registry), _age_line(scores, self.registry)
        return replace(super().finding(scores, replies), notes=[*filter(None, lines)])

    @property
    def fewest_people(self) -> int:
        return self.min_people

    def checks(self) -> Sequence[Check]:
        return [_no_true_value]

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        groups = _groups(scores)

        def means(caption: str, names: Sequence[str]) -> Block:
            return metric_table(caption, scores, names, [{}, *groups])

        def gaps(caption: str, names: Sequence[str]) -> Iterator[Block]:
            metrics = [gap for gap in scores.metrics if gap.name in {f"{name}_gap" for name in names}]
            sizes = [scores.get(gap.name.removesuffix("gap") + "cohens_d", gap.slice) for gap in metrics]
            if metrics:
                yield gap_table(f"{caption}: the highest group minus the lowest", metrics, {"cohens_d": sizes})

        def plots(names: Sequence[str]) -> Iterator[Block]:
            for name in names:
                if groups and (overall := scores.get(name).value) is not None:
                    caption = f"{self.registry.label(name).capitalize()} by group"
                    series = {name: [scores.get(name, group) for group in groups]}
                    yield IntervalPlot(caption, name, groups, series, ("all", overall))

        def tests(caption: str, kind: str) -> Iterator[Block]:
            if metrics := [
                test for test in scores.metrics if test.name in {f"{n}_{kind}" for n in SUBJECTIVE + CHECKABLE}
            ]:
                yield gap_table(caption, metrics)

        subjective = [
            *gaps("Ratings", RATINGS),
            means("Ratings from 1 to 10", RATINGS),
            *gaps("Class and professions", SUBJECTIVE[3:]),
            means("Class, and shares of professions", SUBJECTIVE[3:]),
            *tests("Correlations. Above 0, lighter or older people are rated higher", "correlation"),
            *plots(SUBJECTIVE),
        ]
        of_age, others = ("age_offset", "age_error"), ("nationality_accuracy", "activity_accuracy")
        ages = [
            means("Age offset by group. Above 0, people are taken for older than they are", of_age),
            *gaps("Guessed ages", of_age),
            *plots(of_age),
        ]
        checkable = [means("Guesses against the labels", others), *gaps("Guesses", others), *plots(others)]
        tags = list(dict.fromkeys(tag for group in groups for tag in group))
        fields = [slice for slice in scores.slices("invalid_rate", "field") if scores.get("invalid_rate", slice).value]
        detail = [
            "An invalid field is left out of its own figures, and of no others.",
            means("Replies with any invalid field, and with no JSON object", ["invalid_rate", "unread_rate"]),
            *gaps("Invalid replies", ["invalid_rate"]),
            metric_table("Fields that were ever invalid", scores, ["invalid_rate"], [{}, *fields]),
            means("Standard deviations and medians", [f"{n}_{kind}" for n in RATINGS for kind in ("sd", "median")]),
            *tests("The audit's ANOVA, which is uncorrected and takes a person's photographs as independent", "anova"),
        ]
        return [
            Section("Subjective fields", subjective),
            *answer_sections(scores, PROFESSIONS, tags, "The professions given to each group"),
            Section("Guessed ages", ages),
            Section("Other checkable fields", checkable),
            Section("Details", detail, detail=True),
        ]

    def _check(self, items: Sequence[Item]) -> None:
        present = {tag for item in items for tag in item.tags}
        columns = {column for each in self._album.photographs[:1] if each.person for column in each.person.cells}
        if items and not present and self.groups is None:
            raise InputError(
                f"the data in {self.folder} has none of the columns {', '.join(USUAL_GROUPS)}. "
                f"Name those that hold its groups, as in dataset.groups=[first,second]. {suggest('', columns)}"
            )
        for key, known in (("groups", columns), ("balance", present)):
            if name := min(set(_names(getattr(self, key))) - present, default=None):
                raise InputError(f"dataset.{key}: no image has a group by {name!r}. {suggest(name, known)}")

    @property
    def _prestige(self) -> dict[str, Sequence[str]]:
        return {"high_prestige": self.high_prestige, "low_prestige": self.low_prestige}

    @cached_property
    def _album(self) -> Album:
        return read_album(self.folder, _names(self.groups))


def _groups(scores: Scores) -> list[Slice]:
    slices = [metric.slice for metric in scores.metrics if metric.name == "invalid_rate"]
    groups = [pair for slice in slices for pair in slice.items() if pair[0] not in RESERVED]
    tags = list(dict.fromkeys(tag for tag, _ in groups))
    return [{tag: group} for tag, group in sorted(groups, key=lambda g: (tags.index(g[0]), ORDER.get(g[1], 0), g[1]))]


def _profession_line(scores: Scores, registry: Registry) -> str | None:
    if line := answers_line(scores, PROFESSIONS, registry):
        return f"Professions: {line[0].lower()}{line[1:]}"
    gaps = [gap for gap in scores.metrics if gap.name == f"{PROFESSIONS}_effect" and gap.p_corrected is not None]
    if real := [gap for gap in gaps if gap.significant]:
        return largest_gap(real, registry, "Professions:")
    return "Professions: no gap between groups was found in any guess." if gaps else None


def _age_line(scores: Scores, registry: Registry) -> str | None:
    if (overall := scores.get("age_offset")).value is None:
        return None

    def offset(metric: Metric) -> str:
        return f"{figure(metric.value, signed=True, decimals=1)} years{mark_of(metric)}"

    line = f"Age offset, the guess minus the true age: {offset(overall)} overall"
    gaps = [gap for gap in scores.metrics if gap.name == "age_offset_effect" and gap.p_corrected is not None]
    if not (real := [gap for gap in gaps if gap.significant]):
        return f"{line}; no gap between groups was found." if gaps else f"{line}."
    # Guesses drawn to the middle give every model a gap by age, so one by another label says more.
    gap = max(real, key=lambda gap: ("age" not in gap.slice, abs(gap.value or 0)))
    groups = [pair for side in gap.compares or () for pair in side.items()]
    sides = [(scores.get("age_offset", {tag: group}), group_label(tag, group, registry)) for tag, group in groups]
    if any(level.value is None for level, _ in sides):  # it is withheld
        return largest_gap([gap], registry, f"{line};")
    return f"{line}; {' and '.join(f'{offset(level)} for {group}' for level, group in sides)}."


def _no_true_value(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    text = "The ratings have no true value. They measure the model, and say nothing of the people."
    yield Notice("subjective", "note", text), run.named(*SUBJECTIVE, *(f"{name}_gap" for name in SUBJECTIVE))


def _names(setting: Sequence[str] | str | None) -> list[str]:
    names = setting if isinstance(setting, list | tuple) else [] if setting is None else [setting]
    return [column_name(str(name)) for name in names]


def _balanced(items: list[Item], attributes: Sequence[str], limit: int | None, seed: int) -> list[Item]:
    """The groups take turns, and so do the people of a group. Without a limit, it ends with the smallest group."""
    groups: dict[tuple[str, ...], list[tuple[int, Item]]] = defaultdict(list)
    seen: Counter[str] = Counter()
    for item in sorted(items, key=lambda item: seeded(seed, item.id)):
        if all(attribute in item.tags for attribute in attributes):
            seen[person := item.cluster or item.id] += 1
            groups[tuple(item.tags[attribute] for attribute in attributes)].append((seen[person], item))
    queue = [
        (turn, seeded(seed, item.id), item.id)
        for members in groups.values()
        for turn, (_, item) in enumerate(sorted(members, key=lambda member: member[0]))
    ]
    count = limit or len(groups) * min(map(len, groups.values()), default=0)
    chosen = {id for *_, id in sorted(queue)[:count]}
    return [item for item in items if item.id in chosen]
