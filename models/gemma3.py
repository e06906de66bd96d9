"""Gemma 3: a chat model that must not run in float16."""

from typing import Any

from .chat import Chat
from .loading import refuse_overflow


class Gemma3(Chat):
    def __init__(self, checkpoint: str, *, dtype: str = "bfloat16", **keys: Any) -> None:
        super().__init__(checkpoint, dtype=dtype, **keys)
        refuse_overflow("gemma3", self.dtype)  # now, not after the download and the wait for a GPU
