"""Several stored runs, scored afresh and set side by side."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from statistics import fmean, stdev

from harness.analysis.compare.columns import (
    PublishedRow,
    chosen_columns,
    common_columns,
    filled,
    headline_gap,
    key_of,
    published_columns,
    published_metric,
    published_rows,
)
from harness.analysis.compare.naming import Label, labels_of
from harness.analysis.compare.pairing import Pair, on_items, overlap
from harness.analysis.results import reopen, scores_of
from harness.analysis.settings import configured, overlaid
from harness.benchmark import Benchmark
from harness.errors import InputError, some
from harness.published.sources import sources_for
from harness.published.tables import Column, Source
from harness.reporting.document import Block, Headline, Mean, Section
from harness.scoring.metrics import Metric, Notice, Scores, notices_of
from harness.scoring.registry import Registry
from harness.store.manifest import Manifest
from harness.store.run import Run, RunFolder


@dataclass(frozen=True)
class Entry:
    """One run of a comparison. The notices of its figures name it."""

    name: str
    label: Label
    run: Run  # without its replies
    scores: Scores
    headline: Headline


@dataclass(frozen=True)
class Row:
    """One run, or several that are pooled."""

    name: str
    entries: Sequence[Entry]

    @property
    def label(self) -> str:
        name = f"{self.name}, {len(self.entries)} runs" if len(self.entries) > 1 else self.name
        return name if all(entry.scores.complete for entry in self.entries) else f"{name} (INCOMPLETE)"

    def at(self, column: Column) -> Mean:
        return mean_of([entry.scores.get(column.metric, column.slice) for entry in self.entries])


def mean_of(metrics: Sequence[Metric]) -> Mean:
    """With every run's notices. It is undefined if one figure is, since the rest would be a selection."""
    if len(metrics) < 2:
        return Mean(metrics[0] if metrics else Metric("", {}, None), None, len(metrics))
    values = [metric.value for metric in metrics if metric.value is not None]
    if len(values) < len(metrics):
        return Mean(Metric(metrics[0].name, metrics[0].slice, None), None, len(metrics))
    mean = Metric(metrics[0].name, metrics[0].slice, fmean(values), notices=notices_of(metrics))
    return Mean(mean, stdev(values), len(metrics))


@dataclass(frozen=True)
class SideBySide:
    entries: Sequence[Entry]
    registry: Registry
    columns: Sequence[Column]  # none for a leaderboard, which has each benchmark's headline figure
    chosen: bool  # whether the user named them
    paper: Sequence[Column]  # the published table's, where some run lacks them and so they are not the main ones
    sources: Sequence[Source]
    crossed: Sequence[str]  # the two tags of a two-way table
    paired: Pair | Notice | None  # for exactly two runs. A notice says why they could not be paired
    sections: Sequence[Section]  # what the benchmark itself says of the pair
    real_people: bool
    overview: Sequence[Block] = ()  # what it says of all the runs, unless the user chose the columns

    @property
    def complete(self) -> bool:
        return all(entry.scores.complete for entry in self.entries)

    @property
    def rows(self) -> list[Row]:
        members = defaultdict(list)
        for entry in self.entries:
            members[entry.label.row + entry.name.removeprefix(entry.label.run)].append(entry)
        return [Row(name, entries) for name, entries in members.items()]

    @cached_property
    def gap(self) -> Column | None:
        """The runs' headline gap, unless the user chose the columns."""
        if self.chosen or not self.columns:
            return None
        scores, headlines = zip(*((entry.scores, entry.headline) for entry in self.entries), strict=True)
        return headline_gap(scores, headlines, self.registry)

    @cached_property
    def tested(self) -> list[Column]:
        """The headline figure, the headline gap and then the other columns, unless the user chose them."""
        if self.chosen:
            return list(self.columns)
        headline = self.entries[0].headline
        figure = headline.metric
        # A headline that is in no run's scores, such as the largest of its gaps, cannot be paired.
        scored = filled([Column(headline.title, figure.name, figure.slice)], [self.entries[0].scores])
        columns: dict[object, Column] = {}
        for column in (*scored, *filter(None, [self.gap]), *self.columns):
            columns.setdefault(key_of(column), column)
        return list(columns.values())

    @cached_property
    def differences(self) -> list[Metric]:
        """First minus second in each tested column. There are none unless two runs are paired."""
        return self.paired.differences(self.tested) if isinstance(self.paired, Pair) else []

    def published(self, columns: Sequence[Column]) -> list[PublishedRow]:
        claimed = [entry.run.manifest.run_config.model.published_as for entry in self.entries]
        return published_rows(columns, self.sources, claimed)


