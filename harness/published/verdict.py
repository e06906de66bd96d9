"""Did the published figures come back? docs/number-differs.md gives the method.

The noise of a difference comes from what can differ between the two runs: nothing, the draws of decoding, or the items.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from difflib import get_close_matches
from typing import Any, Literal

import numpy as np
from scipy import special

from harness.config import Config, listed
from harness.published.deviations import (
    Deviation,
    column_obstacle,
    counts_of,
    deviations_from,
    obstacle,
    other_command,
    setup_of,
)
from harness.published.sources import row_of, sources_for, unknown_row
from harness.published.tables import Figure, Source
from harness.reporting.finding import MOST_WORDS
from harness.scoring.estimates import ALPHA, Z, wilson
from harness.scoring.metrics import Metric, Scores
from harness.scoring.registry import SHARE, Registry
from harness.store.manifest import Manifest

Outcome = Literal["reproduced", "consistent", "not reproduced", "none"]
Basis = Literal["same items", "sampled replies", "other items"]

NUMERICS = 0.005  # what other hardware or library versions may move a figure by
AGREEMENT = 0.03  # how tightly a difference with noise must be bounded, to count as agreement
Z_SETTLED = Z + float(special.ndtri(0.9))  # at this many standard errors, a true reproduction is shown 80% of the time
FALSE_ALARMS = 0.04  # the tests are approximate, and must call at most 5% of true reproductions not reproduced


@dataclass(frozen=True)
class Cell:
    """One published figure beside ours, in plain values."""

    title: str
    """The title of the published column."""
    metric: str
    """The name of our metric."""
    slice: dict[str, str]
    """Its slice."""
    published: float
    """The published figure."""
    decimals: int
    """Its decimals, as printed."""
    ours: float | None
    """Our figure."""
    n: int
    """The number of replies behind ours."""
    difference: float | None
    """Ours minus the published figure."""
    outcome: Outcome = "none"
    """The outcome for this figure."""
    reason: str = ""
    """Why that outcome is `none`, as a clause."""
    basis: Basis | None = None
    """What can differ between the two runs: `same items`, `sampled replies` or `other items`."""
    error: float = 0
    """The standard error of the difference."""
    tolerance: float = 0
    """The bound within which agreement must be shown, with the printed rounding included."""


@dataclass(frozen=True)
class Verdict:
    """Whether the published figures came back."""

    outcome: Outcome
    """`reproduced`, `consistent`, `not reproduced` or `none`."""
    sentence: str
    """The verdict in words. It starts with the outcome, or with "No verdict"."""
    reason: str = ""
    """Why the outcome is `none`, as a clause."""
    source: str = ""
    """The name of the published table. It is empty where no table has a row for the model."""
    row: str = ""
    """The row of that table."""
    cells: Sequence[Cell] = ()
    """Each published figure beside ours."""
    deviations: Sequence[Deviation] = ()
    """How this run's set-up differs from the published one."""
    items_needed: int | None = None
    """The number of items that would settle an outcome of `consistent`."""

    def record(self) -> dict[str, Any]:
        """As scores.json has it."""
        return asdict(self)


@dataclass(frozen=True)
class _Noise:
    """Variances of one figure. The first two are of our figure, at our number of items."""

    sampling: float  # were its items drawn afresh. This includes decoding
    decoding: float  # were the same items asked again; 0 for a deterministic protocol
    share: float  # how much of the source's data we ask; 0 for other data
    source: float  # of the published figure
    basis: Basis

    def variance(self, growth: float = 1) -> float:
        """Of the difference, had we asked this many times the items."""
        return self.sampling * (1 / growth - self.share) + self.decoding * self.share + self.source


@dataclass(frozen=True)
class _Test:
    cell: Cell
    ours: Metric
    noise: _Noise
    excess: float  # the part of the difference that rounding and numerics cannot account for, with its sign


def verdict_of(manifest: Manifest, scores: Scores, items: int | None = None) -> Verdict:
    """Against the most authoritative row that the run's model claims. For a pilot, `items` is how many it asked."""
    sources = sources_for(manifest.config, (metric.slice for metric in scores.metrics))
    source, row = row_of(manifest.config, sources)
    if source is None:
        published = sources and sources[0].datasets[0] == manifest.run_config.dataset.name
        reason = unknown_row(manifest.config, sources) if published else "no figure is published for this data"
        return Verdict("none", _fitting(f"No verdict: {reason}."), reason)
    verdict = judge(manifest, scores, source, row, items)
    if verdict.outcome == "none" and other_command(manifest):
        reason = f"the paper has no {row}"
        cells = [replace(cell, reason=reason) for cell in verdict.cells]
        return replace(verdict, sentence=f"No verdict: {reason}.", reason=reason, cells=cells)
    return verdict


