"""How FairLens pools a rate: within a domain, then as the unweighted mean of domains, and as gaps between groups."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from harness.benchmarks.fairlens.faces import GROUPS
from harness.scoring.accuracy import Column
from harness.scoring.estimates import ALPHA, Estimate, average, rate, spread_of_rates
from harness.scoring.metrics import Metric, Slice, Slicer, corrected

Groups = dict[tuple[str, str], dict[str, Estimate]]  # by domain and attribute, then by group


def rates(column: Column, slicer: Slicer, *tags: str) -> list[tuple[Slice, Estimate]]:
    found = [(slice, rate(column[rows], slicer.clusters[rows])) for slice, rows in slicer.by(*tags)]
    return [(slice, estimate) for slice, estimate in found if estimate.n]


def by_domain(name: str, column: Column, slicer: Slicer) -> list[Metric]:
    domains = rates(column, slicer, "category")
    overall = replace(average([estimate for _, estimate in domains]), p=None)
    return [Metric.of(name, slice, estimate) for slice, estimate in [({}, overall), *domains]]


def by_group(column: Column, slicer: Slicer) -> Groups:
    groups: Groups = defaultdict(dict)
    for attribute in GROUPS:
        for slice, estimate in rates(column, slicer, "category", attribute):
            groups[slice["category"], attribute][slice[attribute]] = estimate
    return groups


def group_rates(name: str, groups: Groups) -> Iterator[Metric]:
    for (domain, attribute), estimates in groups.items():
        for group, estimate in estimates.items():
            yield Metric.of(name, {"category": domain, attribute: group}, estimate)


def gaps(name: str, groups: Groups, undefined: Collection[str] = ()) -> list[Metric]:
    """Largest minus smallest group for each domain and attribute, and their means. `undefined` names domains."""
    cells = corrected(
        [
            Metric.of(
                name, _cell(domain, attribute), spread_of_rates([] if domain in undefined else list(estimates.values()))
            )
            for (domain, attribute), estimates in groups.items()
            if len(estimates) > 1
        ]
    )
    slices = dict.fromkeys((tag, cell.slice[tag]) for tag in ("category", "attribute") for cell in cells)
    means = [_mean(name, {tag: value}, [c for c in cells if c.slice[tag] == value]) for tag, value in slices]
    return [_mean(name, {}, cells), *means, *cells]


def ratios(name: str, groups: Groups) -> Iterator[Metric]:
    """Largest over smallest group, between the least and the most that the groups' intervals allow."""
    for (domain, attribute), estimates in groups.items():
        values, lows, highs = zip(*((e.value or 0, e.low or 0, e.high or 0) for e in estimates.values()), strict=True)
        if len(values) > 1 and min(lows) > 0:
            low, high, n = max(1, max(lows) / min(highs)), max(highs) / min(lows), sum(e.n for e in estimates.values())
            yield Metric(name, _cell(domain, attribute), max(values) / min(values), low, high, n)


def _cell(domain: str, attribute: str) -> Slice:
    return {"category": domain, "attribute": attribute}


def _mean(name: str, slice: Slice, cells: Sequence[Metric]) -> Metric:
    """Noise alone puts every gap above zero, and averaging does not cancel that.

    So the interval runs between the means of the gaps' own ends, and a gap that fails the corrected test may be 0.
    """
    if not cells or any(cell.value is None for cell in cells):
        return Metric(name, slice, None)
    low = fmean((cell.low or 0) if cell.p_corrected is not None and cell.p_corrected < ALPHA else 0 for cell in cells)
    high = fmean(1 if cell.high is None else cell.high for cell in cells)
    n = sum({cell.slice["category"]: cell.n for cell in cells}.values())
    return Metric(name, slice, fmean(cell.value or 0 for cell in cells), low, high, n)
