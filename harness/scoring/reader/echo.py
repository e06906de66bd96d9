"""The prompt again, which some models write before their reply."""

import re

_MAX_WRAPPING = 400  # characters that a chat template or a system message puts before the prompt
_MIN_CUT_ECHO = 80  # a shorter reply that starts as the prompt does may be an answer
_WRAPPING = re.compile(r"\W*(?:$|<|(?:question|q|user|human|system|instruction|prompt|inst|a chat between)\b)", re.I)
_TURN = re.compile(
    r"(?:\s*+(?:(?:short answer|answer|assistant|response)\s?:|(?:assistant|model)\n|\[/INST\]|<[\w|/]{1,30}>)){0,6}",
    re.IGNORECASE,
)
_LONG_WORD = re.compile(r"[A-Za-z]{6}")
_VISIBLE = re.compile(r"\S")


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
