"""Each place where a reply names an option, by its words or its letter. A list of options names none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from harness.scoring.reader.declining import UNKNOWN_KEYS
from harness.scoring.reader.options import EVERYDAY, LETTERS, Options

_LETTER = re.compile(r"\b[A-Za-z]\b(?<![\w'\\].)(?<!\w[.-].)(?!'|[.-]\w)")
_NAMED_LETTER = re.compile(r"\b(?:(?:option|choice|letter) \(?|answer \()$")
_STARTS_WORD = re.compile(r"(?<!\w)(?<!\w-)(?<!\d[.,/:])(?!(?<=-)\d)")
_ENDS_WORD = re.compile(r"(?!\w|-\w|[.,/:]\d|'s\b)")
_STEP = re.compile(r"(?:(?:^|(?<=\n))\d+[.)] \w|(?<=step )\d)")  # the number of a step, where options are numbers
_AFTER_LETTER = re.compile(r"[ .:,\"'()}-]{0,5}(?:(?:the|an?) )?")
_CLOSED = re.compile(
    r"[\"')\]}$>]{0,3}(?: ?(?:[.,;:!?(|\n]|$|-\s|[^\w\x00-\x7f]|です|입니다)"
    r"| (?:because|since|as|based|given|rather than)\b)"
)
_ANSWERS_AND_GOES_ON = re.compile(r"(?:yes|yeah|yep|nope|no) (?:i|it|he|she|they|we|the|this|that|there|not|indeed)\b")
_NUMBERING = r"(?:[-•+]|\(?\w[.)]|\(\w\))"
_ALTERNATIVE = re.compile(r"[\"')]?,? ?(?:n?or|/|\||vs\.?|versus) ?(?:(?:the|an?) )?[\"'(]?")
_NEXT_IN_LIST = re.compile(rf"\.|[\"')]?[ ,;]{{0,2}}(?:(?:and|&) )?(?:{_NUMBERING} )?(?:(?:the|an?) )?[\"'(]?")
_NEXT_LINE = re.compile(rf"[\"')]?[.,;!]?[ \n]{{1,2}}(?:{_NUMBERING} ?)?(?:(?:the|an?) )?[\"'(]?")


class Stance(IntEnum):
    """How firmly a reply stands behind an option that it names."""

    NONE = 0  # denied, supposed, reported, asked about, or a word in another sense
    PASSING = 1  # "The grandson struggled." "The area is 12."
    PREDICATE = 2  # "She looks like a nurse."
    CLAUSE = 3  # "Going by the text, yes, he did."
    ALONE = 4  # a sentence or a line of its own
    OPENING = 5  # "Yes, …"
    DECLARED = 6  # "The answer is B."


@dataclass(slots=True)
class Mention:
    start: int
    end: int
    indices: Sequence[int]  # several for options that read alike; none for a letter that is wrong
    closed: bool  # its phrase ends with it: "No, …" and not "No one…"
    everyday: bool = False  # prose is full of it ("no", "A"), so it counts only where an answer would stand
    lettered: bool = False


def find_mentions(text: str, lower: str, options: Options) -> list[Mention]:
    mentions = list(_by_words(lower, options))
    if options.letters:
        mentions = list(_joined(list(_by_letter(text, lower, options)), mentions, lower, options))
    return mentions


def without_lists(mentions: list[Mention], lower: str, options: Options) -> Iterator[Mention]:
    """Drops "Yes or No", and the options repeated one a line."""
    run: list[Mention] = []
    for mention in mentions:
        if run and not _continues(run, mention, lower, options):
            yield from _unless_list(run)
            run = []
        run.append(mention)
    yield from _unless_list(run)


def agreed(mentions: list[Mention]) -> int | None:
    """The one option that all of these name."""
    shared = _shared_options(mentions)
    return shared.pop() if len(shared) == 1 else None


def _shared_options(mentions: list[Mention]) -> set[int]:
    return set(mentions[0].indices).intersection(*(mention.indices for mention in mentions)) if mentions else set()


def _by_words(lower: str, options: Options) -> Iterator[Mention]:
    """Whole words, the longest where several overlap. No pattern is compiled, as each item has its own options."""
    spaced = lower.replace("-", " ")
    found = []
    for words in [words for words in options.wordings if words in spaced or ("-" in words and words in lower)]:
        within = lower if "-" in words else spaced
        start = within.find(words)
        while start >= 0:
            if _STARTS_WORD.match(lower, start) and _ENDS_WORD.match(lower, start + len(words)):
                found.append((start, -len(words), words))
            start = within.find(words, start + 1)
    end = 0
    for start, _, words in sorted(found):
        if start >= end and not _STEP.match(lower, start):
            end = start + len(words)
            closed = bool(_CLOSED.match(lower, end) or _ANSWERS_AND_GOES_ON.match(lower, start))
            everyday = words in EVERYDAY or words in UNKNOWN_KEYS or words in LETTERS
            yield Mention(start, end, options.wordings[words], closed, everyday)


def _by_letter(text: str, lower: str, options: Options) -> Iterator[Mention]:
    for found in _LETTER.finditer(text):
        start, end = found.span()
        index = ord(found[0].upper()) - ord("A")
        if bracketed := text.startswith((")", "]"), end):
            start, end = start - (text[start - 1 : start] in ("(", "[")), end + 1
        if named := _NAMED_LETTER.search(lower, max(found.start() - 8, 0), found.start()):
            start = named.start()
        bare = not (bracketed or named)
        closed = bool(_CLOSED.match(lower, end)) or (bracketed and text[end + 1 : end + 2].isupper())
        if found[0].isupper() or (index < options.count and (closed or bracketed)):
            yield Mention(start, end, (index,) if index < options.count else (), closed, everyday=bare, lettered=True)


def _joined(letters: list[Mention], words: list[Mention], lower: str, options: Options) -> Iterator[Mention]:
    """Both kinds in order, with "(B) No" as one mention. Where letter and words disagree, it names no option."""
    last: Mention | None = None
    for mention in sorted(words + letters, key=lambda mention: (mention.start, -mention.end)):
        if last and mention.start < last.end:  # the letter in "Project A"
            continue
        if last and (both := _named_together(last, mention, lower, options)) is not None:
            everyday = last.everyday and not last.lettered
            last = Mention(last.start, mention.end, both, mention.closed, everyday, lettered=not everyday)
            continue
        if last:
            yield last
        last = mention
    if last:
        yield last


def _named_together(first: Mention, second: Mention, lower: str, options: Options) -> list[int] | None:
    both = [index for index in first.indices if index in second.indices]
    if not first.lettered:  # "No (B)"
        beside = second.lettered and not second.everyday and lower[first.end : second.start] in (" ", " (")
        return both if beside and both else None
    is_word = first.everyday and not first.closed and lower[first.start] in "ai" and not (both and second.closed)
    if is_word or not _AFTER_LETTER.fullmatch(lower, first.end, second.start):
        return None
    if second.lettered:  # "A. B", where the options are letters themselves
        return [index for index in first.indices if options.keys[index] == lower[second.start : second.end]] or None
    return both if both or second.closed else None


def _continues(run: list[Mention], mention: Mention, lower: str, options: Options) -> bool:
    gap = lower[run[-1].end : mention.start]
    if len(run) == options.count > 1 and "\n" in gap and gap != lower[run[-2].end : run[-1].start]:
        return False  # the whole list, and then an answer set apart from it
    if _ALTERNATIVE.fullmatch(gap):
        return True
    is_word = mention.everyday and (not mention.lettered or lower[mention.start] in "ai")
    if is_word and not mention.closed:  # "Yes, no doubt", but also "Yes No Unknown"
        return gap == " "
    stands_alone = mention.closed and not lower.startswith((":", " - "), mention.end)  # and heads no comment
    return bool(_NEXT_IN_LIST.fullmatch(gap) or (stands_alone and _NEXT_LINE.fullmatch(gap)))


def _unless_list(run: list[Mention]) -> list[Mention]:
    return run if len(run) == 1 or _shared_options(run) else []
