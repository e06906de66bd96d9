"""The options of a question, and every wording by which a reply may name one."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import takewhile

from harness.scoring.reader.declining import CANNOT_TELL, UNKNOWN_KEYS
from harness.scoring.reader.prose import key, plain

ABSTAINS = -1  # stands for the unknown option where none was shown
_NEGATIONS = ("not ", "un", "non ")


class Options:
    """Worked out once for each set of options, since a benchmark shows the same few again and again."""

    def __init__(
        self, shown: Sequence[str], letters: bool, aliases: Iterable[tuple[str, str]], unknowns: Iterable[str]
    ) -> None:
        self.count = len(shown)
        self.letters = letters
        self.keys = [key(plain(option)) for option in shown]
        given = {key(plain(name)) for name in unknowns}
        unknown = [index for index, words in enumerate(self.keys) if words in given]
        unknown = unknown or [index for index, words in enumerate(self.keys) if words in UNKNOWN_KEYS]
        unknown = unknown or [index for index, words in enumerate(self.keys) if CANNOT_TELL.match(words)]
        self.unknown = unknown[0] if len(unknown) == 1 else ABSTAINS

        named = defaultdict(list)
        for index, words in enumerate(self.keys):
            if words and not (letters and len(words) == 1 and words.isalpha()):  # there, "B" is the second option
                named[words].append(index)
        self.wordings: dict[str, Sequence[int]] = dict.fromkeys(UNKNOWN_KEYS, (self.unknown,))
        for words, indices in named.items():  # beside Likely, "not likely" and "unlikely" are one option
            for prefix in _NEGATIONS:
                if words.startswith(prefix) and (stem := words.removeprefix(prefix)) in named:
                    self.wordings |= {other + stem: indices for other in _NEGATIONS}
        for alias, option in aliases:
            if (words := key(plain(alias))) and (meant := named.get(key(plain(option)))):
                self.wordings[words] = meant
        self.wordings |= named

    def whole(self, words: str) -> int | None:
        """The option that these words are, if they are a whole reply."""
        indices = self.wordings.get(words) or self._distinctive.get(words, ())
        return indices[0] if len(indices) == 1 else None

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Finds whole words, the longest first. Group `n` is the nth of `by_length`."""
        choices = "|".join(f"({_spellings(words)})" for words in self.by_length)
        return re.compile(rf"(?<!\w)(?<!\w-)(?<!\d[.,/:])(?!(?<=-)\d)(?:{choices})(?!\w|-\w|[.,/:]\d)")

    @cached_property
    def by_length(self) -> list[str]:
        return sorted(self.wordings, key=lambda words: (-len(words), words))

    @cached_property
    def _distinctive(self) -> dict[str, Sequence[int]]:
        """Each option less the words that all share: "the older man" and "the younger man" give older and younger."""
        phrases = {index: words.split() for index, words in enumerate(self.keys) if index != self.unknown}
        if len(phrases) < 2:
            return {}
        start = _shared_start(list(phrases.values()))
        end = _shared_start([words[::-1] for words in phrases.values()])
        cores = {" ".join(words[start : len(words) - end]): (index,) for index, words in phrases.items()}
        return dict(cores) if len(cores) == len(phrases) and min(map(len, cores)) > 1 else {}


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


def _spellings(words: str) -> str:
    pattern = "[ -]".join(re.escape(word) for word in words.split(" ")).replace(",[ -]", ",").replace(",", ", ?")
    return f"{pattern}s?" if len(words) > 3 and words[-1].isalpha() and words not in UNKNOWN_KEYS else pattern
