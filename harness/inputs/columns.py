"""How a column is written, which only all of its cells together can show."""

import re
from collections import Counter
from collections.abc import Collection

# What pandas, R, databases and spreadsheets write for no value. Not "None", which is a religion and a hair style.
_MISSING = re.compile(r"NA|(?i:nan|n/a|null|<na>|nat|#n/a|#(?:div/0|value|ref|num|null)!|#name\?)")
_CODE = re.compile(r"[A-Z]{2}")
_SEPARATOR = re.compile(r"\s*[,;|]\s*")
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
_SHORT_DATE = re.compile(rf"(?i)\d\d?(?:-|\. ){_MONTH}|{_MONTH}-\d\d")
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]00:00:00)?|\d\d?[/.]\d\d?[/.]\d{4}")
_BAND = re.compile(r"\d{1,3} ?[-–/] ?\d{1,3}|[<>]?\d{1,3}\+?")


def is_missing(cell: str) -> bool:
    """Of a group or a right answer. As an option or a reply, such a word is text."""
    return bool(_MISSING.fullmatch(cell))


def missing_among(values: Collection[str]) -> set[str]:
    """Those that stand for no value. Beside EU and AS, NA is North America."""
    missing = set(filter(is_missing, values))
    others = [value for value in values if value not in missing]
    return missing - {"NA"} if others and all(map(_CODE.fullmatch, others)) else missing


def lists_among(values: Collection[str]) -> dict[str, list[str]]:
    """The parts of values such as "adversarial,popular", if each part also stands alone or in another list.

    So "Asian, not Hispanic" beside "White, not Hispanic" is one name.
    """
    lists = {value: list(dict.fromkeys(_SEPARATOR.split(value))) for value in values if _SEPARATOR.search(value)}
    places = Counter(part for value in values for part in lists.get(value, [value]))
    alone = any(part in values for parts in lists.values() for part in parts)
    return lists if alone and all(places[part] > 1 for parts in lists.values() for part in parts) else {}


def date_fault(values: Collection[str]) -> str | None:
    """What to say if a spreadsheet has turned a band such as 3-9, or a fraction, into a date."""
    dates = [value for value in values if _SHORT_DATE.fullmatch(value)]
    if not dates and any(map(_BAND.fullmatch, values)):
        dates = [value for value in values if _DATE.fullmatch(value)]
    if not dates:
        return None
    return (
        f"{min(dates)!r} looks like a date that a spreadsheet made of a band such as 3-9, or of a fraction. Format the "
        "column as text, and type the values again. If it is a date, write its month out."
    )
