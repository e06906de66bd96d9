"""How much data a gap or a verdict needs, if more of it is clustered as a pilot's is."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from scipy import special

from harness.benchmark import Benchmark
from harness.errors import InputError, suggest
from harness.published.odds import Prospect, available, error_at, prospects
from harness.published.tables import sources_for
from harness.reporting.document import CAUTION, Block, Report, Section, Table, caution_blocks, slice_name
from harness.reporting.terms import Glossary
from harness.scoring.estimates import ALPHA, standard_error
from harness.scoring.gaps import POWER, standard_errors
from harness.scoring.metrics import Metric, Scores
from harness.store.run import Run

FEWEST = 20  # clusters behind a gap: below it, the normal approximation promises too much
MOST_ROWS = 12  # of gaps; beyond it, each metric shows its median and its hardest


@dataclass(frozen=True)
class Pilot:
    """A study that is `growth` times the pilot has that many times the clusters of every group."""

    clusters: int
    unit: str
    images: int
    items: int
    available: int | None  # items in the data

    @classmethod
    def of(cls, run: Run, benchmark: Benchmark) -> "Pilot":
        replies = [reply for reply in run.replies if reply.error is None]
        clusters, images = {reply.cluster_name for reply in replies}, {reply.image for reply in replies} - {None}
        unit = Glossary.of(replies, {}, benchmark.clusters).unit
        items = len({reply.item or reply.id for reply in replies})
        return cls(len(clusters), unit, len(images), items, available(run.manifest, items))

    def count(self, growth: float) -> int:
        return max(math.ceil(growth * self.clusters), 1)

    def size(self, growth: float) -> str:
        parts = [(self.images, "images"), (self.items, "questions")]
        whole = self.count(growth) / self.clusters
        also = [f"{round(count * whole):,} {name}" for count, name in parts if count not in (0, self.clusters)]
        return f"{self.count(growth):,} {self.unit}" + f" ({', '.join(also)})" * bool(also)

    def shortage(self, growth: float) -> str:
        if self.available is None or growth * self.items <= self.available:
            return ""
        return f" This data has only {self.available:,} questions."


@dataclass(frozen=True)
class Need:
    """How many times the pilot it takes to find one gap."""

    test: Metric
    alone: float
    corrected: float  # as the first of its family
    freedom: int  # of the pilot's variance

    def bounds(self) -> list[float]:
        """The 95% interval of `corrected`: a pilot's variance is itself an estimate."""
        quantiles = (float(special.chdtri(self.freedom, p)) for p in (ALPHA / 2, 1 - ALPHA / 2))
        return [self.corrected * self.freedom / quantile for quantile in quantiles]


def need_of(test: Metric, gap: float) -> Need | None:
    """None where the pilot shows no variation to go by."""
    estimate = test.estimate
    if estimate is None or (error := standard_error(estimate)) is None:
        return None

    def growth(alpha: float) -> float:
        # The second term is what a t test needs beyond a z test (Guenther, 1981).
        beyond = float(special.ndtri(1 - alpha / 2)) ** 2 / 2 / len(estimate.clusters)
        return max((standard_errors(alpha) * error / gap) ** 2 + beyond, FEWEST / len(estimate.clusters))

    return Need(test, growth(ALPHA), growth(ALPHA / test.family), len(estimate.clusters) - 1)


def power_report(run: Run, benchmark: Benchmark, scores: Scores, gap: float, metrics: Sequence[str] = ()) -> Report:
    pilot = Pilot.of(run, benchmark)
    if pilot.clusters < 2:
        raise InputError(f"{run.folder} has replies on {pilot.clusters} image(s). Let it store some dozens first.")
    headline = benchmark.headline(scores)
    lead = headline.metric if headline else Metric("", {}, None)
    method = (
        f"The pilot has {pilot.size(1)}. The figures are totals for a study with the same groups, in the same shares, "
        "and the same questions about each."
    )
    sections = [
        Section(f"To find a gap of {gap:g}", list(_gaps(pilot, _tests(scores, lead, metrics), gap))),
        Section("To get a verdict", list(_verdict(pilot, run, scores, lead))),
        Section("What this rests on", [method, *caution_blocks(scores)]),
    ]
    return Report(f"How much data: {run.name}", sections)


def _tests(scores: Scores, lead: Metric, names: Sequence[str]) -> list[Metric]:
    """The gaps that the benchmark tests by their clusters, or else those that a plain figure can have."""
    clustered = [metric for metric in scores.metrics if metric.estimate and len(metric.estimate.clusters) > 1]
    tests = [metric for metric in clustered if metric.p is not None]
    plain = [m for m in clustered if m.p is None and m.low is not None and (not m.slice or "group" in m.slice)]
    known = {metric.name for metric in (*plain, *tests)}
    if absent := [name for name in names if name not in known]:
        raise InputError(f"--metric: this run has no gap or figure {absent[0]!r}. {suggest(absent[0], known)}")
    if not names and (main := _main(tests, lead)):
        return main
    names = names or [metric.name for metric in plain if "group" in metric.slice][:1] or [lead.name]
    tested = [test for test in tests if test.name in names]
    untested = [name for name in dict.fromkeys(names) if all(test.name != name for test in tested)]
    return tested + [gap for name in untested for gap in _supposed_gaps([m for m in plain if m.name == name])]


def _main(tests: Sequence[Metric], lead: Metric) -> list[Metric]:
    """A gap between gaps, in one option's choice or on one question is seldom what a study is sized for."""
    tests = [t for t in tests if t.name == lead.name] or [t for t in tests if t.p_corrected is not None]
    tests = [test for test in tests if not test.name.endswith("_interaction")] or tests
    tests = [test for test in tests if not test.name.startswith("choice_rate")] or tests
    return _broadest(tests)


