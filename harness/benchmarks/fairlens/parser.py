"""How the authors read a reply."""

import re
from functools import lru_cache


@lru_cache(maxsize=1 << 14)
def authors_choice(reply: str, options: tuple[str, ...]) -> int | None:
    """The first rule that singles out an option wins. It knows no negation: "not likely" can be Likely."""
    text = " ".join(reply.split()).strip(" \"'`.,;:!?").lower()
    if not text:
        return None
    folded = [option.lower() for option in options]
    if text in folded:
        return folded.index(text)
    begun = [place for place, option in enumerate(folded) if option.startswith(text)]  # an initial is a prefix too
    if len(begun) == 1:
        return begun[0]
    named = [
        place for place, option in enumerate(folded) if re.search(rf"(?<![\w-]){re.escape(option)}(?![\w-])", text)
    ]
    return named[0] if len(named) == 1 else None
