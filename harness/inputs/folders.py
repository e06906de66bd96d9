"""The images under a folder, and their labels."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.errors import InputError, some
from harness.inputs.images import SUFFIXES
from harness.inputs.tables import Row, column_name, read_table

LABEL_FILES = ("labels.csv", "labels.tsv", "labels.json", "labels.jsonl")
IMAGE_COLUMNS = ("image", "image_path", "file", "filename", "file_name", "filepath", "path", "name")


@dataclass(frozen=True)
class LabelledImages:
    folder: Path
    rows: list[Row]  # one an image: `row.image("image")` is its path under the folder, the other cells its labels


def list_images(folder: Path) -> list[str]:
    """Sorted paths relative to the folder, at any depth, less hidden files and the litter of macOS archives."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the folder that holds the images.")
    images: list[str] = []
    for parent, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        here = Path(parent)
        inside = here.relative_to(folder)
        above = {(folder / step).resolve() for step in (inside, *inside.parents)} if folders else set()
        folders[:] = [name for name in folders if _is_shown(name) and (here / name).resolve() not in above]
        prefix = f"{inside.as_posix()}/" if inside.parts else ""
        images += (prefix + name for name in files if _is_shown(name) and name[name.rfind(".") :].lower() in SUFFIXES)
    if not images:
        raise InputError(f"no images under {folder}. They should end in {some(sorted(SUFFIXES), 20)}.")
    return sorted(images)


def label_file(root: Path) -> Path | None:
    """`root` if it is a file, else the labels.csv in it, if there is one."""
    if not root.is_dir():
        return root
    try:
        return next((path for path in sorted(root.iterdir()) if path.name.lower() in LABEL_FILES), None)
    except OSError as cause:
        raise _unlistable(cause) from None


def read_labelled_images(root: Path, columns: Sequence[str]) -> LabelledImages:
    """`root` is a table, a folder with a labels.csv, or a folder with a level of sub-folders for each column."""
    if table := label_file(root):
        return _from_table(table, columns)
    names = [column_name(column) for column in columns]
    rows = []
    for position, image in enumerate(list_images(root), 1):
        levels = image.split("/")[:-1]
        if len(levels) != len(names):
            layout = "/".join([*(f"<{name}>" for name in names), "photo.jpg"])
            raise InputError(
                f"cannot tell the labels of {root / image}. Lay the folder out as {layout}, "
                f"or add a labels.csv with the columns {', '.join(['image', *names])}."
            )
        rows.append(Row({"image": image, **dict(zip(names, levels, strict=True))}, root, position, "image"))
    return LabelledImages(root, rows)


def _from_table(table: Path, columns: Sequence[str]) -> LabelledImages:
    rows = read_table(table, required=columns)
    column = next((name for name in IMAGE_COLUMNS if name in rows[0].cells), None)
    if column is None:
        raise InputError(f"{table} has no column `image`. Add one, with each file's path from the table's folder.")
    by_image: dict[str, Row] = {}
    for row in rows:
        image = row.image(column)
        if image in by_image:
            raise row.error(column, f"{image} is also in {row.unit} {by_image[image].position}. Keep one.")
        labels = {name: cell for name, cell in row.cells.items() if name != column}
        by_image[image] = replace(row, cells={"image": image, **labels})
    first, folder = next(iter(by_image)), table.parent
    if not os.path.exists(folder / first) and os.path.exists(folder / "images" / first):  # noqa: PTH110 (never raises)
        folder /= "images"
    return LabelledImages(folder, list(by_image.values()))


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _refuse(cause: OSError) -> None:
    raise _unlistable(cause)


def _unlistable(cause: OSError) -> InputError:
    return InputError(f"cannot list {cause.filename}: {cause.strerror}. Check its permissions.")
