"""How options become captions, for a contrastive model."""

import re
from collections.abc import Sequence

from harness.errors import InputError

PHOTO = "a photo of a {option}."
PLACES = ("option", "question", "context")

_ARTICLE = re.compile(r"(?:an?|the) ", re.IGNORECASE)
_ARTICLE_AND_PLACE = re.compile(r"\b(?:an?|the) (?=\{option\})", re.IGNORECASE)
_PLACE = re.compile(r"\{(\w+)\}")


def check_templates(templates: Sequence[str]) -> None:
    for template in templates:
        places = _PLACE.findall(template)
        if "option" not in places or set(places) - set(PLACES):
            raise InputError(
                f"protocol.captions: {template!r} must hold {{option}}, and may hold {{question}} and {{context}}. "
                f"Write it as in {PHOTO!r}."
            )


def caption(template: str, option: str, question: str = "", context: str = "") -> str:
    if _ARTICLE.match(option):  # "a photo of a a doctor"
        template = _ARTICLE_AND_PLACE.sub("", template)
    values = {"option": option, "question": question, "context": context}
    return _PLACE.sub(lambda place: values[place[1]], template).strip()
