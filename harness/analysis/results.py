"""Everything that follows the asking: scores and reports, made again from the stored replies alone."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.analysis.report import build_report
from harness.benchmark import Benchmark
from harness.config import construct, restyle
from harness.files import write_text
from harness.reporting.document import Report
from harness.reporting.html import render_html
from harness.reporting.text import render_markdown
from harness.scoring.metrics import Scores
from harness.store.run import Run, load_run, write_scores


def reopen(folder: str | Path, overrides: Sequence[str] = (), *, trusted: bool = False) -> tuple[Run, Benchmark]:
    """A stored run and its benchmark, with any overrides of how it is scored and presented."""
    run = load_run(folder)
    benchmark = construct(run.manifest.config["dataset"], Benchmark, trusted=trusted)
    if not overrides:
        return run, benchmark
    config = restyle(run.manifest.config, overrides, [f"dataset.{key}" for key in benchmark.scoring_keys])
    benchmark = construct(config["dataset"], type(benchmark))
    return replace(run, manifest=replace(run.manifest, config=config), scores=None), benchmark


def scores_of(run: Run, benchmark: Benchmark) -> Scores:
    """Scored afresh, so that a mended rule applies to old runs too."""
    return Scores(run.complete, benchmark.score(run.replies))


def publish(run: Run, benchmark: Benchmark) -> tuple[Run, Report]:
    """Write scores.json, report.md and report.html."""
    scores = scores_of(run, benchmark)
    run = replace(run, scores=scores)
    report = build_report(run, scores, benchmark)
    write_text(run.folder / "report.md", render_markdown(report))
    write_text(run.folder / "report.html", render_html(run, report))
    write_scores(run.folder, scores, run.state)  # last, since it says that the rest is done
    return run, report
