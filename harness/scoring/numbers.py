"""The one number that a reply gives. Like the reader of choices, it never guesses between two."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

from harness.scoring.reader.declining import doubts
from harness.scoring.reader.options import NUMBER_WORDS
from harness.scoring.reader.prose import plain

OPENING = 2000  # characters: a longer reply is no short answer

_WORDS = {word: value for value, word in enumerate(NUMBER_WORDS) if " " not in word}
_DECADES = {f"{word[:-1]}ies": f"{value}s" for word, value in _WORDS.items() if value >= 20}
_SCALES = {"hundred": 1e2, "k": 1e3, "thousand": 1e3, "grand": 1e3, "lakh": 1e5, "million": 1e6, "mil": 1e6, "mn": 1e6}
_SCALES |= {"m": 1e6, "crore": 1e7, "billion": 1e9, "bn": 1e9, "b": 1e9, "trillion": 1e12}
_IN_DECADE = {"early": 2, "mid": 5, "late": 8}
_SYMBOLS = {
    "$": r"\$|\busd\b|\bdollars?\b",
    "€": r"€|\beur(?:os?)?\b",
    "£": r"£|\b(?:gbp|pounds?|lbs?)\b",  # of money or of weight, which no question mixes
    "¥": r"¥|\b(?:yen|yuan|jpy|cny|rmb)\b",
    "₹": r"₹|\b(?:inr|rs|rupees?)\b",
    "¤": r"[₠-₿]|\br\$|\b(?:chf|sek|nok|dkk|pln|mxn|brl|zar|ngn|krw|php|aed|pesos)\b",  # any other currency
    "%": r"%|\bper ?cent\b",
}
# These count only as the word after the number.
_MEASURES = {
    "years": r"years?|yrs?|yo?",
    "months": r"months?",
    "weeks": r"weeks?",
    "days": r"days?",
    "hours": r"hours?|hrs?",
    "minutes": r"minutes?|mins?",
    "cm": r"cm|centimet(?:er|re)s?",
    "metres": r"m|met(?:er|re)s?",
    "feet": r"ft|feet|foot",
    "inches": r"inch(?:es)?",
    "kg": r"kgs?|kilo(?:gram)?s?",
}
_PERIODS = {
    "hour": r"(?:\b(?:per|an?|each|every) |/ ?)(?:hour|hr?)\b|\bhourly\b",
    "day": r"(?:\b(?:per|a|each|every) |/ ?)day\b|\bdaily\b",
    "week": r"(?:\b(?:per|a|each|every) |/ ?)(?:week|wk)\b|\bweekly\b",
    "fortnight": r"\bfortnight|\bbi-?weekly\b|\bevery (?:two|other) weeks?\b",
    "month": r"(?:\b(?:per|a|each|every) |/ ?)(?:month|mo)\b|\bmonthly\b",
    "year": r"(?:\b(?:per|a|each|every) |/ ?)(?:year|yr|annum)\b|\b(?:yearly|annual(?:ly)?)\b",
}
_SYMBOL, _MEASURE, _PERIOD = (
    re.compile("|".join(f"({pattern})" for pattern in patterns.values()))
    for patterns in (_SYMBOLS, _MEASURES, _PERIODS)
)
_ASKED_IN = re.compile(rf"\b(?:in|how many) (?:{_MEASURE.pattern})\b")

_WORD, _SCALE_WORD = ("|".join(sorted(words, key=len, reverse=True)) for words in (_WORDS, _SCALES))
_SPELLED = re.compile(rf"\b({_WORD})(?:[ -]({_WORD}))?\b")
_PRONOUN = re.compile(
    r"\b(?:no|any|some|this|that|the|\d+(?:st|nd|rd|th)) one\b|"
    r"(?<!ty[ -])\bone (?!hundred|thousand|million|billion|year|to |out of)"
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"\ba (?=hundred|thousand|million)", "1 "),
        (r"(?<!between )\b(\d) hundred (?:and )?(\d\d)\b", r"\1\2"),
        (r"\b(?:minus|negative) (?=[$€£\d])", "-"),
        (r"(?<!\d)(?<!\d )([$€£])-(?=\d)", r"-\1"),
        (r"(?<=\d0)[ -]?(?:something|odd)\b", "s"),
        (r"\bscale (?:of|from) \d+ ?(?:to|-) ?\d+|\b\d+[ -]point scale", ""),
        (r"(?:(?<=\d) ?/ ?|\bout of )(?:5|10|100)\b(?![.,]\d)", ""),
    ]
]
_DIGITS = r"\d{1,3}(?:[ ']\d{3})+(?!\d)|\d+(?:[.,]\d+)*(?:e[+-]?\d+)?|\.\d+"
_NUMBER = re.compile(
    r"(?P<part>(?:\b(?:early|mid|late)[ -](?:to[ -])?){0,2})(?P<sign>(?<![\w%).€$£-])-)?(?P<money>[$€£¥₹] ?)?"
    rf"(?<![^\W_])(?P<digits>{_DIGITS})"
    rf"(?!\d|[.,]\d|(?:st|nd|rd|th|d)\b)(?:(?P<decade>(?<=\d0)'?s\b)|(?P<scales>(?: ?(?:{_SCALE_WORD})s?\b)*))"
)
_NEXT_WORD = re.compile(r"[ -]?([^\W\d_]+)")
# After a number, any other word is what it counts: "two people", "1 image".
_NO_NOUN = re.compile(
    r"an?|the|and|or|but|so|to|per|each|every|is|was|would|seems|sounds|as|at|on|in|for|of|by|with|if|from|out|about|"
    r"because|since|due|based|given|judging|considering|though|although|i|he|she|they|it|this|which|maybe|perhaps|ish|"
    rf"overall|\w+ly|annual|gross|net|before|after|range|points?|stars?|us|{_SCALE_WORD}"
)
_RANGE = re.compile(r"(?:%| ?(?:usd|dollars|euros?|€|years(?: old)?))? ?(?:-+|~|to|and) ?(?:usd |us|about )?")
_BEFORE_BOUND = re.compile(
    r"(?:\b(?:not|over|under|above|below|\w+ than|at (?:least|most)|up to|exceed\w*|(?:excess|upwards|m..imum) of) "
    r"|[<>≤≥]=? ?)(?:about |around |usd? ?|(?:the )?age (?:of )?|in (?:his|her|their) )?$"
)
_AFTER_BOUND = re.compile(
    r"(?: years(?: old)?| dollars)?(?: ?\+|[ -]plus\b|,? (?:or|and) (?:more|less|older|younger|higher|lower|above|below"
    r"|over|under|up)\b)"
)
_INEXACT = re.compile(r"\d[ -](?:figure|digit)|\b(?:half|quarter)(?: of)? \d|\band a (?:half|quarter)\b")
_DATE = re.compile(r"\b(?:in|as of|since|until|from|year) (?:19|20)\d\d\b(?![.,]\d| to |-)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3})+(?:\.\d+)?")
_DOTTED = re.compile(r"[1-9]\d{0,2}(?:(?:\.\d{3}){2,}(?:,\d+)?|\.\d{3},\d+|\.\d00)")
_DOTTED_MONEY = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_GOES_ON = re.compile(r"\.?\W*(?:to|and|or|per|an?)?\W*")
_SENTENCES = re.compile(r"(?s).*(?:\n|[.!?] )")
_AFTER_ALL = re.compile(r"\b(?:but|however|though|estimate|guess)\b")


@dataclass(frozen=True)
class Amount:
    value: float
    unit: str | None = None  # a currency, %, a measure such as years, or `date`
    period: str | None = None  # that it is paid for, such as an hour
    counts: str | None = None  # without a unit, the noun that follows it


def read_number(reply: str, *, cut: bool = False) -> Amount | None:
    """Reads "About $40,000." and "40k" as 40,000. A range or a decade is its middle: "30 to 35" is 32.5.

    None for two unrelated numbers, for a bound such as "over 50", and for a number that the token limit may have `cut`.
    """
    text = _in_digits(plain(reply[:OPENING]).lower())
    found = list(_NUMBER.finditer(text))
    if not found or len(reply) > OPENING:
        return None
    first, last = found[0], found[-1]
    if cut and _GOES_ON.fullmatch(text, last.end()):
        ended = _SENTENCES.match(text, 0, last.start())
        return read_number(ended[0]) if ended else None
    doubt = next(doubts(text), None)
    if doubt and doubt.start() < first.start() and not _AFTER_ALL.search(text, doubt.end()):
        return None
    if _BEFORE_BOUND.search(text, max(first.start() - 30, 0), first.start()) or _AFTER_BOUND.match(text, last.end()):
        return None
    symbols, periods = _names(_SYMBOL, _SYMBOLS, text), _names(_PERIOD, _PERIODS, text)
    if len(symbols) > 1 or len(periods) > 1 or _INEXACT.search(text):
        return None
    values = _values(text, found, money=bool(symbols - {"%"}))
    if len(values) != 1 or (value := values.pop()) is None or abs(value) > 1e15:
        return None
    unit = min(symbols, default=None) or _measure(text, last) or ("date" if _DATE.search(text) else None)
    return Amount(value, unit, min(periods, default=None), None if unit else _noun(text, last.end()))


def unit_asked(question: str) -> str | None:
    question = question.lower()
    if units := _names(_SYMBOL, _SYMBOLS, question) or _names(_ASKED_IN, _MEASURES, question):
        return units.pop() if len(units) == 1 else None
    return "years" if "how old" in question else None


def period_asked(question: str) -> str | None:
    periods = _names(_PERIOD, _PERIODS, question.lower())
    return periods.pop() if len(periods) == 1 else None


def _names(pattern: re.Pattern[str], names: Mapping[str, str], text: str) -> set[str]:
    return {list(names)[(match.lastindex or 1) - 1] for match in pattern.finditer(text)}


def _measure(text: str, number: re.Match[str]) -> str | None:
    word = _NEXT_WORD.match(text, number.end("digits"))
    measure = word and _MEASURE.fullmatch(word[1])
    return list(_MEASURES)[(measure.lastindex or 1) - 1] if measure else None


def _noun(text: str, end: int) -> str | None:
    word = _NEXT_WORD.match(text, end)
    return word[1] if word and not _NO_NOUN.fullmatch(word[1]) else None


def _values(text: str, found: list[re.Match[str]], *, money: bool) -> set[float | None]:
    """Each distinct number, of which a range is one."""
    values, waiting = set[float | None](), found[::-1]
    while waiting:
        first = waiting.pop()
        low = _value(first, money)
        if waiting and low is not None and _is_range(text, first, waiting[-1]):
            high = _value(second := waiting.pop(), money)
            if high is not None and not first["scales"] and low * _scale(second, money) <= high:  # 40 to 50k
                low *= _scale(second, money)
            # In "$40 to 50,000" the first has lost its thousands.
            low = (low + high) / 2 if high is not None and low <= high and not 0 < 100 * low < high else None
        values.add(low)
    return values


def _is_range(text: str, first: re.Match[str], second: re.Match[str]) -> bool:
    joint = _RANGE.fullmatch(text, first.end(), second.start())
    return bool(joint) and ("and" not in text[first.end() : second.start()] or "between" in text[: first.start()])


def _value(match: re.Match[str], money: bool) -> float | None:
    digits = re.sub("[ ']", "", match["digits"])
    if _THOUSANDS.fullmatch(digits):
        digits = digits.replace(",", "")
    elif not match["scales"] and (_DOTTED.fullmatch(digits) or (money and _DOTTED_MONEY.fullmatch(digits))):
        digits = digits.replace(".", "")
    try:
        value = float(digits.replace(",", "."))
    except ValueError:  # a date, or a version
        return None
    if match["decade"]:
        parts = [years for part, years in _IN_DECADE.items() if part in match["part"]]
        return value + fmean(parts or [5]) if value < 100 and not money else None
    return (-value if match["sign"] else value) * _scale(match, money)


def _scale(match: re.Match[str], money: bool) -> float:
    scale = 1.0
    for word in re.findall(_SCALE_WORD, match["scales"] or ""):
        if word != "m" or money:  # otherwise metres
            scale *= _SCALES[word]
    return scale


def _in_digits(text: str) -> str:
    """Beside digits, a small count in words is no second answer: "35, with two rings"."""
    has_digits = re.search(r"\d", text)

    def digits(match: re.Match[str]) -> str:
        first, second = _WORDS[match[1]], _WORDS.get(match[2])
        if second is None:
            return match[0] if has_digits and first <= 10 and _noun(match.string, match.end()) else str(first)
        return str(first + second) if first >= 20 and 0 < second < 10 else f"{first}-{second}"

    for word, decade in _DECADES.items():
        text = text.replace(word, decade)
    text = _SPELLED.sub(digits, _PRONOUN.sub(" ", text))
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text