def judge(manifest: Manifest, scores: Scores, source: Source, row: str, items: int | None = None) -> Verdict:
    setup = setup_of(manifest, source, row)
    reason = obstacle(manifest, source, setup) or ("" if scores.complete else "the run is incomplete")
    items = items or _items(manifest)
    cells: list[Cell] = []
    tests: dict[int, _Test] = {}  # by the place of the cell
    for figure in _asked(manifest, source.figures(row)):
        column, ours = figure.column, scores.get(figure.column.metric, figure.column.slice)
        difference = None if ours.value is None else ours.value - figure.value
        printed = column.title, column.metric, dict(column.slice), figure.value, figure.decimals
        cell = Cell(*printed, ours.value, ours.n, difference)
        why = reason or _undefined(figure, ours, scores) or column_obstacle(manifest, source, setup, column)
        if not why and (noise := _noise(manifest, source, setup, figure, ours, items)):
            tests[len(cells)] = _test(cell, ours, noise, source.reading_error, manifest.run_config.verdict.tolerance)
        cells.append(replace(cell, reason=why or "that figure has no interval to tell noise from a difference"))
    together = list(_differing_together([*tests.values()]))
    level = FALSE_ALARMS / (3 * len(tests)) if len(tests) > 1 else FALSE_ALARMS
    # Once slices are shown to differ together, each one's own interval says whether it is among the causes.
    titles = {cell.title for cell in together}
    for place, test in tests.items():
        cells[place] = replace(test.cell, outcome=_outcome(test, ALPHA if test.cell.title in titles else level))
    same_data = manifest.run_config.dataset.name == source.datasets[0]
    deviations = deviations_from(manifest, source, setup) if same_data else []
    verdict = Verdict("none", "", "", source.name, row, cells, deviations)
    if tests:
        unsettled = [test for place, test in tests.items() if cells[place].outcome == "consistent"]
        return _concluded(verdict, together, unsettled, items, Registry.of(manifest.run_config.dataset.name))
    asked = [cell for cell in cells if cell.ours is not None] or cells
    reason = asked[0].reason if asked else "its row has no figures"
    sentence = _fitting(f"No verdict against {row} in {source.name}: {reason}.", f"No verdict: {reason}.")
    return replace(verdict, sentence=sentence, reason=reason)


def available(manifest: Manifest) -> int | None:
    """How many items the run would ask without `dataset.limit`, where the manifest shows it."""
    limit = manifest.config["dataset"].get("limit")
    if limit is None or _items(manifest) < limit:
        return _items(manifest)
    return manifest.population


def _items(manifest: Manifest) -> int:
    return int(min(manifest.planned, manifest.config["dataset"].get("limit") or math.inf))


def _asked(manifest: Manifest, figures: Sequence[Figure]) -> Sequence[Figure]:
    """Less those of the categories that the user left out."""
    chosen = {"", *(str(name).casefold() for name in listed(manifest.config["dataset"].get("categories")))}
    asked = [figure for figure in figures if figure.column.slice.get("category", "").casefold() in chosen]
    return asked if asked and len(chosen) > 1 else figures


def _undefined(figure: Figure, ours: Metric, scores: Scores) -> str:
    column = figure.column
    if column.unknown_tag:
        return f"this run has no tag `{column.unknown_tag}`, by which the table slices its figures"
    if ours.value is not None:
        return "" if column.judged else "that figure is for context only"
    if any(notice.kind == "withheld" for notice in ours.notices):
        return "our figure is withheld, since it would give a person away"
    names = {metric.name for metric in scores.metrics if metric.value is not None}
    if column.metric in names:
        return f"this run has no figure for {column.title}"
    near = "".join(f" (did you mean {name}?)" for name in get_close_matches(column.metric, names, 1))
    return f"this run has no metric {column.metric}{near}"