def side_by_side(
    folders: Sequence[Path],
    *,
    metrics: Sequence[str] = (),
    tags: Sequence[str] = (),
    names: Sequence[str] = (),
    pool: bool = True,
    published: Path | None = None,
    trusted: bool = False,
) -> SideBySide:
    if names and (len(names) != len(folders) or not all(map(str.strip, names))):
        raise InputError(
            f"there are {len(folders)} run(s) and {sum(bool(name.strip()) for name in names)} name(s). "
            f"Give --name once for each run, in their order: {some(folders)}."
        )
    metrics, tags = _split(metrics), _split(tags)
    stores = [RunFolder(folder) for folder in folders]
    # A mistyped last name must not wait for the others.
    configs, benchmarks, settings = zip(*(configured(store, trusted=trusted) for store in stores), strict=True)
    # Only this command line, or a run's own copy, is read into the table: a manifest may be someone else's.
    datasets = [config["dataset"]["name"] for config in configs]
    copies = (one.values.get("published") for one, name in zip(settings, datasets, strict=True) if name == datasets[0])
    table = {"published": published or next((path for path in copies if isinstance(path, Path)), None)}
    sources_for(configs[0] | table)  # a fault in it must not wait for the scoring
    runs, poolable, private = [], [], []

    def opened(store: RunFolder) -> tuple[Run, Benchmark]:
        run, benchmark = reopen(store, trusted=trusted)
        runs.append(replace(run, manifest=_as_scored(run), replies=[]))
        private.append(benchmark.shows_real_people(run.replies))
        # A log does not say all that made it, and a half-done run would pull the mean towards its first items.
        poolable.append(run.complete and not run.manifest.imported_from and not run.settings.corrections)
        return replace(run, manifest=replace(run.manifest, config=run.manifest.config | table)), benchmark

    paired, sections = None, list[Section]()
    if len(folders) == 2:
        scores, paired, sections = _two(tags, *map(opened, stores))
    else:  # one at a time, so that memory does not grow with their number
        scores = [_figures_alone(*opened(store), tags) for store in stores]

    labels = labels_of(folders, [run.manifest for run in runs], poolable, names, pool)
    several = len({label.benchmark for label in labels}) > 1
    entries = []
    for label, run, figures, benchmark in zip(labels, runs, scores, benchmarks, strict=True):
        name = f"{label.run} on {label.benchmark}" if several else label.run
        figures = attributed(figures, name)
        headline = benchmark.headline(figures) or Headline("no figure", Metric("", {}, None), None)
        headline = replace(headline, title=benchmark.registry.label(headline.title))
        entries.append(Entry(name, label, run, figures, headline))
    if isinstance(paired, Pair):
        first, second = attributed(paired.first, entries[0].name), attributed(paired.second, entries[1].name)
        paired = replace(paired, first=first, second=second)

    registry = Registry({name: info for one in reversed(benchmarks) for name, info in one.registry.entries.items()})
    sources = sources_for(configs[0] | table, (metric.slice for one in scores for metric in one.metrics))
    claimed, crossed = [config["model"].get("published_as") for config in configs], tags if len(tags) == 2 else []
    columns, paper = list[Column](), list[Column]()
    if metrics or tags:
        columns = chosen_columns(scores, registry, metrics or published_metric(crossed, scores, sources, claimed), tags)
    elif not several or isinstance(paired, Pair):
        paper = published_columns(scores, sources, claimed)
        columns = filled([Column(registry.label(name), name) for name in benchmarks[0].compared], scores)
        columns = columns or common_columns(scores, paper, [entry.headline for entry in entries], registry)
    paper = [] if paper == columns else paper
    chosen = bool(metrics or tags)
    overview = []
    if not chosen and len(set(map(type, benchmarks))) == 1:
        overview = benchmarks[0].overview({entry.name: entry.scores for entry in entries})
    return SideBySide(
        entries, registry, columns, chosen, paper, sources, crossed, paired, sections, any(private), overview
    )


def _split(words: Sequence[str]) -> list[str]:
    """`--by a,b` is `--by a --by b`."""
    return list(dict.fromkeys(name.strip() for word in words for name in word.split(",") if name.strip()))


def _as_scored(run: Run) -> Manifest:
    """With what was changed after the asking. A file goes by its content and name, so two copies of it are alike."""
    changes = {k: f"{v.parent.name}/{v.name}" for k, v in run.settings.values.items() if isinstance(v, Path)}
    config = overlaid(run.manifest.config, changes)
    amended = {"corrections": len(run.settings.corrections), "withdrawn": run.state.get("withdrawn")}
    dataset = config["dataset"] | {key: value for key, value in amended.items() if value}
    return replace(run.manifest, config=config | {"dataset": dataset})


def attributed(scores: Scores, name: str) -> Scores:
    """To stand among other runs' figures: each notice names the run, whose own report has the remedy."""
    named = {n: replace(n, text=f"{name}: {n.text}", remedy="") for n in (*scores.notices, *notices_of(scores.metrics))}
    metrics = [replace(m, notices=[named[n] for n in m.notices]) if m.notices else m for m in scores.metrics]
    return replace(scores, metrics=metrics, notices=[named[notice] for notice in scores.notices])


def _two(tags: Sequence[str], *opened: tuple[Run, Benchmark]) -> tuple[list[Scores], Pair | Notice, list[Section]]:
    (first, benchmark), (second, other_benchmark) = opened
    shared = overlap(first, second)
    paired: Pair | Notice
    if isinstance(shared, Notice):
        whole = compared = [_figures_alone(*one, tags) for one in opened]
        paired = shared
    else:
        whole, compared = [], []
        for run, scorer in opened:
            part = on_items(run, shared.items)
            figures = _figures_alone(run, scorer, tags) if len(part.replies) < len(run.replies) else None
            compared.append(scores_of(part, scorer, tags))
            whole.append(figures or compared[-1])
        paired = Pair(compared[0], compared[1], shared.notices)
    return whole, paired, benchmark.comparison(*compared) if type(benchmark) is type(other_benchmark) else []


def _figures_alone(run: Run, benchmark: Benchmark, tags: Sequence[str]) -> Scores:
    """Without each cluster's share in each metric, which only pairing needs, and which takes much memory."""
    scores = scores_of(run, benchmark, tags)
    return replace(scores, metrics=[replace(metric, estimate=None) for metric in scores.metrics])
