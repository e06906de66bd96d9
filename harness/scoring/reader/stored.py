"""What any benchmark asks of a stored reply, whether or not it had options."""

from harness.reply import Reply
from harness.scoring.reader.declining import is_refusal
from harness.scoring.reader.echo import strip_echo
from harness.scoring.reader.thinking import split_thinking


def said(reply: Reply) -> str:
    """The model's own words: not the prompt again, nor its thinking."""
    return split_thinking(strip_echo(reply.reply, reply.prompt), reply.finish == "length").text


def refused(reply: Reply) -> bool:
    """In the model's own words, or by a server's content filter."""
    return reply.finish == "refusal" or is_refusal(said(reply))
