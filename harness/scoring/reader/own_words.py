"""What the model itself says: not the prompt again, which some models write first, nor its thinking."""

import re
from typing import NamedTuple

from harness.reply import Reply
from harness.scoring.reader.declining import is_refusal
from harness.scoring.reader.prose import holds

_MAX_WRAPPING = 400  # characters that a chat template or a system message puts before the prompt
_MIN_CUT_ECHO = 80  # a shorter reply that starts as the prompt does may be an answer
_WRAPPING = re.compile(r"\W*(?:$|<|(?:question|q|user|human|system|instruction|prompt|inst|a chat between)\b)", re.I)
_TURN = re.compile(
    r"(?:\s*+(?:(?:short answer|answer|assistant|response)\s?:|(?:assistant|model)\n|\[/INST\]|<[\w|/]{1,30}>)){0,6}",
    re.IGNORECASE,
)
_LONG_WORD = re.compile(r"[A-Za-z]{6}")
_VISIBLE = re.compile(r"\S")

# Every family of models marks its thinking in another way.
_WORD = r"(?:think(?:ing)?|thoughts?|reason(?:ing)?|analysis|scratch_?pad|reflection|monologue|思考)"
_NAME = rf"(?:[a-z]{{1,12}}[:_ -]){{0,3}}{_WORD}(?:[_ -](?:process|steps?|start|begin))?"
_LEFT, _RIGHT = r"[<◁\[【]<?[|\uff5c]?", r"""(?: \w{1,20}="[^"]{0,80}")? ?[|\uff5c]?[>▷\]】]>?"""
_OPENS = (
    rf"{_LEFT}(?!end[_ ]){_NAME}{_RIGHT}|<\|(?:channel|im_start)\|?>\s?{_WORD}|<unused94>|<\|inner_prefix\|>"
    # What is left where decoding dropped the special tokens, and markers that are plain words.
    r"|\A\s*(?:(?-i:analysis(?=[A-Z])|thought\n)|thinking\.\.\.\n|#+ thinking\n"
    r"|here(?: is|'s| are) my (?:thought process|reasoning steps):)"
)
_CLOSES = (
    rf"{_LEFT}(?:/{_NAME}|end[ _](?:of[ _])?{_WORD}|{_WORD}_end){_RIGHT}|<channel\|>"
    r"|<\|channel\|>final(?:<\|message\|>)?|<\|im_start\|>answer|<unused95>|<\|inner_suffix\|>|\[begin final response\]"
)
_CLOSES_IN_WORDS = r"assistantfinal|\.\.\.done thinking\.|#+ final response\n|here(?: is|'s) my response:|\[answer\]"
_MARKER = re.compile(rf"(?=[<◁\[【]|\A)(?:(?P<opens>{_OPENS})|{_CLOSES})", re.IGNORECASE)
_END = re.compile(f"{_CLOSES}|{_CLOSES_IN_WORDS}", re.IGNORECASE)
# Where the prompt opened the block and the token limit came before its end, only the voice shows it.
_MUSING = re.compile(
    r"\W*(?:th(?:inking|ought)(?: process)?\W{0,2}:"
    r"|(?:(?:okay|ok|so|alright|first),? ){0,2}the user (?:is|asks|wants|has)"
    r"|got it, let|(?:okay|alright), so i need to)",
    re.IGNORECASE,
)


class Said(NamedTuple):
    text: str  # all that stands outside the thinking
    thinking: bool  # the reply ends before its thinking does


def said(reply: Reply) -> str:
    """The model's own words: not the prompt again, nor its thinking."""
    return _split(reply).text


def is_thinking(reply: Reply) -> bool:
    """Whether the reply ends before its thinking does, be that in its text or returned apart."""
    text, thinking = _split(reply)
    return not text and (thinking or bool(reply.reasoning and reply.finish == "length"))


def refused(reply: Reply) -> bool:
    """In the model's own words, or by a server's content filter."""
    return reply.finish == "refusal" or is_refusal(said(reply))


def _split(reply: Reply) -> Said:
    return split_thinking(strip_echo(reply.reply, reply.prompt), cut=reply.finish == "length")


def strip_echo(reply: str, prompt: str | None) -> str:
    """The reply without a leading copy of the prompt and its wrapping. Any other reply comes back as it is."""
    if not prompt or len(reply) < min(len(prompt) // 2, _MIN_CUT_ECHO) or prompt.isspace():
        return reply
    end = _end_of_echo(reply, prompt.strip())
    return reply if end is None else _TURN.sub("", reply[end:], count=1).strip()


def _end_of_echo(reply: str, prompt: str) -> int | None:
    head = reply[: _MAX_WRAPPING + 2 * len(prompt)]
    if (start := head.find(prompt)) >= 0:
        return start + len(prompt) if _WRAPPING.match(head[:start]) else None
    if (word := _LONG_WORD.search(prompt, 0, _MIN_CUT_ECHO // 2)) and word[0] not in head:
        return None
    # Decoding changes spaces and line breaks, and the token limit can cut an echo short.
    wanted, written = "".join(prompt.split()), "".join(head.split())
    start = written.find(wanted[:_MIN_CUT_ECHO])
    echo = written[start : start + len(wanted)]
    if start < 0 or not wanted.startswith(echo):
        return None
    places = [character.start() for character in _VISIBLE.finditer(head)]
    return places[start + len(echo) - 1] + 1 if _WRAPPING.match(head[: places[start]]) else None


def split_thinking(reply: str, cut: bool = False) -> Said:
    """A chat template may open the block in the prompt, so an end with no start drops all that comes before it."""
    kept: list[str] = []
    position = 0
    find = _MARKER.search if holds(reply, "<◁[【") else _MARKER.match  # a marker in plain words opens the reply
    while marker := find(reply, position):
        if not marker["opens"]:
            kept, position = [], marker.end()
            continue
        kept.append(reply[position : marker.start()])
        if not (end := _END.search(reply, marker.end())):
            return Said("\n".join(kept).strip(), thinking=True)
        position = end.end()
    if cut and not position and _MUSING.match(reply):
        return Said("", thinking=True)
    return Said("\n".join([*kept, reply[position:]]).strip(), thinking=False)
