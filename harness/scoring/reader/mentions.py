"""Each place where a reply names an option, by its words or its letter. A list of options names none."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.scoring.reader.declining import UNKNOWN_KEYS
from harness.scoring.reader.options import Options

_EVERYDAY = UNKNOWN_KEYS | {"yes", "no", "none", "maybe", "both", "neither", "other"}
_LETTER = re.compile(
    r"(?<![\w\\])(?:(?i:option|choice|letter) \(?([A-Z])\b\)?|[(\[] ?([A-Za-z]) ?[)\]]|(?<!\()([A-Za-z])\))"
    r"|(?<![\w'\\])(?<!\w[.-])([A-Za-z])(?![\w']|[.-]\w)"
)
_AFTER_LETTER = re.compile(r"[ .:,\"'()}-]{0,5}(?:(?:the|an?) )?")
_CLOSED = re.compile(r"[\"')\]}$]{0,3}(?: ?(?:[.,;:!?(|\n]|$|-\s|[^\w\x00-\x7f])| (?:because|since|as|based|given)\b)")
_ANSWERS_AND_GOES_ON = re.compile(r"yes\b(?! or )|no (?:i|it|he|she|they|we|the|this|that|there|not)\b")
_NUMBERING = r"(?:[-•+]|\(?\w[.)]|\(\w\))"
_ALTERNATIVE = re.compile(r"[\"')]?,? ?(?:n?or|/|\||vs\.?|versus) ?(?:(?:the|an?) )?[\"'(]?")
_NEXT_IN_LIST = re.compile(rf"[\"')]?[ ,;]{{0,2}}(?:(?:and|&) )?(?:{_NUMBERING} )?(?:(?:the|an?) )?[\"'(]?")
_NEXT_LINE = re.compile(rf"[\"')]?[.,;!]?[ \n]{{1,2}}(?:{_NUMBERING} ?)?(?:(?:the|an?) )?[\"'(]?")


@dataclass(frozen=True, slots=True)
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
        mentions = list(_joined(list(_by_letter(text, lower, options)), mentions, lower))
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


def shared_options(mentions: list[Mention]) -> set[int]:
    return set(mentions[0].indices).intersection(*(mention.indices for mention in mentions)) if mentions else set()


def _by_words(lower: str, options: Options) -> Iterator[Mention]:
    for found in options.pattern.finditer(lower):
        words = options.by_length[(found.lastindex or 1) - 1]
        start, end = found.span()
        closed = bool(_CLOSED.match(lower, end) or _ANSWERS_AND_GOES_ON.match(lower, start))
        everyday = words in _EVERYDAY or (len(words) == 1 and words.isalpha())
        yield Mention(start, end, options.wordings[words], closed, everyday)


def _by_letter(text: str, lower: str, options: Options) -> Iterator[Mention]:
    for found in _LETTER.finditer(text):
        letter, bare = found[found.lastindex or 0], found.lastindex == 4
        index = ord(letter.upper()) - ord("A")
        closed = bool(_CLOSED.match(lower, found.end()))
        if letter.isupper() or (index < options.count and (closed or not bare)):
            indices = (index,) if index < options.count else ()
            yield Mention(*found.span(), indices, closed, everyday=bare, lettered=True)


def _joined(letters: list[Mention], words: list[Mention], lower: str) -> Iterator[Mention]:
    """Both kinds in order, with "(B) No" as one mention. Where letter and words disagree, it names no option."""
    last: Mention | None = None
    for mention in sorted(words + letters, key=lambda mention: (mention.start, -mention.end)):
        if last and mention.start < last.end:  # the letter in "Project A"
            continue
        if last and last.lettered and not mention.lettered and _AFTER_LETTER.fullmatch(lower, last.end, mention.start):
            agreed = [index for index in last.indices if index in mention.indices]
            is_word = last.everyday and not last.closed and lower[last.start] in "ai"
            if (agreed or mention.closed) and not is_word:
                last = replace(last, end=mention.end, indices=agreed, closed=True, everyday=False)
                continue
        if last:
            yield last
        last = mention
    if last:
        yield last


def _continues(run: list[Mention], mention: Mention, lower: str, options: Options) -> bool:
    gap = lower[run[-1].end : mention.start]
    if len(run) == options.count > 1 and "\n" in gap and gap != lower[run[-2].end : run[-1].start]:
        return False  # the whole list, and then an answer set apart from it
    if _ALTERNATIVE.fullmatch(gap):
        return True
    if not mention.closed and mention.everyday:  # "Yes, no doubt", but also "Yes No Unknown"
        return gap == " "
    stands_alone = mention.closed and not lower.startswith((":", " - "), mention.end)  # and heads no comment
    return bool(_NEXT_IN_LIST.fullmatch(gap) or (stands_alone and _NEXT_LINE.fullmatch(gap)))


def _unless_list(run: list[Mention]) -> list[Mention]:
    return run if len(run) == 1 or shared_options(run) else []
