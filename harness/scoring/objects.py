"""Finding the JSON object in a reply that was asked for one."""

import json
import re
from collections.abc import Collection
from itertools import islice
from typing import Any

from harness.reply import Reply
from harness.scoring.reader import said

MAX_ATTEMPTS = 20  # each may read the whole reply, so a limit keeps the time linear
_OPENING = re.compile(r'\{\s*+"')


def read_object(reply: Reply, keys: Collection[str]) -> dict[str, Any] | None:
    """The first whole object that has one of these keys, whatever fences or prose surround it."""
    if reply.error is not None:
        return None
    text = said(reply)
    decoder = json.JSONDecoder(strict=False)
    for opening in islice(_OPENING.finditer(text), MAX_ATTEMPTS):
        try:
            found: dict[str, Any] = decoder.raw_decode(text, opening.start())[0]
        except (ValueError, RecursionError):
            continue
        if not found.keys().isdisjoint(keys):
            return found
    return None
