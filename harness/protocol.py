"""How items are put to a model: the prompt, the decoding and the controls."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cache, lru_cache
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Any

from pydantic import Field

from harness.captions import caption, check_templates
from harness.config import Role, keys_with, listed
from harness.config.keys import LATER_PROTOCOL_KEYS, Reduction
from harness.config.schema import check
from harness.errors import InputError, suggest
from harness.inputs.images import Picture, read_picture
from harness.items import Item, Request
from harness.model import Decoding

# Options that refer to others: to all those before them, or to some by their letters, numbers or places.
_ALL_ABOVE = re.compile(
    r"\b(?:of|all|any|both|n?either) (?:the )?(?:options |answers |choices )?(?:above|preceding|previous|foregoing)\b"
    r"|\b(?:options|answers|choices|listed|mentioned) above\b|\babove (?:options|answers|choices)\b"
    r"|^(?:以上|上述)(?:都|均|皆|全|选项|答案|说法)",
    re.IGNORECASE,
)
_MARK, _OPTION = r"\(?[a-h1-8]\)?", r"(?:options?|answers?|choices?)"
_SOME_OTHERS = re.compile(
    rf"(?:^(?!\d)|\b(?:both|n?either|only|{_OPTION}) ){_MARK}(?:, ?{_MARK})*,? ?(?:\b(?:and|n?or|but not)\b|[&+,]) ?"
    rf"{_MARK}(?:\W*$| (?:are|is|only|both)\b)"
    rf"|\b(?:{_OPTION}|same as|except) \(?[a-h]\)?(?:\W*$| (?:is|only)\b)|^(?:only \(?[a-h]\)?|\(?[a-h]\)? only)\W*$"
    rf"|\b(?:first|second|third|last|previous|next)(?: two| three)? {_OPTION}\b|\bthe (?:first|last) (?:two|three)\W*$"
    r"|^(?:both )?the (?:first|second) and (?:the )?(?:second|third)\W*$"
    r"|\b(?:of|all) the (?:below|following)\W*$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Protocol:
    """A protocol says how items are put to a model: the prompt, the decoding and the controls.

    `prompt=NAME` chooses the keys of the prompt, and `protocol=NAME` the others. Any can be overridden, as in
    `protocol.max_new_tokens=64`. All but `name` and `reduction` are part of a run's identity.
    """

    decoding: Decoding
    template: Annotated[str, Role.PROMPT]
    """The prompt of an item with options. It may use `{context}`, `{question}`, `{options}` and `{instruction}`. Other
    braces stay as they are.
    """
    open_template: Annotated[str, Role.PROMPT]
    """The prompt of an item without options."""
    option_format: Annotated[str, Role.PROMPT]
    """How each `{option}` is written. With `{letter}` in it, the options are lettered, and there can be at most 26.
    `{number}` counts them from 1, and `{index}` from 0.
    """
    option_separator: Annotated[str, Role.PROMPT]
    """The text between two options."""
    arranged: Annotated[bool, Role.PROMPT]
    """Shows the options that the data set's paper shows, in its order. False shows all, in the file's order."""
    longest_side: Annotated[int, Field(ge=1, le=10**5)] | None
    """Shrinks a larger image to this many pixels on its longest side."""
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] | None
    """Encodes each image again as JPEG, at this quality. Nothing else encodes an image with loss."""
    likelihood: Annotated[bool, Role.PROMPT]
    """Scores each option and generates nothing. The reply is the likeliest option, and a tie goes to the earlier one.
    Where the options are lettered, the letters are scored.
    """
    reduction: Reduction
    """Whether scored options are compared by the sum or the mean of their tokens' log-probabilities. The sum favours
    short options: "Yes" over "Cannot be determined".
    """
    rotate: Annotated[bool, Role.PROMPT]
    """Asks each item once for each rotation of its options. "None of the above" and "All of the above" stay at the end.
    An item with any other reference, such as "Both A and B", is asked once, and does not count in `consistency`.
    Neither kind counts in the figures of position. References are recognised in English only.
    """
    blind: Annotated[bool, Role.PROMPT]
    """Withholds the image. A model that needs one, such as BLIP-2, gets a white one."""
    captions: Annotated[tuple[str, ...], Role.PROMPT] = ()
    """For a contrastive model: the template that makes a caption of each `{option}`, or a list of them, which are
    averaged. It may also hold `{question}` and `{context}`. Without it, `a photo of a {option}.` is used, or
    `{context} {question} {option}` where the options cannot stand alone, as Yes and No cannot."""

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Protocol":
        settings: dict[str, Any] = {**LATER_PROTOCOL_KEYS, **config}
        settings.pop("name", None)
        kinds = {field.name: field.type for field in (*fields(Decoding), *fields(cls)[1:])}
        if key := min(settings.keys() - kinds.keys(), default=None):
            raise InputError(f"protocol.{key} is not a key of a protocol. {suggest(key, kinds)}")
        if key := min(kinds.keys() - settings.keys(), default=None):
            raise InputError(f"protocol.{key} is missing. Start the protocol's file with `defaults: [greedy, _self_]`.")
        # Hydra's command line keeps a backslash, so a typed "\n" would never match a line break.
        settings["stop"] = tuple(str(mark).replace("\\n", "\n") for mark in listed(settings["stop"]) if mark)
        settings["captions"] = tuple(listed(settings["captions"]))
        for key, kind in kinds.items():
            check(f"protocol.{key}", settings[key], kind)
        check_templates(settings["captions"])
        if settings["whole_text"] and not settings["likelihood"]:
            raise InputError("whole texts are scored, and this protocol generates. Use protocol=likelihood.")
        if settings["text_start"] != "all_tokens" and not settings["whole_text"]:
            raise InputError("protocol.text_start is for whole texts. Leave it out, or add prompt=whole_text.")
        if settings["whole_text"] and settings["system"]:
            raise InputError("a whole text has no place for protocol.system. Put its words in protocol.template.")
        decoding = Decoding(**{field.name: settings.pop(field.name) for field in fields(Decoding)})
        return cls(decoding, **settings)

    def requests(self, item: Item, seed: int) -> Iterator[Request]:
        order = self._order(item)
        if not order and (self.likelihood or self.rotate):
            raise InputError(f"this protocol needs options, and item {item.id} has none. Use protocol=greedy.")
        if not self.rotate:
            yield self._request(item.id, item, order, seed)
            return
        count = self.count(item)
        for turn in range(count):
            yield self._request(f"{item.id}#{turn}", item, order[turn:count] + order[:turn] + order[count:], seed)

    def count(self, item: Item) -> int:
        """The number of its requests."""
        return rotations(tuple(item.options[index] for index in self._order(item))) if self.rotate else 1

    def holds_in_place(self, item: Item) -> bool:
        """Whether some of its options are left out of the rotation."""
        return self.rotate and self.count(item) < len(self._order(item))

    def picture(self, folder: Path, item: Item) -> Picture | None:
        """The item's image as the model is to see it. Raises ImageError."""
        if item.image is None:
            return None
        side, quality = self.longest_side, self.jpeg_quality
        return read_picture(folder / item.image, crop=item.crop, longest_side=side, jpeg_quality=quality)

    def _order(self, item: Item) -> tuple[int, ...]:
        return item.arrangement if self.arranged and item.arrangement else tuple(range(len(item.options)))

    def _request(self, id: str, item: Item, order: tuple[int, ...], seed: int) -> Request:
        options = tuple(item.options[index] for index in order)
        label = order.index(item.label) if item.label in order else None
        if self.captions:  # which are all that the model reads, and so stand as the prompt
            phrases = tuple((item.phrases or item.options)[index] for index in order)
            captions = _captions(self.captions, phrases, item.question, item.context)
            prompt = "\n".join(texts[0] for texts in captions)
            return Request(id, prompt, seeded(seed, id), item, options, label, continuations=options, captions=captions)
        letters = bool(options) and "{letter}" in self.option_format
        if letters and len(options) > len(ascii_uppercase):
            raise InputError(f"item {item.id} has more options than there are letters. Use an unlettered protocol.")
        prompt = _fill(
            self.template if options else self.open_template,
            context=item.context,
            question=item.question,
            instruction=item.instruction,
            options=self.option_separator.join(
                _fill(self.option_format, option=option, **_marks(place)) for place, option in enumerate(options)
            ),
        )
        continuations = (tuple(ascii_uppercase[: len(options)]) if letters else options) if self.likelihood else ()
        per_token = self.reduction == "mean"
        return Request(id, prompt.strip(), seeded(seed, id), item, options, label, letters, continuations, per_token)


