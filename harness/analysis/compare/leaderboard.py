"""One table for a study: a row a model, and a column for each benchmark's headline figure."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.analysis.compare.rows import Entry, Pooled
from harness.reporting.document import KEY, UNDEFINED, Block, Bullets, Direction, Table
from harness.scoring.metrics import Metric

_BETTER = {"higher": "Higher", "lower": "Lower", "zero": "Nearer 0"}


@dataclass(frozen=True)
class Heading:
    benchmark: str
    title: str  # of its headline figure, which some benchmarks choose by their settings
    better: Direction | None

    def __str__(self) -> str:
        return f"{self.benchmark}: {self.title}"


class Leaderboard:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._cells: dict[tuple[str, Heading], list[Entry]] = defaultdict(list)
        for entry in entries:
            own = entry.headline
            heading = Heading(entry.label.benchmark, own.title if own else "no figure", own.better if own else None)
            self._cells[entry.label.row, heading].append(entry)
        self.rows = list(dict.fromkeys(row for row, _ in self._cells))
        self.headings = list(dict.fromkeys(heading for _, heading in self._cells))

    def at(self, row: str, heading: Heading) -> Pooled | None:
        entries = self._cells.get((row, heading), [])
        return Pooled([headline_of(entry) for entry in entries]) if entries else None

    def complete(self, row: str, heading: Heading) -> bool:
        return all(entry.scores.complete for entry in self._cells.get((row, heading), []))

    def blocks(self, *, intervals: bool) -> list[Block]:
        def text(row: str, heading: Heading) -> str:
            if not (cell := self.at(row, heading)):
                return "not run"
            count = f" ({len(cell.metrics)} runs)" * (len(cell.metrics) > 1)
            return cell.text(intervals) + count + " (INCOMPLETE)" * (not self.complete(row, heading))

        rows = [[row, *(text(row, heading) for heading in self.headings)] for row in self.rows]
        better = {str(heading): heading.better for heading in self.headings if heading.better}
        header = ["model", *map(str, self.headings)]
        ways = {
            way: [h.benchmark for h in self.headings if h.better == direction] for direction, way in _BETTER.items()
        }
        key = [f"{way} is better: {', '.join(names)}." for way, names in ways.items() if names]
        if any(cell.startswith(UNDEFINED) for row in rows for cell in row[1:]):
            key.append(f"{UNDEFINED} is a figure that the run's replies leave undefined.")
        table = Table("Each benchmark's headline figure, by model", header, rows, better, name="leaderboard")
        return [table, *([Bullets(KEY, key)] if key else [])]


def headline_of(entry: Entry) -> Metric:
    return entry.headline.metric if entry.headline else Metric("", {}, None)
