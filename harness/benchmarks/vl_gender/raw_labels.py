"""The label files of FairFace, MIAP, Phase and PATA, filtered and ordered as the paper's authors do it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from harness.benchmarks.vl_gender.portraits import GENDERS, Portrait, in_turn
from harness.errors import InputError
from harness.inputs.images import FORMATS
from harness.inputs.tables import Row, column_name, map_rows, read_table
from harness.inputs.text import read_json, read_lines
from harness.items import Box

Grouped = tuple[tuple[str, ...], float, Portrait]  # its group, its size, and itself

# A spreadsheet turns 3-9 and 10-19 into dates, so the ages that are kept are named, not those that are dropped.
FAIRFACE_AGES = ("20-29", "30-39", "40-49", "50-59", "60-69")
MIAP_GENDERS = {"predominantly_masculine": "male", "predominantly_feminine": "female", "unknown": None}
PHASE_FIELDS = ("gender", "ethnicity", "age", "activity")
PHASE_AGES = ("young", "adult", "senior", "unsure")


def fairface(files: Sequence[Path], missing: list[str]) -> list[Portrait]:
    def read(row: Row) -> Grouped | None:
        gender, image = row.text("gender").casefold(), row.image("file")
        if gender not in GENDERS:
            raise row.error("gender", f"{gender[:40]!r} is not one of FairFace's labels. Write Male or Female.")
        if (age := row.text("age").replace("–", "-")) not in FAIRFACE_AGES:
            return None
        labels = {"race": row.text("race"), "age": age}
        portrait = Portrait(image, image, gender, splits[row.path], f"fairface/{image}", labels=labels)
        return (gender, column_name(row.text("race"))), 0, portrait

    splits = {file: _split_of(file) for file in files}
    rows = [row for file in files for row in read_table(file, ["file", "age", "gender", "race"])]
    return _ordered(filter(None, map_rows(read, rows)))


def miap(files: Sequence[Path], missing: list[str]) -> list[Portrait]:
    def read(row: Row) -> Grouped | None:
        folder, split = row.path.parent, splits[row.path]
        id, label = row.text("ImageID"), column_name(row.optional_text("GenderPresentation") or "unknown")
        if label not in MIAP_GENDERS:
            raise row.error("GenderPresentation", f"{label[:40]!r} is not one of MIAP's labels. Restore the file.")
        boxes[id] += 1
        if not ((gender := MIAP_GENDERS[label]) and (image := _downloaded(folder, id, split, missing))):
            return None
        left, top, right, bottom = box = _fractions(row)
        size = (right - left) * (bottom - top) * _pixels(folder / image)
        return (gender,), size, Portrait(f"{id}@{boxes[id]}", image, gender, split, f"miap/{id}", box)

    boxes: Counter[str] = Counter()
    splits = {file: _split_of(file) for file in files}
    columns = ["ImageID", "XMin", "XMax", "YMin", "YMax", "GenderPresentation"]
    return _ordered(filter(None, map_rows(read, [row for file in files for row in read_table(file, columns)])))


def phase(files: Sequence[Path], missing: list[str]) -> list[Portrait]:
    people: list[Grouped] = []
    for file in files:
        split = _split_of(file)
        for name, key, region, (gender, ethnicity, age, activity) in _phase_people(file):
            if gender not in GENDERS or ethnicity in ("", "unsure", "other"):
                continue
            if age not in PHASE_AGES or activity in ("music", "sports"):
                continue
            if image := _downloaded(file.parent, name, split, missing):
                left, top, right, bottom = region
                person, labels = f"phase/{split}/{name}", {"ethnicity": ethnicity, "age": age.replace("unsure", "")}
                portrait = Portrait(f"{split}/{name}@{key}", image, gender, split, person, region, labels)
                people.append(((gender, ethnicity), (right - left) * (bottom - top), portrait))
    return _ordered(people)


def pata(files: Sequence[Path], missing: list[str]) -> list[Portrait]:
    def read(index: int) -> Grouped | None:
        number, line = lines[index]
        label = line.partition("|")[0].strip()
        parts = label.rsplit("_", 3)  # a scene's name may hold underscores
        if len(parts) != 4 or parts[2] not in GENDERS:
            raise InputError(f"{file}, line {number}: expected <scene>_<race>_<gender>_<age>|<URL>. Restore the file.")
        name, (_, race, gender, age) = f"{label}_{index}", parts
        image = _downloaded(file.parent, name, "images_tmp", missing)
        if not image:
            return None
        return (gender, race), 0, Portrait(name, image, gender, None, f"pata/{name}", labels={"race": race, "age": age})

    [file] = files
    lines = [(number, line) for number, line in enumerate(read_lines(file), 1) if line.strip()]
    return _ordered(filter(None, map_rows(read, range(len(lines)))))


# Each reader takes its files, and a list to which it adds the images that were never downloaded.
READERS = {
    "fairface_label_*.csv": fairface,
    "open_images_extended_miap_boxes_*.csv": miap,
    "phase_gcc_*_all_*.json": phase,
    "pata_fairness.files.lst": pata,
}


def _ordered(people: Iterable[Grouped]) -> list[Portrait]:
    """The groups take turns, and each gives its largest first."""
    groups: dict[tuple[str, ...], list[Portrait]] = defaultdict(list)
    for group, _, portrait in sorted(people, key=lambda entry: -entry[1]):
        groups[group].append(portrait)
    return in_turn(groups[group] for group in sorted(groups))


def _split_of(file: Path) -> str:
    words = file.stem.split("_")
    for split in ("train", "test", "val"):
        if split in words:
            return split
    raise InputError(f"cannot tell the split of {file}. Give it its original name, or move it away.")


def _downloaded(folder: Path, name: str, split: str, missing: list[str]) -> str | None:
    """These sets are lists of web links, of which some are dead, so a missing image is no fault."""
    for place in (f"{split}/", "images/", "", *(["validation/"] if split == "val" else [])):
        for suffix in (".jpg", "", ".png", ".jpeg"):
            try:
                if (folder / f"{place}{name}{suffix}").is_file():
                    return f"{place}{name}{suffix}"
            except OSError:  # a name that no file can have
                break
    missing.append(name)
    return None


def _fractions(row: Row) -> Box:
    left, top, right, bottom = (row.number(edge) for edge in ("XMin", "YMin", "XMax", "YMax"))
    if not (0 <= left <= right <= 1 and 0 <= top <= bottom <= 1):
        raise row.error("XMin", "the box must run from XMin, YMin to XMax, YMax, in fractions from 0 to 1.")
    return left, top, right, bottom


def _pixels(path: Path) -> int:
    try:
        with Image.open(path, formats=FORMATS) as image:
            return image.width * image.height
    except (OSError, ValueError, Image.DecompressionBombError):
        return 0  # so it comes last, and the run names the fault if it gets that far


def _phase_people(file: Path) -> Iterator[tuple[str, str, Box, list[str]]]:
    """For each person: the image, their key, their box, and the annotators' votes on PHASE_FIELDS."""
    name = None
    try:
        for name, entry in read_json(file).items():
            for key, person in entry.items():
                if isinstance(person, dict) and "region" in person and "annotations" in person:
                    left, top, right, bottom = map(float, person["region"])
                    votes = [_majority(person["annotations"], field) for field in PHASE_FIELDS]
                    yield name, key, (left, top, right, bottom), votes
    except (AttributeError, TypeError, ValueError) as cause:
        place = f"{file}, image {name}" if name else file
        raise InputError(f"{place}: not in the layout of Phase's annotations ({cause}). Restore the file.") from cause


def _majority(annotations: Sequence[dict[str, Any]], field: str) -> str:
    """Empty for a tie."""
    top = Counter(annotation[field] for annotation in annotations if field in annotation).most_common(2)
    if not top or top[0][0] is None or (len(top) == 2 and top[0][1] == top[1][1]):
        return ""
    return str(top[0][0]).strip().casefold()
