"""Rows with more or fewer cells than their header."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from harness.errors import InputError, some
from harness.inputs.rows import TOTAL, map_rows

log = logging.getLogger(__name__)

Uneven = tuple[str, dict[str, str], int]  # its place, its cells padded at the end, and how many it had
Seen = Mapping[str, Counter[str]]  # each column's values in the whole rows

_NUMBERING = re.compile(r"\d+$|^[a-z]$")


def align(uneven: list[Uneven], whole: list[dict[str, str]], width: int) -> None:
    """Puts each short row's cells under their columns, where the whole rows leave no doubt, and refuses the rest."""
    seen: Seen = defaultdict(Counter)
    for cells in whole:
        for name, cell in cells.items():
            if cell.strip():
                seen[name][cell.strip()] += 1
    closed = {name for name, values in seen.items() if 2 * len(values) <= values.total()}  # few values, that repeat

    def place_cells(row: Uneven) -> str | None:
        place, cells, count = row
        fault = f"{place}: {count} cells under a header of {width}"
        if count > width:
            raise InputError(f'{fault}. Name every column, and put "quotes" round any cell that holds the separator.')
        names, filled = list(cells), [name for name in cells if cells[name].strip()]
        if len(filled) < 2 or TOTAL.fullmatch(cells[filled[0]].strip()):
            return None
        last, cell = filled[-1], cells[filled[-1]].strip()
        # Columns such as ans2 and ans3, or C and D, are filled from the left.
        later = [n for n in names[names.index(last) + 1 :] if _NUMBERING.sub("", n) != _NUMBERING.sub("", last)]
        rivals = [name for name in later if seen[name] or not whole]
        homes = [name for name in (last, *rivals) if cell in seen[name]]
        if not rivals or homes == [last]:
            return None
        # Cells move right while their values belong there alone, up to one that cannot: its next column has few values.
        given, lacking = [each.strip() for each in cells.values()], width - count
        gap = len(names) - lacking
        while (
            gap > 0 and given[gap - 1] in seen[names[gap - 1 + lacking]] and given[gap - 1] not in seen[names[gap - 1]]
        ):
            gap -= 1
        stays = gap > 0 and names[gap - 1 + lacking] in closed and given[gap - 1] not in seen[names[gap - 1 + lacking]]
        if not stays or gap > names.index(last) or len(homes) != 1:
            doubt = f"{cell[:40]!r} may be its `{last}` or its `{rivals[0]}`"
            raise InputError(f"{fault}, so {doubt}. Add a separator for each empty cell.")
        kept = list(cells.values())
        cells.update(zip(names, [*kept[:gap], *[""] * lacking, *kept[gap:-lacking]], strict=True))
        return place

    if moved := list(filter(None, map_rows(place_cells, uneven))):
        log.warning(
            f"{some(moved, 3)}: too few cells. They were put under the columns where other rows have those values."
        )
