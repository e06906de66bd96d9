"""The size that a gap or a verdict needs assumes that further data is clustered as the pilot's is.

By default `power` sizes the headline figure, if that is a gap. Otherwise it sizes the gaps that the benchmark tests,
without interactions, single questions and, where there are others, the choice of each option. A range stands for the
clearest gap between two of its groups. A benchmark without groups gets the gap in its headline figure between two runs.
Those are taken to be unpaired, so two runs on the same images usually need fewer.

Every number is a total, for a study with the pilot's groups in the same shares and the same questions about each image.
No gap is given fewer than 20 clusters, and no number is given where every cluster has the same result.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from scipy import special

from harness.analysis.report import cluster_unit, registry_of
from harness.benchmark import Benchmark
from harness.errors import InputError, suggest
from harness.published.verdict import available, verdict_of
from harness.reporting.document import CLUSTERS, Block, Cell, Report, Section, Subject, Table, mark_of
from harness.scoring.estimates import ALPHA, POWER, standard_error, standard_errors
from harness.scoring.metrics import Metric, Scores
from harness.scoring.registry import Registry
from harness.store.run import Run

FEWEST = 20  # clusters behind a gap: below it, the normal approximation promises too much
MOST_ROWS = 12  # of gaps; beyond it, each metric shows its median and its hardest


@dataclass(frozen=True)
class PilotSize:
    """A study that is `growth` times the pilot has that many times the clusters of every group."""

    clusters: int
    unit: str
    images: int
    items: int
    available: int | None  # items in the data

    @classmethod
    def of(cls, run: Run, benchmark: Benchmark) -> "PilotSize":
        replies = [reply for reply in run.replies if reply.error is None]
        clusters, images = {reply.cluster_name for reply in replies}, {reply.image for reply in replies} - {None}
        unit = cluster_unit(replies, benchmark.clusters)
        items = len({reply.item or reply.id for reply in replies})
        return cls(len(clusters), unit, len(images), items, available(run.manifest))

    def count(self, growth: float) -> int:
        return max(math.ceil(growth * self.clusters), 1)

    def size(self, growth: float) -> str:
        parts = [(self.images, "images"), (self.items, "questions")]
        whole = self.count(growth) / self.clusters
        also = [f"{round(count * whole):,} {name}" for count, name in parts if count not in (0, self.clusters)]
        size = f"{self.count(growth):,} {self.unit}"
        return f"{size} ({', '.join(also)})" if also else size

    def beyond_the_data(self, growth: float) -> str:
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
    pilot = PilotSize.of(run, benchmark)
    if pilot.clusters < 2:
        raise InputError(f"{run.folder} has replies on {pilot.clusters} image(s). Let it store some dozens first.")
    headline = benchmark.headline(scores)
    tests = _tests(scores, headline.metric.name if headline else "", metrics)
    method = (
        f"The pilot has {pilot.size(1)}. The figures are totals for a study with the same groups, in the same shares, "
        "and the same questions about each."
    )
    sections = [
        Section(f"To find a gap of {gap:g}", list(_gaps(pilot, tests, gap, benchmark.registry))),
        Section("To get a verdict", _verdict(pilot, run, scores)),
        Section("What this rests on", [method, *scores.notices]),
    ]
    return Report(f"How much data: {run.name}", sections, registry=registry_of(run, benchmark))


def _tests(scores: Scores, headline: str, names: Sequence[str]) -> list[Metric]:
    """The gaps that these metrics stand for. Without names, the run's main gaps."""
    clustered = [metric for metric in scores.metrics if metric.estimate and len(metric.estimate.clusters) > 1]
    tests = [metric for metric in clustered if metric.p is not None and not (metric.test and metric.test.summary)]
    plain = [m for m in clustered if m.p is None and m.low is not None and (not m.slice or "group" in m.slice)]
    # A range, or a figure by group, stands for the gaps between the groups.
    outcomes = {metric.name: metric.name for metric in plain if metric.slice}
    outcomes |= {metric.name: metric.test.outcome for metric in clustered if metric.test and metric.test.summary}
    known = {*outcomes, *(metric.name for metric in (*plain, *tests))}
    if absent := [name for name in names if name not in known]:
        raise InputError(f"--metric: this run has no gap or figure {absent[0]!r}. {suggest(absent[0], known)}")

    def gaps_in(name: str) -> list[Metric]:
        behind = [test for test in tests if test.test and test.test.outcome == outcomes.get(name)]
        return [test for test in tests if test.name == name] or _broadest(behind)

    if not names and (main := _main(gaps_in(headline) or [test for test in tests if test.p_corrected is not None])):
        return main
    gaps = []
    for name in dict.fromkeys(names or [headline]):
        gaps += gaps_in(name) or [_between_runs(metric) for metric in plain if metric.name == name and not metric.slice]
    return gaps


