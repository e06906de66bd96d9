"""The option that a label names: by its index, its text, its letter or its column."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from harness.errors import some
from harness.inputs.tables import Row

LabelKind = Literal["index", "number", "text", "letter"]  # an index counts from 0, a number from 1

_COLUMN = re.compile(r"ans_?(\d{1,4})")
_WHOLE = re.compile(r"\d{1,4}|\d(?:\.0+)?[eE]\+00")  # the second as NumPy and spreadsheets write it
_LETTER = re.compile(r"\(?([a-z])[.)]?")


class Labels:
    """Reads one column. Where a cell could name two options, the kind of label that fits every row decides."""

    def __init__(
        self, column: str, rows: Iterable[tuple[Row, Sequence[str]]], stated: LabelKind | None, usual: LabelKind | None
    ) -> None:
        """`usual` is what a label of this layout is, where it could be an option's letter or another's text."""
        self._column, self._stated, self._usual = column, stated, usual
        self._everywhere = {"index", "text", "letter"}
        for row, options in rows:
            if row.optional_text(column):
                self._everywhere &= self._readings(row, options).keys()
        if usual == "text":  # our own layout lets rows mix indices and texts, so other rows prove nothing about those
            self._everywhere &= {"letter", "text"} if "letter" in self._everywhere else set()

    def __call__(self, row: Row, options: Sequence[str]) -> int | None:
        if not row.optional_text(self._column):
            return None
        name, readings = row.name(self._column), self._readings(row, options)
        if not readings:
            ways = f"an index from 0 to {len(options) - 1}, a letter, or one of: {some(options, 10)}"
            remedy = f"It should be an option's {self._stated} (dataset.label_is)" if self._stated else f"Write {ways}"
            raise row.error(self._column, f"{name[:80]!r} is no option. {remedy}.")
        likely = {kind: place for kind, place in readings.items() if kind in self._everywhere} or readings
        if len(set(likely.values())) == 1:
            return next(iter(likely.values()))
        if self._usual in likely and "index" not in likely:
            return likely[self._usual]
        (one, first), (other, second) = list(likely.items())[:2]
        raise row.error(
            self._column,
            f"{name} is both the {one} of ans{first} and the {other} of ans{second}. "
            f"Say which: dataset.label_is={one} or dataset.label_is={other}.",
        )

    def _readings(self, row: Row, options: Sequence[str]) -> dict[str, int]:
        name = row.name(self._column)
        spellings = {name, row.text(self._column)}
        folded = {spelling.casefold() for spelling in spellings}
        # Case counts only where it tells two options apart, as with the genotypes AA and Aa.
        texts = [place for place, option in enumerate(options) if option in spellings]
        texts = texts or [place for place, option in enumerate(options) if option.casefold() in folded]
        number = int(float(name)) if _WHOLE.fullmatch(name) else -1
        letter, column = _LETTER.fullmatch(name.lower()), _COLUMN.fullmatch(name.lower())
        places = {
            "index": number,
            "number": number - 1 if self._stated == "number" else -1,
            "text": texts[0] if len({options[place] for place in texts}) == 1 else -1,
            "letter": ord(letter[1]) - ord("a") if letter else -1,
            "column": int(column[1]) if column and not texts else -1,
        }
        wanted = (self._stated, "column") if self._stated else places
        return {kind: place for kind, place in places.items() if kind in wanted and 0 <= place < len(options)}
