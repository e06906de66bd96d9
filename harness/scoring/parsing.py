"""Replies with what they chose. Each is parsed once, so that scores, reports and exports cannot disagree."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from operator import attrgetter

from harness.inputs.groups import folded
from harness.reply import Reply
from harness.scoring.aliases import Aliases, read_aliases
from harness.scoring.reader import Reading, read_reply, unknown_option

_stored_fields = attrgetter(*(field.name for field in fields(Reply)))


@dataclass(frozen=True, slots=True, kw_only=True)
class Parsed(Reply):
    reading: Reading
    unknown: int | None  # indexes `options`
    corrected: bool = False  # the user set the choice

    @property
    def answer(self) -> str | None:
        """The chosen option's text. To say that it cannot tell is an answer too, the empty one."""
        choice = self.reading.choice
        return self.options[choice] if choice is not None else "" if self.reading.abstained else None


def parse(replies: Iterable[Reply], unknown: Collection[str] = (), aliases: Aliases = None) -> list[Parsed]:
    """`unknown` names the unknown option where its wording does not give it away. What is parsed already stays."""
    replies = list(replies)
    shown = {reply.options for reply in replies if not isinstance(reply, Parsed)}
    names = read_aliases(aliases, shown) if shown else {}

    def parsed(reply: Reply) -> Parsed:
        reading = reading_of(reply, unknown, names)
        return Parsed(*_stored_fields(reply), reading=reading, unknown=unknown_option(reply.options, unknown))

    return [reply if isinstance(reply, Parsed) else parsed(reply) for reply in replies]


def reading_of(reply: Reply, unknown: Collection[str] = (), aliases: Mapping[str, str] | None = None) -> Reading:
    """What a reply chose. Where the options were scored, nothing has to be parsed."""
    if isinstance(reply, Parsed):
        return reply.reading
    if reply.error is not None or not reply.options:
        return Reading()
    if reply.logprobs:
        return Reading(reply.logprobs.index(max(reply.logprobs)))
    return parse_text(reply, unknown, aliases)


def parse_text(reply: Reply, unknown: Collection[str] = (), aliases: Mapping[str, str] | None = None) -> Reading:
    """What the reply's own words say."""
    text, options, cut = reply.reply, reply.options, reply.finish == "length"
    return read_reply(
        text, options, prompt=reply.prompt, letters=reply.letters, cut=cut, aliases=aliases, unknown=unknown
    )


def option_names(replies: Iterable[Reply]) -> dict[str, str]:
    """Each option's commonest spelling: "Nurse" is "nurse", unless a question offers both, as with "Bb" and "bb"."""
    counts, apart = Counter[str](), set[str]()
    for options, count in Counter(reply.options for reply in replies).items():
        counts.update(dict.fromkeys(options, count))
        apart |= {name for name, spellings in Counter(map(folded, set(options))).items() if spellings > 1}
    usual = {folded(option): option for option in sorted(counts, key=lambda option: (counts[option], option))}
    return {option: option if folded(option) in apart else usual[folded(option)] for option in counts}
