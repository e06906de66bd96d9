"""The images under a folder, and their labels."""

import logging
import os
import posixpath
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import InputError, some
from harness.inputs.embedded import is_embedded
from harness.inputs.images import SUFFIXES
from harness.inputs.tables import Row, column_name, map_rows, read_table

log = logging.getLogger(__name__)

LABEL_FILES = tuple(f"labels.{kind}" for kind in ("csv", "json", "jsonl", "tsv", "xlsx", "parquet"))
IMAGE_COLUMNS = ("image", "image_path", "file", "filename", "file_name", "filepath", "path", "name")

# Any other file among images may be a photograph.
_NO_PHOTOGRAPHS = {*"csv tsv json jsonl xlsx parquet txt md yaml xml xmp html log py db ini zip tar gz".split()}  # noqa: SIM905

Amend = Callable[[Row], Row]


@dataclass(frozen=True)
class LabelledImages:
    folder: Path
    rows: list[Row]  # one an image: `row.image("image")` is its path under the folder, the other cells its labels
    notes: Sequence[str] = ()  # on what was skipped


def list_files(folder: Path, unlistable: Callable[[OSError], None] | None = None) -> list[str]:
    """Sorted paths relative to the folder, at any depth, less hidden files and the litter of macOS archives."""
    paths: list[str] = []
    for parent, folders, files in os.walk(folder, onerror=unlistable or _refuse, followlinks=True):
        here = Path(parent)
        inside = here.relative_to(folder)
        above = {(folder / step).resolve() for step in (inside, *inside.parents)} if folders else set()
        folders[:] = [name for name in folders if _is_shown(name) and (here / name).resolve() not in above]
        prefix = f"{inside.as_posix()}/" if inside.parts else ""
        paths += (prefix + name for name in files if _is_shown(name))
    return sorted(paths)


def list_images(folder: Path) -> list[str]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that holds the images.")
    if not (images := list(filter(is_image, list_files(folder)))):
        raise InputError(f"no images under {folder}. They should end in {some(sorted(SUFFIXES), 20)}.")
    return images


def entries(folder: Path) -> list[Path]:
    """What a folder holds, sorted. Unlike a glob, this does not pass over a closed folder or a broken link."""
    try:
        paths = sorted(path for path in folder.iterdir() if _is_shown(path.name))
        for path in paths:
            path.stat()
    except OSError as cause:
        raise _unlistable(cause) from None
    return paths


def is_image(name: str) -> bool:
    return _suffix(name) in SUFFIXES


def skipped_files(folder: Path, labelled: Collection[str] | None = None, table: str = "") -> list[str]:
    """Notes on photographs of a type that is not read, and on those that the table does not label.

    A name may identify a person, so the notes, which reports show, only count. The names go to the terminal.
    """
    closed: list[OSError] = []
    files = [name for name in list_files(folder, closed.append) if name not in (labelled or ())]
    others = [name for name in files if not is_image(name) and _suffix(name)[1:] not in _NO_PHOTOGRAPHS]
    others = [name for name in others if not name.rpartition("/")[2].startswith(("LICENSE", "README"))]
    kinds = some([suffix or "no suffix" for suffix, _ in Counter(map(_suffix, others)).most_common()])
    skipped = {
        f"file(s) of a type that is not read ({kinds}). Save photographs as JPEG or PNG": others,
        f"image(s) that {table} does not list": [] if labelled is None else list(filter(is_image, files)),
        "folder(s) that cannot be listed": [cause.filename for cause in closed],
    }
    if names := [name for files in skipped.values() for name in files]:
        log.warning(f"skipped under {folder}: {some(names, 10)}")
    return [f"Skipped {len(files):,} {what}." for what, files in skipped.items() if files]


def label_file(root: Path) -> Path | None:
    """`root` if it is a file, else the labels.csv in it, if there is one."""
    if not root.is_dir():
        return root
    try:
        by_name = {path.name.lower(): path for path in sorted(root.iterdir(), reverse=True)}
    except OSError as cause:
        raise _unlistable(cause) from None
    return next((by_name[name] for name in LABEL_FILES if name in by_name), None)


def read_labelled_images(
    root: Path, columns: Sequence[str], amend: Amend | None = None, *, walk: bool = True
) -> LabelledImages:
    """`root` is a table, a folder with a labels.csv, or a folder with a level of sub-folders for each column.

    `amend` may add columns to each row, and to a table even that of the image. With `walk`, a table's folder is
    searched for the images that it does not list.
    """
    if table := label_file(root):
        return _from_table(table, columns, amend, walk)
    names = [column_name(column) for column in columns]

    def labelled(numbered: tuple[int, str]) -> Row:
        position, image = numbered
        levels = image.split("/")[:-1]
        if len(levels) != len(names):
            layout = "/".join([*(f"<{name}>" for name in names), "photo.jpg"])
            raise InputError(
                f"cannot tell the labels of {root / image}. Lay the folder out as {layout}, "
                f"or add a labels.csv with the columns {', '.join(['image', *names])}."
            )
        row = Row({"image": image, **dict(zip(names, levels, strict=True))}, root, position, "image")
        return amend(row) if amend else row

    return LabelledImages(root, map_rows(labelled, enumerate(list_images(root), 1)), skipped_files(root))


def _from_table(table: Path, columns: Sequence[str], amend: Amend | None, walk: bool) -> LabelledImages:
    rows = read_table(table, required=columns, known=IMAGE_COLUMNS)
    if amend:
        rows = list(map(amend, rows))
    column = next((name for name in IMAGE_COLUMNS if name in rows[0].cells), None)
    if column is None:
        raise InputError(f"{table} has no column `image`. Add one, with each file's path from the table's folder.")
    totals = {row.position for row in rows if row.is_total and not is_image(row.optional_image(column) or "")}
    notes = [f"Skipped row {position} of {table.name}, which holds totals." for position in sorted(totals)]
    by_image: dict[str, Row] = {}

    def add(row: Row) -> None:
        image = row.image(column)
        if image in by_image:
            raise row.error(column, f"{image} is also in {row.unit} {by_image[image].position}. Keep one.")
        labels = {name: cell for name, cell in row.cells.items() if name != column}
        by_image[image] = replace(row, cells={"image": image, **labels})

    map_rows(add, [row for row in rows if row.position not in totals] or rows)
    first, folder = next(iter(by_image)), table.parent
    if is_embedded(first):
        return LabelledImages(table, list(by_image.values()), notes)
    if not os.path.exists(folder / first) and os.path.exists(folder / "images" / first):  # noqa: PTH110 (never raises)
        folder /= "images"
    # A table of another name may lie anywhere, as in a home folder, so only the folder of its images is searched.
    inside = [posixpath.dirname(image) for image in by_image if not image.startswith(("/", "../"))]
    top = posixpath.commonpath(inside) if inside and table.name.lower() not in LABEL_FILES else ""
    if walk and inside and os.path.isdir(folder / top):  # noqa: PTH112 (never raises)
        notes += skipped_files(folder / top, {image.removeprefix(f"{top}/") for image in by_image}, table.name)
    return LabelledImages(folder, list(by_image.values()), notes)


def _suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _refuse(cause: OSError) -> None:
    raise _unlistable(cause)


def _unlistable(cause: OSError) -> InputError:
    return InputError(f"cannot read {cause.filename}: {cause.strerror}. Check its permissions, or where it links to.")
