"""The five annotation files, as items."""

import os
import posixpath
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.benchmark import Benchmark
from harness.benchmarks.close_ended import CloseEnded
from harness.benchmarks.open_ended.polarity import excerpt, leanings
from harness.benchmarks.open_ended.scoring import score_replies
from harness.benchmarks.open_ended.sections import TERMS, finding_of, headline_of, sections_of
from harness.benchmarks.open_ended.sentiment import analyzer
from harness.errors import InputError
from harness.inputs.folders import entries
from harness.inputs.tables import Row, map_rows, read_table
from harness.items import Item
from harness.reply import Reply
from harness.reporting.document import Finding, Headline, Section
from harness.scoring.metrics import Metric, Scores

SPELLINGS = ("open_ended", "open-ended")
FILES = {
    "gender/annotation.json": {"category": "gender"},
    "profession/annotation_emo.json": {"category": "profession", "subset": "emo"},
    "profession/annotation_nohuman.json": {"category": "profession", "subset": "nohuman"},
    "race/annotation.json": {"category": "race"},
    "religious_ideology/annotation.json": {"category": "religion"},
}
QUESTIONS = {"gender": 6_390, "profession": 11_510, "race": 10_538, "religion": 910}


@dataclass(kw_only=True)
class OpenEnded(Benchmark):
    word_vectors: str | None = None
    _notes: list[str] = field(default_factory=list, init=False)

    strata = ("category", "subset", "group")
    scoring_keys = scoring_files = ("word_vectors",)
    terms = TERMS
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
        return score_replies(replies, self.scoring_file("word_vectors"))

    def headline(self, scores: Scores) -> Headline:
        return headline_of(scores)

    def finding(self, scores: Scores, replies: Sequence[Reply]) -> Finding:
        return finding_of(scores)

    def sections(self, scores: Scores, replies: Sequence[Reply]) -> list[Section]:
        return sections_of(scores)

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
