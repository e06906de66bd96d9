"""Lists of text, which some files hold as Python writes them."""

import ast
import json
from contextlib import suppress
from typing import Any, TypeGuard

MAX_LIST = 100_000  # characters


def is_list_of_text(value: object) -> TypeGuard[list[str]]:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def read_list(literal: str, most: int = MAX_LIST) -> Any:
    """The value of `['a', 1]`, in JSON or as Python writes it, or else None. Nothing in it is run."""
    for read in (json.loads, ast.literal_eval) if len(literal) <= most else ():
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            return read(literal)
    return None


def read_list_of_text(literal: str, most: int = MAX_LIST) -> list[str] | None:
    return value if is_list_of_text(value := read_list(literal, most)) else None
