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
from harness.scoring.estimates import ALPHA, difference, standard_error
from harness.scoring.gaps import POWER, standard_errors
from harness.scoring.metrics import Metric, Scores
from harness.store.run import Run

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
        parts = [(self.images, "images")] * (self.unit != "images") + [(self.items, "questions")]
        whole = self.count(growth) / self.clusters
        also = [f"{round(count * whole):,} {name}" for count, name in parts if count and name != self.unit]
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
        return [self.corrected * self.freedom / special.chdtri(self.freedom, p) for p in (ALPHA / 2, 1 - ALPHA / 2)]


def need_of(test: Metric, gap: float) -> Need | None:
    """None where the pilot shows no variation to go by."""
    estimate = test.estimate
    if estimate is None or (error := standard_error(estimate)) is None:
        return None

    def growth(alpha: float) -> float:
        # The second term is what a t test needs beyond a z test (Guenther, 1981).
        beyond = float(special.ndtri(1 - alpha / 2)) ** 2 / 2 / len(estimate.clusters)
        return (standard_errors(alpha) * error / gap) ** 2 + beyond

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
    """The benchmark's tests of gaps. A plain figure stands for the gap between two runs, each with its own sample."""
    tests = [m for m in scores.metrics if m.p is not None and m.estimate and m.estimate.low is not None]
    plain = {m.name: m for m in scores.metrics if not m.slice and m.p is None and m.estimate and m.low != m.high}
    known = {*plain, *(test.name for test in tests)}
    if absent := [name for name in names if name not in known]:
        raise InputError(f"--metric: this run has no gap or figure {absent[0]!r}. {suggest(absent[0], known)}")
    if names:
        tests = [test for test in tests if test.name in names]
    else:  # a gap between gaps, and the choice of each option, are seldom what a study is sized for
        tests = [test for test in tests if test.p_corrected is not None or test.name == lead.name]
        tests = [test for test in tests if not test.name.endswith("_interaction")] or tests
        tests = [test for test in tests if not test.name.startswith("choice_rate")] or tests
    for name in names or ([] if tests else [lead.name]):
        if (own := plain.get(name)) and own.estimate:
            other = replace(own.estimate, clusters=~own.estimate.clusters)
            between = Metric.of(name, {"run": "one run minus another"}, difference(own.estimate, other))
            tests.append(replace(between, cautions=own.cautions))
    return tests


def _gaps(pilot: Pilot, tests: Sequence[Metric], gap: float) -> Iterator[Block]:
    needs = sorted(filter(None, (need_of(test, gap) for test in tests)), key=lambda need: need.corrected)
    if flat := len(tests) - len(needs):
        yield (
            f"The pilot cannot say for {flat:,} of {len(tests):,} gap(s), on which all its {pilot.unit} got the same "
            "result. Ask more of them, or try the model that the study is about."
        )
    if not needs:
        yield from ["This run has no gap, and no headline figure, with a clustered interval."] * (not tests)
        return
    hardest, median = needs[-1], needs[len(needs) // 2]
    low, high = map(pilot.count, hardest.bounds())
    which = f"the hardest of these {len(needs):,} gaps" if needs[1:] else f"it in {_name(hardest.test)}"
    yield (
        f"You need about {pilot.size(hardest.corrected)}{CAUTION * bool(hardest.test.cautions)} to find {which} "
        f"{POWER:.0%} of the time. The pilot's own noise leaves that between {low:,} and {high:,}."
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


def _name(test: Metric) -> str:
    return f"{test.name} ({slice_name(test.slice)})"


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
        if pilot.available and pilot.shortage(most):
            widest = max(cell.margin(pilot.available / pilot.items) for cell in cells)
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
        known = [(title, own) for title, own in figures if own.low != own.high]
        if known:
            return [Prospect(title, error_at(own, own.value or 0)) for title, own in known]
    return []
