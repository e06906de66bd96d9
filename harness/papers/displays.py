"""The tables and plots that a paper declares."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from harness.analysis.compare.comparison import attributed, mean_of, side_by_side
from harness.analysis.compare.report import POOLING, as_report
from harness.benchmark import Benchmark
from harness.config import construct
from harness.errors import suggest
from harness.papers.paper import Display, Paper, Rows
from harness.papers.results import Result
from harness.papers.runs import Task, published_table
from harness.reporting.document import Cell, IntervalPlot, Label, Mean, Plot, Report, Table
from harness.reporting.sheets import printed, sheets
from harness.scoring.metrics import Metric, Notice, Slice
from harness.scoring.registry import MetricInfo, Registry

log = logging.getLogger(__name__)

OURS = "this replication"
SEED = ", seed "


@dataclass(frozen=True)
class Line:
    """A model's figures under one scoring rule: ours, with one for each seed, or a published row."""

    model: str
    source: str
    rule: str
    metric: str
    runs: Sequence[Sequence[Metric]]

    def at(self, slice: Slice) -> list[Metric]:
        """One for each run."""
        return [run.get(frozenset(slice.items()), Metric(self.metric, slice, None)) for run in self._by_slice]

    def mean(self, slice: Slice) -> Metric:
        return mean_of(self.at(slice)).metric

    def cell(self, slice: Slice, *, counts: bool = False) -> Cell:
        metrics = self.at(slice)
        if counts and all(metric.n for metric in metrics):
            right = sum(round((metric.value or 0) * metric.n) for metric in metrics)
            return f"{right:,} of {sum(metric.n for metric in metrics):,}"
        return mean_of(metrics) if len(metrics) > 1 else metrics[0]

    @cached_property
    def _by_slice(self) -> list[dict[frozenset[tuple[str, str]], Metric]]:
        return [{frozenset(metric.slice.items()): metric for metric in run} for run in self.runs]


