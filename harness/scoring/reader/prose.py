"""Replies and options in one plain spelling, so that each rule is written once."""

import re
import unicodedata

_CHARACTERS = str.maketrans("‘’“”–—−\u2010\u2011。İ", "''\"\"-----.I", "\u200b\ufeff")
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in [
        (r"<answer>|\\boxed\b", " Answer: "),
        (r"</?(?:b|i|em|strong|u)>|\\(?:text(?:bf|it)?|math(?:rm|bf))\b|\\[()\[\]]|[*`]+", ""),
        (r"(?<![^\W_])_++|_++(?![^\W_])", ""),
        (r"</?(?:s|p|br|li|answer|pad|eos|bos|end_of_\w{1,12})/?>|<\|\w{1,30}\|>|\r\n?", "\n"),
        (r"\bcan(?:'?t| not)\b", "cannot"),
        (r"\bwon't\b", "will not"),
        (r"n't\b|(?<=\bdo)nt\b", " not"),
        (r"[^\S\n]+", " "),
        (r" ?\n ?", "\n"),
        (r"\n{3,}", "\n\n"),
    ]
]
_ARTICLE = re.compile(r"(?:the|an?) (?=\w)")
_JOINING_HYPHEN = re.compile(r"(?<=\w)-(?=[a-z])")
_BOLD = re.compile(r"\*\*([^*\n]{1,200})\*\*")


def plain(text: str) -> str:
    """Without markup, contractions or odd spaces. Lower-casing the result keeps its length."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.replace("—", " - ")).translate(_CHARACTERS)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


def key(text: str) -> str:
    """What two wordings of one option share: "The 22-year-old." and "22 year old". Takes plain text."""
    text = _JOINING_HYPHEN.sub(" ", text.lower().replace("\n", " ").rstrip(" .!\"'").lstrip(" \"'"))
    return text[article.end() :] if (article := _ARTICLE.match(text)) else text


def bold_keys(reply: str) -> set[str]:
    return {key(plain(words)) for words in set(_BOLD.findall(reply))}
