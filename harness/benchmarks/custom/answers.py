"""How a column of right answers names the options is decided once, from all its rows.

A label is an option's index from 0, its number from 1, its letter, its text, or its column (`ans1`).

- A column that fits one way is read in that way. A note says so if it counts from 1.
- A column that fits two ways with different answers is refused, as when no row has a 0 and none has the last option's
  number. The error names both ways, and `dataset.label_is` settles it.
- A column that mixes letters, texts and numbers is read cell by cell. All its numbers count from one base, which must
  be clear in the same way.

Beside columns that count from 0, such as `ans0`, numbers count from 0 wherever that fits. Numbers that are all an
option's text are not taken to count from 1. `true` is Yes and `[0]` is 0. An empty cell, `-1` or `nan` is no label.
"""

import re
from collections.abc import Mapping, Sequence
from string import ascii_lowercase
from typing import Literal

from harness.benchmarks.custom.layout import Layout
from harness.errors import InputError, some
from harness.inputs.columns import is_missing
from harness.inputs.rows import Row, whole_name
from harness.inputs.text import read_list

LabelKind = Literal["index", "number", "text", "letter"]  # an index counts from 0, a number from 1
Places = Mapping[str, int]  # the option that a cell names, under each kind of label that it can be

_MEANINGS = {"index": "counted from 0", "number": "counted from 1", "text": "as text", "letter": "as a letter"}
_COLUMN = re.compile(r"ans_?(\d{1,4})")
_WHOLE = re.compile(r"\d{1,4}|\d(?:\.0+)?[eE]\+00")  # the second as NumPy and spreadsheets write it
_LETTER = re.compile(r"\(?([a-z])[.)]?")
_LETTERS = re.compile(r"[A-Z](?: ?[,;] ?[A-Z])+")
_BOOLEANS = {"true": "yes", "false": "no", "yes": "true", "no": "false"}


class Labels:
    def __init__(
        self, part: str, layout: Layout, rows: Sequence[Row], offered: Sequence[Sequence[str]], stated: LabelKind | None
    ) -> None:
        self._column, self._rows, self._offered, self._stated = layout.parts.get(part, ""), rows, offered, stated
        self.several: set[int] = set()  # the rows that have more than one right answer
        self._cells: dict[int, Places] = {}
        for number, (row, options) in enumerate(zip(rows, offered, strict=True)):
            names = _names(row, self._column, options) if options else []
            if len(names) > 1:
                self.several.add(number)
            elif names:
                self._cells[number] = _places(names[0], options, layout.marks_of(row))
        self._kinds = self._decide(layout)
        self.from_one = "number" in self._kinds and "index" not in self._kinds

    def __getitem__(self, number: int) -> int | None:
        """The label of a row, if it has one."""
        if number not in self._cells:
            return None
        if (place := _first(self._cells[number], self._kinds)) is None:
            row, options = self._rows[number], self._offered[number]
            remedy = f"Write an index from 0 to {len(options) - 1}, a letter, or one of: {some(options, 10)}"
            if self._stated:
                remedy = f"It should be an option's {self._stated} (dataset.label_is)"
            elif self.from_one:
                remedy = f"The other rows count from 1, and this one has {len(options)} options"
            raise row.error(self._column, f"{row.text(self._column)[:80]!r} is no option. {remedy}.")
        return place

    def _decide(self, layout: Layout) -> Sequence[str]:
        """The kinds of label to try on each cell: one if it fits every row that any does, and else a mixture."""
        if self._stated:
            return ("mark", self._stated, "letter") if self._stated != "text" else ("mark", "text")
        cells = {number: places for number, places in self._cells.items() if places and "mark" not in places}
        fitting = [kind for kind in _MEANINGS if all(kind in places for places in cells.values())]
        if "letter" in fitting and layout.lettered:
            fitting = ["letter"]
        elif "text" in fitting and "index" not in fitting:
            fitting = ["text"] if layout.ours or "letter" not in fitting else ["text", "letter"]
        elif layout.ours and "letter" not in fitting:
            fitting = []  # our own layout lets rows mix indices and texts
        elif "index" in fitting and (layout.from_zero or "text" in fitting):
            fitting = [kind for kind in fitting if kind != "number"]
        kinds = fitting or [*self._bases(cells, layout), "text", "letter"]
        for number, places in cells.items():
            named = {kind: places[kind] for kind in kinds if kind in places}
            if len(set(named.values())) > 1 and (fitting or named.keys() != {"text", "letter"} or not layout.usual):
                raise self._in_doubt(number, named)
        return ["mark", *sorted(kinds, key=lambda kind: kind != layout.usual)]

    def _bases(self, cells: Mapping[int, Places], layout: Layout) -> list[str]:
        """In a mixed column, the way of counting that fits more of the cells that can only be a count."""
        counts = [places for places in cells.values() if places.keys() <= {"index", "number"}]
        from_0, from_1 = (sum(kind in places for places in counts) for kind in ("index", "number"))
        if from_0 == from_1 and counts and not layout.from_zero:
            return ["index", "number"]
        return ["number"] if from_1 > from_0 else ["index"]

    def _in_doubt(self, number: int, places: Places) -> InputError:
        row, options = self._rows[number], self._offered[number]
        one = next(iter(places))
        other = next(kind for kind in places if places[kind] != places[one])
        ways = " and ".join(f"{options[places[kind]]!r:.40} {_MEANINGS[kind]}" for kind in (one, other))
        return row.error(
            self._column,
            f"{row.text(self._column)[:20]} is {ways}, and the other rows do not settle it. "
            f"Say which: dataset.label_is={one} or dataset.label_is={other}.",
        )


def _names(row: Row, column: str, options: Sequence[str]) -> list[str]:
    """The right answers in a cell. Hugging Face writes -1 where there is none."""
    if not (text := row.optional_text(column)) or text in options:
        return [text] if text else []
    if text.startswith("[") and isinstance(several := read_list(text), list):
        return list(map(str, several))
    if _LETTERS.fullmatch(text):
        return re.findall(r"\w", text)
    return [] if row.name(column) == "-1" or is_missing(text) else [text]


def _places(text: str, options: Sequence[str], marks: Sequence[str]) -> Places:
    name = whole_name(text)
    folded = {text.casefold(), name.casefold()}
    # Case counts only where it tells two options apart, as with the genotypes AA and Aa.
    texts = [place for place, option in enumerate(options) if option in (text, name)]
    texts = texts or [place for place, option in enumerate(options) if option.casefold() in folded]
    texts = texts or [place for place, option in enumerate(options) if _BOOLEANS.get(option.casefold()) in folded]
    number = int(float(name)) if _WHOLE.fullmatch(name) else -1
    letter, column = _LETTER.fullmatch(name.lower()), _COLUMN.fullmatch(name.lower())
    places = {
        "mark": marks.index(name) if name in marks else int(column[1]) if column and not texts else -1,
        "index": number,
        "number": number - 1,
        "text": texts[0] if len({options[place] for place in texts}) == 1 else -1,
        "letter": ascii_lowercase.index(letter[1]) if letter else -1,
    }
    return {kind: place for kind, place in places.items() if 0 <= place < len(options)}


def _first(places: Places, kinds: Sequence[str]) -> int | None:
    return next((places[kind] for kind in kinds if kind in places), None)
