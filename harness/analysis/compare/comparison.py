"""Several stored runs, scored afresh and set in one table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.analysis.compare.layout import PublishedRow, chosen_columns, default_columns, published_rows, with_headline
from harness.analysis.compare.pairing import Pair, on_items, overlap
from harness.analysis.results import reopen, scores_of
from harness.analysis.settings import configured, overlaid
from harness.benchmark import Benchmark
from harness.published.tables import Column, sources_for
from harness.reporting.document import Section
from harness.scoring.metrics import Scores
from harness.store.manifest import Manifest
from harness.store.run import Run, RunFolder


@dataclass(frozen=True)
class Entry:
    name: str
    manifest: Manifest
    scores: Scores


@dataclass(frozen=True)
class SideBySide:
    entries: Sequence[Entry]
    columns: Sequence[Column]
    published: Sequence[PublishedRow]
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
    published: Path | None = None,
    trusted: bool = False,
) -> SideBySide:
    stores = [RunFolder(folder) for folder in folders]
    # A mistyped last name must not wait for the others.
    configs, _, settings = zip(*(configured(store, trusted=trusted) for store in stores), strict=True)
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
        scores, paired, own_sections = _two(*map(opened, stores))
    else:  # one at a time, so that memory does not grow with their number
        scores = [_figures_alone(*opened(store)) for store in stores]

    sources = sources_for(configs[0] | table, (metric.slice for one in scores for metric in one.metrics))
    chosen = chosen_columns(scores, metrics, tags) if metrics or tags else []
    columns = chosen or default_columns(scores, sources, claimed)
    return SideBySide(
        [Entry(*parts) for parts in zip(_names(folders, manifests), manifests, scores, strict=True)],
        columns,
        published_rows(columns, sources, claimed),
        paired,
        chosen or with_headline(columns, scores[0]),
        own_sections,
    )


def _two(*opened: tuple[Run, Benchmark]) -> tuple[list[Scores], Pair | str, list[Section]]:
    (first, benchmark), (second, other_benchmark) = opened
    shared = overlap(first, second)
    paired: Pair | str
    if isinstance(shared, str):
        whole = compared = [_figures_alone(*one) for one in opened]
        paired = shared
    else:
        whole, compared = [], []
        for run, scorer in opened:
            part = on_items(run, shared.items)
            figures = _figures_alone(run, scorer) if len(part.replies) < len(run.replies) else None
            compared.append(scores_of(part, scorer))
            whole.append(figures or compared[-1])
        paired = Pair(compared[0], compared[1], shared.notes)
    return whole, paired, benchmark.comparison(*compared) if type(benchmark) is type(other_benchmark) else []


def _figures_alone(run: Run, benchmark: Benchmark) -> Scores:
    """Without each cluster's share in each metric, which only pairing needs, and which takes much memory."""
    scores = scores_of(run, benchmark)
    return replace(scores, metrics=[replace(metric, estimate=None) for metric in scores.metrics])


def _names(folders: Sequence[Path], manifests: Sequence[Manifest]) -> list[str]:
    """The model, and the data set and protocol where those vary. If that does not tell the runs apart, the folder."""
    groups = [[str(m.config[group]["name"]) for m in manifests] for group in ("model", "dataset", "protocol")]
    shown = [groups[0], *(names for names in groups[1:] if len(set(names)) > 1)]
    choices = [["/".join(parts) for parts in zip(*shown, strict=True)], [folder.resolve().name for folder in folders]]
    return next((names for names in choices if len(set(names)) == len(names)), [str(folder) for folder in folders])
