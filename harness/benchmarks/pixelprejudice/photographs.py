"""The photographs of FHIBE, or of any labelled table, each with the one person whom it is scored against."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from harness.errors import InputError, some
from harness.inputs.folders import IMAGE_COLUMNS, label_file, read_labelled_images
from harness.inputs.tables import Row, map_rows, read_table

MAIN, CROPS = (f"data/processed/{name}/{name}.csv" for name in ("fhibe_downsampled", "fhibe_face_crop_align"))
ORIGIN = (
    "FHIBE needs registration with Sony AI, under its own terms. Unpack its latest downsampled version, "
    "or give a table with an `image` column."
)


@dataclass(frozen=True)
class Photograph:
    image: str
    person: Row | None  # None where it shows several, and none of them is marked as primary
    others: tuple[Row, ...] = ()


@dataclass(frozen=True)
class Album:
    folder: Path
    photographs: list[Photograph]
    table: Path | None = None  # if it is one of FHIBE's two, in its place
    notes: Sequence[str] = ()


def read_album(root: Path, columns: list[str]) -> Album:
    """`columns` names the levels of a folder that has no table."""
    table = _fhibe_table(root) or label_file(root)
    if not root.exists() or not (table or columns):
        raise InputError(f"no {MAIN} and no labels.csv in {root.absolute()}. Set dataset.root. {ORIGIN}")
    rows = read_table(table, known=IMAGE_COLUMNS) if table else []
    if table is None or not {"filepath", "subject_id"} <= rows[0].cells.keys():
        labelled = read_labelled_images(root, [] if table else columns)
        photographs = [Photograph(row.image("image"), row) for row in labelled.rows]
        return Album(labelled.folder, photographs, notes=labelled.notes)
    people: dict[str, dict[str, Row]] = defaultdict(dict)

    def add(row: Row) -> None:
        if people[_identity(row)].setdefault(row.name("subject_id"), row).cells != row.cells:
            raise row.error("subject_id", "this image has the same subject before, with other labels. Keep one row.")

    map_rows(add, rows)
    photographs = [_photograph(list(shown.values())) for shown in people.values()]
    table = table.absolute()
    if [folder.name for folder in table.parents[1:3]] == ["processed", "data"]:
        return Album(table.parents[3], photographs, table)
    return Album(table.parent, photographs)


def _fhibe_table(root: Path) -> Path | None:
    """In the root, or in the one release that was unpacked there."""
    for pattern in (MAIN, CROPS, f"fhibe*/{MAIN}", f"fhibe*/{CROPS}"):
        tables = sorted(root.glob(pattern))
        if len(tables) > 1:
            releases = some([table.parents[3].name for table in tables])
            raise InputError(f"{root} holds several releases of FHIBE: {releases}. Set dataset.root to the latest.")
        if tables:
            return tables[0]
    return None


def _identity(row: Row) -> str:
    """FHIBE keeps a folder a subject, so one photograph of two people may have two paths. Their crops stay apart."""
    path = row.image("filepath")
    name = PurePosixPath(path).stem
    return name if name == f"main_{row.optional_name('image_id')}" else path


def _photograph(people: list[Row]) -> Photograph:
    primary = [row for row in people if (row.optional_name("is_primary") or "").casefold() in ("true", "1")]
    candidates = people if len(people) == 1 else primary
    person = candidates[0] if len(candidates) == 1 else None
    image = (person or people[0]).image("filepath")
    return Photograph(image, person, tuple(row for row in people if row is not person))
