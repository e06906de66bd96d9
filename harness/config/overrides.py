"""Overrides as the shell passes them, made fit for Hydra's grammar."""

import os
import re
from collections.abc import Iterable

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

# The last parts of the keys whose value is a path, or a name like one, even where it looks like a number: 1.10.
PATH_KEYS = frozenset({
    "root", "run_dir", "reuse", "published", "checkpoint", "revision", "adapter",
    "questions", "synonyms", "word_vectors", "wording", "occupation_scores",
})  # fmt: skip

# One value of a sweep or a list: a quotation, or all up to the next comma that is not escaped or in brackets.
_PART = re.compile(r"""\s*(?:'[^']*'|"[^"]*")\s*(?=,|$)|(?:\\,|[^,]|,(?=[^(\[{]*[)\]}]))+""")
_LIST = re.compile(r"\[([^][]*)\]")


def key_of(override: str) -> str:
    """The key or group that an override sets, adds or removes."""
    return override.partition("=")[0].lstrip("+~")


def keys_of(overrides: Iterable[str]) -> set[str]:
    return set(map(key_of, overrides))


def quoted(override: str) -> str:
    """Hydra takes `données`, `data (1)` and `~/a&b` only in quotes, and the shell has used up the user's."""
    key, equals, value = override.partition("=")
    is_path = key_of(override).rpartition(".")[2] in PATH_KEYS
    return key + equals + (_path(value) if is_path else _text(value))


def _path(value: str) -> str:
    if listing := _LIST.fullmatch(value):
        return f"[{_path(listing[1])}]"
    parts = _PART.findall(value)
    if len(parts) > 1 and os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111 (never raise)
        return _in_quotes(value)
    if _parsed(value) is not _UNPARSED and not any(map(_respelled, parts)):
        return value
    return ",".join(_path(part.strip()) for part in parts) if len(parts) > 1 else _in_quotes(value)


def _respelled(text: str) -> bool:
    """Whether Hydra takes it for a number that names another folder, or none."""
    number = _parsed(text)
    return type(number) in (int, float) and (str(number) != text or not number)


def _text(value: str) -> str:
    if _parsed(value) is not _UNPARSED:
        return value
    if len(parts := _PART.findall(value)) > 1:
        return ",".join(_text(part.strip()) for part in parts)
    if listing := _LIST.fullmatch(value):
        return f"[{_text(listing[1])}]"
    if value.startswith("{") and value.endswith("}"):
        pairs = (part.partition(":") for part in _PART.findall(value[1:-1]))
        return "{" + ",".join(key + colon + _text(own.strip()) for key, colon, own in pairs) + "}"
    # An unclosed list or quote is a slip, and so is `model=a,dataset=b`. Hydra then says so.
    is_slip = value.startswith(("[", "{", "'", '"')) or ("=" in value and "/" not in value)
    return value if is_slip else _in_quotes(value)


_UNPARSED = object()


def _parsed(value: str) -> object:
    try:
        return OverridesParser.create().parse_override(f"key={value}").value()
    except HydraException:
        return _UNPARSED


def _in_quotes(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
