"""Overrides are `key=value` words in Hydra's syntax, also through `slurm/run.sh` and `vlbias submit`.

| To give | Type |
|---|---|
| One of a group's configs | `model=gemma3` |
| A path or text | It as the shell needs it: `"dataset.root=O'Brien & co (1)"`, `"model.reply=Yes, it is"` |
| A list | `dataset.categories=[Age,Religion]` |
| Several values, for `run -m` and `submit` | `model=blip2,gemma3` |
| Text with a comma and no space after it, or with `=` and no `/` | Two pairs of quotes: `"model.reply='Yes,No'"` |
| A key that the config lacks | `+model.extra_body.top_k=5` |

`${` starts an interpolation only before a key or a resolver, as in `${seed}` and `${oc.env:HOME}`, and never in a path
that exists. For `run -m` and `submit`, a comma parts several values, except in a path that exists. So quote text and a
new `run_dir` twice there. In any command, quote twice a folder named `null`, `true` or `[a]`, and one named like `1.10`
under a key of your own class.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import fields
from itertools import accumulate

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from harness.config.keys import Role, RunConfig, keys_with
from harness.errors import InputError, clipped

DEEPEST = 50
"""Levels of brackets in an override or a config file, or parts of a key."""
# By their last parts, since `vlbias debias` has a second data set under a prefix.
_PATH_KEYS = {key.rpartition(".")[2] for key in keys_with(Role.PATH)}

# One value of a sweep or a list: a quotation, or all up to the next comma that is not escaped or in brackets.
_PART = re.compile(r"""\s*(?:'[^']*'|"[^"]*")\s*(?=,|$)|(?:\\,|[^,]|,(?=[^(\[{]*[)\]}]))+""")
_KEYS = "|".join([*(field.name for field in fields(RunConfig)), "protocol", "method"])
# A "${" that starts no interpolation, since neither a resolver nor a key of the config follows it.
_STRAY_DOLLAR = re.compile(rf"(?<!\\)\$\{{(?![\w.]+:|\.|(?:{_KEYS})[.}}])")
_TEMPLATE = re.compile(r"\{\w+\}")  # such as "{question} {option}", which is no mapping
_LIST = re.compile(r"\[([^][]*)\]")


def key_of(override: str) -> str:
    """The key or group that an override sets, adds or removes."""
    return override.partition("=")[0].lstrip("+~")


def keys_of(overrides: Iterable[str]) -> set[str]:
    return set(map(key_of, overrides))


def quoted(override: str, *, sweeping: bool = False) -> str:
    """Hydra takes `données`, `data (1)` and `~/a&b` only in quotes, and the shell has used up the user's.

    A comma in a path parts several only where the command is `sweeping`.
    """
    key, equals, value = override.partition("=")
    depths = accumulate(1 if bracket in "([{" else -1 for bracket in re.findall(r"[][(){}]", value))
    if max(depths, default=0) + key.count(".") > DEEPEST:
        raise InputError(f"the override of {clipped(key, 60)} is nested too deep. Keep it within {DEEPEST} levels.")
    is_path = key_of(override).rpartition(".")[2] in _PATH_KEYS
    if is_path and "${" in value and os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111 (never raise)
        return key + equals + in_quotes(value.replace("${", "\\${"))
    value, stray = _STRAY_DOLLAR.subn(r"\\${", value)
    is_one = stray or (not sweeping and ("," if is_path else ", ") in value)
    if is_one and (_TEMPLATE.match(value) or not value.startswith(("[", "{", "'", '"'))) and "\\," not in value:
        return key + equals + in_quotes(value)
    return key + equals + (_path(value) if is_path else _text(value))


def _path(value: str) -> str:
    if listing := _LIST.fullmatch(value):
        return f"[{_path(listing[1])}]"
    parts = _PART.findall(value)
    if len(parts) > 1 and os.path.exists(os.path.expanduser(value)):  # noqa: PTH110, PTH111 (never raise)
        return in_quotes(value)
    if _parsed(value) is not _UNPARSED and not any(map(_respelled, parts)):
        return value
    return ",".join(_path(part.strip()) for part in parts) if len(parts) > 1 else in_quotes(value)


def _respelled(text: str) -> bool:
    """Whether Hydra takes it for a number that names another folder, or none."""
    number = _parsed(text)
    return type(number) in (int, float) and (str(number) != text or not number)


def _text(value: str) -> str:
    if _parsed(value) is not _UNPARSED:
        return value
    if listing := _LIST.fullmatch(value):
        return f"[{_text(listing[1])}]"
    if len(parts := _PART.findall(value)) > 1:
        return ",".join(_text(part.strip()) for part in parts)
    if _TEMPLATE.match(value):
        return in_quotes(value)
    if value.startswith("{") and value.endswith("}"):
        pairs = (part.partition(":") for part in _PART.findall(value[1:-1]))
        return "{" + ",".join(key + colon + _text(part.strip()) for key, colon, part in pairs) + "}"
    # An unclosed list or quote is a slip, and so is `model=a,dataset=b`. Hydra then says so.
    is_slip = value.startswith(("[", "{", "'", '"')) or ("=" in value and "/" not in value)
    return value if is_slip else in_quotes(value)


_UNPARSED = object()


def _parsed(value: str) -> object:
    try:
        return OverridesParser.create().parse_override(f"key={value}").value()
    except HydraException:
        return _UNPARSED


def in_quotes(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
