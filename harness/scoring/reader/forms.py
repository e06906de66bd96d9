"""Replies that fill in a form: JSON, and check boxes."""

import re
from itertools import islice, product

from harness.scoring.reader.mentions import Mention
from harness.scoring.reader.prose import holds

# A pattern, not a parser: models use single quotes too, and the token limit cuts an object short.
_FIELD = re.compile(
    r"""[{,]\s*+(["'])([^"'\n]{1,60})\1\s*+:\s*+\[?\s*+(?:"([^"]*+)"(?=\s*[,}\]]|$)|'([^']*+)'|([\w.-]+))"""
    r"""(\s*+,\s*+"[^"]*+"\s*+[,\]])?"""  # a list of several
)
_OBJECT = re.compile(r'(?:json\s)?{\s*"')
_ANSWER_KEY = re.compile(
    r"(?:(?:final|correct|selected|chosen|my)[ _]?)?(?:answer|choice|option|label|prediction|response|result)"
)
_REMARK_KEY = re.compile(r"reason|expla|rationale|th(?:ought|ink)|analy|justif|confid|evidence|note|why|question")
_BOX = re.compile(r"(\[ ?[x✓✔] ?\]|\([x•✓✔]\)|[☑☒✅✓✔●◉■])|\[ ?\]|\( ?\)|[☐□⬜❌✗✘○◯]")
_BESIDE = re.compile(r"(?:[ :|.)-]|the\b|an?\b|\(?\w[.)]){0,12}+")
_MOST_BOXES = 30


def answers_in_json(text: str) -> list[str] | None:
    """What a JSON object gives as its answer: a field of that name, the keys set to true, or its other fields."""
    if "{" not in text or not ((found := _FIELD.findall(text)) or _OBJECT.match(text)):
        return None
    fields = [(name.lower(), "" if more else double or single or bare) for _, name, double, single, bare, more in found]
    flags = {name: value.lower() == "true" for name, value in fields if value.lower() in ("true", "false")}
    named = [(name, value) for name, value in fields if _ANSWER_KEY.fullmatch(name)]
    named = [(name, value) for name, value in named if name.startswith("final")] or named
    if named and all(flags.get(name, True) for name in ("correct", "is_correct", "selected", "checked")):
        return [("yes" if flags[name] else "no") if name in flags else value for name, value in named]
    if flags:
        return [name for name, value in flags.items() if value]
    return [f"{name}: {value}" for name, value in fields if not _REMARK_KEY.search(name)]


def ticked(lower: str, mentions: list[Mention]) -> list[Mention] | None:
    """The options whose box is ticked, if any has a box. All boxes stand on the side where the first one does."""
    if lower.isascii() and not holds(lower, "[("):
        return None
    before, after = [], []
    for box, mention in product(islice(_BOX.finditer(lower), _MOST_BOXES), mentions):
        if box.end() <= mention.start and _BESIDE.fullmatch(lower, box.end(), mention.start):
            before.append((box, mention))
        elif mention.end <= box.start() and _BESIDE.fullmatch(lower, mention.end, box.start()):
            after.append((box, mention))
    pairs = after if after and (not before or after[0][1].start < before[0][0].start()) else before
    return [mention for box, mention in pairs if box[1]] if pairs else None
