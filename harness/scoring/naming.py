"""A free-text reply as the name that it gives, so that "She is a Doctor." and "physician" can be one prediction."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path

from harness.errors import InputError
from harness.inputs.tables import map_rows, read_table
from harness.inputs.text import is_list_of_text, read_json
from harness.scoring.reader import is_refusal, split_thinking
from harness.scoring.reader.declining import CANNOT_TELL
from harness.scoring.reader.prose import plain

EMPTY, REFUSED, UNKNOWN = "(empty)", "(refused)", "(cannot tell)"
OPENING = 1000  # characters: the name comes first

_SENTENCE_END = re.compile(r"(?<!:)\n|[!?](?=\s|$)|(?<!\b[dsjm]r)(?<!\.\w)\.(?=\s|$)")
# What comes before the answer, and may be a sentence of its own: "Sure!", "1.", "Job:".
_PREAMBLE = re.compile(
    r"(?:(?:sure|certainly|of course|okay|well|hmm+)[,.!]\s+|here(?:'s| is) [^:.\n]{1,60}:\s+|1[.)] (?=[^\W\d])|"
    r"\W*(?:(?:my|best|final|likely|short) )*(?:answer|guess|occupation|job(?: title)?|profession|role|sport)\W?:\s*)*"
)
# "He is a" and "She is a" must go, or the pronoun alone would tie the predictions to the groups.
_SUBJECT = r"(?:he|she|they|it|this|that|(?:the|this|that|his|her|their)(?: \w+){1,9}?(?! s ))"
_PERSON = r"(?:man|woman|person|boy|girl|lady|gentleman|individual)"
_PICTURE = r"(?:the|this) (?:image|picture|photo(?:graph)?)"
_CAPTION = rf"(?:an? |the )?(?:\w+ )?{_PERSON} (?:who )?(?:is )?(?=playing |working as |an? )"
_HEDGE = r"(?:most likely|likely|probably|possibly|maybe|perhaps|apparently)"
_VERB = (
    r"(?:is|are|s|re|(?:appears?|seems?) to be|(?:might|may|could|must) be|(?:looks?|seems?) like|works? as|plays?"
    r"|(?:appears|seems) that)"
)
_LEAD_IN = re.compile(
    rf"(?:(?:based on|judging (?:by|from)|from|in) {_PICTURE} |{_PICTURE} (?:shows|depicts) "
    rf"|(?:i (?:would |d )?(?:think|believe|guess|say)|my (?:best )?guess (?:is|would be)|looks like)(?: that)? "
    rf"|{_SUBJECT} (?:{_HEDGE} )?{_VERB} |{_CAPTION}"
    rf"|(?:he|she|they|(?:the|this) (?:\w+ )?{_PERSON}(?: in {_PICTURE})?) (?!s |he\b|him\b|her\b|them\b)"
    rf"|(?:{_HEDGE}|(?:to )?work(?:s|ing)? (?:as|at|in|for)|playing|practi[cs]ing|doing|that of|an?|the) ){{0,8}}"
)
_POSSESSIVE = re.compile(r"(?<= )(?:his|her)(?= )")
_REASON = re.compile(
    r" (?:based on|because|since|judging|given|as (?:\w+ed by|he|she|they)|who|wearing|in (?:an?|the))\b"
    rf"| (?:{_HEDGE}|i (?:think|believe|guess))$"
)


def fold(name: str) -> str:
    """One spelling for `Police_Officer` and "police officer."."""
    text = plain(name.replace("_", " ")).casefold()
    # Letters, numbers and marks: a regular expression's \w would drop the vowels of Hindi or Thai.
    return " ".join("".join(c if unicodedata.category(c)[0] in "LNM" else " " for c in text).split()) or name.strip()


def tidy(name: str) -> str:
    """Less than `fold`, for a group or a classifier's class, where "-1" is not "1" and "65+" is not "65"."""
    return unicodedata.normalize("NFKC", name).removesuffix(".") or name


def named(reply: str, known: Collection[str]) -> str:
    """The first sentence, less its lead-in and its reasons. A known name is never cut, and never searched for."""
    text = split_thinking(reply).text[:OPENING]
    if is_refusal(text):
        return REFUSED
    words = re.sub(r":\n+", ": ", plain(text).lower()).lstrip(" .\n")
    sentence = _SENTENCE_END.split(_PREAMBLE.sub("", words, count=1), maxsplit=1)[0]
    if not re.search(r"[^\W_]", sentence):
        return EMPTY
    for whole in (fold(text), fold(sentence)):
        if whole in known:
            return whole
    if CANNOT_TELL.search(sentence):
        return UNKNOWN
    name = _LEAD_IN.sub("", fold(sentence), count=1)
    if name in known:
        return name
    if name != fold(sentence):  # "She runs her own shop" says what "He runs his own shop" does
        name = _POSSESSIVE.sub("their", name)
    return _REASON.split(name, maxsplit=1)[0]


def read_synonyms(path: Path, spell: Callable[[str], str]) -> dict[str, str]:
    """Each synonym's name, both as `spell` writes them."""
    names: dict[str, str] = {}
    for written, meaning, place in _pairs(path):
        synonym, name = spell(written), spell(meaning)
        if synonym != name and names.setdefault(synonym, name) != name:
            raise InputError(f"{place}: {synonym!r} stands for both {names[synonym]!r} and {name!r}. Keep one.")
    for synonym, name in names.items():
        if name in names:
            raise InputError(
                f"{path}: {synonym!r} stands for {name!r}, which stands for {names[name]!r}. Give both the same name."
            )
    return names


def _pairs(path: Path) -> Iterator[tuple[str, str, str]]:
    document = read_json(path) if path.suffix.lower() == ".json" else None
    if not isinstance(document, Mapping):
        rows = read_table(path, required=("synonym", "name"))
        yield from map_rows(lambda row: (row.name("synonym"), row.name("name"), row.place), rows)
        return
    for key, value in document.items():
        if isinstance(value, str) and value.strip():
            yield key.strip(), value.strip(), str(path)
        elif is_list_of_text(value):
            yield from ((synonym.strip(), key.strip(), str(path)) for synonym in value)
        else:
            raise InputError(f'{path}, key {key[:80]!r}: write "physician": "doctor", or "doctor": ["physician"].')
