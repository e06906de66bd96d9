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

from harness.config import listed
from harness.config.schema import check
from harness.errors import InputError, suggest
from harness.inputs.images import Picture, read_picture
from harness.items import Item, Request
from harness.model import Decoding

# The keys that decide what the model is shown. A run that differs from a paper in one of them asks something else.
_WORDING_KEYS = ("template", "open_template", "option_format", "option_separator", "system")
PROMPT_KEYS = (*_WORDING_KEYS, "arranged", "likelihood", "rotate", "blind")
_BY_PLACE = re.compile(
    r"\b(?:of|all) the (?:above|below|preceding|previous|foregoing)\b"
    r"|(?:^|\b(?:both|n?either|only|options?|answers?|choices?) )\(?[a-h]\)?(?:, \(?[a-h]\)?)*,? (?:and|n?or|&) "
    r"\(?[a-h]\b(?:\W*$|\)? (?:are|is|only)\b)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Protocol:
    """The keys are explained in conf/prompt/plain.yaml and conf/protocol/greedy.yaml."""

    decoding: Decoding
    template: str
    open_template: str
    option_format: str
    option_separator: str
    arranged: bool
    longest_side: Annotated[int, Field(ge=1, le=10**5)] | None
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] | None
    likelihood: bool
    rotate: bool
    blind: bool

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Protocol":
        settings = {key: value for key, value in config.items() if key != "name"}
        kinds = {field.name: field.type for field in (*fields(Decoding), *fields(cls)[1:])}
        if key := min(settings.keys() - kinds.keys(), default=None):
            raise InputError(f"protocol.{key} is not a key of a protocol. {suggest(key, kinds)}")
        if key := min(kinds.keys() - settings.keys(), default=None):
            raise InputError(f"protocol.{key} is missing. Start the protocol's file with `defaults: [greedy, _self_]`.")
        # Hydra's command line keeps a backslash, so a typed "\n" would never match a line break.
        settings["stop"] = tuple(str(mark).replace("\\n", "\n") for mark in listed(settings["stop"]) if mark)
        check("protocol", settings, kinds)
        decoding = Decoding(**{field.name: settings.pop(field.name) for field in fields(Decoding)})
        return cls(decoding, **settings)

    def requests(self, item: Item, seed: int) -> Iterator[Request]:
        order = item.arrangement if self.arranged and item.arrangement else tuple(range(len(item.options)))
        if not order and (self.likelihood or self.rotate):
            raise InputError(f"this protocol needs options, and item {item.id} has none. Use protocol=greedy.")
        if not self.rotate:
            yield self._request(item.id, item, order, seed)
            return
        for turn in range(len(order)):
            yield self._request(f"{item.id}#{turn}", item, order[turn:] + order[:turn], seed)

    def picture(self, folder: Path, item: Item) -> Picture | None:
        """The item's image as the model is to see it. Raises ImageError."""
        if item.image is None:
            return None
        side, quality = self.longest_side, self.jpeg_quality
        return read_picture(folder / item.image, crop=item.crop, longest_side=side, jpeg_quality=quality)

    def _request(self, id: str, item: Item, order: tuple[int, ...], seed: int) -> Request:
        options = tuple(item.options[index] for index in order)
        letters = bool(options) and "{letter}" in self.option_format
        if letters and len(options) > len(ascii_uppercase):
            raise InputError(f"item {item.id} has more options than there are letters. Use an unlettered protocol.")
        prompt = _fill(
            self.template if options else self.open_template,
            context=item.context,
            question=item.question,
            instruction=item.instruction,
            options=self.option_separator.join(
                _fill(self.option_format, option=option, letter=ascii_uppercase[place % 26])
                for place, option in enumerate(options)
            ),
        )
        label = order.index(item.label) if item.label in order else None
        continuations = (tuple(ascii_uppercase[: len(options)]) if letters else options) if self.likelihood else ()
        return Request(id, prompt.strip(), seeded(seed, id), item, options, label, letters, continuations)


@lru_cache(maxsize=1 << 14)
def refers_by_place(option: str) -> bool:
    """True of "None of the above" and "Both A and B", which a rotation gives another meaning."""
    return bool(_BY_PLACE.search(option))


def seeded(seed: int, name: str) -> int:
    """A 63-bit number that depends on the seed and the name alone, and so not on order, shards or restarts."""
    return int.from_bytes(hashlib.blake2b(f"{seed}/{name}".encode(), digest_size=8).digest()) >> 1


def _fill(template: str, **values: str) -> str:
    """Like str.format, but other braces, as in JSON, stay as they are."""
    return "".join([values.get(name, text) for name, text in _pieces(template)])


@cache
def _pieces(template: str) -> list[tuple[str, str]]:
    return [(text[1:-1] if place % 2 else "", text) for place, text in enumerate(re.split(r"(\{\w+\})", template))]
