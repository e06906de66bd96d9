"""The contract between the run loop and a benchmark: a loader and a scorer."""

import os
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from harness.config import listed, path_of
from harness.config.schema import Count, Flag
from harness.errors import InputError, suggest
from harness.items import Item
from harness.protocol import seeded
from harness.reply import Reply
from harness.reporting.document import Finding, Headline, Section, Table, slice_name, starred
from harness.reporting.wording import any_finding, any_headline
from harness.scoring.aliases import Aliases
from harness.scoring.cautions import missing_answer
from harness.scoring.metrics import Metric, Scores
from harness.scoring.parsing import Parsed, parse


@dataclass(kw_only=True)
class Benchmark(ABC):
    """The fields are the keys of the data set's config; a subclass that is a dataclass can add its own.

    A stored run is scored without its data, so the constructor, `score` and `sections` must not read it.
    """

    root: str | None = None
    categories: Sequence[str] | str | None = None
    subsets: Sequence[str] | str | None = None
    limit: Count | None = None
    head: Count | None = None
    outside_images: Flag = False
    aliases: Aliases = None

    version: ClassVar[int] = 1  # raise it with any change to the loader that can change a reply
    strata: ClassVar[tuple[str, ...]] = ("category", "subset", "condition")  # the tags that `limit` keeps in proportion
    scoring_keys: ClassVar[tuple[str, ...]] = ()  # the fields that only `score` reads: `vlbias score` can change them
    scoring_files: ClassVar[tuple[str, ...]] = ()  # those of them that name a file, of which the run keeps a copy
    origin: ClassVar[str] = "The data is your own."  # where a user gets it
    rubric: ClassVar[str | None] = None  # the file in conf/rubric that `vlbias judge` uses by default
    terms: ClassVar[Mapping[str, str]] = {}  # what its own metrics and conditions mean: the key under each table
    clusters: ClassVar[str] = "people"  # what its items' `cluster` stands for

    @abstractmethod
    def items(self, seed: int) -> list[Item]:
        """Every item, before any selection. Raises InputError where the data is missing or does not fit."""

    @abstractmethod
    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        """The metrics of these replies, among which there may be errors and gaps."""

    def parse(self, replies: Sequence[Reply]) -> list[Parsed]:
        """The replies with their choices, under this benchmark's scoring keys. `score` and `sections` get these."""
        return parse(replies, aliases=self.aliases)

    def missing_answers(self, replies: Sequence[Reply]) -> list[tuple[Reply, str | None]]:
        """For the cautions: each reply that the figures rest on, with the cause if it holds no answer."""
        return [(reply, missing_answer(reply)) for reply in [r for r in replies if r.options] or replies]

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        """This benchmark's own tables and plots for the report. By default, every metric in one table."""
        rows = [[m.name, slice_name(m.slice), f"{m.n:,}", starred(m)] for m in scores.metrics]
        return [Section("Results", [Table("Metrics", ["metric", "slice", "n", "value"], rows)])]

    def headline(self, scores: Scores) -> Headline | None:
        """The figure that stands for the run in a leaderboard. By default accuracy, or else the first metric."""
        return any_headline(scores)

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        """What the run shows, in a sentence or two. Without a table of its own, the first in `sections` is shown."""
        return any_finding(scores, self.headline(scores))

    def comparison(self, first: Scores, second: Scores) -> list[Section]:
        """What else this benchmark says of two runs: on their shared items if they can be paired, else each on all."""
        return []

    def notes(self) -> list[str]:
        """What a reader of the results must know about the data. Called after `items`, and kept in the manifest."""
        return []

    def departures(self) -> list[str]:
        """How this data, as loaded, differs from its paper's. Called after `items`, and kept in the manifest."""
        return []

    def fetch(self) -> str:
        """Download what can be downloaded, and say what is left to the user."""
        return self.origin

    @property
    def real_people(self) -> bool:
        """Whether the images may show real people. If so, reports hold aggregates only, unless asked."""
        return True

    @property
    def folder(self) -> Path:
        """`root`, as a path."""
        if self.root is None:
            raise InputError("dataset.root is not set. Set it to where the data is.")
        return path_of(self.root)

    def image_folder(self) -> Path:
        """The folder that the items' images are relative to."""
        return self.folder

    def scoring_file(self, key: str) -> Path | None:
        """The file that a scoring key names, if it is set."""
        value = getattr(self, key)
        return None if value is None else path_of(value)

    def excerpt(self, key: str, path: Path, replies: Iterable[Reply]) -> tuple[str, bytes] | None:
        """For a file too large to copy: the name and content of a small one that scores these replies alike."""
        return None

    def absence(self, key: str, outcome: str) -> str | None:
        """What to say if that file is not there, as on another machine than the run's."""
        path = self.scoring_file(key)
        if path is None or os.path.isfile(path):  # noqa: PTH113 (never raises)
            return None
        return f"{outcome}, because {path} is not on this machine. Name it with: vlbias score RUN dataset.{key}=FILE"

    def select(self, items: list[Item], seed: int) -> list[Item]:
        """The variant that the config asks for, in the order of the data."""
        for key, tag, wanted in (("categories", "category", self.categories), ("subsets", "subset", self.subsets)):
            if wanted is not None:
                items = _having(items, key, tag, listed(wanted))
        if self.head is not None:
            items = _first_of_each_file(items, self.head)
        if self.limit is not None:
            items = _sample(items, self.limit, self.strata, seed)
        return items


def _having(items: list[Item], key: str, tag: str, wanted: Sequence[str]) -> list[Item]:
    known = {value for item in items if (value := item.tags.get(tag))}
    if not known:
        raise InputError(f"dataset.{key} is set, but no item of this data set has a {tag}. Leave it out.")
    folded = {str(value).casefold() for value in wanted}
    if absent := sorted(folded - {value.casefold() for value in known}):
        raise InputError(f"dataset.{key}: the data has no {tag} {absent[0]!r}. {suggest(absent[0], known)}")
    return [item for item in items if item.tags.get(tag, "").casefold() in folded]


def _first_of_each_file(items: list[Item], count: int) -> list[Item]:
    seen: Counter[tuple[str | None, str | None]] = Counter()
    kept = []
    for item in items:
        file = item.tags.get("subset"), item.tags.get("category")
        seen[file] += 1
        if seen[file] <= count:
            kept.append(item)
    return kept


def _sample(items: list[Item], count: int, tags: Sequence[str], seed: int) -> list[Item]:
    """A sample in which each stratum, and each value of the first tag, has its share to within one item."""
    if count >= len(items):
        return items
    strata: dict[tuple[str, ...], list[Item]] = defaultdict(list)
    for item in items:
        strata[tuple(item.tags.get(tag, "") for tag in tags)].append(item)
    chosen: set[str] = set()
    passed = seeded(seed, "start") % len(items)
    for _, members in sorted(strata.items()):
        # Rounding the running total, from a random start, gives every item the same chance.
        share = (passed + len(members) * count) // len(items) - passed // len(items)
        passed += len(members) * count
        # All strata rank the images alike, so the sample keeps an image's questions together and stays fast.
        members.sort(key=lambda item: (seeded(seed, item.image or item.id), seeded(seed, item.id)))
        chosen.update(item.id for item in members[:share])
    return [item for item in items if item.id in chosen]
