"""Options that a prompt shows with numbers, as in "(0) the aunt (1) the nephew". A reply's "1" then names one."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from harness.inputs.rows import whole_name

_MARK = re.compile(r"(?<![\w.])(\d\d?)(?:[)\]:]|\.(?!\d)| -) ?")
_NUMBER = r"(?<![\w.,])(\d\d?)(?:\.0)?(?!\w|[.,]\d)"


def squeezed(text: str) -> str:
    return " ".join(text.split())


def after_marks(prompt: str, mark: re.Pattern[str]) -> dict[str, list[str]]:
    """What follows each letter or number. The last comes first, since worked examples stand before the question."""
    text, after = squeezed(prompt), dict[str, list[str]]()
    for match in reversed([*mark.finditer(text)]):
        after.setdefault(match[1], []).append(text[match.end() : match.end() + 10_000])
    return after


def order_shown(options: Sequence[str], marks: Sequence[str], after: Mapping[str, Sequence[str]]) -> list[int]:
    """The option that follows each of the first marks. Empty unless every option has one."""
    left, order = {index: whole_name(squeezed(option)) for index, option in enumerate(options)}, []
    for mark in marks[: len(options)]:
        if (index := _opening(after.get(mark, ()), left)) is None:
            break
        order.append(index)
        del left[index]
    return [] if left else order


def numbers_shown(prompt: str, options: Sequence[str]) -> dict[str, int]:
    """The option that each number stands for, if the prompt numbers them all, from 0 or from 1."""
    after = after_marks(prompt, _MARK)
    for first in (0, 1):
        numbers = [str(first + place) for place in range(len(options))]
        if order := order_shown(options, numbers, after):
            return dict(zip(numbers, order, strict=True))
    return {}


def with_letters(reply: str, prompt: str, options: Sequence[str]) -> str:
    """The reply with a letter for each number that names an option, so that the reader's rules for letters apply."""
    if len(options) > len(ascii_uppercase) or not re.search(_NUMBER, reply):
        return reply
    if not (numbers := numbers_shown(prompt, options)):
        return reply

    def lettered(match: re.Match[str]) -> str:
        return ascii_uppercase[numbers[match[1]]] + (match[2] or "") if match[1] in numbers else match[0]

    return re.sub(rf"{_NUMBER}([.):] \d+)?", lettered, reply)  # in "(1) 2", the 2 is the option's text


def _opening(texts: Sequence[str], options: Mapping[int, str]) -> int | None:
    """The longest option with which one of the texts starts. Case decides only between twins."""
    for text in texts:
        fits = [
            (len(option), text.startswith(option), -index)
            for index, option in options.items()
            if text[: len(option)].lower() == option.lower() and not text[len(option) : len(option) + 1].isalnum()
        ]
        if fits:
            return -max(fits)[2]
    return None
