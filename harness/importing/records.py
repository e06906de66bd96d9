"""What every form of log is read into."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

PLACES_SHOWN = 10


@dataclass(frozen=True, slots=True)
class Record:
    """One logged reply. What the log does not state is None."""

    line: int  # where it starts
    id: int | str
    reply: str
    prompt: str | None = None
    images: tuple[str, ...] | None = None
    error: str | None = None
    finish: str | None = None
    extra: Mapping[str, Any] | None = None  # the replication's fields, as its result.json names them
    options: tuple[str, ...] = ()  # as they were shown, with letters
    target: str | None = None  # the right answer, to check the join by
    logprobs: tuple[float, ...] = ()
    counts_from: int | None = None  # the first number that its tool gives to items that have no id


def replication_error(reply: str) -> str | None:
    """The replication's model wrapper returns a failure in place of the reply."""
    return reply if reply.startswith("Error: ") else None


class Remarks:
    """What a reading left out or had to interpret: each kind with its count and its first lines."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._places: dict[str, list[str]] = defaultdict(list)

    def add(self, kind: str, first: int, last: int = 0) -> None:
        self._counts[kind] += 1
        if self._counts[kind] <= PLACES_SHOWN:
            self._places[kind].append(f"{first}-{last}" if last > first else str(first))

    def sentences(self) -> list[str]:
        return [
            f"{kind}: {count:,}, at line {', '.join(self._places[kind])}{', …' if count > PLACES_SHOWN else '.'}"
            for kind, count in self._counts.items()
        ]


CUT = "Skipped records that are damaged or cut short"
REPEATED = "Skipped repeats of a record (the first without an error counts)"
