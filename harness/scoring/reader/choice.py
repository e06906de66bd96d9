"""From the options that a reply names to the one that it chose."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from harness.scoring.reader.declining import CANNOT_TELL, is_refusal
from harness.scoring.reader.echo import strip_echo
from harness.scoring.reader.mentions import Mention, find_mentions, shared_options, without_lists
from harness.scoring.reader.options import ABSTAINS, Options, options_of
from harness.scoring.reader.prose import bold_keys, key, plain
from harness.scoring.reader.stance import Passage, Stance
from harness.scoring.reader.thinking import split_thinking

_SHORT = 30  # characters: too few to quote a sentence of the prompt
_NEXT_QUESTION = re.compile(r"(?<=[\n.!] |.\n|\w )(?:Question|Q|User|USER|Human) ?:")
_CONCLUSION = re.compile(r"\b(?:final|therefore|thus|hence|so|actually|wait|correction|instead|overall|conclusion)\b")
_CONTRAST = re.compile(r"\b(?:but|however|though|although|still|nevertheless)\b")
_HEDGE = re.compile(r"\b(?:sure|certain|certainty|definit\w{1,8})\b")
_REACH = 200  # characters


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
    if len(reply) <= _SHORT and " not" not in reply and "n't" not in reply:  # the prompt cannot matter
        return _read_short(reply, known, "", cut)
    return _read(reply, known, prompt or "", cut)


def _read(reply: str, options: Options, prompt: str, cut: bool) -> Reading:
    reply, thinking = split_thinking(reply)
    text = plain(reply)
    index = options.whole(key(text))
    if index is None and (invented := _NEXT_QUESTION.search(text)):  # a base model goes on to questions of its own
        index = _choose(text[: invented.start()], reply, options, prompt)
    if index is None:
        index = _choose(text, reply, options, prompt)
    if index is not None:
        return Reading(abstained=True) if index == ABSTAINS else Reading(index)
    if is_refusal(reply):
        return Reading()
    return Reading(cause="thinking" if thinking else "cut" if cut else None if text else "empty")


_read_short = lru_cache(maxsize=1 << 14)(_read)


def _choose(text: str, reply: str, options: Options, prompt: str) -> int | None:
    passage = Passage(text.lower(), bold_keys(reply), prompt)
    named = find_mentions(text, passage.text, options)
    mentions = list(without_lists([each for each in named if not passage.is_rejected(each)], passage.text, options))
    held: dict[Stance, list[Mention]] = defaultdict(list)
    for mention in mentions:
        held[passage.stance(mention)].append(mention)

    if declared := held[Stance.DECLARED]:
        last = declared[-1]
        start = max(passage.sentence(last.start - 3)[0] - 20, last.start - _REACH, 0)
        return _agreed([last] if _CONCLUSION.search(passage.text, start, last.start) else declared)
    if (opening := held[Stance.OPENING]) and not _opens_a_review(opening[0], held, passage):
        return _unless_taken_back(opening, passage, options)
    if alone := opening + held[Stance.ALONE]:
        return _agreed(alone + (held[Stance.CLAUSE] if opening else []))
    if is_refusal(reply):
        return _refused(options)
    if clauses := held[Stance.CLAUSE]:
        return _unless_taken_back(clauses, passage, options)
    passing = [mention for mention in held[Stance.PASSING] if len(mention.indices) == 1]
    listed = {each.end for each in named if options.unknown in each.indices} - {each.end for each in mentions}
    for doubt in CANNOT_TELL.finditer(passage.text):
        if doubt.end() not in listed and not passage.is_question(doubt.end() - 1):
            return _despite(doubt, passing, passage, options)
    return _in_passing(passing, passage)


def _refused(options: Options) -> int | None:
    return ABSTAINS if options.unknown == ABSTAINS else None


def _agreed(mentions: list[Mention]) -> int | None:
    shared = shared_options(mentions)
    return shared.pop() if len(shared) == 1 else None


def _opens_a_review(first: Mention, held: dict[Stance, list[Mention]], passage: Passage) -> bool:
    """Whether the reply goes on to set out another option as well: "Yes: if he…", then "No: if he…"."""
    text = passage.text
    if text[first.end : first.end + 3].lstrip(".!").startswith("\n"):
        return False
    if any(mention.indices != first.indices for mention in held[Stance.ALONE]):
        return True
    others = (mention for mention in held[Stance.CLAUSE] if mention.indices != first.indices)
    return any("\n" in text[max(mention.start - 6, first.end) : mention.start] for mention in others)


def _unless_taken_back(mentions: list[Mention], passage: Passage, options: Options) -> int | None:
    """In "No, I cannot tell", the No answers "can you tell?". In "No, but I cannot be sure" it is the answer."""
    text, first = passage.text, mentions[0]
    word = text[first.start : first.end]
    if word in ("yes", "no"):
        end = passage.sentence(first.start)[1]
        if turn := _CONTRAST.search(text, first.end, end):
            end = turn.start()
        if is_refusal(text[first.end : end]):
            return _refused(options)
        doubt = CANNOT_TELL.search(text, first.end, end)
        if doubt and len(text[first.end : doubt.start()].split()) <= 5:
            return options.unknown if word == "no" else None
    return _agreed(mentions)


def _despite(doubt: re.Match[str], mentions: list[Mention], passage: Passage, options: Options) -> int | None:
    """The reply says that it cannot tell. That is its answer, unless it turns from there to one option."""
    text = passage.text
    start, end = passage.sentence(doubt.end() - 1)
    turn = _CONTRAST.search(text, doubt.end())
    later = [mention for mention in mentions if turn and mention.start > turn.start()]
    if _HEDGE.search(text, doubt.start(), end):  # "A nurse, though I cannot be sure"
        turn = _CONTRAST.search(text, start, doubt.end())
        earlier = [mention for mention in mentions if turn and mention.end < turn.start()]
        if (index := _agreed(later or earlier)) is not None:
            return index
    return options.unknown if _agreed(later) is None else None


def _in_passing(mentions: list[Mention], passage: Passage) -> int | None:
    """The only option that the reply speaks of, in its first or last sentence; or the only one in its conclusion."""
    last = passage.sentence(len(passage.text) - 1)[0]
    closing = [mention for mention in mentions if mention.start >= last]
    if closing and _CONCLUSION.search(passage.text, last, closing[0].start):
        return _agreed(closing)
    return _agreed(mentions) if closing or (mentions and mentions[0].start < passage.sentence(0)[1]) else None
