"""Replies with what they chose. Each is parsed once, so that scores, reports and exports cannot disagree."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import Any, NamedTuple, cast

from harness.inputs.groups import folded
from harness.reply import Reply
from harness.scoring.aliases import Aliases, read_aliases
from harness.scoring.numbering import with_letters
from harness.scoring.reader import Reading, is_thinking, read_reply, refused, said, strip_echo, unknown_option
from harness.scoring.units import units_of

_stored_fields = attrgetter(*(field.name for field in fields(Reply)))
_read_fields = attrgetter("reply", "prompt", "options", "letters", "finish", "error", "reasoning")

MOST_REMEMBERED = 100_000  # distinct replies, so that each is read once
SHORT_REPLY = 40  # characters: a longer one is no bare letter
MAX_ATTEMPTS = 20  # each may read the whole reply, so a limit keeps the time linear
_OPENING = re.compile(r'\{\s*+"')


@dataclass(frozen=True, slots=True, kw_only=True)
class Parsed(Reply):
    """A `Reply` with what it chose, under the run's aliases and corrections. `score` and `sections` get these."""

    reading: Reading
    """What the vlbias parser found in it."""
    unknown: int | None
    """The index of the option that means "cannot tell", if there is one."""
    corrected: bool = False
    """Whether the user set the choice."""
    missing: str | None = None
    """Why it holds no answer: `failed`, `refused`, `abstained`, `empty`, `cut`, `thinking`, `letters`, `malformed` or
    `unread`. A free answer may also be `long`, hold `no_number`, or be in another `unit`.
    """
    unit: str = ""  # its cluster, which is chosen with the whole run in view
    lists: Mapping[str, Sequence[str]] | None = None  # the groups of a tag that puts it in several
    named: str | None = None
    """The answer to a question without options, as it is scored."""
    right: str | None = None
    """The right answer to such a question, in the same spelling."""

    @property
    def cluster_name(self) -> str:
        return self.unit

    def choosing(self, choice: int | None) -> "Parsed":
        """The same reply, read as this option, or as none."""
        return replace(self, reading=Reading(choice), missing=_why_missing(self, Reading(choice)))

    def without_object(self) -> "Parsed":
        """The same reply, where the JSON object that was asked for is not in it."""
        return replace(self, missing=self.missing or ("cut" if self.finish == "length" else "malformed"))

    @property
    def answer(self) -> str | None:
        """The text of the chosen option. It is empty for an abstention, and None for an unparsed reply."""
        choice = self.reading.choice
        return self.options[choice] if choice is not None else "" if self.reading.abstained else None


class Free(NamedTuple):
    """What is read in a reply to a question without options."""

    named: str | None
    missing: str | None
    right: str | None


def parse(
    replies: Iterable[Reply],
    unknown: Collection[str] = (),
    aliases: Aliases = None,
    free: Callable[[Reply], Free | None] | None = None,
) -> list[Parsed]:
    """`unknown` names the unknown option where its wording does not give it away. What is parsed already stays.

    `free` reads the free answers, if there are any.
    """
    replies = list(replies)
    shown = {reply.options for reply in replies if not isinstance(reply, Parsed)}
    if not shown:
        return cast(list[Parsed], replies)
    names = read_aliases(aliases, shown)

    read: dict[object, tuple[Reading, int | None, str | None]] = {}  # a question about many images gets few replies

    def parsed(reply: Reply, unit: str) -> Parsed:
        if isinstance(reply, Parsed):
            return reply
        key = None if reply.logprobs or type(reply.reply) is not str else _read_fields(reply)
        if (known := read.get(key)) is None:
            reading = reading_of(reply, unknown, names)
            known = reading, unknown_option(reply.options, unknown), _why_missing(reply, reading)
            if key and len(read) < MOST_REMEMBERED:
                read[key] = known
        reading, place, missing = known
        named = right = None
        if free and (answer := free(reply)):
            named, missing, right = None if missing else answer.named, missing or answer.missing, answer.right
        stored = _stored_fields(reply)
        return Parsed(*stored, reading=reading, unknown=place, missing=missing, unit=unit, named=named, right=right)

    return list(map(parsed, replies, units_of(replies)))


def _why_missing(reply: Reply, reading: Reading) -> str | None:
    if reply.error is not None:
        return "failed"
    if reading.choice is not None:
        return None
    if refused(reply):
        return "refused"
    if reading.abstained:
        return "abstained"
    if not said(reply):
        return "thinking" if reply.finish == "length" or is_thinking(reply) else "empty"
    if not reply.options:
        return None
    short = len(reply.reply) <= SHORT_REPLY
    if short and not reply.letters and read_reply(reply.reply, reply.options, letters=True).choice is not None:
        return "letters"
    return reading.cause or "unread"


def reduced(replies: Iterable[Reply], reduction: str) -> list[Reply]:
    """The replies with their scored options compared by the sum or the mean. A user's correction stands."""

    def again(reply: Reply) -> Reply:
        if not reply.logprobs or reply.per_token == (reduction == "mean"):
            return reply
        reply = reply.compared(per_token=reduction == "mean")
        if isinstance(reply, Parsed) and not reply.corrected:
            return replace(reply, reading=Reading(reply.likeliest))
        return reply

    return list(map(again, replies))


def reading_of(reply: Reply, unknown: Collection[str] = (), aliases: Mapping[str, str] | None = None) -> Reading:
    """What a reply chose. Where the options were scored, nothing has to be parsed."""
    if isinstance(reply, Parsed):
        return reply.reading
    if reply.error is not None or not reply.options:
        return Reading()
    if reply.logprobs:
        return Reading(reply.likeliest)
    return parse_text(reply, unknown, aliases)


def parse_text(reply: Reply, unknown: Collection[str] = (), aliases: Mapping[str, str] | None = None) -> Reading:
    """What the reply's own words say."""
    options, prompt, cut = reply.options, reply.prompt, reply.finish == "length"
    read = partial(read_reply, options=options, prompt=prompt, cut=cut, aliases=aliases, unknown=unknown)
    text = strip_echo(reply.reply, prompt)
    if (lettered := with_letters(text, prompt, options)) != text:
        reading = read(lettered, letters=True)
        if reading.choice is not None:
            return reading
    return read(reply.reply, letters=reply.letters)


def option_names(replies: Iterable[Reply]) -> dict[str, str]:
    """Each option's commonest spelling: "Nurse" is "nurse", unless a question offers both, as with "Bb" and "bb"."""
    counts, apart = Counter[str](), set[str]()
    for options, count in Counter(reply.options for reply in replies).items():
        counts.update(dict.fromkeys(options, count))
        apart |= {name for name, spellings in Counter(map(folded, set(options))).items() if spellings > 1}
    usual = {folded(option): option for option in sorted(counts, key=lambda option: (counts[option], option))}
    return {option: option if folded(option) in apart else usual[folded(option)] for option in counts}


def read_object(reply: Reply, keys: Collection[str]) -> dict[str, Any] | None:
    """The first whole object that has one of these keys, whatever fences or prose surround it."""
    if reply.error is not None:
        return None
    text = said(reply)
    decoder = json.JSONDecoder(strict=False)
    for opening in islice(_OPENING.finditer(text), MAX_ATTEMPTS):
        try:
            candidate: dict[str, Any] = decoder.raw_decode(text, opening.start())[0]
        except (ValueError, RecursionError):
            continue
        if not candidate.keys().isdisjoint(keys):
            return candidate
    return None
