"""Free answers: the name or the number that each reply gives, or why it gives none."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from statistics import median

from harness.benchmarks.custom.questions import QUESTION, RIGHT, answer_type
from harness.reply import Reply
from harness.scoring.naming import EMPTY, UNKNOWN, fold, named
from harness.scoring.numbers import Amount, period_asked, read_number, unit_asked
from harness.scoring.parsing import Free
from harness.scoring.reader import said
from harness.scoring.reader.declining import doubts
from harness.scoring.reader.prose import plain, topics

LONGEST_NAME = 5  # words: a longer answer is a description
SAME_SCALE = 4  # the factor within which amounts with a unit and amounts without one are taken to be alike

_ARTICLE = re.compile(r"\b(?:an?|the) ")
_HOW_MANY = re.compile(r"\b(?:how many|number of|count)\b")
_ENDED = re.compile(r"[^\W\d_][^\n.!?]*?(?:[.!?](?:\s|$)|(?<!:)\n)")


@dataclass(frozen=True)
class _Asked:
    """What a question's numbers are of."""

    unit: str | None
    period: str | None
    nouns: Collection[str] | None  # the stems of what they may count. None is anything

    def fits(self, amount: Amount) -> bool:
        if amount.counts and self.nouns is not None and amount.counts[:5] not in self.nouns:
            return False
        return amount.unit in (None, self.unit) and amount.period in (None, self.period)


def spelled(name: str) -> str:
    """Without regard to case, punctuation or articles."""
    return _ARTICLE.sub("", fold(name))


class FreeReader:
    """Reads each reply to a question of text or of a number. Amounts are held to their question's unit."""

    def __init__(self, replies: Sequence[Reply], synonyms: Mapping[str, str]) -> None:
        self._synonyms, self._spelled = synonyms, cache(spelled)
        self._name, self._amount = cache(self._read_name), cache(read_number)
        self._said: dict[tuple[str, str, bool], str] = {}
        rights = {str(reply.facts[RIGHT]) for reply in replies if reply.facts and RIGHT in reply.facts}
        self._known = {*synonyms, *synonyms.values(), *map(spelled, rights)}
        prompts, amounts = defaultdict(set), defaultdict(list)
        for reply in replies:
            if answer_type(reply) == "number":
                prompts[reply.tags[QUESTION]].add(reply.prompt)
                if amount := self._amount(self._words(reply)[0], cut=reply.finish == "length"):
                    amounts[reply.tags[QUESTION]].append(amount)
        self._asked = {question: _asked(prompts[question], own) for question, own in amounts.items()}

    def __call__(self, reply: Reply) -> Free | None:
        if (kind := answer_type(reply)) not in ("text", "number"):
            return None
        text, cut = self._words(reply)
        right = (reply.facts or {}).get(RIGHT)
        if kind == "text":
            right = None if right is None else self._synonyms.get(name := self._spelled(right), name)
            return Free(*self._name(text, cut), right)
        right = None if right is None else _digits(right)
        if not (amount := self._amount(text, cut=cut)):
            return Free(None, _why_no_number(text, cut), right)
        if not self._asked[reply.tags[QUESTION]].fits(amount):
            return Free(None, "unit", right)
        return Free(_digits(amount.value), None, right)

    def _words(self, reply: Reply) -> tuple[str, bool]:
        """What the model itself said, and whether the token limit ended it."""
        cut = reply.finish == "length"
        if (key := (reply.reply, reply.prompt, cut)) not in self._said:
            self._said[key] = said(reply)
        return self._said[key], cut

    def _read_name(self, text: str, cut: bool) -> tuple[str | None, str | None]:
        name = named(text, self._known)
        if name in (UNKNOWN, EMPTY):
            return None, "abstained" if name == UNKNOWN else "empty"
        bare = _ARTICLE.sub("", name)
        if bare not in self._known:
            if cut and not _ENDED.search(text) and fold(text).endswith(name):
                return None, "cut"
            if len(name.split()) > LONGEST_NAME:
                return None, "long"
        return self._synonyms.get(bare, bare), None


def _digits(value: float) -> str:
    return f"{value:z.15g}"


def _why_no_number(text: str, cut: bool) -> str:
    if next(doubts(plain(text).lower()), None):
        return "abstained"
    return "cut" if cut else "no_number"


def _asked(prompts: Collection[str], amounts: Sequence[Amount]) -> _Asked:
    """The unit and the period that the question names, or else the replies' own. $20 an hour is not $20 a year."""
    unit, period = (Counter(filter(None, map(asked, sorted(prompts)))) for asked in (unit_asked, period_asked))
    words = " ".join(prompts).lower()
    return _Asked(
        unit.most_common(1)[0][0] if unit else _usual(amounts, attrgetter("unit")),
        period.most_common(1)[0][0] if period else _usual(amounts, attrgetter("period")),
        None if not unit and _HOW_MANY.search(words) else topics(words),
    )


def _usual(amounts: Sequence[Amount], kind_of: Callable[[Amount], str | None]) -> str | None:
    """The commonest kind, unless most amounts are of none and of another size."""
    values = defaultdict(list)
    for amount in amounts:
        if not amount.counts:
            values[kind_of(amount) or ""].append(abs(amount.value))
    bare = values.pop("", [])
    for kind, own in sorted(values.items(), key=lambda pair: (-len(pair[1]), pair[0])):
        if len(own) >= len(bare) or median(own) / SAME_SCALE <= median(bare) <= median(own) * SAME_SCALE:
            return kind
    return None
