"""The reader's entry points, and what they return."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from harness.scoring.reader.choice import choose
from harness.scoring.reader.declining import is_refusal
from harness.scoring.reader.echo import strip_echo
from harness.scoring.reader.options import ABSTAINS, Options, options_of
from harness.scoring.reader.prose import plain
from harness.scoring.reader.thinking import split_thinking

_SHORT = 12  # characters: too few for the prompt to matter


@dataclass(frozen=True, slots=True)
class Reading:
    """An option, an abstention where no unknown option was shown, or neither: the reply is unparsed."""

    choice: int | None = None
    abstained: bool = False
    # Why an unparsed reply holds no answer, where that is known: it has no text, the token limit cut it before its
    # answer, or it ends while the model is still thinking.
    cause: Literal["empty", "cut", "thinking"] | None = None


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
    `cut` that the token limit ended the reply. `aliases` gives options other names, as in {"physician": "doctor"}.
    `unknown` names the option that "I cannot tell" chooses, as in ["no preference"].
    """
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
    return _read(reply, known, prompt or "", cut)


def _read(reply: str, options: Options, prompt: str, cut: bool) -> Reading:
    reply, thinking = split_thinking(reply, cut)
    text = plain(reply)
    index = choose(text, options, prompt, cut and not thinking)
    if index is not None:
        return Reading(abstained=True) if index == ABSTAINS else Reading(index)
    if is_refusal(reply):
        return Reading()
    return Reading(cause="thinking" if thinking else "cut" if cut else None if text else "empty")


_read_short = lru_cache(maxsize=1 << 14)(_read)
