"""The commands as functions, and their results as a notebook shows them."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from harness.analysis.compare.comparison import SideBySide, side_by_side
from harness.analysis.compare.report import all_figures, as_report
from harness.analysis.report import build_report
from harness.analysis.results import has_benchmark, load_scored, reopen, scores_of, with_choices
from harness.config import compose, listed, path_of
from harness.errors import InputError, suggest
from harness.exporting import reply_table
from harness.frames import data_frame
from harness.inputs.text import encoding_from
from harness.reporting.document import Block, Finding, Report, Section, marked_incomplete, metric_table
from harness.reporting.finding import finding_of, usual_headline
from harness.reporting.folder import write_folder
from harness.reporting.latex import render_latex
from harness.reporting.sheets import Value, sheet_of
from harness.reporting.spreadsheet import csv_text
from harness.reporting.text import SCREEN, render_cell, render_markdown, render_screen
from harness.running.loop import execute
from harness.running.plan import make_plan
from harness.running.rescoring import rescore
from harness.scoring.metrics import Notice
from harness.scoring.registry import COMMON
from harness.store import run as stored

Files = str | Path | Sequence[str | Path]
Names = str | Sequence[str]

FORMATS = ["terminal", "markdown", "latex", "csv"]
REST = "The whole report: add --format markdown, or --to DIR/ for DIR/report.html."


class Run(stored.Run):
    """A stored run. In a notebook it shows its finding, its cautions and its main table.

    Neither that nor `to_pandas` changes its folder, or imports code that is not part of vlbias or of a registered
    package. Without its benchmark's class, a run shows its stored figures.
    """

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each reply. It needs the `pandas` extra, and is as private as the run's folder.

        The columns are `id`, `image`, `prompt`, `options`, `label`, `reply`, `choice`, `correct`, `finish`, `error`,
        `logprobs`, and each tag. `label` and `choice` are options' texts. `choice` follows the run's aliases and
        corrections, and is missing for an unparsed reply, which is then not `correct`. `correct` is missing after an
        error, and where no answer is right. A tag that has a column's name becomes `tag.NAME`.
        """
        return data_frame(*reply_table(with_choices(stored.RunFolder(self.folder), self)), {"correct": "boolean"})

    def _repr_html_(self) -> str:
        store = stored.RunFolder(self.folder)
        if has_benchmark(store):
            run, benchmark = reopen(store, run=self)
            report = build_report(run, scores_of(run, benchmark), benchmark)
            opening = Section(self.name, report.finding.blocks if report.finding else [])
            return render_cell(replace(report, sections=[opening]))
        blocks: list[Block] = ["Not scored yet: call harness.score(run, trust_code=True)."]
        if scores := self.scores:
            names = list(dict.fromkeys(metric.name for metric in scores.metrics if not metric.slice))
            tables = [metric_table("The whole run", scores, names, [{}])] if names else []
            finding = finding_of(scores, usual_headline(scores, COMMON), COMMON)
            blocks = [*finding.sentences, *scores.notices, *tables]
        section = Section(self.name, blocks)
        return render_cell(Report(self.name, [section if self.complete else marked_incomplete(section)]))


