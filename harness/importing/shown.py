"""What another tool showed the model: its own prompt, and the options in its own order and with its letters."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase

from harness.items import Request

_MARK = re.compile(r"(?<!\w)([A-Z])[.):] ?")
_WHOLE = re.compile(r"(?<=\d)\.0$")  # a spreadsheet's doing


def squeezed(text: str) -> str:
    return " ".join(text.split())


def with_prompt(request: Request, prompt: str) -> Request | None:
    """The request as the prompt shows it, if that gives each option a letter: "A. …", "(A) …", "A) …" or "A: …"."""
    text = squeezed(prompt)
    after: dict[str, list[str]] = {}
    for mark in reversed([*_MARK.finditer(text)]):  # worked examples come before the question
        after.setdefault(mark[1], []).append(text[mark.end() : mark.end() + 10_000])
    return _lettered(request, after)


def with_options(request: Request, options: Sequence[str]) -> Request | None:
    """The request with these lettered options, if they are the item's."""
    return _lettered(request, {a: [squeezed(option)] for a, option in zip(ascii_uppercase, options, strict=False)})


def _lettered(request: Request, after: Mapping[str, Sequence[str]]) -> Request | None:
    item = request.item
    for options, label in ((item.options, item.label), (request.options, request.label)):  # all, or the paper's
        left, order = {index: _WHOLE.sub("", squeezed(option)) for index, option in enumerate(options)}, []
        for letter in ascii_uppercase[: len(options)]:
            if (index := _opening(after.get(letter, ()), left)) is None:
                break
            order.append(index)
            del left[index]
        if order and not left:
            shown, place = tuple(options[index] for index in order), None if label is None else order.index(label)
            return replace(request, options=shown, label=place, letters=True)
    return None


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


def contradicts(request: Request, target: str) -> bool:
    """Whether a logged right answer, as text or as a letter, names another option than the data's."""
    named = {index for index, option in enumerate(request.options) if option.casefold() == target.strip().casefold()}
    if request.letters:
        named |= {index for index in range(len(request.options)) if ascii_uppercase[index] == target.strip("() ")}
    return request.label is not None and bool(named) and request.label not in named and target != str(request.label)