class Displays:
    def __init__(self, paper: Paper, tasks: Sequence[Task], results: Sequence[Result]) -> None:
        self._paper, self._tasks, self._results = paper, tasks, results
        entries: dict[str, MetricInfo] = {}
        for task in reversed(tasks):
            entries |= construct(task.config["dataset"], Benchmark).registry.entries
        self.registry = Registry(entries)

    def blocks(self, display: Display, study: str) -> list[Table | Plot]:
        """Empty where we have no figure to show."""
        if display.from_report:
            blocks = self._from_reports(display, study)
        else:
            blocks = self._side_by_side(display, study) if display.by else self._for_each_model(display, study)
        notes = [Notice("paper", "note", text) for text in display.notes]
        return [replace(block, notices=[*notes, *block.notices]) for block in blocks]

    def _side_by_side(self, display: Display, study: str) -> Iterator[Table | Plot]:
        ours: list[Line] = []
        lines: list[Line] = []
        for rows in display.rows or [Rows()]:
            if rows.published:
                lines += self._published(rows, rows.study or study)
            else:
                ours += (more := self._ours(rows, rows.study or study, display.metric))
                lines += more
        slices = [slice for tags in display.slicings for slice in self._slices(lines, tags, study)]
        if not any(line.mean(slice).value is not None for line in ours for slice in slices):
            return
        lines = [line for line in lines if line in ours or any(line.mean(slice).value is not None for slice in slices)]
        tags = dict.fromkeys(tag for slice in slices for tag in slice)
        caption = display.caption or self._caption(ours[0].metric, tags)
        if display.plot:
            alone = len({line.source for line in lines}) == 1
            names = [line.model if alone else f"{line.model} ({line.source})" for line in lines]
            series = {name: [*map(line.mean, slices)] for name, line in zip(names, lines, strict=True)}
            axis = lines[0].metric if len({line.metric for line in lines}) == 1 else self._paper.studies[study].metric
            yield IntervalPlot(caption, axis, slices, series, name=display.plot)
            return
        header: list[Label] = ["model", *(["source", "scoring rule"] if display.rows else []), *slices]
        cells: list[list[Cell]] = []
        for line in lines:
            figures = [line.cell(slice, counts=display.cells == "counts") for slice in slices]
            cells.append([line.model, line.source, line.rule, *figures] if display.rows else [line.model, *figures])
        yield _table(display, caption, header, cells, display.table)

    def _for_each_model(self, display: Display, study: str) -> Iterator[Table | Plot]:
        published = [line for rows in display.rows if rows.published for line in self._published(rows, study)]
        for line in self._ours(Rows(), study, display.metric):
            crossed = self._slices([line], [display.down, display.across], study)
            sides, tops = (
                [{tag: value} for value in dict.fromkeys(slice[tag] for slice in crossed)]
                for tag in (display.down, display.across)
            )
            if not crossed:
                continue
            caption = display.caption or self._caption(line.metric, [display.down, display.across])
            caption, name = f"{caption.rstrip('.')}: {line.model}", f"{display.table or display.plot}-{line.model}"
            columns: list[tuple[Label, Line, Slice]] = [(top, line, top) for top in tops]
            notices = []
            for theirs in published:
                if theirs.model.casefold() == line.model.casefold():
                    columns += [(f"{self.registry.slice_label(top)} ({theirs.source})", theirs, top) for top in tops]
                    text = f"Figures marked ({theirs.source}) are as published. Their scoring rule: {theirs.rule}."
                    notices.append(Notice("published", "note", text))
            if display.plot:
                series = {
                    str(printed(title, self.registry)): [one.mean({**side, **top}) for side in sides]
                    for title, one, top in columns
                }
                yield IntervalPlot(caption, line.metric, sides, series, name=name, notices=notices)
                continue
            counts = display.cells == "counts"
            cells: list[list[Cell]] = [
                [side, *(one.cell({**side, **top}, counts=counts) for _, one, top in columns)] for side in sides
            ]
            table = _table(display, caption, [display.down, *(title for title, _, _ in columns)], cells, name)
            yield replace(table, notices=[*table.notices, *notices])

    def _from_reports(self, display: Display, study: str) -> Iterator[Table | Plot]:
        results = [result for result in self._results if result.task.study == study]
        reports = dict(zip(run_names(results), (result.report for result in results), strict=True))
        if results and not any(display.from_report in _by_name(report) for report in reports.values()):
            folders, names = [result.run.folder for result in results], [result.task.label for result in results]
            comparison = as_report(side_by_side(folders, names=names, trusted=True))
            if display.from_report not in _by_name(comparison):
                near = suggest(
                    display.from_report, {name for r in (*reports.values(), comparison) for name in _by_name(r)}
                )
                log.warning(f"no report of the study {study} has {display.from_report}, so it is left out. {near}")
            reports = {"": comparison}
        for model, report in reports.items():
            if block := _by_name(report).get(display.from_report):
                caption = ": ".join(filter(None, [(display.caption or block.caption).rstrip("."), model]))
                yield replace(block, caption=caption, name=f"{display.from_report.partition('-')[2]}-{model}")

    def _ours(self, rows: Rows, study: str, metric: str) -> list[Line]:
        metric = rows.metric or metric or self._paper.studies[study].metric
        runs = defaultdict(list)
        for result in self._results:
            if result.task.study == study:
                label = result.task.label if result.scores.complete else f"{result.task.label} (INCOMPLETE)"
                scores = attributed(result.scores, result.task.label)
                runs[label].append([one for one in scores.metrics if one.name == metric])
                if not runs[label][-1]:
                    near = suggest(metric, {one.name for one in scores.metrics})
                    log.warning(f"{result.task.name} has no metric {metric}, so its figures are left out. {near}")
        rule = rows.rule or self.registry.label(metric)
        return [Line(label, rows.source or OURS, rule, metric, metrics) for label, metrics in runs.items()]

    def _published(self, rows: Rows, study: str) -> Iterator[Line]:
        table = published_table(rows.published, self._tasks, study)
        metric = rows.metric or table.columns[0].metric
        for name in table.rows:
            figures = [figure for figure in table.figures(name) if figure.column.metric == metric]
            metrics = [Metric(metric, figure.column.slice, figure.value) for figure in figures]
            yield Line(name, rows.source or table.name, rows.rule or self.registry.label(metric), metric, [metrics])

    def _slices(self, lines: Sequence[Line], tags: Sequence[str], study: str) -> list[Slice]:
        """Those by exactly these tags that have a figure, in the study's order."""
        only = self._paper.studies[study].only
        metrics = (metric for line in lines for run in line.runs for metric in run if metric.value is not None)
        keys = {tuple(metric.slice[tag] for tag in tags) for metric in metrics if metric.slice.keys() == set(tags)}
        orders = [only.get(tag) or sorted({key[place] for key in keys}) for place, tag in enumerate(tags)]
        return [dict(zip(tags, key, strict=True)) for key in product(*orders) if key in keys]

    def _caption(self, metric: str, tags: Iterable[str]) -> str:
        by = " and ".join(map(self.registry.label, tags))
        return f"{self.registry.title(metric)} by {by or 'model'}"


def run_names(results: Sequence[Result]) -> list[str]:
    """Their labels, with the seed where runs share one."""
    labels = [result.task.label for result in results]
    return [
        f"{label}{SEED}{result.task.config['seed']}" if labels.count(label) > 1 else label
        for label, result in zip(labels, results, strict=True)
    ]


def _table(display: Display, caption: str, header: Sequence[Label], rows: list[list[Cell]], name: str) -> Table:
    pooled = any(isinstance(cell, Mean) for row in rows for cell in row)
    notices = [Notice("pooled", "note", POOLING)] if pooled else []
    return Table(caption, header, rows, name=name, notices=notices, intervals=display.cells == "intervals")


def _by_name(report: Report) -> dict[str, Table | Plot]:
    return {sheet.name: sheet.block for sheet in sheets(report)}