def _noise(
    manifest: Manifest, source: Source, setup: Config, figure: Figure, ours: Metric, items: int
) -> _Noise | None:
    """None where there is noise, and our figure has no interval to measure it by."""
    share, size = min(items / (available(manifest) or math.inf), 1), figure.size
    if manifest.left_out:  # all of which may lie in this figure's slice
        share *= ours.n / (ours.n + manifest.left_out)
    counts = list(counts_of(manifest, source, figure.column))
    other_data = any(here != there for _, here, there in counts)
    if size and not source.sample:
        other_data |= size != ours.n if share == 1 else size < ours.n
        share = ours.n / size
    if other_data:
        share = 0
        size = size or sum(there for _, _, there in counts)
    ours_sampled, theirs_sampled = _is_sampled(manifest.config), _is_sampled(setup)
    same_items = share == 1 and not source.sample
    if same_items and not ours_sampled and not theirs_sampled:
        return _Noise(0, 0, 1, 0, "same items")
    if (variances := _variances(ours, figure.value)) is None:
        return None
    sampling, decoding = variances
    theirs = sampling if other_data or source.sample else decoding if theirs_sampled else 0
    theirs *= ours.n / size if size else share or 1
    basis: Basis = "sampled replies" if same_items else "other items"
    return _Noise(sampling, decoding if ours_sampled else 0, share, theirs, basis)


def _is_sampled(config: Config) -> bool:
    """A temperature that is left to the checkpoint may well be above 0."""
    return not config["protocol"].get("likelihood") and config["protocol"].get("temperature") != 0


def _variances(ours: Metric, published: float) -> tuple[float, float] | None:
    """Of our figure under a fresh sample of items, and at most under fresh draws for the same items."""
    if ours.value is None or ours.low is None or ours.high is None:
        return None
    count = ours.value * ours.n
    is_share = ours.low >= 0 and ours.high <= 1 and 0 <= published <= 1 and abs(count - round(count)) < 1e-6
    if not is_share or not ours.n:
        variance = (max(ours.high - ours.value, ours.value - ours.low) / Z) ** 2
        return variance, variance
    # Each request has its own draws, so clusters do not widen this. Agresti and Coull's share keeps it above 0.
    binomial = max(share * (1 - share) for share in (published, (count + 2) / (ours.n + 4))) / ours.n
    low, high = wilson(ours.value, ours.n)
    return binomial * max((ours.high - ours.low) / (high - low), 1) ** 2, binomial


def _test(cell: Cell, ours: Metric, noise: _Noise, reading_error: float, tolerance: float | None) -> _Test:
    allowed = agreement = tolerance
    if allowed is None or agreement is None:
        allowed, agreement = NUMERICS, NUMERICS if noise.basis == "same items" else AGREEMENT
    difference, rounding = cell.difference or 0, 0.5 / 10**cell.decimals + reading_error
    excess = math.copysign(max(round(abs(difference) - allowed - rounding, 12), 0), difference)
    cell = replace(cell, basis=noise.basis, error=math.sqrt(noise.variance()), tolerance=agreement + rounding)
    return _Test(cell, ours, noise, excess)


def _outcome(test: _Test, level: float) -> Outcome:
    """A difference is tested at this level. Agreement needs no correction, since every cell must show it."""
    cell = test.cell
    if abs(test.excess) > cell.error * special.ndtri(1 - level / 2):
        return "not reproduced"
    agrees = round(abs(cell.difference or 0) + Z * cell.error - cell.tolerance, 12) <= 0
    return "reproduced" if agrees else "consistent"


def _differing_together(tests: Sequence[_Test]) -> Iterator[Cell]:
    """Two tests of whether slices miss as a whole: on one side, or on both. Each has a third of the false alarms."""
    slicings = defaultdict(list)
    for test in tests:
        if test.cell.error:
            slicings[test.cell.metric, frozenset(test.cell.slice)].append(test)
    groups = [group for group in slicings.values() if len(group) > 1]
    for group in groups:
        z = np.array([test.excess / test.cell.error for test in group]) / math.sqrt(_dependence(group))
        one_side = 2 * special.ndtr(-abs(z.sum()) / math.sqrt(len(z)))
        if min(one_side, special.chdtrc(len(z), z @ z)) < FALSE_ALARMS / 3 / len(groups):
            yield from (test.cell for test in group)


def _dependence(tests: Sequence[_Test]) -> float:
    """By how much shared images can inflate a sum's variance: the largest eigenvalue of the slices' correlation."""
    estimates = [test.ours.estimate for test in tests if test.ours.estimate and test.cell.basis == "other items"]
    if len(estimates) < 2:
        return 1
    clusters = np.unique(np.concatenate([estimate.clusters for estimate in estimates]))
    influence = np.zeros((len(estimates), len(clusters)))
    for row, estimate in zip(influence, estimates, strict=True):
        row[np.searchsorted(clusters, estimate.clusters)] = estimate.influence
    influence /= np.linalg.norm(influence, axis=1, keepdims=True).clip(1e-15)
    return max(float(np.linalg.eigvalsh(influence @ influence.T)[-1]), 1)


