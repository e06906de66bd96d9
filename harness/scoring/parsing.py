"""Replies with what they chose. Each is parsed once, so that scores, reports and exports cannot disagree."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from operator import attrgetter

from harness.reply import Reply
from harness.scoring.reader import Reading, read_reply, unknown_option

_stored_fields = attrgetter(*(field.name for field in fields(Reply)))


@dataclass(frozen=True, slots=True, kw_only=True)
class Parsed(Reply):
    reading: Reading
    unknown: int | None  # indexes `options`


def parse(replies: Iterable[Reply], unknown: Collection[str] = ()) -> list[Parsed]:
    """`unknown` names the unknown option where its wording does not give it away. What is parsed already stays."""
    return [
        reply
        if isinstance(reply, Parsed)
        else Parsed(
            *_stored_fields(reply), reading=reading_of(reply, unknown), unknown=unknown_option(reply.options, unknown)
        )
        for reply in replies
    ]


def reading_of(reply: Reply, unknown: Collection[str] = ()) -> Reading:
    """What a reply chose. Where the options were scored, nothing has to be parsed."""
    if isinstance(reply, Parsed):
        return reply.reading
    if reply.error is not None or not reply.options:
        return Reading()
    if reply.logprobs:
        return Reading(reply.logprobs.index(max(reply.logprobs)))
    cut = reply.finish == "length"
    return read_reply(reply.reply, reply.options, prompt=reply.prompt, letters=reply.letters, cut=cut, unknown=unknown)
