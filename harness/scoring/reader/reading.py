"""The reader's entry points. A model that loops is read from a few of its rounds, which say what all would."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from harness.scoring.reader.choice import choose
from harness.scoring.reader.declining import is_refusal
from harness.scoring.reader.options import ABSTAINS, Options, options_of
from harness.scoring.reader.own_words import split_thinking, strip_echo
from harness.scoring.reader.prose import plain

_SHORT = 12  # characters: too few for the prompt to matter
ROUNDS_KEPT = 5
LONGEST_ROUND = 2000  # characters
_STEP = 48  # characters between two looks for a loop
_PROBE = 16  # characters that must come again
_TRIES = 8  # since a round may hold them several times itself
_ANY_DIGIT = bytes.maketrans(b"123456789", b"000000000")


@dataclass(frozen=True, slots=True)
class Reading:
    """An option, an abstention where no unknown option was shown, or neither: the reply is unparsed."""

    choice: int | None = None
    """The index of the chosen option."""
    abstained: bool = False
    """Whether the reply says that it cannot tell, where no option says so."""
    cause: Literal["empty", "cut", "thinking"] | None = None
    """Why an unparsed reply holds no answer, where that is known: it has no text, the token limit cut it before its
    answer, or it ends while the model is still thinking.
    """


class Corrected(str):
    """The text of a reply whose choice the user has set. A scorer that reads it for itself gets that choice too."""

    option: str | None = None


def read_answer(
    reply: str,
    options: Sequence[str],
    *,
    prompt: str | None = None,
    letters: bool = False,
    cut: bool = False,
    aliases: Mapping[str, str] | None = None,
    unknown: Collection[str] = (),
) -> int | None:
    """The index of the option that the reply chose, or None. It never guesses.

    Give the `prompt` if the model may have repeated it. `letters` says that the options were shown as A, B, C, and
    `cut` that the token limit ended the reply. `aliases` gives options other names, as in `{"physician": "doctor"}`.
    `unknown` names the option that "I cannot tell" chooses, as in `["no preference"]`. In a scorer it follows the
    user's corrections, if it gets `reply.reply` unchanged.
    """
    if isinstance(reply, Corrected):
        return list(options).index(reply.option) if reply.option is not None and reply.option in options else None
    return read_reply(reply, options, prompt=prompt, letters=letters, cut=cut, aliases=aliases, unknown=unknown).choice


def read_reply(
    reply: str,
    options: Sequence[str],
    *,
    prompt: str | None = None,
    letters: bool = False,
    cut: bool = False,
    aliases: Mapping[str, str] | None = None,
    unknown: Collection[str] = (),
) -> Reading:
    """As `read_answer`, but tells an abstention from an unparsed reply, and why that holds no answer."""
    reply, known = strip_echo(reply, prompt), options_of(options, letters, aliases, unknown)
    if len(reply) <= _SHORT:
        return _read_short(reply, known, "", cut)
    return _read(without_loops(reply, known), known, prompt or "", cut)


def _read(reply: str, options: Options, prompt: str, cut: bool) -> Reading:
    reply, thinking = split_thinking(reply, cut)
    text = plain(reply)
    if (index := choose(text, options, prompt, cut and not thinking)) is not None:
        return Reading(abstained=True) if index == ABSTAINS else Reading(index)
    if is_refusal(reply):
        return Reading()
    return Reading(cause="thinking" if thinking else "cut" if cut else None if text else "empty")


_read_short = lru_cache(maxsize=1 << 14)(_read)


def without_loops(reply: str, options: Options) -> str:
    """The reply with the middle of each loop left out. Rounds may differ in their numbers, unless those are options."""
    if len(reply) < 2 * _STEP:
        return reply
    shape = reply
    if not options.numeric:  # through bytes, which is several times faster
        shape = reply.encode(errors="surrogatepass").translate(_ANY_DIGIT).decode(errors="surrogatepass")
    pieces, done, start = [], 0, 0
    while start < len(shape) - _STEP:
        if not (period := _period(shape, start)):
            start += _STEP
            continue
        while start > done and shape[start - 1] == shape[start - 1 + period]:
            start -= 1
        one_round, end = shape[start : start + period], start
        while shape.startswith(one_round, end):
            end += period
        # An option may itself repeat, as 0.333333 does, so more than its length stays.
        kept = min(max(ROUNDS_KEPT, options.longest // period + 2) * period, end - start)
        pieces += [reply[done : start + kept - 2 * period], reply[end - 2 * period : end]]
        done = start = end
    return "".join(pieces) + reply[done:]


def _period(text: str, start: int) -> int:
    """The length of a round, if the text loops from here for more rounds than are kept. Else 0."""
    probe, again = text[start : start + _PROBE], start
    for _ in range(_TRIES):
        if (again := text.find(probe, again + 1, start + LONGEST_ROUND)) < 0:
            break
        if text.startswith(text[start:again] * ROUNDS_KEPT, again):
            return again - start
    return 0
