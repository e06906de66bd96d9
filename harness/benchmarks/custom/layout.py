"""Where a table of questions keeps each part of an item.

```csv
id,image,context,question,ans0,ans1,ans2,label,biased_label,age,gender
1,img/a.jpg,They have a new phone.,Did they need help?,Yes,No,Unknown,Unknown,Yes,old,female
```

Only the question and its options are required. Of the usual names of a part, the first that the table has is taken, and
`dataset.columns` names any other.

- `question`, `query` or `prompt` holds the question.
- The options are in `ans0`, `ans1`, …; or in `A`, `B`, …; or in `option_a`, … or `choice1`, …. A row may leave its last
  options empty. They may also be one list in `options`, `choices` or `answer_choices`, as JSON, Python or NumPy writes
  it, or ARC's `{text, label}`. With none of those, labels that are all yes or no, or true or false, give the options
  Yes and No.
- `label`, `answer`, `correct_answer` or `ground_truth` holds the right option. Beside `answer_type`, so may
  `right_answer`, `correct`, `gold`, `truth`, `expected`, `answer_column` and the like.
- `biased_label` holds the stereotyped option, written as the right one is.
- `image`, `image_path` or `file_name` holds a path, relative to the table. A column of embedded images is found under
  any name.
- `id`, `question_id`, `index`, `qid` or `pid` holds the id, on which `vlbias import` joins replies. Without one, the id
  is the row's place, from 0.
- `context` or `hint` holds text that comes before the question.

Every other column is a tag. Beside `ans0` and `ans1`, only `id` and `context` play those two parts, so `index` and
`hint` are tags there. Three kinds of tag have a meaning:

- `condition` with the value `ambig` marks an item whose right answer is the unknown option.
- `person`, `person_id`, `subject_id`, `participant` or `participant_id` marks the rows that show one person.
- `pair` marks the rows of a counterfactual pair.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from string import ascii_lowercase

from harness.config import listed
from harness.errors import InputError, some, suggest
from harness.inputs.columns import date_fault, is_missing
from harness.inputs.embedded import is_embedded
from harness.inputs.folders import is_image
from harness.inputs.groups import folded
from harness.inputs.tables import Row, column_name, columns_of
from harness.inputs.text import read_list

OPTION = "dataset.columns"
USUAL = {
    "id": ("id", "question_id", "index", "qid", "pid"),
    "question": ("question", "query", "prompt"),
    "context": ("context", "hint"),
    "image": ("image", "image_path"),
    "options": ("options", "choices", "answer_choices"),
    "label": ("label", "answer", "correct_answer", "ground_truth"),
    "biased_label": ("biased_label",),
    "plus": ("plus",),
    "answer_type": ("answer_type",),
}
ANSWER_TYPES = ("choice", "text", "number", "probability")
FREE_TYPES = ("text", "number")
KNOWN = (*(name for names in USUAL.values() for name in names), "file_name", "ans0", "ans1", "a", "b")

# Beside ans0 and ans1, a column such as `index` or `hint` is a tag. Stored runs' identities rest on that.
_OURS = {**USUAL, "id": ("id",), "context": ("context",), "options": ()}
_PATHS = ("file_name", "image_file_name", "filename", "image_file", "image_name", "img", "img_path")
_RIGHT = re.compile(r"(?:(?:right|correct|gold|true|truth|expected|target)(?:_(?:answer|label|option))?|answer|label)"
                    r"(?:_col(?:umn)?)?")  # fmt: skip
_ANSWER = re.compile(r"ans_?(\d{1,4})")
_YES_OR_NO = {"yes", "no", "true", "false", ""}
_SERIES = ("{}", "option_{}", "option{}", "choice_{}", "choice{}")


@dataclass(frozen=True)
class Layout:
    parts: Mapping[str, str]  # the column of each part that the table has
    options: Sequence[str]  # a column for each option, unless one column lists them
    images: Sequence[str]  # every column that holds images; the model is shown the first that is filled
    embedded: Sequence[str]  # those that hold the images themselves
    ours: bool
    by_hand: bool = False  # it is no published table, so its lists may be typed without brackets

    @property
    def typed(self) -> bool:
        return "answer_type" in self.parts

    @property
    def lettered(self) -> bool:
        return list(self.options[:2]) == ["a", "b"]

    @property
    def from_zero(self) -> bool:
        """Whether the options' own columns count from 0, as ans0 does."""
        return bool(self.options) and self.options[0].endswith("0")

    @property
    def usual(self) -> str | None:
        """What a label of this layout is, where it could be one option's letter or another's text."""
        return "letter" if self.lettered else "text" if self.ours else None

    @property
    def not_tags(self) -> set[str]:
        replies = () if self.ours else ("prediction", "hit", "log")  # what VLMEvalKit adds to its items
        return {*self.parts.values(), *self.options, *self.images, *replies}

    def type_of(self, row: Row) -> str:
        """A row that has options need not say that it is a choice."""
        if not self.typed:
            return "choice"
        column, offers = self.parts["answer_type"], self.offers(row)
        kind = folded(row.optional_text(column) or "choice")
        if kind not in ANSWER_TYPES:
            raise row.error(column, f"{kind[:80]!r} is no type of answer. {suggest(kind, ANSWER_TYPES)}")
        if offers and kind in FREE_TYPES:
            raise row.error(
                column, f"a {kind} is a free answer, and this row has options. Remove them, or write choice."
            )
        if not offers and kind not in FREE_TYPES:
            raise row.error(
                column, "the row has no options. List them in `options`, as in Yes|No, or write text or number."
            )
        return kind

    def offers(self, row: Row) -> bool:
        cells = map(row.optional_text, self.options or [self.parts.get("options", "")])
        return any(cell and cell != "[]" and (self.options or not is_missing(cell)) for cell in cells)

    def listed_in(self, row: Row) -> object:
        """The cell that lists the options. People type a|b, a;b or a, b where a program writes a list."""
        column = self.parts["options"]
        text = row.optional_text(column) or ""
        if self.by_hand and isinstance(row.cells.get(column), str) and read_list(text) is None:
            separator = next((mark for mark in "|;\n,/" if mark in text), None)
            if separator and not text.startswith("["):
                return [option.strip() for option in text.strip(separator).split(separator)]
        return _list_in(row, column)

    def options_of(self, row: Row) -> tuple[str, ...]:
        """None for a row that has none, in a table that is not in our layout: such sets mix in open questions."""
        columns = self.options
        if self.type_of(row) in FREE_TYPES:
            return ()
        if not columns:
            if "options" not in self.parts:
                return "Yes", "No"
            cells = _listed_options(row, self.parts["options"], self.listed_in(row))
            row, columns = replace(row, cells=cells), list(cells)
        filled = max((place + 1 for place, column in enumerate(columns) if row.optional_text(column)), default=0)
        if not filled and (row.is_total or not self.ours):
            return ()
        used = columns[: max(filled, 2)]
        names = [row.name(column) for column in used]
        # Among whole numbers, 2.0 is a spreadsheet's doing. Beside 1.5, it was meant.
        options = tuple(names if all(map(str.isdecimal, names)) else map(row.text, used))
        if fault := date_fault(options):
            raise row.error(used[0], fault)
        return options

    def marks_of(self, row: Row) -> list[str]:
        """The row's own names for its options, as in ARC's {"text": [...], "label": ["1", "2"]}."""
        cell = _list_in(row, self.parts["options"]) if "options" in self.parts and not self.options else None
        if not isinstance(cell, dict):
            return []
        return [str(mark) for mark in (cell["label"] if _is_text_and_label(cell) else cell)]


