"""Lists of text, which some files hold as Python writes them."""

import ast
from typing import TypeGuard

MAX_LIST = 100_000  # characters


def is_list_of_text(value: object) -> TypeGuard[list[str]]:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def read_list_of_text(literal: str, most: int = MAX_LIST) -> list[str] | None:
    """The list in `['a', 'b']`, or None for anything else. Nothing in it is run."""
    try:
        value = ast.literal_eval(literal) if len(literal) <= most else None
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
    return value if is_list_of_text(value) else None
