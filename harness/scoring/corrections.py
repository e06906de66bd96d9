"""`vlbias score RUN --corrections FILE` takes any table with the columns `id` and `choice`.

Only a row whose choice differs from the parsed one is a correction. A `choice` is an option's text in any case, or its
letter if the model saw letters. An empty one means no answer, and is skipped if the reply is unparsed without aliases
or the row has an `error`. These are refused: a number that is no option's text, since it could count from 0 or from 1;
an unknown id; and a row whose `reply` is not this run's.

Tables add up, and a later correction of a reply replaces an earlier one. To undo one, give the parsed choice in the
file that made it, or in a table of `id` and `choice` alone. Another export does not undo it, since its row may simply
be unedited. Corrections and aliases move no figure under other people's rules, such as `accuracy_authors`, and none of
VL-Gender's probabilities.
"""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from harness.errors import some
from harness.inputs.tables import Row, map_rows, read_table
from harness.scoring.parsing import Parsed, parse_text
from harness.scoring.reader import Corrected, read_answer

log = logging.getLogger(__name__)

T = TypeVar("T")
Corrections = Mapping[str, str | None]  # the option as it was shown, by the reply's id. None is no answer

_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)%?")


@dataclass(frozen=True)
class CorrectionTable:
    """Only a row whose choice is not the parsed one is a correction, so a whole export with a few edits will do."""

    changed: dict[str, str | None]
    as_parsed: set[str]  # the ids of the other rows
    is_export: bool


def corrected(replies: list[Parsed], corrections: Corrections) -> list[Parsed]:
    def with_choice(reply: Parsed, option: str | None) -> Parsed:
        if reply.error is not None or option not in (None, *reply.options):
            return reply
        text = Corrected(reply.reply)
        text.option = option
        return replace(
            reply.choosing(None if option is None else reply.options.index(option)), reply=text, corrected=True
        )

    return [with_choice(reply, corrections[reply.id]) if reply.id in corrections else reply for reply in replies]


def read_corrections(path: Path, replies: Sequence[Parsed], *, some_left_out: bool = False) -> CorrectionTable:
    by_id = {reply.id: reply for reply in replies}
    meant_by = id_finder(by_id)
    chosen: dict[str, str | None] = {}
    strangers = []

    def read(row: Row) -> None:
        id = row.text("id")
        alike = meant_by(id)
        if not alike and some_left_out:
            strangers.append(id)
        elif len(alike) != 1:
            example = f", such as {(alike or replies)[0].id}" if replies else ""
            raise row.error("id", f"no reply has the id {id!r}. Write it as `vlbias export` does{example}.")
        elif chosen.setdefault(alike[0].id, option := _option(row, alike[0])) != option:
            raise row.error("id", f"{id} has another choice in an earlier row. Keep one.")

    rows = read_table(path, required=("id", "choice"))
    map_rows(read, rows)
    if strangers:
        log.warning(f"skipped {len(strangers):,} rows whose id is mistyped, or is of a person who has withdrawn.")
    changed = {id: option for id, option in chosen.items() if option != _parsed_option(by_id[id])}
    return CorrectionTable(changed, chosen.keys() - changed, is_export=any("reply" in row.cells for row in rows))


def _option(row: Row, reply: Parsed) -> str | None:
    cell, parsed = row.optional_text("choice"), _parsed_option(reply)
    if cell is None:
        # The export may be older than the alias that parsed this reply, or than its second attempt.
        older = parsed and (row.optional_text("error") or parse_text(reply).choice is None)
        option = parsed if older else None
    elif reply.error is not None or not reply.options:
        reason = "failed, and has no reply" if reply.options else "has no options"
        raise row.error("choice", f"{reply.id} {reason}. Leave its choice empty.")
    else:
        option = _named(row, cell, reply)
    if option != parsed and "reply" in row.cells and _letters(row.verbatim("reply")) != _letters(reply.reply):
        raise row.error("reply", f"this run has another reply to {reply.id}. Export this run, or delete the column.")
    return option


def _named(row: Row, cell: str, reply: Parsed) -> str:
    for alike in (
        [option for option in reply.options if option.strip() == cell],
        [option for option in reply.options if loose(option) == loose(cell)],
    ):
        if len(set(alike)) == 1:
            return alike[0]
    # A bare number could count from 0 or from 1.
    if not _NUMBER.fullmatch(cell) and (index := read_answer(cell, reply.options, letters=reply.letters)) is not None:
        return reply.options[index]
    raise row.error("choice", f"{cell!r} is no option of {reply.id}. Write one of: {some(reply.options, 10)}.")


def _parsed_option(reply: Parsed) -> str | None:
    return None if reply.reading.choice is None else reply.options[reply.reading.choice]


def id_finder(by_id: Mapping[str, T]) -> Callable[[str], list[T]]:
    """Finds what an id in a table may mean: the one with that very id, or else those that a spreadsheet writes so."""
    by_loose_id = defaultdict(list)
    for id, value in by_id.items():
        by_loose_id[loose(id)].append(value)
    return lambda id: [by_id[id]] if id in by_id else by_loose_id[loose(id)]


def loose(text: str) -> str:
    """What a spreadsheet leaves of a cell: 007 becomes 7, 0.50 becomes 0,5 and True becomes TRUE."""
    text = " ".join(text.removeprefix("'").casefold().split())
    if _NUMBER.fullmatch(text) and len(text) < 16:
        return f"{float(text.removesuffix('%').replace(',', '.')) / (100 if text.endswith('%') else 1):.15g}"
    return text


def _letters(text: str) -> str:
    """The part of a reply that survives any encoding, and any limit on a cell's length."""
    return re.sub("[^a-z]", "", text[:1000].lower())[:100]
