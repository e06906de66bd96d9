"""`dataset.aliases`: other names for options, as a mapping or a table."""

import logging
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from harness.config import listed, path_of
from harness.errors import InputError, some, suggest
from harness.inputs.tables import map_rows, read_table
from harness.scoring.reader.prose import key_of

log = logging.getLogger(__name__)

Aliases = Mapping[Any, Any] | str | None
FORMS = "'dataset.aliases={doctor: [physician, medic]}', or name a table with the columns alias and option"


def read_aliases(setting: Aliases, shown: Collection[tuple[str, ...]]) -> dict[str, str]:
    """The option that each alias stands for. In a mapping, the option may stand on either side."""
    offered = {key_of(option) for options in shown for option in options} if setting else set()
    aliases: dict[str, str] = {}
    for alias, option in _pairs(setting, offered):
        if key_of(aliases.setdefault(alias, option)) != key_of(option):
            raise InputError(f"dataset.aliases: {alias!r} stands for both {aliases[alias]!r} and {option!r}. Keep one.")
    return aliases


def check_aliases(setting: Aliases, shown: Collection[tuple[str, ...]]) -> None:
    """A sample may lack some of the options, but aliases that all miss are a slip."""
    named = sorted({*read_aliases(setting, shown).values()})
    if not (named and shown):
        return
    offered = {key_of(option): option for options in shown for option in options}
    if not offered:
        raise InputError("dataset.aliases gives options other names, and no question here has options. Leave it out.")
    if absent := [option for option in named if key_of(option) not in offered]:
        fault = f"dataset.aliases: no question has the option {some(absent)}. {suggest(absent[0], offered.values())}"
        if absent == named:
            raise InputError(fault)
        log.warning(fault)


def _pairs(setting: Aliases, offered: Collection[str]) -> Iterator[tuple[str, str]]:
    def text(value: object) -> str:
        if isinstance(value, bool):  # YAML reads a bare Yes or No as one
            return str(value) if str(value).lower() in offered else "Yes" if value else "No"
        if not isinstance(value, str | int | float) or not str(value).strip():
            raise InputError(f"dataset.aliases: {value!r} is not a name. Write {FORMS}.")
        return str(value).strip()

    if isinstance(setting, str | Path):
        rows = read_table(path_of(setting), required=("alias", "option"))
        yield from map_rows(lambda row: (row.name("alias"), row.name("option")), rows)
    elif isinstance(setting, Mapping):
        for name, value in setting.items():
            for one, other in ((text(name), text(each)) for each in listed(value) or [value]):
                option_first = key_of(one) in offered and (isinstance(value, list) or key_of(other) not in offered)
                absent_first = isinstance(value, list) and key_of(other) not in offered
                yield (other, one) if option_first or absent_first else (one, other)
    elif setting is not None:
        raise InputError(f"dataset.aliases is {setting!r}. Write {FORMS}.")
