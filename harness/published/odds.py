"""How often a perfect reproduction would be "inconclusive", and how much data would make it "match"."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from scipy import special

from harness.errors import some
from harness.items import Item
from harness.published.tables import Source, sources_for
from harness.published.verdicts import Cell, compare
from harness.reply import Reply
from harness.scoring.estimates import ALPHA, wilson
from harness.scoring.gaps import POWER
from harness.scoring.metrics import Metric, Scores, Slice
from harness.store.manifest import Manifest

Z = float(special.ndtri(1 - ALPHA / 2))
ALIKE = 0.5  # the correlation of one cluster's answers, until there are replies to measure it on
SPAN = 14.0  # a study may be from exp(−SPAN) to exp(SPAN) times its pilot


@dataclass(frozen=True)
class Prospect:
    """A cell of a run that gives, on all of the data, exactly the published figure."""

    title: str
    error: float  # the standard error of our figure
    share: float = 0  # how much of the data the run asks: with all of it, the figure cannot stray
    source_error: float = 0  # the standard error of a source that is itself a sample
    misread: float = 0  # how far off a figure from a chart may be

    def margin(self, growth: float = 1) -> float:
        """Half the interval of the difference, with this many times the clusters."""
        return Z * math.hypot(self.error / math.sqrt(growth), self.source_error) + self.misread

    def matches(self, tolerance: float, growth: float = 1) -> float:
        """The chance that the whole interval lies within the tolerance."""
        room = tolerance - self.margin(growth)
        share = self.share if growth * self.share <= 1 else 0  # more than the data has must be other data
        stray = math.hypot(self.error * math.sqrt(max(1 / growth - share, 0)), self.source_error)
        return float(room >= 0) if room < 0 or not stray else float(2 * special.ndtr(room / stray) - 1)

    def growth(self, tolerance: float) -> float | None:
        """How many times the clusters it takes to match with probability POWER. None where no number does."""
        from scipy import optimize  # here, since it is slow to import and few runs need it

        def excess(log: float) -> float:
            return self.matches(tolerance, math.exp(log)) - POWER

        ends = [-math.log(self.share) - 1e-9] if self.share else []  # all of the data, and only then more
        end = next((end for end in (*ends, SPAN) if excess(end) >= 0), None)
        return None if end is None else 0 if excess(-SPAN) >= 0 else math.exp(optimize.bisect(excess, -SPAN, end))


def prospects(manifest: Manifest, scores: Scores, items: int) -> list[Prospect]:
    """The cells that get a verdict once a run of this many items is complete."""
    return _prospects(manifest, [metric.slice for metric in scores.metrics], items, lambda source, row: scores.metrics)


def report_warning(manifest: Manifest, scores: Scores, replies: Sequence[Reply]) -> list[str]:
    found = prospects(manifest, scores, len({reply.item or reply.id for reply in replies})) if scores.complete else []
    return [f"{text[0].upper()}{text[1:]}" for text in _warning(found, manifest, "")]


def start_warning(manifest: Manifest, items: Sequence[Item]) -> list[str]:
    """From the planned items alone."""

    def expected(source: Source, row: str) -> Iterator[Metric]:
        for column, value in zip(source.columns, source.rows[row], strict=True):
            members = (item for item in items if column.slice.items() <= item.tags.items())
            sizes = Counter(item.cluster or item.image or item.id for item in members).values()
            if sizes and value is not None and 0 <= value <= 1:
                effective = sum(sizes) ** 2 / sum(size + size * (size - 1) * ALIKE for size in sizes)
                yield Metric(column.metric, column.slice, value, *wilson(value, effective), sum(sizes))

    found = _prospects(manifest, [item.tags for item in items], len(items), lambda *row: list(expected(*row)))
    return _warning(found, manifest, f", if the answers on one image have a correlation of {ALIKE}")


def available(manifest: Manifest, items: int) -> int | None:
    """How many items the data has of the kinds that the run asks, where the manifest shows it."""
    counts = [
        sum(manifest.available_by_slice.get(tag, {}).get(value, 0) for value in planned)
        for tag, planned in manifest.planned_by_slice.items()
        if sum(planned.values()) >= manifest.planned
    ]
    if counts:
        return max(min(counts), items)
    dataset, rotated = manifest.config["dataset"], manifest.config["protocol"].get("rotate")
    return None if dataset.get("limit") or dataset.get("head") or rotated else max(manifest.planned, items)


def error_at(ours: Metric, value: float) -> float:
    """Our standard error, had a rate come out at this value. Wilson's interval gives away its effective size."""
    if ours.value is None or ours.low is None or ours.high is None:
        return math.nan
    ends = [end for end in (ours.low, ours.high) if end != ours.value]
    sizes = [Z * Z * end * (1 - end) / (end - ours.value) ** 2 for end in ends]
    if sizes and min(sizes) > 0 and math.isclose(min(sizes), max(sizes), rel_tol=1e-6) and 0 < value < 1:
        return math.sqrt(value * (1 - value) / sizes[0])
    return (ours.high - ours.low) / 2 / Z


def _prospects(
    manifest: Manifest, slices: Sequence[Slice], items: int, metrics: Callable[[Source, str], Sequence[Metric]]
) -> list[Prospect]:
    name = manifest.config["model"].get("published_as")
    for source in sources_for(manifest.config, slices) if name else ():
        if row := source.row_named(name):  # the most authoritative one, as for the verdict
            share = items / (available(manifest, items) or math.inf)
            cells = compare(manifest, Scores(True, metrics(source, row)), source, row).cells
            return [own for cell in cells if cell.verdict and (own := _prospect(cell, source, share))]
    return []


def _prospect(cell: Cell, source: Source, share: float) -> Prospect | None:
    ours, gap = cell.ours, cell.gap
    if cell.published is None or gap.low is None or gap.high is None or ours.low is None or ours.high is None:
        return None
    misread = source.reading_error
    theirs = math.sqrt(max(((gap.high - gap.low) / 2 - misread) ** 2 - ((ours.high - ours.low) / 2) ** 2, 0)) / Z
    return Prospect(cell.column.title, error_at(ours, cell.published), share, theirs * bool(source.sizes), misread)


def _warning(found: Sequence[Prospect], manifest: Manifest, assumption: str) -> list[str]:
    tolerance = manifest.config["verdict"]["tolerance"]
    weak = [cell for cell in found if cell.matches(tolerance) < 0.5]
    if not weak:
        return []
    chance = 1 - sum(cell.matches(tolerance) for cell in weak) / len(weak)
    where = f"{len(weak)} of {len(found)} cells ({some([c.title for c in weak], 3)})" if found[1:] else weak[0].title
    widest = math.ceil(100 * max(cell.margin() for cell in weak)) / 100
    remedy = f"An interval of ±{widest:g} does not fit well within verdict.tolerance={tolerance:g}"
    if any(cell.growth(tolerance) is None for cell in weak):
        remedy += ", and the published figures are too uncertain for more data to change that."
    else:
        remedy += ". `vlbias power RUN` says how much data a verdict needs."
    often = "nearly always" if chance > 0.995 else f"{chance:.0%} of the time"
    return [f'even a perfect reproduction would be "inconclusive" {often} in {where}{assumption}. {remedy}']
