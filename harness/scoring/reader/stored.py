"""What any benchmark asks of a stored reply, whether or not it had options."""

from harness.reply import Reply
from harness.scoring.reader.declining import is_refusal
from harness.scoring.reader.echo import strip_echo
from harness.scoring.reader.thinking import Said, split_thinking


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
