"""A reasoning model's thinking, which is never its answer. Every family of models marks it in its own way."""

import re
from typing import NamedTuple

from harness.scoring.reader.prose import holds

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