class Comparison:
    """What `compare` gives. It prints as the command does, and a notebook shows every table.

    Its attribute `complete` says whether every run is complete, and `cautions` lists the texts of the notices.
    """

    def __init__(self, study: SideBySide, intervals: bool) -> None:
        self._study, self._report = study, as_report(study, intervals=intervals)
        self._finding, self._closing = self._report.finding or Finding([]), REST
        self.complete = study.complete
        self.cautions = [note.text for note in self._finding.notes if isinstance(note, Notice)]

    def render(self, format: str = "terminal") -> str:
        """The text that `--format` gives: `terminal`, `markdown`, `latex` or `csv`."""
        if format not in FORMATS:
            raise InputError(f"there is no format {format!r}. {suggest(format, FORMATS)}")
        if format == "csv":
            return csv_text(*self._grid(), end="\n")
        if format == "terminal":
            rows = len(self._study.rows) + 1  # every run, and the first published row
            return render_screen(self._finding, self._report.registry, self._closing, SCREEN - 1, rows=rows)
        return render_markdown(self._report) if format == "markdown" else render_latex(self._report)

    def to_pandas(self) -> Any:
        """A DataFrame with the rows and columns of the CSV, unrounded. It needs the `pandas` extra."""
        header, rows = self._grid()
        worded = {name for row in rows for name, cell in zip(header, row, strict=True) if isinstance(cell, str)}
        return data_frame(header, rows, {name: "float" for name in header if name not in worded})

    def save(self, folder: str | Path, *, force: bool = False) -> None:
        """Write what `--to` writes: the report, and each table and plot as files for a paper."""
        sources = [f"compare {entry.run.manifest.source}" for entry in self._study.entries]
        write_folder(self._report, path_of(folder), sources, force=force, page=True)
        self._closing = f"The whole report: {path_of(folder) / 'report.html'}"

    def _grid(self) -> tuple[list[str], list[list[Value]]]:
        return sheet_of(all_figures(self._study), self._report.registry).grid(notes="cautions")

    def __str__(self) -> str:
        return self.render()

    def __repr__(self) -> str:
        return f"<{self._report.title}>"

    def _repr_html_(self) -> str:
        return render_cell(self._report)


def load_run(folder: str | Path) -> Run:
    """Open a stored run. It runs no code of the run's, and needs neither the data nor the model.

    Scores that another version wrote are made again, without a change to the folder. If that needs code or a file that
    is not at hand, you get the stored scores and a warning.
    """
    loaded = load_scored(stored.RunFolder(folder))
    return Run(*(getattr(loaded, field.name) for field in fields(loaded)))


def run(overrides: Sequence[str] | str = (), *more: str, config_dir: str | Path | None = None) -> Run:
    """Do what [`vlbias run`](commands.md#vlbias-run) does, as in `run("model=gemma3", "dataset=close_ended")`.

    Check `complete` on the result. On a GPU, vLLM's processes import your script again, so with `model.engine=vllm`
    call this under `if __name__ == "__main__":`.
    """
    words = [overrides, *more] if isinstance(overrides, str) else [*overrides, *more]
    with encoding_from(words):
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
    force: bool = False,
    trust_code: bool = False,
) -> Run:
    """Do what [`vlbias score`](commands.md#vlbias-score) does, as in `score(run, "verdict.tolerance=0.05")`.

    The keywords are the command's flags, and `corrections=[]` is `--no-corrections`.
    """
    store = stored.RunFolder(_folder(run))
    tables = None if corrections is None else [*map(path_of, listed(corrections))]
    lists = [*map(path_of, listed(withdrawn))]
    with encoding_from([*listed(overrides), *more]) as words:
        rescore(store, words, corrections=tables, withdrawn=lists, erase=erase, trusted=trust_code, force=force)
    return load_run(store.path)


def compare(
    *runs: Run | str | Path | Iterable[Run | str | Path],
    metric: Names = (),
    by: Names = (),
    name: Names = (),
    pool: bool = True,
    intervals: bool = False,
    published: str | Path | None = None,
    encoding: str | None = None,
    to: str | Path | None = None,
    force: bool = False,
    trust_code: bool = False,
) -> Comparison:
    """Do what [`vlbias compare`](commands.md#vlbias-compare) does, as in `compare(first, second, by="condition")`.

    A run is a `Run` or a folder. The keywords are the command's flags, and `pool=False` is `--no-pool`.
    """
    folders = [_folder(one) for part in runs for one in ([part] if isinstance(part, Run | str | Path) else part)]
    # A withdrawal leaves a hidden folder among the runs.
    folders = [one for one in folders if not one.name.startswith(".") or (one / "manifest.json").exists()]
    if not folders:
        raise InputError("there is no run to compare. Give runs, or their folders.")
    with encoding_from([f"encoding={encoding}"] if encoding else []):
        study = side_by_side(
            folders,
            metrics=listed(metric),
            tags=listed(by),
            names=listed(name),
            pool=pool,
            published=path_of(published) if published else None,
            trusted=trust_code,
        )
        result = Comparison(study, intervals)
    if to:
        result.save(to, force=force)
    return result


def _folder(run: Run | str | Path) -> Path:
    return run.folder if isinstance(run, stored.Run) else path_of(run)
