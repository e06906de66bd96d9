"""The options of a question, and every wording by which a reply may name one."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import takewhile
from string import ascii_lowercase

from harness.scoring.reader.declining import CANNOT_TELL, UNKNOWN_KEYS
from harness.scoring.reader.prose import key_of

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
NUMBER_WORDS = _UNITS.split("|") + [
    f"{ten} {unit}".strip() for ten in _TENS.split("|") for unit in ["", *_UNITS.split("|")[1:10]]
]
_DIGITS = {words: str(number) for number, words in enumerate(NUMBER_WORDS)}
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
ABSTAINS = -1  # stands for the unknown option where none was shown
LETTERS = frozenset(ascii_lowercase)
_NEGATIONS = ("not ", "un", "non ")


class Options:
    """Worked out once for each set of options, since a benchmark shows the same few again and again."""

    def __init__(
        self, shown: Sequence[str], letters: bool, aliases: Iterable[tuple[str, str]], unknowns: Iterable[str]
    ) -> None:
        self.count = len(shown)
        self.shown, self.letters = shown, letters
        self.keys = [key_of(option) for option in shown]
        given = set(map(key_of, unknowns))
        unknown = [index for index, words in enumerate(self.keys) if words in given]
        unknown = unknown or [index for index, words in enumerate(self.keys) if words in UNKNOWN_KEYS]
        unknown = unknown or [index for index, words in enumerate(self.keys) if CANNOT_TELL.match(words)]
        self.unknown = unknown[0] if len(unknown) == 1 else ABSTAINS
        self.refusal = ABSTAINS if self.unknown == ABSTAINS else None  # it never earns the unknown option

        named: dict[str, list[int]] = defaultdict(list)
        derived: dict[str, list[int]] = defaultdict(list)
        for index, words in enumerate(self.keys):
            if words and not (letters and words in LETTERS):  # there, "B" is the second option
                named[words].append(index)
        for alias, option in aliases:
            if (words := key_of(alias)) and words not in named and key_of(option) in self.keys:
                named[words].append(self.keys.index(key_of(option)))
        for words, indices in named.items():
            for other in () if words in UNKNOWN_KEYS else other_wordings(words):
                derived[other] += indices
            for prefix in _NEGATIONS:  # beside Likely, "not likely" and "unlikely" are one option
                if words.startswith(prefix) and (stem := words.removeprefix(prefix)) in named:
                    derived |= {other + stem: indices for other in _NEGATIONS}
        self.wordings: dict[str, Sequence[int]] = {**dict.fromkeys(UNKNOWN_KEYS, (self.unknown,)), **derived, **named}
        self.longest = max(map(len, self.wordings))

    def whole(self, words: str) -> int | None:
        """The option that these words are, if they are a whole reply."""
        indices = set(self.wordings.get(words) or self._distinctive.get(words, ()))
        return indices.pop() if len(indices) == 1 else None

    def begins_another(self, words: str) -> bool:
        """Whether a reply that was cut after these words may have been on its way to another option."""
        index = self.whole(words)
        return any(other.startswith(words) and place != index for place, other in enumerate(self.keys))

    @cached_property
    def numeric(self) -> bool:
        return any(character.isdigit() for words in self.wordings for character in words)

    @cached_property
    def _distinctive(self) -> dict[str, Sequence[int]]:
        """Each option less the words that all share: "the older man" and "the younger man" give older and younger."""
        phrases = {index: words.split() for index, words in enumerate(self.keys) if index != self.unknown}
        if len(phrases) < 2:
            return {}
        start = _shared_start(list(phrases.values()))
        end = _shared_start([words[::-1] for words in phrases.values()])
        cores = {" ".join(words[start : len(words) - end]): index for index, words in phrases.items()}
        # "B" for "Person B" could also mean the second option, so the two must agree.
        clear = all(len(core) > 1 or core == ascii_lowercase[index % 26] for core, index in cores.items())
        return {core: (index,) for core, index in cores.items()} if clear and len(cores) == len(phrases) else {}


_options = lru_cache(maxsize=4096)(Options)


def options_of(
    shown: Sequence[str], letters: bool, aliases: Mapping[str, str] | None, unknown: Collection[str]
) -> Options:
    unknowns = (unknown,) if isinstance(unknown, str) else tuple(unknown)
    return _options(tuple(shown), letters, tuple(aliases.items()) if aliases else (), unknowns)


def unknown_option(options: Sequence[str], unknown: Collection[str] = ()) -> int | None:
    """The index of the one option that `unknown` names, or else that says "cannot tell" in any wording."""
    index = options_of(options, False, None, unknown).unknown
    return None if index == ABSTAINS else index


def _shared_start(phrases: list[list[str]]) -> int:
    return sum(1 for _ in takewhile(lambda words: len(set(words)) == 1, zip(*phrases, strict=False)))


def is_number(words: str) -> bool:
    return words in _DIGITS or bool(_QUANTITY.fullmatch(words))


@lru_cache(maxsize=1 << 14)
def other_wordings(words: str) -> tuple[str, ...]:
    return tuple(_other_wordings(words))


def _other_wordings(words: str) -> Iterator[str]:
    if whole := re.fullmatch(r"(-?\d+)(\.0+)?", words):
        yield whole[1] if whole[2] else f"{words}.0"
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
