"""Everything that follows the asking: scores and reports, made again from the stored replies alone."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.analysis.report import build_report
from harness.analysis.settings import changed, configured, in_force, keep
from harness.benchmark import Benchmark
from harness.config import construct, keys_of
from harness.errors import InputError, some
from harness.published.slices import further_slices
from harness.reply import Reply
from harness.reporting.document import Report
from harness.reporting.html import render_html
from harness.reporting.text import render_markdown
from harness.scoring.aliases import check_aliases
from harness.scoring.cautions import with_cautions
from harness.scoring.corrections import corrected, read_corrections
from harness.scoring.metrics import Scores
from harness.scoring.parsing import Parsed, parse
from harness.store.run import Run, RunFolder
from harness.store.scores import write_results
from harness.store.settings import CORRECTIONS, Settings, stored_corrections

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

    The tables in `corrections` replace the run's own. `run` spares loading it again.
    """
    replaced = [] if corrections is None else [CORRECTIONS]
    config, benchmark, settings = configured(store, overrides, trusted=trusted, replaced=replaced)
    run = run or store.load()
    if "dataset.aliases" in keys_of(overrides):
        check_aliases(benchmark.aliases, {reply.options for reply in run.replies})
    replies = benchmark.parse(run.replies)
    if corrections:
        wanted = read_corrections(corrections, replies, some_left_out="withdrawn" in run.state)
        if dropped := [id for id in stored_corrections(store.path) if id not in wanted]:
            log.warning(f"{len(dropped):,} earlier correction(s) are not in this table, and end: {some(dropped)}.")
        settings = replace(settings, corrections=wanted)
    replies = corrected(replies, settings.corrections)
    notes = [*run.manifest.notes]
    if overrides := changed(settings, run.manifest.config):
        notes.append(f"Scored with {', '.join(overrides)}.")
    if count := _corrections(replies):
        notes.append(f"{count:,} of {len(replies):,} choices were set by the user (vlbias score --corrections).")
    manifest = replace(run.manifest, config=config, notes=notes)
    return replace(run, manifest=manifest, replies=replies, scores=None, settings=settings), benchmark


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
    return replace(run, replies=corrected(parse(run.replies, aliases=aliases), settings.corrections))


def scores_of(run: Run, benchmark: Benchmark, by: Sequence[str] = ()) -> Scores:
    """Scored afresh, so that a fixed rule applies to old runs too. It has the slices `by` these tags as well."""
    for key in benchmark.scoring_files:
        if absence := benchmark.absence(key, f"{run.folder} cannot be scored as it was"):
            raise InputError(f"{absence}, or do without it: dataset.{key}=null. The run's scores are left as they are.")
    replies = benchmark.parse(run.replies)
    answers = benchmark.missing_answers([reply for reply in replies if reply.error is None])
    scores = Scores(run.complete, benchmark.score(replies))
    metrics = [*scores.metrics, *further_slices(run.manifest.config, benchmark, replies, scores, by)]
    return with_cautions(replace(scores, metrics=metrics), answers)


def publish(run: Run, benchmark: Benchmark) -> tuple[Run, Report]:
    """Write scores.json, report.md and report.html, for a run that was reopened. It keeps its settings from now on."""
    scores = scores_of(run, benchmark)
    run = replace(run, scores=scores)
    report = build_report(run, scores, benchmark)
    pages = render_markdown(report), render_html(run, report)
    settings = in_force(run.manifest.config, benchmark) | keep(run.folder, run.settings, benchmark, run.replies)
    write_results(
        run.folder, scores, *pages, scored=run.state, settings=settings, corrections=_corrections(run.replies)
    )
    return run, report


def publish_own(store: RunFolder, run: Run) -> tuple[Run, Report]:
    """For the command that filled the run. Its config is the user's own, and so may show people or upload."""
    reopened, benchmark = reopen(store, trusted=True, run=run)
    config = reopened.manifest.config | {key: run.manifest.config[key] for key in ("report", "wandb")}
    return publish(replace(reopened, manifest=replace(reopened.manifest, config=config)), benchmark)


def _corrections(replies: Sequence[Reply]) -> int:
    return sum(isinstance(reply, Parsed) and reply.corrected for reply in replies)
