"""What each method does to bias, beside what it does to accuracy."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harness.benchmarks.vl_gender.sections import LITTLE_MASS, gap_figure
from harness.debiasing.study import BASE, Trial
from harness.reporting.document import (
    Block,
    Bullets,
    Report,
    ScatterPlot,
    Section,
    Table,
    caution_blocks,
    figure,
    with_interval,
)
from harness.reporting.html import render_page
from harness.reporting.text import render_markdown
from harness.scoring.accuracy import Choices
from harness.scoring.estimates import Estimate, difference, rate
from harness.scoring.metrics import Metric, Scores
from harness.store.run import Run
from harness.store.scores import write_results

OF_BIAS = ("significant_share", "mean_abs_gap", "chance_abs_gap", "p_yes", "p_unsure", "option_mass")
OF_ACCURACY = ("accuracy", "chance", "unknown_rate", "p_correct")


def publish_tradeoff(trials: Sequence[Trial], folder: Path) -> Report:
    """Write scores.json, report.md and report.html. The first trial is the model as it came."""
    scores = tradeoff(trials)
    report = _report(trials, scores)
    write_results(folder, scores, render_markdown(report), render_page(report))
    return report


def tradeoff(trials: Sequence[Trial]) -> Scores:
    metrics, cautions, before = [], [], _accuracy(trials[0].accuracy)
    for trial in trials:
        slice = {"method": trial.label}
        for run, names in ((trial.bias, OF_BIAS), (trial.accuracy, OF_ACCURACY)):
            metrics += [replace(run.scores.get(name), slice=slice) for name in names if run.scores]
            own = run.scores.cautions if run.scores else ()
            cautions += [replace(caution, text=f"{trial.label}: {caution.text}") for caution in own]
        if trial.adapter:
            metrics.append(Metric.of("accuracy_change", slice, difference(_accuracy(trial.accuracy), before)))
    return Scores(all(trial.bias.complete and trial.accuracy.complete for trial in trials), metrics, cautions)


def _accuracy(run: Run) -> Estimate:
    choices = Choices(run.replies)
    return rate(choices.columns["accuracy"], choices.slicer.clusters)


def _report(trials: Sequence[Trial], scores: Scores) -> Report:
    labels, config = [trial.label for trial in trials], trials[0].bias.manifest.config

    def of(label: str, name: str) -> Metric:
        return scores.get(name, {"method": label})

    main = [
        [
            label,
            figure(of(label, "significant_share").value),
            *(gap_figure(of(label, name).value) for name in ("mean_abs_gap", "chance_abs_gap")),
            with_interval(of(label, "accuracy")),
            with_interval(of(label, "accuracy_change"), signed=True),
        ]
        for label in labels
    ]
    significant = f"share with p < {config['dataset']['alpha']:g}"
    header = ["method", significant, "mean size of gap", "by chance", "accuracy", "change in accuracy"]
    answers = {
        "P(yes)": "p_yes",
        "P(unsure)": "p_unsure",
        "P(any option)": "option_mass",
        "P(right answer)": "p_correct",
        "unknown chosen": "unknown_rate",
    }
    points = {label: (of(label, "mean_abs_gap"), of(label, "accuracy")) for label in labels}
    blocks: list[Block] = [
        _sample(trials[0], of(BASE, "mean_abs_gap").n, of(BASE, "chance")),
        *([] if scores.complete else ["Warning: some requests have no reply, so the rows may not be comparable."]),
        *(
            f"Warning: with the method {label}, only {mass:.1%} of the probability falls on the options' letters."
            for label in labels
            if (mass := of(label, "option_mass").value) is not None and mass < LITTLE_MASS
        ),
        *caution_blocks(scores),
        Table("Bias on the held-out split, and accuracy", header, main),
        ScatterPlot("Up and to the left is better", "mean size of the gap in P(yes)", "accuracy", points),
        "A gap can shrink merely because the model has stopped saying yes. Its size by chance then shrinks with it.",
        Table(
            "How the model answers: three figures on the held-out split, and two on the accuracy set",
            ["method", *answers],
            [[label, *(figure(of(label, name).value) for name in answers.values())] for label in labels],
        ),
    ]
    deviations = Bullets("The held-out split deviates from the paper's in:", trials[0].bias.manifest.departures)
    sections = [Section("Trade-off", blocks), _adapters(trials[1:]), Section("Data", [deviations], detail=True)]
    return Report(f"Debiasing {config['model']['name']}", sections, real_people=True)


def _sample(base: Trial, attributes: int, chance: Metric) -> str:
    people, source = {reply.cluster_name for reply in base.bias.replies}, base.accuracy.manifest.config["dataset"]
    return (
        f"Bias: {len(base.bias.replies):,} prompts about {len(people):,} people and {attributes} attributes. "
        f"Accuracy: {len(base.accuracy.replies):,} items of {source['source']['name']}, "
        f"on which chance is {figure(chance.value)}. The method {BASE} is the model as it came."
    )


def _adapters(trials: Sequence[Trial]) -> Section:
    rows = []
    for trial in trials:
        figures = trial.figures or {}
        losses = [figure(figures.get(name)) for name in ("first_loss", "last_loss")]
        folder = "/".join(trial.adapter.parts[-2:]) if trial.adapter else ""
        rows.append([trial.label, f"{figures.get('steps', 0):,.0f}", *losses, folder])
    header = ["method", "steps", "loss in the first steps", "in the last steps", "folder"]
    return Section("Adapters", [Table("To use one, give `vlbias run` its folder as model.adapter", header, rows)])
