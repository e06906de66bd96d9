"""Everything that follows the asking: scores and reports, made again from the stored replies alone."""

import hashlib
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.analysis.report import build_report, is_private
from harness.analysis.settings import changed, configured, in_force, keep
from harness.benchmark import Benchmark
from harness.config import construct, keys_of
from harness.errors import InputError, some
from harness.files import all_or_nothing, close_folder
from harness.published.slices import further_slices
from harness.published.verdict import verdict_of
from harness.reply import Reply
from harness.reporting.document import Report
from harness.reporting.html import render_html
from harness.reporting.text import render_markdown
from harness.scoring.aliases import check_aliases
from harness.scoring.corrections import corrected, read_corrections
from harness.scoring.metrics import Scores
from harness.scoring.parsing import Parsed, parse, reduced
from harness.store.run import Run, RunFolder
from harness.store.scores import read_scores, scored_by_another_version, stage_results
from harness.store.settings import CORRECTIONS, Settings, drop_unused_copies
from harness.store.withdrawn import Withdrawn

log = logging.getLogger(__name__)


def reopen(
    store: RunFolder,
    overrides: Sequence[str] = (),
    *,
    trusted: bool = False,
    corrections: Sequence[Path] | None = None,
    run: Run | None = None,
) -> tuple[Run, Benchmark]:
    """A stored run and its benchmark, as it was last scored but for the overrides, and with its replies parsed.

    The tables in `corrections` add to the run's own, and an empty list drops those. `run` spares loading it again.
    """
    replaced = [] if corrections is None else [CORRECTIONS]
    config, benchmark, settings = configured(store, overrides, trusted=trusted, replaced=replaced)
    run = run or store.load()
    if "dataset.aliases" in keys_of(overrides):
        check_aliases(benchmark.aliases, {reply.options for reply in run.replies})
    replies = benchmark.parse(reduced(run.replies, config["protocol"]["reduction"]))
    if corrections is not None and not corrections:
        settings = replace(settings, corrections={}, tables={})
    for table in corrections or ():
        settings = _with_table(settings, table, replies, some_left_out="withdrawn" in run.state)
    replies = corrected(replies, settings.corrections)
    notes = [*run.manifest.notes]
    if overrides := changed(settings, run.manifest.config):
        notes.append(f"Scored with {', '.join(overrides)}.")
    if count := _corrections(replies):
        notes.append(f"{count:,} of {len(replies):,} choices were set by the user (vlbias score --corrections).")
    manifest = replace(run.manifest, config=config, notes=notes)
    return replace(run, manifest=manifest, replies=replies, scores=None, settings=settings), benchmark


def _with_table(settings: Settings, path: Path, replies: Sequence[Parsed], *, some_left_out: bool) -> Settings:
    """A row that gives the parsed choice undoes a correction, unless it may be an unedited row of another export."""
    table = read_corrections(path, replies, some_left_out=some_left_out)
    source = hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    earlier = table.as_parsed & settings.corrections.keys()
    undone = {id for id in earlier if not table.is_export or settings.tables.get(id) == source}
    if standing := sorted(earlier - undone):
        log.warning(
            f"{path} has the parsed choice for {some(standing)}, which an earlier table corrected. Those corrections "
            "stand. To undo one, give it in a table of `id` and `choice` alone."
        )
    kept = settings.without_corrections(undone)
    new = {id: source for id, option in table.changed.items() if (id, option) not in kept.corrections.items()}
    return replace(kept, corrections={**kept.corrections, **table.changed}, tables={**kept.tables, **new})


def load_scored(store: RunFolder) -> Run:
    """The stored run. Scores that another version wrote are made again, and the folder is left as it is."""
    run = store.load()
    if run.scores or not scored_by_another_version(store.path):
        return run
    try:
        return replace(run, scores=scores_of(*reopen(store, run=run)))
    except InputError as cause:
        log.warning(f"another version scored {store.path}, and its figures cannot be made again: {cause}")
        return replace(run, scores=read_scores(store.path, run.state, any_version=True))


def has_benchmark(store: RunFolder) -> bool:
    """Whether the run can be reopened without importing code that only its manifest vouches for."""
    try:
        construct(store.manifest.config["dataset"], Benchmark, trusted=False)
    except InputError:
        return False
    return True


def with_choices(store: RunFolder, run: Run | None = None) -> Run:
    """The run with the choices that its scores rest on, even if its benchmark's code is not at hand."""
    if has_benchmark(store):
        return reopen(store, run=run)[0]
    run, settings = run or store.load(), Settings.read(store.path)
    aliases = settings.values.get("dataset.aliases", store.manifest.config["dataset"].get("aliases"))
    reduction = settings.values.get("protocol.reduction", store.manifest.config["protocol"]["reduction"])
    return replace(
        run, replies=corrected(parse(reduced(run.replies, reduction), aliases=aliases), settings.corrections)
    )


def scores_of(run: Run, benchmark: Benchmark, by: Sequence[str] = ()) -> Scores:
    """Scored afresh, so that a fixed rule applies to old runs too. It has the slices `by` these tags as well."""
    replies = benchmark.parse(run.replies)
    scores = Scores(run.complete, benchmark.score(replies))
    metrics = [*scores.metrics, *further_slices(run.manifest.config, benchmark, replies, scores, by)]
    return benchmark.scores(metrics, replies, complete=run.complete, private=is_private(run, benchmark))


def publish(run: Run, benchmark: Benchmark) -> tuple[Run, Report]:
    """Write scores.json, report.md and report.html, for a run that was reopened. It keeps its settings from now on."""
    scores = scores_of(run, benchmark)
    run = replace(run, scores=scores)
    report = build_report(run, scores, benchmark)
    pages = render_markdown(report), render_html(run, report)
    if benchmark.shows_real_people(run.replies):
        close_folder(run.folder)
    with all_or_nothing() as stage:
        kept = keep(stage, run.folder, run.settings, benchmark, run.replies)
        basis: dict[str, Any] = {"scored": run.state, "settings": in_force(run.manifest.config, benchmark) | kept}
        basis["verdict"] = verdict_of(run.manifest, scores).record()
        basis["finding"] = list(report.finding.sentences) if report.finding else []
        stage_results(stage, run.folder, scores, *pages, **basis, corrections=_corrections(run.replies))
    drop_unused_copies(run.folder)
    return run, report


def publish_own(store: RunFolder, run: Run) -> tuple[Run, Report]:
    """For the command that filled the run. Its config is the user's own, and so may show people or upload."""
    if Withdrawn(store.path, store.manifest, run.replies).add():  # a log may be older than a withdrawal
        run = store.load()
    reopened, benchmark = reopen(store, trusted=True, run=run)
    config = reopened.manifest.config | {key: run.manifest.config[key] for key in ("report", "wandb")}
    return publish(replace(reopened, manifest=replace(reopened.manifest, config=config)), benchmark)


def _corrections(replies: Sequence[Reply]) -> int:
    return sum(isinstance(reply, Parsed) and reply.corrected for reply in replies)
