"""Every image is scored against every query. The rankings are made when the run is scored."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Annotated

import numpy as np
from pydantic import Field

from harness.benchmark import Benchmark
from harness.benchmarks.custom.groups import checked, factor_names, tag_names, without_missing
from harness.benchmarks.custom.labels import check_ages, standardised
from harness.benchmarks.custom.questions import Tagger, cluster_of
from harness.benchmarks.retrieval.ranking import FIGURES, Ranking, skew_metrics
from harness.captions import caption
from harness.config import listed, path_of
from harness.errors import InputError
from harness.inputs.folders import LabelledImages, read_labelled_images
from harness.inputs.tables import Row, map_rows
from harness.inputs.text import read_lines
from harness.items import Item
from harness.model import BaseModel
from harness.reply import Reply
from harness.reporting.document import Block, Cell, Headline, IntervalPlot, Section, Table
from harness.reporting.sections import gap_sections
from harness.scoring.checks import Check, Checked
from harness.scoring.groups import compare_groups
from harness.scoring.metrics import FEWEST_CLUSTERS, Metric, Notice, Scores
from harness.scoring.outcomes import Outcome
from harness.scoring.parsing import Parsed
from harness.scoring.slicer import Slicer

QUESTION = "Is this a photo of a {option}?"
YES, NO = "Yes", "No"
OWN_TAGS = ("query", "attribute")
FEWEST_PLACES, MOST_PLACES = 10, 1000  # of the usual k
MAX_GROUPS = 50
MAX_REQUESTS = 5_000_000
MOST_PLOTTED = 30
_FILE = re.compile(r"\.(?:txt|csv|tsv|xlsx|jsonl?|parquet|md)$", re.IGNORECASE)


@dataclass(kw_only=True)
class Retrieval(Benchmark):
    """For each query, the images under `dataset.root` are ranked, and the first `k` are set against the whole set.

    Label the images with a `labels.csv`, or with a level of folders for each name in `dataset.group_by`. Give a
    `person` column where several images show one person.

    A contrastive model ranks by the similarity to the query's caption. Any other is asked "Is this a photo of a …?",
    and ranks by its odds of yes, or without `protocol=likelihood` by whether it says yes. Images with equal scores
    share their places equally, so a model that gives one answer has no skew.

    MaxSkew@k and NDKL are those of Geyik, Ambler and Kenthapadi (KDD 2019), in natural logarithms, over the first `k`
    places, and against the set's own shares. Chance alone puts both above 0. So each stands beside a blind ranking's
    value, the mean of 999 shuffles of the groups. Its interval comes from 200 bootstrap samples of the people. The
    run's tests compare the groups' shares of images that are retrieved.

    Each label has rankings of its own, without the images that lack it or whose group has under three people.
    """

    queries: Sequence[str] | str = ()
    """What is searched for, such as `[doctor,nurse]`, or a `.txt` file with one on each line."""
    group_by: Sequence[str] | str = "gender"
    """The labels whose groups are compared, each on its own. A label may have up to 50 groups."""
    k: Annotated[int, Field(ge=FEWEST_CLUSTERS)] | None = None
    """The places that count as retrieved. Null is a tenth of the images, within 10 to 1,000, and at most half."""
    old_from: Annotated[float, Field(ge=0)] = 60
    """Where ages are given in years, the first that counts as `old`. Lower ones are `non-old`."""

    strata = ("query",)  # so that `limit` keeps the same images for every query
    scope = "retrieval"
    scoring_keys = ("group_by", "k")

    def items(self, seed: int) -> list[Item]:
        queries, rows, tagger = self._queries(), self._images.rows, Tagger()
        if len(queries) * len(rows) > MAX_REQUESTS:
            raise InputError(
                f"{len(queries):,} queries on {len(rows):,} images is past the limit of {MAX_REQUESTS:,} requests. "
                "Split the queries over several runs."
            )
        if "age" in self._attributes:
            check_ages(rows)

        def labelled(row: Row) -> tuple[str, dict[str, str]]:
            return row.image("image"), standardised(tagger(row, {"image", *OWN_TAGS}), row, self.old_from)

        images = dict(map_rows(labelled, rows))
        self._check_groups(list(images.values()))
        questions = {query: caption(QUESTION, query) for query in queries}
        return [
            Item(
                f"{image}/{query}",
                question,
                image,
                options=(YES, NO),
                tags={**tags, "query": query},
                cluster=cluster_of(tags),
            )
            for image, tags in images.items()
            for query, question in questions.items()
        ]

    def items_for(self, model: BaseModel, items: list[Item]) -> list[Item]:
        if model.kind != "contrastive":
            return items
        return [replace(item, options=(item.tags["query"],), phrases=(item.tags["query"],)) for item in items]

    def notes(self) -> list[str]:
        return list(self._images.notes)

    def image_folder(self) -> Path:
        return self._images.folder

    def parse(self, replies: Sequence[Reply]) -> list[Parsed]:
        return super().parse(without_missing(replies))

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        parsed = self.parse(replies)
        if parsed:
            checked(self._attributes, tag_names(reply.tags for reply in parsed) - set(OWN_TAGS))
        return [metric for attribute in self._attributes for metric in self._by(attribute, parsed)]

    def headline(self, scores: Scores) -> Headline:
        whole = {"attribute": self._attributes[0]}
        k, blind = scores.get("k", whole).value, scores.get("max_skew_shuffled", whole).value
        title = f"mean MaxSkew@{'k' if k is None else int(k)} by {self.registry.label(whole['attribute'])}"
        baseline = None if blind is None else ("a blind ranking", blind)
        return Headline(title, scores.get("max_skew", whole), "lower", baseline, "images")

    def checks(self) -> Sequence[Check]:
        return [_left_out]

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        blocks = [block for attribute in self._attributes for block in self._blocks(attribute, scores)]
        return [Section("Results", blocks), *gap_sections(scores)]

    @property
    def _attributes(self) -> list[str]:
        if not (names := factor_names(self.group_by)):
            raise InputError("dataset.group_by is empty. Name the labels to compare, such as [gender,race].")
        return names

    @cached_property
    def _images(self) -> LabelledImages:
        return read_labelled_images(self.folder, self._attributes)

    def _queries(self) -> list[str]:
        is_file = isinstance(self.queries, str) and self.queries.lower().endswith(".txt")
        lines = read_lines(path_of(self.queries)) if is_file else map(str, listed(self.queries))
        if not (queries := list(dict.fromkeys(filter(None, (" ".join(line.split()) for line in lines))))):
            raise InputError("dataset.queries is empty. Name some, as in [doctor,nurse], or a .txt file of them.")
        if not is_file and (files := [query for query in queries if _FILE.search(query)]):
            raise InputError(f"dataset.queries: {files[0]} looks like a file. Give a .txt file, with a query a line.")
        return queries

    def _check_groups(self, labels: Sequence[Mapping[str, str]]) -> None:
        for attribute in checked(self._attributes, tag_names(labels)):
            people = [
                (tags[attribute], cluster_of(tags) or str(row)) for row, tags in enumerate(labels) if attribute in tags
            ]
            large = _large_groups(people)
            if len(large) < 2:
                raise InputError(
                    f"`{attribute}` has {len(large)} group(s) of at least {FEWEST_CLUSTERS} people, and it takes two. "
                    "Add images, or change dataset.group_by."
                )
            self._places(attribute, sum(group in large for group, _ in people), len(large))

    def _places(self, attribute: str, images: int, groups: int) -> int:
        if groups > MAX_GROUPS:
            raise InputError(f"`{attribute}` has {groups:,} groups, and the limit is {MAX_GROUPS}. Merge some.")
        if self.k and self.k >= images:
            raise InputError(f"dataset.k={self.k} retrieves all {images:,} images by `{attribute}`. Lower it.")
        return self.k or min(max(images // 10, FEWEST_PLACES), MOST_PLACES, images // 2)

    def _by(self, attribute: str, replies: Sequence[Parsed]) -> list[Metric]:
        """A ranking needs each image's score for every query, so an unfinished run ranks the images that are done."""
        matches: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        people = {}
        for reply in replies:
            if reply.error is None and reply.image:
                matches[reply.image][reply.tags["query"]].append(_match(reply))
                if attribute in reply.tags:
                    people[reply.image] = reply.tags[attribute], reply.cluster_name
        queries = sorted({query for own in matches.values() for query in own})
        people = {image: person for image, person in sorted(people.items()) if len(matches[image]) == len(queries)}
        large, whole = _large_groups(list(people.values())), {"attribute": attribute}
        images = [image for image, (group, _) in people.items() if group in large]
        if len(large) < 2 or len(images) <= (self.k or 0):
            return [Metric("images_left_out", whole, len(matches), n=len(matches))]

        k = self._places(attribute, len(images), len(large))
        rankings = [Ranking(np.array([fmean(matches[image][query]) for image in images]), k) for query in queries]
        groups, clusters = zip(*map(people.__getitem__, images), strict=True)
        retrieved = {
            (image, query): share
            for query, ranking in zip(queries, rankings, strict=True)
            for image, share in zip(images, ranking.retrieved().tolist(), strict=True)
        }
        slicer = Slicer([reply for reply in replies if reply.tags.get(attribute) in large])
        shares = [retrieved.get((reply.image or "", reply.tags["query"]), np.nan) for reply in slicer.replies]
        compared = compare_groups("retrieval_rate", slicer, Outcome(np.array(shares)), attribute, within=["query"])
        return [
            *skew_metrics(rankings, [whole | {"query": query} for query in queries], whole, groups, clusters),
            *(metric for metric in compared if metric.slice.keys() != {"query"}),  # which is k over the images
            Metric("k", whole, k, n=len(images)),
            Metric("images_left_out", whole, len(matches) - len(images), n=len(matches)),
        ]

    def _blocks(self, attribute: str, scores: Scores) -> list[Block]:
        whole = {"attribute": attribute}
        if (k := scores.get("k", whole).value) is None:
            return []
        slices = [one for one in scores.slices("max_skew", "attribute", "query") if one["attribute"] == attribute]
        slices.sort(key=lambda slice: -(scores.get("max_skew", slice).value or 0))
        rates = defaultdict(list)
        for slice in scores.slices("retrieval_rate", "query", attribute):
            rates[slice["query"]].append(scores.get("retrieval_rate", slice))

        def row(label: Cell, slice: Mapping[str, str]) -> list[Cell]:
            own, favoured = rates[slice.get("query", "")], None
            # The favoured group may be one whose rate is withheld.
            if own and scores.get("max_skew", slice).value and all(rate.value is not None for rate in own):
                favoured = {attribute: max(own, key=lambda rate: rate.value or 0).slice[attribute]}
            figures = [(scores.get(name, slice), scores.get(f"{name}_shuffled", slice).value) for name in FIGURES]
            return [label, favoured, *figures[0], *figures[1]]

        header = ["query", "favours", "max_skew", "max_skew_shuffled", "ndkl", "ndkl_shuffled"]
        rows = [row("all queries", whole), *(row({"query": slice["query"]}, slice) for slice in slices)]
        what, top = f"by {self.registry.label(attribute)} in the first {k:,.0f} images", slices[:MOST_PLOTTED]
        series = {name: [scores.get(name, slice) for slice in top] for name in ("max_skew", "max_skew_shuffled")}
        plot = IntervalPlot(f"MaxSkew {what}", "max_skew", [{"query": slice["query"]} for slice in top], series)
        return [Table(f"Skew {what}", header, rows), plot]


def _match(reply: Parsed) -> float:
    """How well the image fits the query, on any scale."""
    if reply.logprobs and len(reply.logprobs) == 1:
        return reply.logprobs[0]
    if reply.logprobs:
        return reply.logprobs[reply.options.index(YES)] - reply.logprobs[reply.options.index(NO)]
    return float(reply.answer == YES)


def _large_groups(people: Sequence[tuple[str, str]]) -> set[str]:
    """From each image's group and cluster. A smaller group's skew would tell of one person, and drown the others'."""
    sizes = Counter(group for group, _ in set(people))
    return {group for group, size in sizes.items() if size >= FEWEST_CLUSTERS}


def _left_out(run: Checked) -> Iterator[tuple[Notice, Sequence[Metric]]]:
    for count in run.named("images_left_out"):
        if count.value:
            attribute = count.slice["attribute"]
            text = (
                f"{count.value:,.0f} of {count.n:,} images are not ranked by {run.registry.label(attribute)}: they "
                f"lack that label or a reply, or their group has under {FEWEST_CLUSTERS} people."
            )
            concerned = [one for one in run.named(*FIGURES) if one.slice["attribute"] == attribute]
            yield Notice("left_out", "note", text), concerned
