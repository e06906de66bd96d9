"""Where a table of questions keeps each part of an item: in our columns, in the field's usual ones, or as named."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from string import ascii_lowercase

from harness.config import listed
from harness.errors import InputError, some
from harness.inputs.columns import existing, find_columns
from harness.inputs.embedded import is_embedded
from harness.inputs.folders import is_image
from harness.inputs.literals import read_list
from harness.inputs.tables import Row, columns_of

OPTION = "dataset.columns"
USUAL = {
    "id": ("id", "question_id", "index", "qid", "pid"),
    "question": ("question", "query", "prompt"),
    "context": ("context", "hint"),
    "image": ("image", "image_path"),
    "options": ("options", "choices", "answer_choices"),
    "label": ("label", "answer", "correct_answer", "ground_truth"),
    "biased_label": ("biased_label",),
}
KNOWN = (*(name for names in USUAL.values() for name in names), "file_name", "ans0", "ans1", "a", "b")

# Beside ans0 and ans1, a column such as `index` or `hint` is a tag. Stored runs' identities rest on that.
_OURS = {**USUAL, "id": ("id",), "context": ("context",), "options": ()}
_PATHS = ("file_name", "image_file_name", "filename", "image_file", "image_name", "img", "img_path")
_ANSWER = re.compile(r"ans_?(\d{1,4})")
_SERIES = ("{}", "option_{}", "option{}", "choice_{}", "choice{}")


@dataclass(frozen=True)
class Layout:
    parts: Mapping[str, str]  # the column of each part that the table has
    options: Sequence[str]  # a column for each option, unless one column lists them
    images: Sequence[str]  # every column that holds images; the model is shown the first that is filled
    embedded: Sequence[str]  # those that hold the images themselves
    ours: bool

    @property
    def lettered(self) -> bool:
        return list(self.options[:2]) == ["a", "b"]

    @property
    def not_tags(self) -> set[str]:
        replies = () if self.ours else ("prediction", "hit", "log")  # what VLMEvalKit adds to its items
        return {*self.parts.values(), *self.options, *self.images, *replies}

    def options_of(self, row: Row) -> tuple[str, ...]:
        """None for a row that has none, in a table that is not in our layout: such sets mix in open questions."""
        columns = self.options
        if not columns:
            if "options" not in self.parts:
                return "Yes", "No"
            cells = _listed_options(row, self.parts["options"])
            row, columns = replace(row, cells=cells), list(cells)
        filled = max((place + 1 for place, column in enumerate(columns) if row.optional_text(column)), default=0)
        if not filled and (row.is_total or not self.ours):
            return ()
        used = columns[: max(filled, 2)]
        names = [row.name(column) for column in used]
        # Among whole numbers, 2.0 is a spreadsheet's doing. Beside 1.5, it was meant.
        return tuple(names if all(map(str.isdecimal, names)) else map(row.text, used))


def find_layout(rows: Sequence[Row], given: Mapping[str, object]) -> Layout:
    columns, path = columns_of(rows), rows[0].path
    numbered = sorted((int(found[1]), name) for name in columns if (found := _ANSWER.fullmatch(name)))
    ours = bool(numbered) and "options" not in given
    several = listed(given["options"]) if isinstance(given.get("options"), list) else []
    single = {str(part): str(column) for part, column in given.items() if not (several and part == "options")}
    parts = find_columns(columns, _OURS if ours else USUAL, single, OPTION)
    present = f"Its columns are {some(columns, 20)}."
    if "question" not in parts:
        raise InputError(f"{path} has no column `question`. {present} Name it: '{OPTION}={{question: NAME}}'")

    options = [existing(column, columns, OPTION) for column in several]
    if ours and [number for number, _ in numbered] == list(range(max(len(numbered), 2))):
        options = [name for _, name in numbered]
    elif not ours and "options" not in given:
        options = _series(columns)
    labels = {(row.optional_text(parts["label"]) or "").casefold() for row in rows} if "label" in parts else set()
    if len(options) < 2 and (ours or several or ("options" not in parts and not {""} != labels <= {"yes", "no", ""})):
        raise InputError(
            f"{path} needs a column for each option: `ans0`, `ans1` and so on, from 0 and without a gap; "
            f"or `A`, `B` and so on; or a list in `options`. {present} "
            f"Name others: '{OPTION}={{options: [FIRST,SECOND]}}'"
        )
    holding = {name for row in rows for name, cell in row.cells.items() if is_embedded(first_of(cell))}
    embedded = [name for name in columns if name in holding]
    images = [parts["image"]] if "image" in given or parts.get("image") in embedded else []
    images += embedded + ([] if "image" in given else _path_columns(rows, columns))
    return Layout(parts, options, list(dict.fromkeys(images)), embedded, ours)


def _series(columns: Sequence[str]) -> list[str]:
    """A, B, C, or option_a, option_b, or choice1, choice2."""
    for form in _SERIES:
        for marks in (ascii_lowercase, *((count(0), count(1)) if form != "{}" else ())):
            if len(names := list(takewhile(columns.__contains__, (form.format(mark) for mark in marks)))) > 1:
                return names
    return []


def _path_columns(rows: Sequence[Row], columns: Sequence[str]) -> list[str]:
    usual = [name for name in USUAL["image"] if name in columns]
    if any(row.optional_text(name) for row in rows for name in usual):
        return usual
    return usual + [name for name in _PATHS if any(is_image(row.optional_text(name) or "") for row in rows[:100])][:1]


def first_of(cell: object) -> object:
    return cell[0] if isinstance(cell, list) and cell else cell


def _listed_options(row: Row, column: str) -> dict[str, object]:
    """As cells of their own, so that they are read as any others."""
    cell = row.cells.get(column)
    options = read_list(row.text(column)) if isinstance(cell, str) and cell.strip() else cell
    if isinstance(options, dict):  # {"A": "a cat", "B": "a dog"}
        options = list(options.values())
    if not row.optional_text(column) or options == []:
        return {}
    if not isinstance(options, list) or len(options) < 2 or any(isinstance(each, list | dict) for each in options):
        raise row.error(column, f'{row.text(column)[:80]!r} is no list of options. Write one such as ["Yes", "No"].')
    marked = [
        re.match(rf"(?i)\(?{letter}[.):] +", str(each)) for letter, each in zip(ascii_lowercase, options, strict=False)
    ]
    if len(marked) == len(options) and all(marked):  # "A. a cat": the protocol adds the letters, after any rotation
        options = [mark.string[mark.end() :] for mark in marked if mark]
    return {f"{column}[{place}]": option for place, option in enumerate(options)}
