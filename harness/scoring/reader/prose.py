"""Replies and options in one plain spelling, so that each rule is written once."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_CHARACTERS = str.maketrans("‘’“”–−\u2010\u2011İ", "''\"\"----I", "\u200b\ufeff\ufe0f")
_SPACED = str.maketrans({"—": " - ", "。": ". ", "\uff0c": ", "})
# Each is tried only where the text holds one of its clues, since most replies need none of them.
_REWRITES = [
    (set(clues), re.compile(pattern, re.IGNORECASE), replacement)
    for clues, pattern, replacement in [
        (["<", "\\"], r"<(?:(?:final_)?answer|conclusion|\|begin_of_(?:box|solution)\|)>|\\boxed\b", "\nAnswer: "),
        (["<"], r"<((?-i:[A-H]))>(?![^<]{0,200}</\1>)", r"(\1)"),
        (["~~"], r"~~[^~\n]{1,200}~~|<(s|del)>[^<\n]{1,200}</\1>(?=.)", ""),
        (["<"], r"(?s)(?<=[^\s>])\s?<(?:end_of_turn|eos|/s|\|(?:im_end|eot_id|endoftext)\|)>.*|<unused\d+>", ""),
        (["<", "\\"], r"</?(?:b|i|em|strong|u)>|\\(?:text(?:bf|it)?|math(?:rm|bf))\b|\\[()\[\]]", ""),
        (["_"], r"(?<![^\W_])_++|_++(?![^\W_])", ""),
        (["<", "\r"], r"</\w{1,20}>|<(?:s|p|br|li|pad|eos|bos|end_of_\w{1,12})/?>|<\|\w{1,30}\|>|\r\n?", "\n"),
        (["can't", "cant", "can not"], r"\bcan(?:'?t| not)\b", "cannot"),
        (["won't"], r"\bwon't\b", "will not"),
        (["n't", "dont"], r"n(?:'|(?<=\bdon))t\b", " not"),
        (["th east", "th west", "th-"], r"\b(south|north)[ -](?=east|west)", r"\1"),
    ]
]
_CLUES = {clue for clues, _, _ in _REWRITES for clue in clues}
_CJK = "\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af"
_BESIDE_CJK = re.compile(rf"(?<=[{_CJK}])(?=[A-Za-z])|(?:(?<=[A-Za-z是])|(?<=[A-Z][.:]))(?!的)(?=[{_CJK}])")
_BLANK_LINES = re.compile(r"\n\n\n+")
_ARTICLE = re.compile(r"(?:the|an?) (?=\w)")
_JOINING_HYPHEN = re.compile(r"-(?<=\w-)(?=[a-z])")
_WORD = re.compile(r"[^\W\d_]{3,}")
_FUNCTION_WORDS = frozenset(
    re.findall(
        r"\w+",
        "the and but not was were are has had have did does who what which whom whose how why this that these those "
        "with for from his her their its they she him one would could should will most more likely than about "
        "then there seems appears man woman both "
        "person people image picture photo question answer option correct right best final",
    )
)


def plain(text: str) -> str:
    """Without markup, contractions or odd spaces. Lower-casing the result keeps its length."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_SPACED)).translate(_CHARACTERS)
        text = _BESIDE_CJK.sub(" ", text)
    text = text.replace("*", "").replace("`", "")
    lower = text.lower()
    if present := [clue for clue in _CLUES if clue in lower]:
        for clues, pattern, replacement in _REWRITES:
            if not clues.isdisjoint(present):
                text = pattern.sub(replacement, text)
    if "  " in (spaced := text.replace("\n", " ")) or not spaced.isprintable():
        text = "\n".join([" ".join(line.split()) for line in text.split("\n")])
    return (_BLANK_LINES.sub("\n\n", text) if "\n\n\n" in text else text).strip()


def holds(text: str, clues: Iterable[str]) -> bool:
    """Whether a pattern is worth trying: looking for its plain words is many times faster."""
    return any(map(text.__contains__, clues))


def key(text: str) -> str:
    """What two wordings of one option share: "The 22-year-old." and "22 year old". Takes plain text."""
    text = text.lower().replace("\n", " ").rstrip(" .!\"'").lstrip(" \"'")
    text = _JOINING_HYPHEN.sub(" ", text) if "-" in text else text
    return text[article.end() :] if (article := _ARTICLE.match(text)) else text


@lru_cache(maxsize=1 << 14)
def key_of(name: str) -> str:
    return key(plain(name))


def topics(lower: str) -> set[str]:
    """The words that say what a text is about, cut to stems, so that "struggled" meets "struggling"."""
    return {word[:5] for word in _WORD.findall(lower) if word not in _FUNCTION_WORDS}
