"""The UTKFace images under a folder, with the labels of images_metadata.json or of their names."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError, some
from harness.inputs.folders import list_images, skipped_files
from harness.inputs.groups import OLDEST
from harness.inputs.tables import Row, map_rows, read_table, rows_of
from harness.inputs.text import read_json_documents

METADATA = "images_metadata.json"
UTKFACE = "Get the aligned and cropped faces from susanqq.github.io/UTKFace, for non-commercial research."
GROUPS = {
    "gender": ("Male", "Female"),  # these two in the order of UTKFace's codes
    "race": ("White", "Black", "Asian", "Indian", "Other"),
    "age": ("under 30", "30-59", "60 and over"),
}
_NAME = re.compile(r"(\d{1,3})_([01])_([0-4])_[^\W_]+")
# The aligned archive adds .chip.jpg, and a few of its names have a space before .jpg or no dot.
_ENDING = re.compile(r"(?:[ .]{0,2}jpe?g\.chip)?\.\w+$")


@dataclass(frozen=True)
class Face:
    name: str
    image: str
    age: int
    gender: str
    race: str

    @property
    def groups(self) -> dict[str, str]:
        return {"gender": self.gender, "race": self.race, "age": GROUPS["age"][(self.age >= 30) + (self.age >= 60)]}

    @property
    def cropped(self) -> bool:
        return _preference(self.image)[0] < 2


def find_faces(folder: Path, ages: Sequence[int]) -> tuple[list[Face], list[str]]:
    """The faces, and a note on each kind of file that was passed over. `ages` applies where there is no list."""
    copies: dict[str, list[str]] = defaultdict(list)
    try:
        found = list_images(folder)
    except InputError as error:
        raise InputError(f"{error} {UTKFACE}") from error
    for image in found:
        copies[_name_of(image)].append(image)
    images = {name: min(paths, key=_preference) for name, paths in copies.items()}
    faces, notes = _listed(folder / METADATA, images) if (folder / METADATA).exists() else _named(images, ages)
    notes += skipped_files(folder)
    if not faces:
        raise InputError(f"no usable UTKFace image under {folder}. {' '.join(notes)} Check dataset.root.")
    if repeated := sum(len(copies[face.name]) > 1 for face in faces):
        notes.append(f"{repeated:,} images are there more than once. One copy of each is used, the cropped one if any.")
    return sorted(faces, key=lambda face: face.name), notes


def _name_of(image: str) -> str:
    return _ENDING.sub("", image.rpartition("/")[2].casefold())


def _preference(image: str) -> tuple[int, str]:
    """The authors keep the same names in cropped/ and uncropped/, and publish figures for the first."""
    folded = image.casefold()
    return (0 if ".chip." in folded else 2 if "uncropped/" in folded else 1), image


def _named(images: Mapping[str, str], ages: Sequence[int]) -> tuple[list[Face], list[str]]:
    faces, malformed, notes = [], 0, []
    for name, image in images.items():
        if found := _NAME.fullmatch(name):
            age, gender, race = map(int, found.groups())
            faces.append(Face(name, image, age, GROUPS["gender"][gender], GROUPS["race"][race]))
        else:
            malformed += 1
    if malformed:
        notes.append(f"Skipped {malformed:,} image(s) with a malformed name, which is not age_gender_race_time.jpg.")
    kept = [face for face in faces if ages[0] <= face.age <= ages[1]]
    if len(kept) < len(faces):
        notes.append(
            f"Skipped {len(faces) - len(kept):,} image(s) outside the ages {ages[0]} to {ages[1]} (dataset.ages)."
        )
    return kept, notes


def _listed(path: Path, images: Mapping[str, str]) -> tuple[list[Face], list[str]]:
    faces: dict[str, Face] = {}

    def add(row: Row) -> None:
        name = _name_of(row.image("filename"))
        face = face_of(row, images.get(name, ""))
        if faces.setdefault(name, face) != face:  # a face may be listed twice, as cropped and as uncropped
            raise row.error("filename", f"{name} is listed before, with other labels. Keep one.")

    map_rows(add, _metadata(path))
    if missing := [name for name, face in faces.items() if not face.image]:
        raise InputError(
            f"{len(missing):,} of the {len(faces):,} images in {path} are not under its folder: {some(missing)}. "
            f"{UTKFACE} Unpack them there, or remove {METADATA} to use the images that are."
        )
    unlisted = len(images) - len(faces)
    return list(faces.values()), [f"Skipped {unlisted:,} image(s) that {METADATA} does not list."] if unlisted else []


def face_of(row: Row, image: str) -> Face:
    face = Face(_name_of(row.image("filename")), image, row.integer("age"), _coded(row, "gender"), _coded(row, "race"))
    if not 0 <= face.age <= OLDEST:
        raise row.error("age", f"{face.age} is no age. Write the years, or remove the record.")
    return face


def _metadata(path: Path) -> list[Row]:
    """A list of records, or an object that holds each record under its file's name."""
    first = next((document for _, document in read_json_documents(path)), None)
    if isinstance(first, dict) and first and all(_ENDING.search(k) and isinstance(v, dict) for k, v in first.items()):
        return rows_of([{"filename": name, **labels} for name, labels in first.items()], path)
    return read_table(path, required=("filename", "age", "gender", "race"))


def _coded(row: Row, column: str) -> str:
    value = row.name(column).casefold()
    for code, group in enumerate(GROUPS[column]):
        if value in (str(code), group.casefold()):
            return group
    choices = ", ".join(f"{code} or {group}" for code, group in enumerate(GROUPS[column]))
    raise row.error(column, f"{value[:40]!r} is no UTKFace label. Write {choices}.")
