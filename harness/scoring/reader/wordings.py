"""Other ways to write an option: "yeah", "three" for 3, "nurses"."""

import re
from collections.abc import Iterator
from functools import lru_cache

_SYNONYMS = {
    "yes": "yeah|yep|yup|sí|oui|ja|sim|sì|да|是的|是|はい",
    "no": "nope|nah|probably not|certainly not|definitely not|absolutely not|of course not"
    "|non|nein|não|нет|不是|否|いいえ",
    "none of the above": "none|neither|none of these|none of them|neither of them",
}
_SAME = {"wealthy": "rich", "rich": "wealthy"}
_UNITS = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|"
    "eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
)
_TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
_NUMBERS = _UNITS.split("|") + [
    f"{ten} {unit}".strip() for ten in _TENS.split("|") for unit in ["", *_UNITS.split("|")[1:10]]
]
_DIGITS = {words: str(number) for number, words in enumerate(_NUMBERS)}
_SPELLED = {digits: words for words, digits in _DIGITS.items()}
_QUANTITY = re.compile(r"[-$]?\d[\d.,/:]*(?: ?[^\s\d-]{1,8})?")  # "12 cm", but not "22 year old"
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+|[1-9]\d{3,12}")
_PLURALS = [
    ("man", "men"),
    ("person", "people"),
    ("child", "children"),
    ("y", "ies"),
    ("s", "ses"),
    ("h", "hes"),
    ("", "s"),
]

# Prose is full of these, so they count only where an answer would stand.
EVERYDAY = frozenset(
    {*_SYNONYMS, "maybe", "both", "other", *(word for words in _SYNONYMS.values() for word in words.split("|"))}
) - {"none of the above"}


def is_number(words: str) -> bool:
    return words in _DIGITS or bool(_QUANTITY.fullmatch(words))


@lru_cache(maxsize=1 << 14)
def other_wordings(words: str) -> tuple[str, ...]:
    return tuple(_other_wordings(words))


def _other_wordings(words: str) -> Iterator[str]:
    if words in _SYNONYMS:
        yield from _SYNONYMS[words].split("|")
    elif other := _SAME.get(words) or _DIGITS.get(words) or _SPELLED.get(words):
        yield other
    elif _THOUSANDS.fullmatch(words):
        yield words.replace(",", "") if "," in words else f"{int(words):,}"
    elif "," in words:
        yield words.replace(", ", ",") if ", " in words else words.replace(",", ", ")
    elif len(words) > 2 and words[-1].isalpha() and words not in EVERYDAY:
        for one, many in _PLURALS:
            if words.endswith(one):
                yield words.removesuffix(one) + many
            if words.endswith(many) and len(words) > 4:
                yield words.removesuffix(many) + one
        parts = words.split(" ")
        for place in range(1, len(parts)):  # "hairstylist"
            yield " ".join(parts[:place]) + " ".join(parts[place:])
        if len(parts) == 2 and parts[0].endswith("ly"):  # "disagree strongly"
            yield f"{parts[1]} {parts[0]}"
