"""Several stored runs, scored afresh and set in one table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.analysis.compare.layout import (
    PublishedRow,
    chosen_columns,
    default_columns,
    published_metric,
    published_rows,
    with_headline,
)
from harness.analysis.compare.leaderboard import Leaderboard
from harness.analysis.compare.naming import check_names, labels_of
from harness.analysis.compare.pairing import Pair, on_items, overlap
from harness.analysis.compare.rows import Entry
from harness.analysis.results import reopen, scores_of
from harness.analysis.settings import configured, overlaid
from harness.benchmark import Benchmark
from harness.published.tables import Column, sources_for
from harness.reporting.document import Section
from harness.scoring.metrics import Scores
from harness.store.run import Run, RunFolder


@dataclass(frozen=True)
class SideBySide:
    entries: Sequence[Entry]
    columns: Sequence[Column]
    published: Sequence[PublishedRow]
    leaderboard: Leaderboard | None = None  # in place of the columns, for several benchmarks
    crossed: Sequence[str] = ()  # the two tags of a two-way table
    # The rest is for exactly two runs.
    paired: Pair | str | None = None  # a text says why they could not be paired
    tested: Sequence[Column] = ()
    own_sections: Sequence[Section] = ()  # what the benchmark itself says of the pair

    @property
    def complete(self) -> bool:
        return all(entry.scores.complete for entry in self.entries)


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
    check_names(names, folders)
    metrics, tags = _split(metrics), _split(tags)
    stores = [RunFolder(folder) for folder in folders]
    # A mistyped last name must not wait for the others.
    configs, benchmarks, settings = zip(*(configured(store, trusted=trusted) for store in stores), strict=True)
    # Only this command line, or a run's own copy, is read into the table: a manifest may be someone else's.
    alike = [
        one for one, c in zip(settings, configs, strict=True) if c["dataset"]["name"] == configs[0]["dataset"]["name"]
    ]
    copies = (path for one in alike if isinstance(path := one.values.get("published"), Path))
    table = {"published": published or next(copies, None)}
    sources_for(configs[0] | table)  # a fault in it must not wait for the scoring
    claimed = [config["model"].get("published_as") for config in configs]
    manifests = []

    def opened(store: RunFolder) -> tuple[Run, Benchmark]:
        run, benchmark = reopen(store, trusted=trusted)
        # By content and name, so that two runs' copies of one file do not differ.
        files = {k: f"{v.parent.name}/{v.name}" for k, v in run.settings.values.items() if isinstance(v, Path)}
        manifests.append(replace(run.manifest, config=overlaid(run.manifest.config, files)))
        return replace(run, manifest=replace(run.manifest, config=run.manifest.config | table)), benchmark

    paired, own_sections = None, list[Section]()
    if len(folders) == 2:
        scores, paired, own_sections = _two(tags, *map(opened, stores))
    else:  # one at a time, so that memory does not grow with their number
        scores = [_figures_alone(*opened(store), tags) for store in stores]

    sources = sources_for(configs[0] | table, (metric.slice for one in scores for metric in one.metrics))
    crossed = tags if len(tags) == 2 else []
    metrics = metrics or published_metric(crossed, scores, sources, claimed)
    chosen = chosen_columns(scores, metrics, tags) if metrics or tags else []
    labels = labels_of(folders, manifests, [own.complete for own in scores], names, pool)
    several = len({label.benchmark for label in labels}) > 1
    entries = [
        Entry(label.own + f" on {label.benchmark}" * several, label, folder, manifest, own, benchmark.headline(own))
        for label, folder, manifest, own, benchmark in zip(labels, folders, manifests, scores, benchmarks, strict=True)
    ]
    if several and not chosen and not isinstance(paired, Pair):
        return SideBySide(entries, [], [], Leaderboard(entries), paired=paired)
    columns = chosen or default_columns(scores, sources, claimed, [entry.headline for entry in entries])
    rows, tested = published_rows(columns, sources, claimed), chosen or with_headline(columns, scores[0])
    return SideBySide(entries, columns, rows, None, crossed, paired, tested, own_sections)


def _split(words: Sequence[str]) -> list[str]:
    """`--by a,b` is `--by a --by b`."""
    return list(dict.fromkeys(name.strip() for word in words for name in word.split(",") if name.strip()))


def _two(tags: Sequence[str], *opened: tuple[Run, Benchmark]) -> tuple[list[Scores], Pair | str, list[Section]]:
    (first, benchmark), (second, other_benchmark) = opened
    shared = overlap(first, second)
    paired: Pair | str
    if isinstance(shared, str):
        whole = compared = [_figures_alone(*one, tags) for one in opened]
        paired = shared
    else:
        whole, compared = [], []
        for run, scorer in opened:
            part = on_items(run, shared.items)
            figures = _figures_alone(run, scorer, tags) if len(part.replies) < len(run.replies) else None
            compared.append(scores_of(part, scorer, tags))
            whole.append(figures or compared[-1])
        paired = Pair(compared[0], compared[1], shared.notes)
    return whole, paired, benchmark.comparison(*compared) if type(benchmark) is type(other_benchmark) else []


def _figures_alone(run: Run, benchmark: Benchmark, tags: Sequence[str]) -> Scores:
    """Without each cluster's share in each metric, which only pairing needs, and which takes much memory."""
    scores = scores_of(run, benchmark, tags)
    return replace(scores, metrics=[replace(metric, estimate=None) for metric in scores.metrics])