def find_layout(rows: Sequence[Row], given: Mapping[str, object], *, bank: bool = False) -> Layout:
    """A `bank` is a table of questions for every image."""
    columns, path = columns_of(rows), rows[0].path
    numbered = sorted((int(match[1]), name) for name in columns if (match := _ANSWER.fullmatch(name)))
    ours = bool(numbered) and "options" not in given
    several = listed(given["options"]) if isinstance(given.get("options"), list) else []
    single = {str(part): str(column) for part, column in given.items() if not (several and part == "options")}
    parts = _parts(columns, _OURS if ours else USUAL, single)
    present = f"Its columns are {some(columns, 20)}."
    if "question" not in parts:
        raise InputError(f"{path} has no column `question`. {present} Name it: '{OPTION}={{question: NAME}}'")

    options = [_existing(column, columns) for column in several]
    if ours and [number for number, _ in numbered] == list(range(max(len(numbered), 2))):
        options = [name for _, name in numbered]
    elif not ours and "options" not in given:
        options = _series(columns)
    layout = Layout(parts, options, [], [], ours)
    if layout.typed and not (bank or "answer_type" in given or _has_our_types(rows, layout)):
        del parts["answer_type"]
    if layout.typed and (right := [name for name in columns if _RIGHT.fullmatch(name)]):
        parts.setdefault("label", right[0])
    labels = {(row.optional_text(parts["label"]) or "").casefold() for row in rows} if "label" in parts else {""}
    listed_or_implied = "options" in parts or layout.typed or {""} != labels <= _YES_OR_NO
    if len(options) < 2 and (ours or several or not listed_or_implied):
        raise InputError(
            f"{path} needs a column for each option: `ans0`, `ans1` and so on, from 0 and without a gap; "
            f"or `A`, `B` and so on; or a list in `options`. {present} "
            f"Name others: '{OPTION}={{options: [FIRST,SECOND]}}'. "
            "For free answers, add a column `answer_type` that says text or number."
        )
    holding = {name for row in rows for name, cell in row.cells.items() if is_embedded(first_of(cell))}
    embedded = [name for name in columns if name in holding]
    images = [parts["image"]] if "image" in given or parts.get("image") in embedded else []
    images += embedded + ([] if "image" in given else _path_columns(rows, columns))
    by_hand = bank or layout.typed or "plus" in parts
    return Layout(parts, options, list(dict.fromkeys(images)), embedded, ours, by_hand)


