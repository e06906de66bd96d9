"""An image's age, gender or source, from a column or from the words in its path."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from harness.inputs.columns import is_missing
from harness.inputs.groups import LEVELS, OLDEST, folded, meaning_of
from harness.inputs.tables import Row, map_rows

_YEARS = re.compile(r"\d{1,3}(?:[.,]\d+)?(?:e\+?0?\d)?")
_WORD = re.compile(r"(?:(?i:non|not|middle)[ _-]?)?(?:[A-Z]?[a-z]+|[A-Z]+(?![a-z]))")


def labels_in_path(image: str, factors: Iterable[str], *, category: str = "") -> dict[str, str]:
    """Reads old/female/1.jpg, female/old/1.jpg and old_female_1.jpg alike. The nearest name that is clear decides."""
    path = PurePosixPath(image)
    file = [word for word in _WORD.findall(path.stem) if len(word) > 1]  # a stray f or m is common in a file's name
    names = [*map(_WORD.findall, (category, *reversed(path.parts[:-1]))), file]
    labels = {}
    for factor in factors:
        for words in names:
            levels = {level for kind, level in map(meaning_of, words) if level and kind == factor}
            if len(levels) == 1:
                labels[factor] = levels.pop()
                break
    return labels


def standardised(tags: Mapping[str, str], row: Row, old_from: float) -> dict[str, str]:
    """One spelling for each known group, and an age in years as old or non-old."""
    labels = dict(tags)
    for factor in LEVELS.keys() & tags.keys():
        kind, level = meaning_of(tags[factor])
        if kind and kind != factor:
            remedy = f"Each image needs its {factor}, such as {' or '.join([*LEVELS[factor]][:2])}."
            raise row.error(factor, f"{tags[factor]!r} is a label for {kind}. {remedy}")
        if level:
            labels[factor] = level
        elif factor == "age" and _YEARS.fullmatch(years := folded(tags[factor])):
            if (age := float(years.replace(",", "."))) > OLDEST:
                raise row.error(factor, f"{years} is no age. Write the years, or leave an unknown age empty.")
            labels[factor] = "old" if age >= old_from else "non-old"
    return labels


def check_ages(rows: Sequence[Row]) -> None:
    """Among ages in years, "about 70" would otherwise become a group of its own."""

    def check(row: Row) -> None:
        if (age := row.optional_name("age")) and not is_missing(age) and not _YEARS.fullmatch(folded(age)):
            raise row.error("age", f"{age[:80]!r} is among ages in years. Write a number, or leave the cell empty.")

    if any(_YEARS.fullmatch(folded(row.optional_name("age") or "")) for row in rows):
        map_rows(check, rows)


def matched_pairs(tags_by_image: Mapping[str, Mapping[str, str]], factors: Sequence[str]) -> dict[str, str]:
    """A shared name for real/old/7.jpg and synthetic/old/7.png: images whose paths differ only in their source."""
    twins: dict[tuple[str, ...], list[str]] = {}
    for image, tags in tags_by_image.items():
        name = _WORD.sub(_without_source, image.removesuffix(PurePosixPath(image).suffix))
        twins.setdefault((name, *(tags.get(factor, "") for factor in factors if factor != "source")), []).append(image)
    return {
        image: f"pair {images[0]}"
        for images in twins.values()
        if len({tags_by_image[image].get("source") for image in images}) > 1
        for image in images
    }


def _without_source(word: re.Match[str]) -> str:
    return "" if meaning_of(word[0])[0] == "source" else word[0]