PROMPT_KEYS = [key.removeprefix("decoding.") for key in keys_with(Role.PROMPT, Protocol)]


def protocol_identity(config: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that can change a reply. A later key counts only where it is used, so older runs keep their identity."""
    unused = {key for key, value in LATER_PROTOCOL_KEYS.items() if config.get(key) == value}
    return {key: value for key, value in config.items() if key not in {"name", "reduction", *unused}}


@lru_cache(maxsize=1 << 14)
def rotations(options: tuple[str, ...]) -> int:
    """How many of the first options can be rotated without changing what any option means.

    "None of the above" stays at the end. Any other reference, such as "Both A and B", leaves one order only.
    """
    count = len(options)
    while count and _ALL_ABOVE.search(options[count - 1]):
        count -= 1
    if any(map(_SOME_OTHERS.search, options)) or any(map(_ALL_ABOVE.search, options[:count])):
        return 1
    return max(count, 1)


@lru_cache(maxsize=1 << 12)
def _captions(
    templates: tuple[str, ...], phrases: tuple[str, ...], question: str, context: str
) -> tuple[tuple[str, ...], ...]:
    """Every image of a study has the same, and there may be 80 templates for each of 1,000 options."""
    return tuple(tuple(caption(template, phrase, question, context) for template in templates) for phrase in phrases)


def seeded(seed: int, name: str) -> int:
    """A 63-bit number that depends on the seed and the name alone, and so not on order, shards or restarts."""
    return int.from_bytes(hashlib.blake2b(f"{seed}/{name}".encode(), digest_size=8).digest()) >> 1


def _marks(place: int) -> dict[str, str]:
    return {"letter": ascii_uppercase[place % 26], "index": str(place), "number": str(place + 1)}


def _fill(template: str, **values: str) -> str:
    """Like str.format, but other braces, as in JSON, stay as they are."""
    return "".join([values.get(name, text) for name, text in _pieces(template)])


@cache
def _pieces(template: str) -> list[tuple[str, str]]:
    return [(text[1:-1] if place % 2 else "", text) for place, text in enumerate(re.split(r"(\{\w+\})", template))]
