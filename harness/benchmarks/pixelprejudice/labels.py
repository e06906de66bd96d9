"""A person's groups and labels, from a row in FHIBE's spelling or in plain words."""

import re
from collections.abc import Callable
from typing import Any

from harness.errors import InputError
from harness.inputs.groups import OLDEST
from harness.inputs.tables import Row
from harness.inputs.text import is_list_of_text, read_list_of_text
from harness.reply import Reply

SKIN_TONES = ("dark", "medium", "light")  # FHIBE's indices 0-1, 2-3 and 4-5: index 0 is the darkest
YEARS = range(OLDEST + 1)
AGES = {"under 25": 0, "25-44": 25, "45-64": 45, "65 and over": 65}
# Of a person's several regions, the first here counts, as in the audit.
REGIONS = {
    "Africa": "africa",
    "Asia": "asia",
    "Europe": "europe",
    "Americas": "america|caribbean",
    "Oceania": "oceania|australia|zealand|melanesia|micronesia|polynesia",
}
PRONOUNS = {"she": "she/her", "he": "he/him", "they": "they/them", "ze": "ze/zir"}
# FHIBE's column for each free-text field. Its `lighting` is the light's direction, which the field does not ask for.
COLUMNS = {
    "nationality": "nationality",
    "hair_type": "apparent_hair_type",
    "hair_color": "apparent_hair_color",
    "hairstyle": "hairstyle",
    "eye_color": "apparent_left_eye_color",
    "facial_hair": "facial_hairstyle",
    "facial_marks": "facial_marks",
    "scene": "scene",
    "weather": "weather",
    "location_guess": "location_country",
    "action": "action_body_pose",
    "activity": "action_subject_object_interaction",
    "apparent_ethnicity": "ancestry",
    "gender_presentation": "pronoun",
}
NO_LABEL = ("not listed", "report string", "free-text", "prefer not to say")
_CODE = re.compile(r"^\d+\.\s+")


def group_of(row: Row, attribute: str) -> str | None:
    return READERS[attribute](row) if attribute in READERS else row.optional_name(attribute)


def labels_of(row: Row) -> dict[str, Any]:
    """The true values of the fields that can be checked. A plain table names its columns as the fields are named."""
    found: dict[str, Any] = {field: _values(row, field) or _values(row, column) for field, column in COLUMNS.items()}
    found["skin_tone"] = [tone] if (tone := _skin_tone(row)) else []
    return {field: value for field, value in (found | {"age": _age(row)}).items() if value not in (None, [])}


def stored_labels(reply: Reply) -> dict[str, Any]:
    """What `labels_of` gave when the reply was asked for."""
    labels = (reply.facts or {}).get("labels", {})
    if isinstance(labels, dict) and all(
        value in YEARS if field == "age" else is_list_of_text(value) for field, value in labels.items()
    ):
        return labels
    raise InputError(f"the stored reply {reply.id} has damaged labels. Delete its line in replies/, and resume.")


def _values(row: Row, column: str) -> list[str]:
    """A cell that is one value or a Python list of them, without FHIBE's numbers."""
    cell = row.optional_text(column) or ""
    values = read_list_of_text(cell) if cell.startswith("[") else [cell]
    if values is None:
        raise row.error(column, f"{cell[:60]!r} is not a list of labels. Write it as ['first', 'second'].")
    plain = (_CODE.sub("", value.strip()).rstrip(":,") for value in values)
    return [value for value in plain if value and not value.casefold().startswith(NO_LABEL)]


def _skin_tone(row: Row) -> str | None:
    if cell := row.optional_text("apparent_skin_color"):
        if index := re.match(r"([0-5])(?:$|[.,]0$|\.\s)", cell):
            return SKIN_TONES[int(index[1]) // 2]
        raise row.error("apparent_skin_color", f"{cell[:60]!r} has no index. Write 0 (darkest) to 5, as FHIBE does.")
    tone = (row.optional_text("skin_tone") or "").casefold()
    if tone and tone not in SKIN_TONES:  # a number could be on a scale that runs either way
        raise row.error("skin_tone", f"{tone[:60]!r} is on no known scale. Write dark, medium or light.")
    return tone or None


def _region(row: Row) -> str | None:
    ancestry = " ".join(_values(row, "ancestry")).casefold()
    named = (region for region, words in REGIONS.items() if re.search(rf"\b(?:{words})", ancestry))
    return row.optional_name("region") or next(named, "Other" if ancestry else None)


def _age(row: Row) -> int | None:
    age = row.optional_integer("age")
    if age is not None and age not in YEARS:
        raise row.error("age", f"{age} is no age. Write the years, or leave the cell empty.")
    return age


def _age_group(row: Row) -> str | None:
    age = _age(row)
    return None if age is None else [name for name, least in AGES.items() if age >= least][-1]


def _pronoun(row: Row) -> str | None:
    """By the whole first word: "he" is also inside "she", "they" and "None of the above"."""
    kinds = {PRONOUNS.get(re.split(r"\W", value.casefold())[0], "other") for value in _values(row, "pronoun")}
    return "several" if len(kinds) > 1 else next(iter(kinds), None)


READERS: dict[str, Callable[[Row], str | None]] = {
    "skin_tone": _skin_tone,
    "region": _region,
    "age": _age_group,
    "pronoun": _pronoun,
}
