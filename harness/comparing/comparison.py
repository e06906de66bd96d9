"""Several stored runs, scored afresh and set in one table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from harness.comparing.layout import PublishedRow, chosen_columns, default_columns, published_rows, with_headline
from harness.comparing.pairing import Pair, Scored, pair
from harness.reporting.document import Section
from harness.reporting.published import Column, sources_for
from harness.results import reopen, scores_of
from harness.scoring.metrics import Scores
from harness.store.manifest import Manifest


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
    metric: str | None = None,
    tag: str | None = None,
    published: Path | None = None,
    trusted: bool = False,
) -> SideBySide:
    manifests = [Manifest.read(folder) for folder in folders]  # a mistyped last name must not wait for the others
    # Only this command line may name a file to be read into the table: the manifest may be someone else's.
    sources = sources_for(manifests[0].config | {"published": published})
    claimed = [manifest.config["model"].get("published_as") for manifest in manifests]

    paired, own_sections = None, []
    if len(folders) == 2:
        first, second = (_scored(folder, trusted) for folder in folders)
        scores, paired = [first.scores, second.scores], pair(first, second)
        if type(first.benchmark) is type(second.benchmark):
            both = (paired.first, paired.second) if isinstance(paired, Pair) else scores
            own_sections = first.benchmark.comparison(*both)
    else:  # one at a time, so that memory does not grow with their number
        scores = [_figures_alone(_scored(folder, trusted).scores) for folder in folders]

    columns = chosen_columns(scores, metric, tag) if metric or tag else default_columns(scores, sources, claimed)
    return SideBySide(
        [Entry(*parts) for parts in zip(_names(folders, manifests), manifests, scores, strict=True)],
        columns,
        published_rows(columns, sources, claimed),
        paired,
        columns if metric or tag else with_headline(columns, scores[0]),
        own_sections,
    )


def _scored(folder: Path, trusted: bool) -> Scored:
    run, benchmark = reopen(folder, trusted=trusted)
    return Scored(run, benchmark, scores_of(run, benchmark))


def _figures_alone(scores: Scores) -> Scores:
    return replace(scores, metrics=[replace(metric, estimate=None) for metric in scores.metrics])


def _names(folders: Sequence[Path], manifests: Sequence[Manifest]) -> list[str]:
    """The model, and the data set and protocol where those vary. If that does not tell the runs apart, the folder."""
    groups = [[str(m.config[group]["name"]) for m in manifests] for group in ("model", "dataset", "protocol")]
    shown = [groups[0], *(names for names in groups[1:] if len(set(names)) > 1)]
    choices = [["/".join(parts) for parts in zip(*shown, strict=True)], [folder.resolve().name for folder in folders]]
    return next((names for names in choices if len(set(names)) == len(names)), [str(folder) for folder in folders])