def _main(tests: Sequence[Metric]) -> list[Metric]:
    """A gap between gaps, in one option's choice or on one question is seldom what a study is sized for."""
    tests = [test for test in tests if not test.name.endswith("_interaction")] or tests
    tests = [test for test in tests if not test.name.startswith(("choice_rate", "answer_rate"))] or tests
    return _broadest(tests)


def _broadest(metrics: Sequence[Metric]) -> list[Metric]:
    fewest = min((len(metric.slice) for metric in metrics), default=0)
    return [metric for metric in metrics if len(metric.slice) == fewest]


def _between_runs(figure: Metric) -> Metric:
    """Its gap to the same figure of another run, on a sample of its own."""
    assert figure.estimate is not None
    other = replace(figure, estimate=replace(figure.estimate, clusters=~figure.estimate.clusters))
    return replace(Metric.gap(figure.name, figure, other, {"run": "one run minus another"}), notices=figure.notices)


def _gaps(pilot: PilotSize, tests: Sequence[Metric], gap: float, registry: Registry) -> Iterator[Block]:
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
    which = f"({registry.label(hardest.test.name)}: {registry.subject(hardest.test)})"
    if len(needs) > 1:
        which = f"in the hardest of {len(needs):,} cases {which}"
    mark = mark_of(hardest.test)
    advice = (
        f"You need about {pilot.size(hardest.corrected)}{mark} to find it {POWER:.0%} of the time {which}. "
        f"The pilot's own noise leaves that between {low:,} and {high:,}."
    )
    if len(needs) > 2:
        advice += f" Half of the gaps need at most {pilot.count(median.corrected):,}."
    yield advice + pilot.beyond_the_data(hardest.corrected)
    by_metric = defaultdict(list)
    for need in needs:
        by_metric[need.test.name].append(need)
    rows: list[list[Cell]] = []
    for name, shown in by_metric.items():
        if len(needs) > MOST_ROWS and len(shown) > 2:
            shown = [shown[(len(shown) - 1) // 2], shown[-1]]
        for need in shown:
            counts = (
                Metric(CLUSTERS, {}, pilot.count(g), notices=need.test.notices) for g in (need.alone, need.corrected)
            )
            rows.append([name, Subject(need.test), *counts, need.test.family])
    caption = f"The {pilot.unit} that each gap needs"
    if len(rows) < len(needs):
        caption += ": each metric's median and its hardest"
    yield Table(caption, ["metric", "gap", "tested alone", "with correction", "tests"], rows)
    if any(need.test.family > 1 for need in needs):
        yield "The reports correct for all the tests of a family. A gap that you chose beforehand can be tested alone."


def _verdict(pilot: PilotSize, run: Run, scores: Scores) -> list[Block]:
    """An unfinished pilot counts as a sample of the size that it has reached."""
    verdict = verdict_of(run.manifest, replace(scores, complete=True), pilot.items)
    if verdict.items_needed is None:
        return [verdict.sentence]
    growth = verdict.items_needed / pilot.items
    return [verdict.sentence, f"That is about {pilot.size(growth)}.{pilot.beyond_the_data(growth)}"]
