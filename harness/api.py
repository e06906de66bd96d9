"""The commands as functions, and their results as a notebook shows them."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from harness.analysis.report import build_report
from harness.analysis.results import has_benchmark, reopen, scores_of, with_choices
from harness.config import compose, listed, path_of
from harness.exporting import reply_table
from harness.frames import data_frame
from harness.reporting.cell import render_cell
from harness.reporting.document import Block, Section, caution_blocks, marked_incomplete, metric_table
from harness.reporting.wording import any_finding, any_headline
from harness.running.loop import execute
from harness.running.plan import make_plan
from harness.running.rescoring import rescore
from harness.store import run as stored

Files = str | Path | Sequence[str | Path]


class Run(stored.Run):
    """A stored run. Neither method imports code that the run names, or changes its folder."""

    def to_pandas(self) -> Any:
        """A row a reply, with its tags, and `choice` and `correct` as the run's scores have them."""
        return data_frame(*reply_table(with_choices(stored.RunFolder(self.folder), self)), {"correct": "boolean"})

    def _repr_html_(self) -> str:
        store = stored.RunFolder(self.folder)
        if has_benchmark(store):
            run, benchmark = reopen(store, run=self)
            finding = build_report(run, self.scores or scores_of(run, benchmark), benchmark).finding
            return render_cell([Section(self.name, finding.blocks if finding else [])])
        blocks: list[Block] = ["Not scored yet: call harness.score(run, trust_code=True)."]
        if scores := self.scores:
            names = list(dict.fromkeys(metric.name for metric in scores.metrics if not metric.slice))
            tables = [metric_table("The whole run", scores, names, [{}])] if names else []
            blocks = [any_finding(scores, any_headline(scores)).text, *caution_blocks(scores), *tables]
        section = Section(self.name, blocks)
        return render_cell([section if self.complete else marked_incomplete(section)])


def load_run(folder: str | Path) -> Run:
    """Open a stored run. It runs no code of the run's, and needs neither the data nor the model."""
    loaded = stored.load_run(folder)
    return Run(*(getattr(loaded, field.name) for field in fields(loaded)))


def run(overrides: Sequence[str] | str = (), *more: str, config_dir: str | Path | None = None) -> Run:
    """`vlbias run`: `run(["model=gemma3", "dataset=close_ended"])`. Check `complete` on the result."""
    words = [overrides, *more] if isinstance(overrides, str) else [*overrides, *more]
    plan = make_plan(compose(words, [config_dir] if config_dir else []))
    execute(plan, words)
    return load_run(plan.folder)


def score(
    run: Run | str | Path,
    overrides: Sequence[str] | str = (),
    *more: str,
    corrections: Files | None = None,
    withdrawn: Files = (),
    erase: bool = False,
    trust_code: bool = False,
) -> Run:
    """`vlbias score`: `score(run, "verdict.tolerance=0.05")`. `corrections=[]` is `--no-corrections`."""
    store = stored.RunFolder(_folder(run))
    tables = None if corrections is None else [*map(path_of, listed(corrections))]
    lists = [*map(path_of, listed(withdrawn))]
    rescore(store, [*listed(overrides), *more], corrections=tables, withdrawn=lists, erase=erase, trusted=trust_code)
    return load_run(store.path)


def _folder(run: Run | str | Path) -> Path:
    return run.folder if isinstance(run, stored.Run) else path_of(run)