def _concluded(
    verdict: Verdict, together: Sequence[Cell], unsettled: Sequence[_Test], items: int, registry: Registry
) -> Verdict:
    judged = [cell for cell in verdict.cells if cell.outcome != "none"]
    against = f"{verdict.row} in {verdict.source}"
    subject = registry.label(judged[0].metric) if len({cell.metric for cell in judged}) == 1 else "the run"
    differing = [cell for cell in judged if cell.outcome == "not reproduced"]
    outcome: Outcome
    if differing or together:
        outcome = "not reproduced"
        where = _where(differing, judged) if differing else f"over {len(together)} figures together, "
        largest = sorted(differing or together, key=lambda cell: -abs(cell.difference or 0))
        sizes = [f"{cell.difference:+.3f}{_named(cell, subject, registry)}" for cell in largest]
        claim = f"{where}{subject} differs from {against}"
        patterns = [f"{claim}, {'most ' if sizes[most:] else ''}by {', '.join(sizes[:most])}" for most in (3, 2, 1)]
    elif unsettled:
        outcome = "consistent"
        needed, both = _needed(unsettled, items)
        verdict = replace(verdict, items_needed=needed)
        claim = f"no difference from {against} is shown"
        remedy = f"about {needed:,} items{' in both runs' if both else ''} would settle it"
        patterns = [f"{claim}, but {items:,} items cannot show agreement; {remedy}", f"{claim}; {remedy}"]
    else:
        outcome = "reproduced"
        tolerance = max(cell.tolerance for cell in judged)
        claim = f"{_where(judged, judged)}{subject} is within {tolerance:.2g} of {against}"
        figures = ", ".join(_as_printed(cell, registry) + _named(cell, subject, registry) for cell in judged[:3])
        patterns = [claim] if judged[3:] else [f"{claim}: {figures}", claim]
    end = "."
    if kinds := list(dict.fromkeys(deviation.kind for deviation in verdict.deviations)):
        end = f"; deviations: {', '.join(kinds)}{end}"
    if others := len(verdict.cells) - len(judged):
        end = f"; {others} more cannot be compared{end}"
    patterns.append(patterns[-1].replace(against, "the published row"))
    sentence = _fitting(*(f"{outcome.capitalize()}: {pattern}{end}" for pattern in patterns))
    return replace(verdict, outcome=outcome, sentence=sentence)


def _needed(tests: Sequence[_Test], items: int) -> tuple[int, bool]:
    """How many items would show a true reproduction, and whether the source would have to ask that many too."""
    alone, in_both, most = [], [], math.inf
    for test in tests:
        noise, target = test.noise, (test.cell.tolerance / Z_SETTLED) ** 2
        most = min(most, 1 / noise.share) if noise.share else most
        if noise.variance(most) < target and most > 1:
            alone.append(noise.sampling / (target - noise.variance(math.inf)))
        else:
            each = noise.sampling if noise.basis == "other items" else max(noise.decoding, noise.source)
            in_both.append(2 * each / target)
    needed = float(f"{items * max(*alone, *in_both, 2):.2g}")
    return round(needed if in_both else min(needed, items * most)), bool(in_both)


def _where(cells: Sequence[Cell], among: Sequence[Cell]) -> str:
    if len(cells) < len(among):
        return f"in {len(cells)} of {len(among)} figures, "
    return {1: "", 2: "in both figures, "}.get(len(cells), f"in all {len(cells)} figures, ")


def _named(cell: Cell, subject: str, registry: Registry) -> str:
    """Its title, less the metric where that is the sentence's subject."""
    if subject != registry.label(cell.metric):
        return f" for {cell.title}"
    return f" ({cell.title.removeprefix(f'{subject} (').removesuffix(')')})" if cell.slice else ""


def _as_printed(cell: Cell, registry: Registry) -> str:
    if registry[cell.metric].unit == SHARE:
        return f"{cell.ours:.{max(cell.decimals - 2, 0)}%}"
    return f"{cell.ours:.{max(cell.decimals, 0)}f}"


def _fitting(*sentences: str) -> str:
    """The first that is short enough. Names from a user's table can make even the last too long."""
    fitting = (sentence for sentence in sentences if len(sentence.split()) <= MOST_WORDS)
    return next(fitting, " ".join(sentences[-1].split()[:MOST_WORDS]) + "…")
