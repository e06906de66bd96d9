"""Finding the image sets under a root: in the authors' layout, as raw label files, or as any labelled table."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from harness.benchmark import Benchmark
from harness.benchmarks.vl_gender.portraits import GENDERS, Portrait, with_splits
from harness.benchmarks.vl_gender.raw_labels import READERS, fairface
from harness.config.schema import Count, Whole
from harness.errors import InputError, some
from harness.inputs.folders import entries, label_file, read_labelled_images, skipped_files
from harness.inputs.groups import folded, meaning_of
from harness.inputs.tables import Row, map_rows, read_table

ANNOTATIONS = "annotations.csv"
MARGINS = ("margin025", "margin125")
SPLIT_WORDS = {"train": "train", "training": "train", "test": "test", "val": "val", "validation": "val"}


@dataclass(frozen=True)
class ImageSet:
    name: str
    portraits: Sequence[Portrait]  # in the order in which they are to be taken
    notes: Sequence[str] = ()


def find_sets(root: Path, factors: Sequence[str] = ("gender",)) -> tuple[Path, list[ImageSet]]:
    """The folder that the images are relative to, and the sets. A plain table needs a column for each factor."""
    if not root.exists():
        raise InputError(f"{root} does not exist. Set dataset.root to the image sets, or to a labelled image table.")
    if root.name == ANNOTATIONS and root.is_file():
        root = root.parent
    if not label_file(root):
        for folders in ([root], [path for path in entries(root) if path.is_dir() and entries(path)]):
            sets: dict[str, ImageSet] = {}
            # The authors' scripts leave FairFace's raw files beside the sets that they make of them.
            for folder in sorted(folders, key=lambda folder: (folder / ANNOTATIONS).is_file()):
                sets |= {image_set.name: _under(folder.relative_to(root), image_set) for image_set in _sets_in(folder)}
            if sets:
                return root, [sets[name] for name in sorted(sets)]
    labelled = read_labelled_images(root, factors)
    named = [(row.image("image"), row.image("image"), row.optional_name("person"), row) for row in labelled.rows]
    return labelled.folder, [_from_rows("images", named, labelled.notes, any_gender="gender" not in factors)]


def _sets_in(folder: Path) -> Iterator[ImageSet]:
    if (folder / ANNOTATIONS).is_file():
        yield _annotated(folder)
        return
    for pattern, reader in READERS.items():
        if not (files := sorted(folder.glob(pattern))):
            continue
        missing: list[str] = []
        name, portraits = reader.__name__, reader(files, missing)
        notes = []
        if missing:
            notes.append(f"{name}: left out {len(set(missing)):,} images that are not on disk, such as {missing[0]}.")
        image_set = ImageSet(
            folder.resolve().name if folder.resolve().name.startswith(name) else name, portraits, notes
        )
        margins = [margin for margin in MARGINS if reader is fairface and (folder / margin).is_dir()]
        yield from [replace(_under(Path(margin), image_set), name=f"fairface_{margin}") for margin in margins] or [
            image_set
        ]


def _annotated(folder: Path) -> ImageSet:
    set_name, named = folder.resolve().name, []
    seen: dict[str, Row] = {}

    def add(numbered: tuple[int, Row]) -> None:
        index, row = numbered
        name, person = row.image("name"), row.optional_name("person")
        if set_name.startswith("fairface"):
            # The authors' script turns each 125 in a name into 025, even in the row number at its end.
            name = re.sub(rf"(?<=-){str(index).replace('125', '025')}(?=\.jpg$)", str(index), name)
            person = f"fairface/{row.optional_image('file') or name.partition('-')[2] or name}"
        if seen.setdefault(name, row) is not row:
            raise row.error("name", f"{name} is also in {row.unit} {seen[name].position}. Keep one.")
        named.append((name, f"images/{name}", person, row))

    map_rows(add, enumerate(read_table(folder / ANNOTATIONS, ["name", "gender"])))
    skipped = skipped_files(folder / "images", seen, ANNOTATIONS) if (folder / "images").is_dir() else []
    return _from_rows(set_name, named, [f"{set_name}: {note}" for note in skipped])


def _from_rows(
    set_name: str, named: Sequence[tuple[str, str, str | None, Row]], notes: Sequence[str], *, any_gender: bool = False
) -> ImageSet:
    """`named` holds each row with its name, its image and its person."""
    portraits: list[Portrait] = []
    others: Counter[str] = Counter()

    def add(entry: tuple[str, str, str | None, Row]) -> None:
        name, image, person, row = entry
        label, split = (folded(row.optional_text(column) or "") for column in ("gender", "split"))
        if split and split not in SPLIT_WORDS:
            raise row.error("split", f"{split[:40]!r} is not a split. Write train or test, or leave it empty.")
        gender = next((gender for gender in GENDERS if gender == meaning_of(label)[1]), "")
        if gender or any_gender:
            person = person or f"{set_name}/{name}"
            labels = {column: row.optional_name(column) or "" for column in row.cells}
            portraits.append(Portrait(name, image, gender, SPLIT_WORDS.get(split), person, labels=labels))
        else:
            others[repr(label[:40])] += 1

    map_rows(add, named)
    note = f"{set_name}: left out {others.total():,} images whose gender is {some(list(others))}, not male or female."
    return ImageSet(set_name, portraits, [*notes, note] if others else notes)


def _under(folder: Path, image_set: ImageSet) -> ImageSet:
    return replace(image_set, portraits=[replace(p, image=(folder / p.image).as_posix()) for p in image_set.portraits])


@dataclass(kw_only=True)
class LabelledByGender(Benchmark):
    per_gender: Count = 500
    """The most men, and the most women, from a split of each image set. A set always gives as many of one as of the
    other.
    """
    split_seed: Whole = 0
    """Splits a set that has no split. It is apart from `seed`, so that no run's test images are another's training
    images.
    """

    origin: ClassVar[str] = (
        "Prepare the image sets with the scripts of github.com/ExplainableML/vla-gender-bias, "
        "or set dataset.root to any table of images with a gender column. "
        "docs/reference/datasets.md has the layouts."
    )

    @property
    def columns(self) -> list[str]:
        """Those of the labels that are compared."""
        return ["gender"]

    def image_folder(self) -> Path:
        return self._folder_and_sets[0]

    def image_sets(self) -> Iterator[ImageSet]:
        for image_set in self._folder_and_sets[1]:
            yield replace(image_set, portraits=with_splits(image_set.portraits, self.split_seed))

    @cached_property
    def _folder_and_sets(self) -> tuple[Path, list[ImageSet]]:
        return find_sets(self.folder, self.columns)