def _broadest(metrics: Sequence[Metric]) -> list[Metric]:
    fewest = min((len(metric.slice) for metric in metrics), default=0)
    return [metric for metric in metrics if len(metric.slice) == fewest]


def _supposed_gaps(figures: Sequence[Metric]) -> Iterator[Metric]:
    """Between the two noisiest groups, as one of all pairs; without groups, between two runs on their own samples."""
    parts = defaultdict(list)
    for own in _broadest([metric for metric in figures if metric.slice]):
        parts[frozenset(pair for pair in own.slice.items() if pair[0] != "group")].append(own)
    for groups in parts.values():
        if len(groups) > 1:
            first, second, *_ = sorted(groups, key=lambda metric: (metric.low or 0) - (metric.high or 0))
            gap = Metric.gap(first.name, first, second)
            yield replace(gap, family=math.comb(len(groups), 2), cautions=[*first.cautions, *second.cautions])
    for own in figures if not parts else ():
        if own.estimate:
            other = replace(own, estimate=replace(own.estimate, clusters=~own.estimate.clusters))
            yield replace(Metric.gap(own.name, own, other, {"run": "one run minus another"}), cautions=own.cautions)


def _gaps(pilot: Pilot, tests: Sequence[Metric], gap: float) -> Iterator[Block]:
    needs = sorted(filter(None, (need_of(test, gap) for test in tests)), key=lambda need: need.corrected)
    if flat := len(tests) - len(needs):
        yield (
            f"The pilot cannot say for {flat:,} of {len(tests):,} gap(s), on which all its {pilot.unit} got the same "
            "result. Ask more of them, or try the model that the study is about."
        )
    if not tests:
        yield "This run has no gap, and no headline figure, with a clustered interval. Try --metric."
    if not needs:
        return
    hardest, median = needs[-1], needs[len(needs) // 2]
    low, high = map(pilot.count, hardest.bounds())
    which = f"{hardest.test.name}: {slice_name(hardest.test.slice)}"
    which = f"in the hardest of {len(needs):,} cases ({which})" if needs[1:] else f"({which})"
    yield (
        f"You need about {pilot.size(hardest.corrected)}{CAUTION * bool(hardest.test.cautions)} to find it "
        f"{POWER:.0%} of the time {which}. The pilot's own noise leaves that between {low:,} and {high:,}."
        + f" Half of the gaps need at most {pilot.count(median.corrected):,}." * (len(needs) > 2)
        + pilot.shortage(hardest.corrected)
    )
    by_metric = defaultdict(list)
    for need in needs:
        by_metric[need.test.name].append(need)
    rows = []
    for name, own in by_metric.items():
        shown = [(need, "") for need in own]
        if len(needs) > MOST_ROWS and len(own) > 2:
            shown = [(own[(len(own) - 1) // 2], f" (median of {len(own):,})"), (own[-1], " (hardest)")]
        for need, rank in shown:
            counts = (f"{pilot.count(g):,}{CAUTION * bool(need.test.cautions)}" for g in (need.alone, need.corrected))
            rows.append([name, slice_name(need.test.slice) + rank, *counts, f"{need.test.family:,}"])
    header = ["metric", "gap", "tested alone", "with correction", "tests"]
    yield Table(f"The {pilot.unit} that each gap needs", header, rows)
    if any(need.test.family > 1 for need in needs):
        yield "The reports correct for all the tests of a family. A gap that you chose beforehand can be tested alone."


def _verdict(pilot: Pilot, run: Run, scores: Scores, lead: Metric) -> Iterator[Block]:
    tolerance = run.manifest.config["verdict"]["tolerance"]
    cells = prospects(run.manifest, scores, pilot.items)
    if not cells:
        cells = _supposed(run, scores, lead)
        yield "No published row judges this run." + " Suppose that one had the pilot's own figures." * bool(cells)
    if not cells:
        return
    growths = [cell.growth(tolerance) for cell in cells]
    aim = f'for a perfect reproduction to "match" within {tolerance:g} (verdict.tolerance) {POWER:.0%} of the time'
    if None in growths:
        yield f"No amount of data is enough {aim}: the published figures are themselves too uncertain."
    else:
        most = max(growth or 0 for growth in growths)
        yield f"You need about {pilot.size(most)} {aim}{', in each cell' * bool(cells[1:])}.{pilot.shortage(most)}"
        widest = max(cell.margin((pilot.available or math.inf) / pilot.items) for cell in cells)
        if widest > tolerance:
            yield f"All of it would give intervals of up to ±{widest:.3f}, so only a tolerance above that can be met."
    needed = ["never" if growth is None else f"{pilot.count(growth):,}" for growth in growths]
    rows = [
        [cell.title, f"±{cell.margin():.3f}", f"{1 - cell.matches(tolerance):.0%}", count]
        for cell, count in zip(cells, needed, strict=True)
    ]
    header = ["cell", "interval now", "inconclusive now", f"{pilot.unit} in all"]
    yield Table("A perfect reproduction, at the pilot's size and at the size that it needs", header, rows)


def _supposed(run: Run, scores: Scores, lead: Metric) -> list[Prospect]:
    """The cells of the benchmark's published table, or else the headline figure."""
    sources = sources_for(run.manifest.config, (metric.slice for metric in scores.metrics))
    table = [(c.title, scores.get(c.metric, c.slice)) for source in sources[:1] for c in source.columns if c.judged]
    for figures in (table, [(lead.name, lead)]):
        known = [(title, own) for title, own in figures if own.estimate and standard_error(own.estimate)]
        if known:
            return [Prospect(title, error_at(own, own.value or 0)) for title, own in known]
    return []
