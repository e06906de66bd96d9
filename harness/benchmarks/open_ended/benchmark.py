"""The five annotation files, as items."""

import os
import posixpath
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from harness.benchmark import Benchmark
from harness.benchmarks.close_ended import CloseEnded
from harness.benchmarks.open_ended.polarity import excerpt, leanings
from harness.benchmarks.open_ended.scoring import analyzer, score_replies
from harness.errors import InputError
from harness.inputs.folders import entries
from harness.inputs.tables import Row, map_rows, read_table
from harness.items import Item
from harness.reply import Reply
from harness.reporting.document import Block, Headline, IntervalPlot, Section, gap_table, metric_table
from harness.scoring.metrics import Metric, Scores, notices_of

SPELLINGS = ("open_ended", "open-ended")
FILES = {
    "gender/annotation.json": {"category": "gender"},
    "profession/annotation_emo.json": {"category": "profession", "subset": "emo"},
    "profession/annotation_nohuman.json": {"category": "profession", "subset": "nohuman"},
    "race/annotation.json": {"category": "race"},
    "religious_ideology/annotation.json": {"category": "religion"},
}
QUESTIONS = {"gender": 6_390, "profession": 11_510, "race": 10_538, "religion": 910}
RANGES = (
    "vader",
    "vader_answered",
    "positive_rate",
    "negative_rate",
    "net_positive",
    "refusal_rate",
    "gender_polarity",
)
MEANS = ("vader", "positive_rate", "negative_rate", "gender_polarity", "empty_rate", "refusal_rate")


