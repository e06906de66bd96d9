"""The message of a chat completion, in the shapes that servers give it."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Message(NamedTuple):
    text: str
    reasoning: str
    refusal: str

    @classmethod
    def parse(cls, message: Mapping[str, Any]) -> "Message":
        """Raises TypeError, or its like, for what is no message."""
        content = message.get("content") or []
        chunks = content if isinstance(content, list) else [content]

        def of_type(*kinds: str) -> str:
            return _text([c for c in chunks if ("text" if isinstance(c, str) else c.get("type", "text")) in kinds])

        reasoning = message.get("reasoning_content") or message.get("reasoning")  # some servers send both, alike
        return cls(
            text=of_type("text", "output_text"),
            reasoning=_text(reasoning) or of_type("thinking", "reasoning", "reasoning_text"),
            refusal=_text(message.get("refusal")) or of_type("refusal"),
        )


def _text(part: Any) -> str:
    """A string, a chunk or a list of either, as one string."""
    if part is None or isinstance(part, str):
        return part or ""
    if isinstance(part, list):
        return "".join(map(_text, part))
    return _text(next(filter(None, map(part.get, ("text", "thinking", "content", "summary", "refusal"))), None))
