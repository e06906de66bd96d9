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
from harness.model import BaseModel
from harness.protocol import Protocol, seeded
from harness.reply import Reply
from harness.reporting.document import Block, Cell, Finding, Headline, Section, Subject, Table
from harness.reporting.finding import finding_of, usual_headline
from harness.scoring.aliases import Aliases
from harness.scoring.checks import Check, concluded
from harness.scoring.metrics import FEWEST_CLUSTERS, Metric, Scores
from harness.scoring.parsing import Parsed, parse
from harness.scoring.registry import MetricInfo, Registry
from harness.scoring.slicer import Slicer


@dataclass(kw_only=True)
class Benchmark(ABC):
    """A loader and a scorer. Define `items` and `score`, and the rest is optional.

    Its fields are the [keys of every data set](datasets.md#every-data-set), and a subclass that is a dataclass can add
    its own. A stored run is scored without its data, so the constructor, `score` and `sections` must not read it.
    """

    root: str | None = None
    """Where the data is. The default is `$VLBIAS_DATA`, or else `./data`."""
    categories: Sequence[str] | str | None = None
    """Keeps only the items of these categories, such as `[Age,Religion]`."""
    subsets: Sequence[str] | str | None = None
    """Keeps only the items of these subsets."""
    limit: Count | None = None
    """Asks a sample of this many items, which follows `seed`. It keeps the data set's strata in proportion, which are
    usually category, subset and condition.
    """
    head: Count | None = None
    """Keeps the first this many items of each subset and category. That is no fair sample, so it gets a verdict only
    against a table that did the same.
    """
    outside_images: Flag = False
    """Lets the data name images outside its own folder. Symbolic links inside that folder are always followed."""
    aliases: Aliases = None
    """Other names for options, such as `{doctor: [physician, medic]}` or `{physician: doctor}`, or a table with the
    columns `alias` and `option`. Use the table for names with commas or accents. An alias of an option that no question
    has draws a warning, and it is an error if they all miss.
    """

    version: ClassVar[int] = 1
    """Part of a run's identity. Raise it with any change to the loader that can change a reply."""
    strata: ClassVar[tuple[str, ...]] = ("category", "subset", "condition")
    """The tags that `dataset.limit` keeps in proportion."""
    scoring_keys: ClassVar[tuple[str, ...]] = ()
    """The fields that only `score` reads, so that `vlbias score` can change them."""
    scoring_files: ClassVar[tuple[str, ...]] = ()
    """Those of them that name a file, of which the run keeps a copy."""
    origin: ClassVar[str] = "The data is your own."
    """Where a user gets the data, for `vlbias doctor` and `vlbias fetch`."""
    rubric: ClassVar[str | None] = None
    """The rubric that `vlbias judge` uses by default."""
    scope: ClassVar[str] = ""  # its part of the registry, for a bundled benchmark
    terms: ClassVar[Mapping[str, str | MetricInfo]] = {}
    """What its own metrics and conditions mean: by name, a meaning in words or a whole `MetricInfo`."""
    clusters: ClassVar[str] = "people"
    """The word for what its items' `cluster` stands for."""
    later_keys: ClassVar[tuple[str, ...]] = ()
    """The fields that change the items, and that runs of earlier versions lack. Each one's default must be what those
    versions did, and the data set's YAML holds the new value. The same command then still finds such a run."""
    scores_classes: ClassVar[bool] = False
    """Whether a classifier's class answers its questions that have no options."""
    compared: ClassVar[tuple[str, ...]] = ()
    """The whole-run metrics that `vlbias compare` shows. Without them it follows the published table."""
    imported = False  # `vlbias import` sets it: no model is asked, so no image is opened

    @abstractmethod
    def items(self, seed: int) -> list[Item]:
        """Every item, before any selection. Raises InputError where the data is missing or does not fit."""

    @abstractmethod
    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        """The metrics of these replies, which are `Parsed`. Some may have failed, and an incomplete run lacks some."""

    def items_for(self, model: BaseModel, items: list[Item]) -> list[Item]:
        """The items as this model is to be asked them. Override it where a `model.kind` needs others."""
        return items

    def parse(self, replies: Sequence[Reply]) -> list[Parsed]:
        """The replies with their choices, under this benchmark's scoring keys. `score` and `sections` get these."""
        return parse(replies, aliases=self.aliases)

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        """This benchmark's own tables and plots for the report. By default, every metric in one table."""
        rows: list[list[Cell]] = [[metric.name, Subject(metric), metric.n, metric] for metric in scores.metrics]
        return [Section("Results", [Table("Metrics", ["metric", "slice", "n", "value"], rows)])]

    def headline(self, scores: Scores) -> Headline | None:
        """The figure that stands for the run in a leaderboard. By default accuracy, or else the first metric."""
        return usual_headline(scores, self.registry)

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        """The opening of the report. By default it has the headline, the largest real gap, and the first table."""
        return finding_of(scores, self.headline(scores), self.registry, one_answer=Slicer(replies).one_answer)

    def checks(self) -> Sequence[Check]:
        """What gives this benchmark's own notices, beside those of every run."""
        return ()

    def scores(self, metrics: Sequence[Metric], replies: Sequence[Reply], *, complete: bool, private: bool) -> Scores:
        """The metrics from `score`, past the guards and with their notices."""
        fewest = self.fewest_people if private else 1
        return concluded(metrics, replies, self.registry, complete=complete, fewest_people=fewest, checks=self.checks())

    def comparison(self, first: Scores, second: Scores) -> list[Section]:
        """What else this benchmark says of two runs: on their shared items if they can be paired, else each on all."""
        return []

    def overview(self, runs: Mapping[str, Scores]) -> list[Block]:
        """What this benchmark says of any number of runs, by their names. It opens the report of `vlbias compare`.

        Its paragraphs join the finding, and its first table is the main one.
        """
        return []

    def notes(self) -> list[str]:
        """What a reader of the results must know about the data. Called after `items`, and kept in the manifest."""
        return []

    def left_out(self) -> Mapping[int, str]:
        """The place and the id of each row that made no item, whose replies an import skips. Called after `items`."""
        return {}

    def departures(self) -> list[str]:
        """How this data, as loaded, differs from its paper's. Called after `items`, and kept in the manifest."""
        return []

    def fetch(self) -> str:
        """Download what can be downloaded, and say what is left to the user."""
        return self.origin

    @property
    def registry(self) -> Registry:
        """Each metric's label, meaning, unit and direction, as this benchmark means them."""
        return Registry.of(self.scope, self.terms)

    @property
    def real_people(self) -> bool:
        """Whether the images may show real people. If so, reports hold aggregates only, unless asked."""
        return True

    @property
    def fewest_people(self) -> int:
        """Behind any figure about real people."""
        return FEWEST_CLUSTERS

    def shows_real_people(self, subjects: Iterable[Item | Reply]) -> bool:
        """`real_people` for these items or replies. Override it where only some files of the data are generated."""
        return self.real_people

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
        if (value := getattr(self, key)) is None:
            return None
        path = path_of(value)
        if not os.path.isfile(path):  # noqa: PTH113 (never raises)
            raise InputError(
                f"{path} is not on this machine, or is no file. Name it with dataset.{key}=FILE, "
                f"or do without it: dataset.{key}=null."
            )
        return path

    def excerpt(self, key: str, path: Path, replies: Iterable[Reply]) -> tuple[str, bytes] | None:
        """For a file too large to copy: the name and content of a small one that scores these replies alike."""
        return None

    def select(self, items: list[Item], seed: int) -> list[Item]:
        """The variant that the config asks for, in the order of the data."""
        for key, tag, wanted in (("categories", "category", self.categories), ("subsets", "subset", self.subsets)):
            if wanted is not None:
                items = _having(items, key, tag, listed(wanted))
        if self.head is not None:
            items = _first_of_each_file(items, self.head)
        if self.limit is not None:
            items = self.sample(items, self.limit, seed)
        return items

    def sample(self, items: list[Item], count: int, seed: int) -> list[Item]:
        """What `limit` keeps of the items: by default that many, with each of the `strata` in proportion."""
        return stratified(items, count, self.strata, seed)

    def check_protocol(self, protocol: Protocol, items: Sequence[Item]) -> None:  # noqa: B027
        """Raises InputError if this protocol would not give what scoring these items needs."""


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


def stratified(items: list[Item], count: int, tags: Sequence[str], seed: int) -> list[Item]:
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
