"""The commands as functions, and their results as a notebook shows them."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from harness.analysis.compare.comparison import SideBySide, side_by_side
from harness.analysis.compare.rectangle import CAUTIONS, as_csv, rectangle
from harness.analysis.compare.tables import as_report, cautions
from harness.analysis.report import build_report
from harness.analysis.results import has_benchmark, reopen, scores_of, with_choices
from harness.config import compose, listed, path_of
from harness.errors import InputError, suggest
from harness.exporting import reply_table
from harness.frames import data_frame
from harness.reporting.cell import render_cell
from harness.reporting.document import Block, Section, caution_blocks, marked_incomplete, metric_table
from harness.reporting.folder import write_folder
from harness.reporting.latex import render_latex
from harness.reporting.text import render_markdown, render_terminal
from harness.reporting.wording import any_finding, any_headline
from harness.running.loop import execute
from harness.running.plan import make_plan
from harness.running.rescoring import rescore
from harness.store import run as stored

Files = str | Path | Sequence[str | Path]
Names = str | Sequence[str]

_RENDERERS = {"terminal": render_terminal, "markdown": render_markdown, "latex": render_latex}
FORMATS = [*_RENDERERS, "csv"]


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


class Comparison:
    """What `compare` gives. It prints as the command does."""

    def __init__(self, table: SideBySide, intervals: bool) -> None:
        self._table, self._report = table, as_report(table, intervals=intervals)
        self.complete = table.complete
        self.cautions = list(cautions(table))  # in words, which CSV and pandas do not hold

    def render(self, format: str = "terminal") -> str:
        """As `--format` has it: terminal, markdown, latex or csv."""
        if format not in FORMATS:
            raise InputError(f"there is no format {format!r}. {suggest(format, FORMATS)}")
        return as_csv(self._table) if format == "csv" else _RENDERERS[format](self._report)

    def to_pandas(self) -> Any:
        """The rows and columns of the CSV, unrounded."""
        header, rows = rectangle(self._table)
        return data_frame(header, rows, {name: "float" for name in header[2:] if name != CAUTIONS})

    def save(self, folder: str | Path) -> None:
        """As `--to`: each table and plot as files for a paper."""
        write_folder(self._report, path_of(folder))

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return f"<{self._report.title}>"

    def _repr_html_(self) -> str:
        return render_cell(section for section in self._report.sections if not section.detail)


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


def compare(
    *runs: Run | str | Path | Iterable[Run | str | Path],
    metric: Names = (),
    by: Names = (),
    name: Names = (),
    pool: bool = True,
    intervals: bool = False,
    published: str | Path | None = None,
    to: str | Path | None = None,
    trust_code: bool = False,
) -> Comparison:
    """`vlbias compare`: `compare(first, second, by="condition")`, or `compare(Path("runs").iterdir())`."""
    folders = [_folder(one) for part in runs for one in ([part] if isinstance(part, Run | str | Path) else part)]
    if not folders:
        raise InputError("there is no run to compare. Give runs, or their folders.")
    table = side_by_side(
        folders,
        metrics=listed(metric),
        tags=listed(by),
        names=listed(name),
        pool=pool,
        published=path_of(published) if published else None,
        trusted=trust_code,
    )
    result = Comparison(table, intervals)
    if to:
        result.save(to)
    return result


def _folder(run: Run | str | Path) -> Path:
    return run.folder if isinstance(run, stored.Run) else path_of(run)
