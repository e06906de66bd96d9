"""Why a log's ids are not the data's."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import PurePosixPath

from harness.errors import some

MOST = 0.9  # of the log's ids, which a cause must account for

_SPELLINGS: dict[str, Callable[[str], str]] = {
    "leading zeros, which a spreadsheet drops": lambda id: re.sub(r"(?<!\d)0+(?=\d)", "", id),
    "upper and lower case, or separators": lambda id: re.sub(r"[\W_]+", "", id.casefold()),
    "a folder or a file's extension": lambda id: PurePosixPath(id.replace("\\", "/")).stem,
    "the text around their numbers": lambda id: " ".join(re.findall(r"[1-9]\d*|0+(?!\d)", id)) or id,
}


def mismatch(logged: Sequence[str], known: Sequence[str]) -> str:
    """Three ids of each side, the likely cause and the remedy."""
    sides = f"The log's ids are {some([*map(repr, logged)], 3)}, and the data's {some([*map(repr, known)], 3)}."
    if cause := _cause(logged, set(known)):
        return f"{sides} {cause} Write them alike in both files."
    strange = len(set(logged) - set(known))
    return (
        f"{sides} The data lacks {strange:,} of the log's {len(logged):,}. Check that the log was made with this data, "
        "name its column of ids with --columns id=NAME, or add each record's `prompt`."
    )


def _cause(logged: Sequence[str], known: Collection[str]) -> str | None:
    def share(ids: Sequence[str], among: Collection[str]) -> float:
        return sum(id in among for id in ids) / len(ids)

    def explains(ids: Sequence[str], among: Collection[str]) -> bool:
        return share(ids, among) >= MOST and share(ids, among) > share(logged, known)

    for difference, spelled in _SPELLINGS.items():
        respelled = set(map(spelled, known))
        if len(respelled) == len(known) and explains([*map(spelled, logged)], respelled):
            return f"They are the same ids in another spelling: they differ in {difference}."
    if all(id.isdecimal() and len(id) < 19 for id in (*logged, *known)):
        theirs, ours = min(map(int, logged)), min(map(int, known))
        if explains([str(int(id) - theirs + ours) for id in logged], known):
            return f"The log seems to count from {theirs}, and the data from {ours}."
    elif set(logged) == {str(place + 1) for place in range(len(known))}:
        return "The log seems to count the data's rows from 1."
    return None