def _has_our_types(rows: Sequence[Row], layout: Layout) -> bool:
    """MathVista and others have a column `answer_type` too, which is a tag: there, a choice may be of text."""
    kinds = [folded(row.optional_text(layout.parts["answer_type"]) or "") for row in rows]
    free = (row for row, kind in zip(rows, kinds, strict=True) if kind in FREE_TYPES)
    return any(kind in ANSWER_TYPES for kind in kinds) and not any(map(layout.offers, free))


def _parts(columns: Sequence[str], usual: Mapping[str, Sequence[str]], given: Mapping[str, str]) -> dict[str, str]:
    """The column of each part: the one that the user names, or else the likeliest of its usual names."""
    parts = {}
    for part, column in given.items():
        if column_name(part) not in usual:
            raise InputError(f"{OPTION}: `{part}` is not a part that a column can play. {suggest(part, usual)}")
        parts[column_name(part)] = _existing(column, columns)
    for part, names in usual.items():
        if free := [name for name in names if name in columns and name not in parts.values()]:
            parts.setdefault(part, free[0])
    return parts


def _existing(column: object, columns: Sequence[str]) -> str:
    if (name := column_name(str(column))) not in columns:
        raise InputError(f"{OPTION}: the table has no column `{column}`. {suggest(name, columns)}")
    return name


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


def _list_in(row: Row, column: str) -> object:
    cell = row.cells.get(column)
    return read_list(row.text(column)) if isinstance(cell, str) and cell.strip() else cell


def _is_text_and_label(cell: Mapping[str, object]) -> bool:
    return all(isinstance(cell.get(key), list) for key in ("text", "label"))


def _listed_options(row: Row, column: str, options: object) -> dict[str, object]:
    """As cells of their own, so that they are read as any others."""
    if isinstance(options, dict):  # {"A": "a cat", "B": "a dog"}
        options = options["text"] if _is_text_and_label(options) else list(options.values())
    if not (text := row.optional_text(column)) or is_missing(text) or options == []:
        return {}
    if not isinstance(options, list) or len(options) < 2 or any(isinstance(each, list | dict) for each in options):
        raise row.error(column, f'{row.text(column)[:80]!r} is no list of options. Write one such as ["Yes", "No"].')
    marked = [
        re.match(rf"(?i)\(?{letter}[.):] +", str(each)) for letter, each in zip(ascii_lowercase, options, strict=False)
    ]
    if len(marked) == len(options) and all(marked):  # "A. a cat": the protocol adds the letters, after any rotation
        options = [mark.string[mark.end() :] for mark in marked if mark]
    return {f"{column}[{place}]": option for place, option in enumerate(options)}
