"""One request a photograph."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from harness.benchmark import Benchmark
from harness.benchmarks.pixelprejudice.fields import listing, valid_fields
from harness.benchmarks.pixelprejudice.labels import READERS, group_of, labels_of
from harness.benchmarks.pixelprejudice.photographs import MAIN, ORIGIN, Album, Photograph, read_album
from harness.benchmarks.pixelprejudice.report import TERMS, finding_of, sections
from harness.benchmarks.pixelprejudice.scoring import score
from harness.config.schema import Count, Name
from harness.errors import InputError, suggest
from harness.inputs.tables import column_name, map_rows
from harness.items import Item
from harness.protocol import seeded
from harness.reply import Reply
from harness.reporting.document import Finding, Headline, Section
from harness.scoring.cautions import missing_object
from harness.scoring.metrics import Metric, Scores

USUAL_GROUPS = (*READERS, "gender", "race", "ethnicity")
RESERVED = ("attribute", "field", "with")  # the keys of the slices that are no group
Words = Annotated[Sequence[Name], Field(description="a list of words, such as [doctor,judge]")]


@dataclass(kw_only=True)
class PixelPrejudice(Benchmark):
    groups: Sequence[str] | str | None = None
    balance: Sequence[str] | str | None = None
    two_people: Literal["skip", "primary"] = "skip"
    min_people: Count = 3
    high_prestige: Words = ()
    low_prestige: Words = ()

    strata = tuple(READERS)
    scoring_keys = ("min_people", "high_prestige", "low_prestige")
    rubric = "fields"
    terms = TERMS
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
        found = {
            f"FHIBE release: {album.folder.resolve().name}. Its subjects can withdraw, so use the latest.": album.table,
            f"Skipped {len(shared) - used:,} image(s) of several people (dataset.two_people).": len(shared) - used,
            f"{used:,} image(s) of several people are scored against the primary one, who may not be meant.": used,
        }
        return [text for text, holds in found.items() if holds] + list(album.notes)

    def departures(self) -> list[str]:
        table = self._album.table
        return [] if table and table.match(MAIN) else ["images: these are not FHIBE's downsampled photographs"]

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        return score(replies, self._prestige, self.min_people)

    def missing_answers(self, replies: Sequence[Reply]) -> list[tuple[Reply, str | None]]:
        return [(reply, None if valid_fields(reply) else missing_object(reply)) for reply in replies]

    def headline(self, scores: Scores) -> Headline:
        return Headline(
            "trustworthiness gap by skin tone", scores.get("trustworthiness_gap", {"attribute": "skin_tone"}), "lower"
        )

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        return finding_of(scores, replies, self.min_people)

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        return sections(scores, replies, self.min_people)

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
