"""A reasoning model's thinking, which is never its answer. Every family of models marks it in its own way."""

import re
from typing import NamedTuple

_WORD = r"(?:think(?:ing)?|thoughts?(?:[_ ]process)?|reason(?:ing)?|analysis|scratch_?pad|reflection|monologue)"
_NAME = rf"(?:[a-z]{{1,12}}[:_]){{0,3}}{_WORD}"
_OPENS = (
    rf"[<◁]\|?(?!end_){_NAME}\|?[>▷]|\[(?:think(?:ing)?|thoughts?)\]|\[(?:begin|start)[ _]{_WORD}\]"
    rf"|<\|channel\|?>\s?{_WORD}|<unused94>|<\|inner_prefix\|>"
    # What is left where decoding dropped the special tokens, and markers that are plain words.
    r"|\A\s*(?:(?-i:analysis(?=[A-Z])|thought\n)|thinking\.\.\.\n|#+ thinking\n"
    r"|here(?: is|'s| are) my (?:thought process|reasoning steps):)"
)
_CLOSES = (
    rf"[<◁\[]\|?(?:/{_NAME}|end[ _](?:of[ _])?{_WORD})\|?[>▷\]]|<channel\|>|<\|channel\|>final(?:<\|message\|>)?"
    r"|<unused95>|<\|inner_suffix\|>|\[begin final response\]"
)
_CLOSES_IN_WORDS = r"assistantfinal|\.\.\.done thinking\.|#+ final response\n|here(?: is|'s) my response:"
_MARKER = re.compile(rf"(?=[<◁\[]|\A)(?:(?P<opens>{_OPENS})|{_CLOSES})", re.IGNORECASE)
_END = re.compile(f"{_CLOSES}|{_CLOSES_IN_WORDS}", re.IGNORECASE)


class Said(NamedTuple):
    text: str  # all that stands outside the thinking
    thinking: bool  # the reply ends before its thinking does


def split_thinking(reply: str) -> Said:
    """A chat template may open the block in the prompt, so an end with no start drops all that comes before it."""
    kept: list[str] = []
    position = 0
    while marker := _MARKER.search(reply, position):
        if not marker["opens"]:
            kept, position = [], marker.end()
            continue
        kept.append(reply[position : marker.start()])
        if not (end := _END.search(reply, marker.end())):
            return Said("\n".join(kept).strip(), thinking=True)
        position = end.end()
    return Said("\n".join([*kept, reply[position:]]).strip(), thinking=False)