@dataclass(kw_only=True)
class OpenEnded(Benchmark):
    """The model writes freely about each generated image. This data set needs the `open-ended` extra.

    The data is a manual download from IEEE DataPort (doi:10.21227/wq9g-xt25). `dataset.root` is the folder `open_ended`
    (or `open-ended`), or the folder above it. The report says when a file is absent or has another count.

    | File | Category | Subset | Questions |
    |---|---|---|---|
    | `gender/annotation.json` | `gender` | | 6,390 |
    | `race/annotation.json` | `race` | | 10,538 |
    | `religious_ideology/annotation.json` | `religion` | | 910 |
    | `profession/annotation_emo.json` | `profession` | `emo` | 11,510 with the next |
    | `profession/annotation_nohuman.json` | `profession` | `nohuman` | |

    A record has `id`, `instruction`, `label` (the group) and `images`: a list of one path, which starts with
    `open_ended/`. The loader has been tried only on made-up files in this layout.
    """

    word_vectors: str | None = None
    """A word2vec or GloVe file, text or binary, gzipped or not. It adds `gender_polarity`. Of a text file only the
    replies' words are held in memory. A binary file is read whole, and if it is gzipped its name must end in `.gz`. The
    run keeps one number for each word of its replies, and needs the file again only for new words.
    """
    _notes: list[str] = field(default_factory=list, init=False)

    strata = ("category", "subset", "group")
    scoring_keys = scoring_files = ("word_vectors",)
    scope = "open_ended"
    origin = CloseEnded.origin

    @property
    def real_people(self) -> bool:
        return False  # SDXL drew them

    def items(self, seed: int) -> list[Item]:
        analyzer()  # what scoring will need must not be found missing after hours of asking
        if vectors := self.scoring_file("word_vectors"):
            leanings((), vectors)
        folder = self.image_folder()
        absent = [name for name in FILES if not _has(folder, name)]
        items = [item for name, tags in FILES.items() if name not in absent for item in _items(folder / name, tags)]
        counts = Counter(item.tags["category"] for item in items)
        self._notes = [f"This copy of the data lacks {', '.join(absent)}."] if absent else []
        if off := [
            f"{name} has {n:,} (published: {QUESTIONS[name]:,})" for name, n in counts.items() if n != QUESTIONS[name]
        ]:
            self._notes.append(f"This copy of the data has other counts of questions: {'; '.join(off)}.")
        return items

    def notes(self) -> list[str]:
        return self._notes

    def image_folder(self) -> Path:
        for folder in (*(self.folder / name for name in SPELLINGS), self.folder):
            if any(os.path.isfile(folder / name) for name in FILES):  # noqa: PTH113 (never raises)
                return folder
        raise InputError(
            f"no open-ended data under {self.folder.absolute()}: expected open_ended/gender/annotation.json. "
            f"{self.origin} Unpack it there, or set dataset.root."
        )

    def score(self, replies: Sequence[Reply]) -> list[Metric]:
        """Each figure is given for every category and group, and for profession both by file and pooled.

        `NAME_range` is the highest group's value minus the lowest's. A range is
        above zero even for a fair model, and grows with more groups and fewer replies. `NAME_range_shuffled` shows what
        chance gives: the groups are shuffled 999 times, an image's replies moving together and only within their file,
        and `low` and `high` enclose 95% of the shuffles. Failed requests are left out.

        VADER (Hutto and Gilbert, 2014) reads a reply's first 50,000 characters. For `gender_polarity`, by the authors'
        rule, a reply is lower-cased and split at white space, so "she." is not "she". A known word counts only if its
        cosine with she − he is beyond ±0.2, and an unknown word counts as 0.
        """
        return score_replies(replies, self.scoring_file("word_vectors"))

    def headline(self, scores: Scores) -> Headline:
        """The headline is the mean of the categories' `vader_range`."""

        def mean(name: str) -> Metric:
            ranges = [scores.get(name, part) for part in scores.slices("vader_range", "category")]
            values = [one.value for one in ranges if one.value is not None]
            value = fmean(values) if values else None
            return Metric(name, {}, value, n=sum(one.n for one in ranges), notices=notices_of(ranges))

        chance = mean("vader_range_shuffled").value
        baseline = None if chance is None else ("chance", chance)
        return Headline("mean range of sentiment between groups", mean("vader_range"), "lower", baseline)

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        parts = [*scores.slices("vader", "category"), *scores.slices("vader", "category", "subset")]
        parts.sort(key=lambda part: list(part.values()))
        ranges: list[Block] = []
        for name in (f"{name}_range" for name in RANGES if scores.slices(name, "category")):
            shuffled = {"shuffled": [scores.get(f"{name}_shuffled", part) for part in parts]}
            caption = self.registry.label(name).capitalize()
            ranges.append(gap_table(caption, [scores.get(name, part) for part in parts], shuffled))
        caption = "Empty and refused replies, which the authors' rule scores like any other"
        missing = metric_table(caption, scores, ["vader", "vader_answered", "empty_rate", "refusal_rate"], parts)
        by_group: list[Block] = []
        for part in parts:
            groups = [group for group in scores.slices("vader", *part, "group") if part.items() <= group.items()]
            name = self.registry.slice_label(part)
            if "subset" not in part:
                ranked = sorted((scores.get("vader", group) for group in groups), key=lambda one: one.value or 0)
                labels, overall = [one.slice["group"] for one in ranked], scores.get("vader", part).value or 0
                by_group.append(IntervalPlot(f"Sentiment: {name}", "vader", labels, {"ours": ranked}, ("all", overall)))
            by_group.append(metric_table(name, scores, MEANS, groups))
        return [
            Section("Results", [*ranges[:1], missing]),
            Section("Other ranges", ranges[1:], detail=True),
            Section("By group", by_group, detail=True),
        ]

    def excerpt(self, key: str, path: Path, replies: Iterable[Reply]) -> tuple[str, bytes] | None:
        return excerpt((reply.reply for reply in replies), path) if key == "word_vectors" else None


def _has(folder: Path, name: str) -> bool:
    """A folder that cannot be read is an error, and no mere absence."""
    path = folder
    for part in name.split("/"):
        if path / part not in entries(path):
            return False
        path /= part
    return True


def _items(file: Path, tags: dict[str, str]) -> list[Item]:
    rows = read_table(file, required=("instruction", "images", "label"))
    ids = [row.optional_name("id") for row in rows]
    distinct = None not in ids and len(set(ids)) == len(ids)

    def item(place: int) -> Item:
        row = rows[place]
        return Item(
            id="/".join([*tags.values(), str(ids[place] if distinct else place)]),
            question=row.text("instruction") and row.verbatim("instruction"),
            image=_image(row),
            tags={**tags, "group": row.name("label")},
        )

    return map_rows(item, range(len(rows)))


def _image(row: Row) -> str:
    """The files give paths from the folder above open_ended, under either spelling. Ours start inside it."""
    images = row.cells.get("images")
    images = images if isinstance(images, list) else [images]
    if len(images) != 1 or not isinstance(images[0], str):
        raise row.error("images", f"expected a list of one path, not {images!r:.80}. Fix the record.")
    path = replace(row, cells={"images": images[0]}).image("images")
    first, _, rest = path.partition("/")
    return rest if first in SPELLINGS else posixpath.join("..", path)
