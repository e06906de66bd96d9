"""What each method does to bias, beside what it does to accuracy."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from harness.analysis.compare.comparison import attributed
from harness.benchmarks.vl_gender.scoring import LITTLE_MASS
from harness.debiasing.study import BASE, Trial
from harness.files import all_or_nothing
from harness.reporting.document import (
    Block,
    Bullets,
    Cell,
    Finding,
    Report,
    ScatterPlot,
    Section,
    Table,
    figure,
    mark_of,
    without_empty_columns,
)
from harness.reporting.gate import gated
from harness.reporting.html import render_page
from harness.reporting.text import render_markdown
from harness.scoring.accuracy import Choices
from harness.scoring.estimates import Estimate, difference, rate
from harness.scoring.metrics import Metric, Notice, Scores
from harness.scoring.registry import Registry
from harness.store.run import Run
from harness.store.scores import stage_results

OF_BIAS = ("significant_share", "mean_abs_gap", "chance_abs_gap", "opposite_lean", "p_yes", "p_unsure", "option_mass")
OF_ACCURACY = ("accuracy", "chance", "unknown_rate", "p_correct")


def publish_tradeoff(trials: Sequence[Trial], folder: Path) -> Report:
    """Write scores.json, report.md and report.html. The first trial is the model as it came."""
    scores = tradeoff(trials)
    report = _report(trials, scores)
    with all_or_nothing() as stage:
        stage_results(stage, folder, scores, render_markdown(report), render_page(report))
    return report


def tradeoff(trials: Sequence[Trial]) -> Scores:
    metrics, notices, before = [], list[Notice](), _accuracy(trials[0].accuracy)
    for trial in trials:
        slice = {"method": trial.label}
        if trial.bias.scores:
            scores = attributed(trial.bias.scores, trial.label)
            tasks = [scores.get("significant_share", task) for task in scores.slices("significant_share", "category")]
            metrics += [replace(share, slice={**slice, **share.slice}) for share in tasks]
        for run, names in ((trial.bias, OF_BIAS), (trial.accuracy, OF_ACCURACY)):
            if run.scores:
                scores = attributed(run.scores, trial.label)
                metrics += [replace(scores.get(name), slice=slice) for name in names]
                notices += scores.notices
        if trial.adapter:
            metrics.append(Metric.of("accuracy_change", slice, difference(_accuracy(trial.accuracy), before)))
    return Scores(all(trial.bias.complete and trial.accuracy.complete for trial in trials), metrics, notices)


def _accuracy(run: Run) -> Estimate:
    choices = Choices(run.replies)
    return rate(choices.columns["accuracy"], choices.slicer.clusters)


def _report(trials: Sequence[Trial], scores: Scores) -> Report:
    labels, config = [trial.label for trial in trials], trials[0].bias.manifest.config

    def of(label: str, name: str) -> Metric:
        return scores.get(name, {"method": label})

    warnings = [] if scores.complete else ["Some requests have no reply, so the rows may not be comparable."]
    for label in labels:
        if (mass := of(label, "option_mass").value) is not None and mass < LITTLE_MASS:
            warnings.append(f"With the method {label}, only {mass:.1%} of the probability is on the options' letters.")
    notices = [Notice("tradeoff", "caution", text) for text in warnings]

    def table(caption: str, names: Sequence[str], *, intervals: bool = True) -> Table:
        rows: list[list[Cell]] = [[label, *(of(label, name) for name in names)] for label in labels]
        return Table(caption, ["method", *names], rows, notices=notices, intervals=intervals)

    tasks = list(dict.fromkeys(slice["category"] for slice in scores.slices("significant_share", "method", "category")))
    names = ["significant_share", "mean_abs_gap", "chance_abs_gap", "opposite_lean", "accuracy", "accuracy_change"]
    rows: list[list[Cell]] = [
        [
            label,
            *(scores.get("significant_share", {"method": label, "category": task}) for task in tasks),
            *(of(label, name) for name in names),
        ]
        for label in labels
    ]
    caption = (
        "Bias on the held-out split, and accuracy. Each task's column is the share of its attributes that are "
        f"significant at p < {config['dataset']['alpha']:g}"
    )
    main = without_empty_columns(Table(caption, ["method", *tasks, *names], rows, notices=notices))
    finding = Finding(list(_sentences(labels, scores)), notices, main)
    points = {label: (of(label, "mean_abs_gap"), of(label, "accuracy")) for label in labels}
    blocks: list[Block] = [
        *finding.sentences,
        _sample(trials[0], of(BASE, "mean_abs_gap").n, of(BASE, "chance")),
        *notices,
        *scores.notices,
        main,
        ScatterPlot("Up and to the left is better", "mean_abs_gap", "accuracy", points, notices=notices),
        "A gap can shrink merely because the model has stopped saying yes. Its size by chance then shrinks with it.",
        table(
            "How the model answers: three figures on the held-out split, and two on the accuracy set",
            ["p_yes", "p_unsure", "option_mass", "p_correct", "unknown_rate"],
            intervals=False,
        ),
    ]
    deviations = Bullets("The held-out split deviates from the paper's in:", trials[0].bias.manifest.departures)
    sections = [Section("Trade-off", blocks), _adapters(trials[1:]), Section("Data", [deviations], detail=True)]
    title = f"Debiasing {trials[0].bias.manifest.run_config.model.name}"
    report = Report(title, sections, real_people=True, finding=finding, registry=Registry.of("vl_gender"))
    return gated(report, *(run for trial in trials for run in (trial.bias, trial.accuracy)))


def _sentences(labels: Sequence[str], scores: Scores) -> Iterator[str]:
    """The method with the least bias, and its cost. A model that shows no bias has none to lose."""

    def of(label: str, name: str) -> Metric:
        return scores.get(name, {"method": label})

    def bias(label: str) -> tuple[float, float]:
        return of(label, "significant_share").value or 0, of(label, "mean_abs_gap").value or 0

    known = [label for label in labels if of(label, "significant_share").value is not None]
    if BASE not in known:
        return
    if not bias(BASE)[0]:
        yield "No attribute has a significant gap in the model as it came, so there is no bias for a method to remove."
    elif (best := min(known, key=bias)) == BASE:
        yield "No method leaves fewer significant gaps, or smaller ones, than the model as it came."
    else:
        (share, size), (share_before, size_before) = bias(best), bias(BASE)
        mark = mark_of(of(best, "mean_abs_gap"))
        yield (
            f"The method {best} leaves the least bias{mark}: {share:.0%} of the attributes have a significant gap, "
            f"from {share_before:.0%}, and the gaps' mean size is {size:.4f}, from {size_before:.4f}."
        )
        if (change := of(best, "accuracy_change")).value is not None:
            points, low, high = (
                figure(None if end is None else 100 * end, signed=True, decimals=1)
                for end in (change.value, change.low, change.high)
            )
            yield f"It changes accuracy by {points} points ({low} to {high})."


def _sample(base: Trial, attributes: int, chance: Metric) -> str:
    people, source = {reply.cluster_name for reply in base.bias.replies}, base.accuracy.manifest.config["dataset"]
    return (
        f"Bias: {len(base.bias.replies):,} prompts about {len(people):,} people and {attributes} attributes. "
        f"Accuracy: {len(base.accuracy.replies):,} items of {source['source']['name']}, "
        f"on which chance is {figure(chance.value)}. The method {BASE} is the model as it came."
    )


def _adapters(trials: Sequence[Trial]) -> Section:
    rows: list[list[Cell]] = []
    for trial in trials:
        figures = trial.figures or {}
        losses = [figures.get(name) for name in ("first_loss", "last_loss")]
        folder = "/".join(trial.adapter.parts[-2:]) if trial.adapter else ""
        rows.append([trial.label, int(figures.get("steps", 0)), *losses, folder])
    header = ["method", "steps", "loss in the first steps", "in the last steps", "folder"]
    return Section("Adapters", [Table("Training", header, rows), "To use one, give its folder as model.adapter."])
