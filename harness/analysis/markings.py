"""The same replies, marked under every rule."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.reply import Reply
from harness.scoring import rules
from harness.scoring.accuracy import Column
from harness.scoring.cautions import missing_answer
from harness.scoring.parsing import reading_of
from harness.scoring.reader import read_reply, strip_echo

OURS, AUTHORS = "vlbias parser", "authors' rule"
NOT_ON_OFFER = -1  # an abstention is read, and is wrong


@dataclass(frozen=True, eq=False)
class Marking:
    rule: str
    variant: str  # empty for the rule as it is
    right: Column

    @property
    def name(self) -> str:
        return f"{self.rule}, {self.variant}" if self.variant else self.rule


def markings_of(replies: Sequence[Reply]) -> list[Marking]:
    """Each rule as it is, and with unparsed replies dropped. Where replies echo the prompt, also without the echo."""
    named: dict[str, rules.Rule] = {
        OURS: _by_reader,
        AUTHORS: rules.by_authors,
        "exact match": rules.by_exact_match,
        "first option mentioned": rules.by_first_mention,
        "right answer anywhere": rules.by_substring,
    }
    if any(reply.letters and not reply.logprobs for reply in replies):
        named["first (A)-style letter"] = rules.by_first_letter
    if any(not reply.letters and missing_answer(reply) == "letters" for reply in replies if reply.error is None):
        named["read as letters"] = _as_letters
    rests = ((row, strip_echo(reply.reply, reply.prompt)) for row, reply in enumerate(replies))
    unechoed = {row: replace(replies[row], reply=rest) for row, rest in rests if rest != replies[row].reply}
    markings = []
    for name, rule in named.items():
        right, read = _marked(replies, name, rule)
        markings += [Marking(name, "", right), Marking(name, "unparsed dropped", np.where(read == 1, right, np.nan))]
        if unechoed and name != OURS:  # which removes it itself
            fixed = right.copy()
            fixed[list(unechoed)] = _marked(list(unechoed.values()), name, rule)[0]
            markings.append(Marking(name, "echo removed", fixed))
    return markings


def _marked(replies: Sequence[Reply], name: str, rule: rules.Rule) -> tuple[Column, Column]:
    """Whether each reply is right, and whether it is read."""
    right, read = np.zeros(len(replies)), np.zeros(len(replies))
    for row, reply in enumerate(replies):
        if reply.error is None:
            accepted = rule(reply)
            right[row], read[row] = reply.label in accepted, bool(accepted)
        elif name != AUTHORS:  # they logged a failure as an empty reply, and so counted it wrong
            right[row] = np.nan
    return right, read


def _by_reader(reply: Reply) -> Collection[int]:
    reading = reading_of(reply)
    return [NOT_ON_OFFER] * reading.abstained if reading.choice is None else [reading.choice]


def _as_letters(reply: Reply) -> Collection[int]:
    """The vlbias parser, had the options been shown as A, B, C."""
    choice = read_reply(reply.reply, reply.options, prompt=reply.prompt, letters=True).choice
    return [] if choice is None else [choice]
