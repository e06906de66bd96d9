"""Everything that follows the asking: scores and reports, made again from the stored replies alone."""

from collections.abc import Sequence
from dataclasses import replace

from harness.analysis.report import build_report
from harness.benchmark import Benchmark
from harness.config import construct, reconfigure
from harness.reporting.document import Report
from harness.reporting.html import render_html
from harness.reporting.text import render_markdown
from harness.scoring.cautions import with_cautions
from harness.scoring.metrics import Scores
from harness.store.run import Run, RunFolder
from harness.store.scores import write_results


def reopen(store: RunFolder, overrides: Sequence[str] = (), *, trusted: bool = False) -> tuple[Run, Benchmark]:
    """A stored run and its benchmark, with any overrides of how it is scored and presented."""
    run = store.load()
    benchmark = construct(run.manifest.config["dataset"], Benchmark, trusted=trusted)
    config = reconfigure(run.manifest.config, overrides, [f"dataset.{key}" for key in benchmark.scoring_keys])
    benchmark = construct(config["dataset"], type(benchmark))
    manifest = replace(run.manifest, config=config)
    return replace(run, manifest=manifest, replies=benchmark.parse(run.replies), scores=None), benchmark


def scores_of(run: Run, benchmark: Benchmark) -> Scores:
    """Scored afresh, so that a fixed rule applies to old runs too."""
    replies = benchmark.parse(run.replies)
    answers = benchmark.missing_answers([reply for reply in replies if reply.error is None])
    return with_cautions(Scores(run.complete, benchmark.score(replies)), answers)


def publish(run: Run, benchmark: Benchmark) -> tuple[Run, Report]:
    """Write scores.json, report.md and report.html."""
    run = replace(run, replies=benchmark.parse(run.replies))
    scores = scores_of(run, benchmark)
    run = replace(run, scores=scores)
    report = build_report(run, scores, benchmark)
    write_results(run.folder, scores, render_markdown(report), render_html(run, report), run.state)
    return run, report
