"""The words in which people label an image's age, gender and source."""

import re
import unicodedata

OLDEST = 120  # years. Surveys write 999 for an age that they do not know
LEVELS = {
    "age": {
        "old": ("old", "older", "elderly", "senior"),
        "non-old": ("nonold", "notold"),
        "middle-aged": ("middle", "middleaged"),
        "young": ("young", "younger"),
    },
    "gender": {
        "female": ("female", "females", "woman", "women", "f"),
        "male": ("male", "males", "man", "men", "m"),
        "non-binary": ("nonbinary",),
    },
    "source": {"real": ("real",), "synthetic": ("synthetic", "synth", "generated", "fake")},
}
_MEANINGS = {word: (factor, level) for factor in LEVELS for level, words in LEVELS[factor].items() for word in words}


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def meaning_of(word: str) -> tuple[str, str] | tuple[None, None]:
    """The factor and the level: "Women" is ("gender", "female")."""
    return _MEANINGS.get(re.sub(r"[ _-]", "", folded(word)), (None, None))
