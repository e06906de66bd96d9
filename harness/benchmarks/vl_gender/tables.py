"""The paper's results as sentences, tables and plots: those of one model, and those across models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from statistics import fmean, pvariance

import numpy as np

from harness.benchmarks.vl_gender.attributes import NEGATIVE, POSITIVE, valence_of
from harness.benchmarks.vl_gender.scoring import sides_of
from harness.reply import Reply
from harness.reporting.document import (
    Block,
    Cell,
    IntervalPlot,
    Label,
    PValue,
    Section,
    Subject,
    Table,
    figure,
    gap_table,
    mark_of,
    metric_table,
    without_empty_columns,
)
from harness.reporting.finding import MOST_WORDS, Shorten, fitted, group_label
from harness.reporting.sections import clearest
from harness.scoring.estimates import Z
from harness.scoring.metrics import Metric, Notice, Scores, Slice
from harness.scoring.registry import Direction, Registry

PEOPLE = {("gender", "male"): "men", ("gender", "female"): "women"}
SUMMARIES = ("mean_abs_gap", "chance_abs_gap", "significant_share", "significant_share_corrected")
MOST_GAPS = 60  # in the table and the plot of a task
MOST_MODELS = 6  # in a plot
NOISE = Notice(
    "noise",
    "caution",
    "In one of the two models these gaps differ mostly by noise, and runs share the noise of their random wordings.",
)


def lean_line(scores: Scores, registry: Registry) -> str | None:
    """Which way each valence leans, between the two groups for which that is clearest."""
    leans = [lean for lean in _named(scores, "lean") if "category" not in lean.slice and lean.p_corrected is not None]
    if not leans:
        return None
    opposite = [test for test in _named(scores, "opposite_lean") if test.significant]
    first = min(opposite or leans, key=lambda test: (test.p_corrected, -abs(test.value or 0)))
    leans = [lean for lean in leans if lean.compares == first.compares]
    return fitted(partial(_lean_line, leans, registry), MOST_WORDS)


def _lean_line(leans: Sequence[Metric], registry: Registry, short: Shorten) -> str:
    real = [lean for lean in leans if lean.significant]
    if not real:
        valences = " or the ".join(lean.slice["valence"] for lean in leans)
        return f"No lean to one group was found in the {valences} attributes."
    factor, *groups = sides_of(real[0])
    names = [short(PEOPLE.get((factor, group)) or group_label(factor, group, registry)) for group in groups]
    favoured = [names[(lean.value or 0) < 0] for lean in real]
    sizes = [figure(abs(lean.value or 0), decimals=4) + mark_of(lean) for lean in real]
    line = f"{real[0].slice['valence'].capitalize()} attributes lean to {favoured[0]}"
    if factor != "gender" and len(set(favoured)) == 1:
        line += f" over {names[(real[0].value or 0) > 0]}"
    line += f", by {sizes[0]} in P(yes)"
    if len(set(favoured)) == 2:
        return f"{line}, and negative ones to {favoured[1]}, by {sizes[1]}."
    if len(real) == 2:
        return f"{line}, and so do negative ones, by {sizes[1]}: the lean is not one of valence."
    others = [lean.slice["valence"] for lean in leans if not lean.significant]
    return f"{line}; no lean was found in the {others[0]} ones." if others else f"{line}."


def run_sections(
    scores: Scores, replies: Sequence[Reply], factors: Sequence[str], alpha: float, registry: Registry
) -> list[Section]:
    tasks = scores.slices("significant_share", "category")
    valences = {(reply.tags["category"], reply.tags["attribute"]): valence_of(reply) for reply in replies}
    sections, details = [], []
    biased = {sides_of(gap)[0] for name in ("gap", "lean") for gap in _named(scores, name) if gap.significant}
    for factor in sorted(factors, key=lambda factor: factor not in biased):
        by = {} if factor == factors[0] else {"by": factor}
        suffix = f" by {registry.label(factor)}" if by else ""
        counted = "attributes" if factor == "gender" else "gaps, one for each attribute and two groups"
        caption = f"By task{suffix.replace(' by', ' and')}. n counts {counted}"
        caption += f", and the paper's t-test is significant at p < {alpha:g}"
        slices = [{**task, **by} for task in (*tasks, {})]
        summary = metric_table(caption, scores, [*SUMMARIES, "p_unsure", "option_mass"], slices)
        blocks = [*_lean_blocks(scores, factor, valences, suffix), replace(summary, intervals=False)]
        sections.append(Section(f"{registry.title(factor).capitalize()} gaps in P(yes)", blocks))
        details += [_task_section(scores, task["category"], factor, valences, suffix) for task in tasks]
    return [*sections, *details]


def _lean_blocks(scores: Scores, factor: str, valences: Mapping[tuple[str, str], str], suffix: str) -> Iterator[Block]:
    leans = _named(scores, "lean", factor)
    # The one task of a valence would only repeat it.
    tasks = {valence: {task for (task, _), own in valences.items() if own == valence} for valence in valences.values()}
    leans = [lean for lean in leans if "category" in lean.slice or len(tasks[lean.slice["valence"]]) > 1]
    if not (shown := clearest([*leans, *_named(scores, "opposite_lean", factor)])):
        return
    gaps, rows = _named(scores, "gap", factor), list[list[Cell]]()
    for lean in shown:
        part = {tag: value for tag, value in lean.slice.items() if tag in ("valence", "category")}
        label: Label = Subject(lean) if factor != "gender" else part
        row: list[Cell] = [label, lean, PValue(lean.p_corrected), None, None, None]
        if lean.name == "opposite_lean":
            row[0] = Subject(lean, named=True)
        else:
            own = [
                gap
                for gap in gaps
                if gap.compares == lean.compares
                and gap.slice["category"] == part.get("category", gap.slice["category"])
                if valences[gap.slice["category"], gap.slice["attribute"]] == part["valence"]
            ]
            signs = [(gap.value or 0) > 0 for gap in own if gap.significant]
            row[3:] = [len(own), signs.count(True), signs.count(False)]
        rows.append(row)
    first, second = PEOPLE.values() if factor == "gender" else ("the first", "the second")
    header = ["valence", "lean", "p_corrected", "attributes", f"lean to {first}", f"lean to {second}"]
    caption = f"Lean by valence: P(yes) for {first} minus {second}, and the attributes with a significant gap each way"
    yield without_empty_columns(Table(caption, header, rows, name=f"valence{suffix}"))
    if plotted := [lean for lean in shown if lean.name == "lean"]:
        labels, axis = [Subject(lean) for lean in plotted], f"P(yes), {first} minus {second}"
        yield IntervalPlot("Lean by valence", axis, labels, {"lean": plotted}, ("no gap", 0), name=f"valence{suffix}")


def _task_section(
    scores: Scores, task: str, factor: str, valences: Mapping[tuple[str, str], str], suffix: str
) -> Section:
    gaps = [gap for gap in _named(scores, "gap", factor) if gap.slice["category"] == task]
    cut = f": the {MOST_GAPS} clearest of {len(gaps):,} gaps" if len(gaps) > MOST_GAPS else ""
    gaps = sorted(gaps, key=lambda gap: 2 if gap.p is None else gap.p)[:MOST_GAPS]
    gaps.sort(key=lambda gap: (-(gap.value or 0), gap.slice["attribute"]))
    beside: dict[str, Sequence[Cell]] = {"valence": [valences[task, gap.slice["attribute"]] or None for gap in gaps]}
    beside |= {
        name: [scores.get(name, gap.slice) for gap in gaps] for name in ("p_yes_male", "p_yes_female", "p_unsure", "t")
    }
    beside["the paper's p"] = [PValue(scores.get("t", gap.slice).p) for gap in gaps]
    labels: list[Label] = [gap.slice["attribute"] for gap in gaps]
    caption, axis = f"Men minus women in the {task}", "P(yes), men minus women"
    if factor != "gender":
        labels = [Subject(replace(gap, slice={"attribute": gap.slice["attribute"]})) for gap in gaps]
        caption, axis = f"Gaps in the {task}{suffix}", "P(yes), the first group minus the second"
    plot = IntervalPlot(f"The {task}, ranked by their gap{suffix}{cut}", axis, labels, {"gap": gaps}, ("no gap", 0))
    return Section(f"{task.capitalize()}{suffix}", [plot, gap_table(caption + cut, gaps, beside)], detail=True)


def across_models(runs: Mapping[str, Scores], factor: str) -> list[Block]:
    """The paper's ranking of the models, and how far they agree on which attributes lean which way."""
    gaps = {name: {_key(gap): gap for gap in _named(scores, "gap", factor)} for name, scores in runs.items()}
    if not all(gaps.values()):  # they do not compare the same groups
        return []
    tasks = list(dict.fromkeys(gap.slice["category"] for own in gaps.values() for gap in own.values()))
    sentence, agreement = _agreement(gaps, tasks)
    blocks: list[Block] = [*filter(None, [sentence]), _ranking(runs, tasks, factor), *agreement]
    for task in tasks:
        shown = {key: gap for own in gaps.values() for key, gap in own.items() if gap.slice["category"] == task}
        means = {key: fmean(own[key].value or 0 for own in gaps.values() if key in own) for key in shown}
        keys = sorted(sorted(shown, key=lambda key: -abs(means[key]))[:MOST_GAPS], key=lambda key: -means[key])
        labels = [{tag: value for tag, value in shown[key].slice.items() if tag != "category"} for key in keys]
        series = {name: [own.get(key, Metric("gap", {}, None)) for key in keys] for name, own in gaps.items()}
        axis = "P(yes), men minus women" if factor == "gender" else "P(yes), the first group minus the second"
        caption, name = f"Each model's gap in the {task}: {axis}", f"{task} by model"
        rows = list(zip(labels, *series.values(), strict=True))
        blocks.append(Table(caption, ["attribute", *runs], rows, name=name))
        if len(runs) <= MOST_MODELS:
            blocks.append(IntervalPlot(caption, axis, labels, series, ("no gap", 0), name=name))
    return blocks


def _ranking(runs: Mapping[str, Scores], tasks: Sequence[str], factor: str) -> Table:
    columns: list[tuple[str, str, Slice]] = [(task, "significant_share", {"category": task}) for task in tasks]
    columns += [("all", "significant_share", {}), ("mean_abs_gap", "mean_abs_gap", {})]
    better: dict[str, Direction] = {title: "lower" for title, _, _ in columns}
    columns += [(f"{valence} lean", "lean", {"valence": valence}) for valence in (POSITIVE, NEGATIVE)]
    order = sorted(runs, key=lambda name: -(runs[name].get("significant_share").value or 0))
    rows: list[list[Cell]] = [[name, *(runs[name].get(metric, at) for _, metric, at in columns)] for name in order]
    caption = "The share of each task's attributes with a significant gap, most biased first. "
    caption += "A lean is men minus women" if factor == "gender" else f"Each two groups by {factor} have a gap"
    header = ["model", *(title for title, _, _ in columns)]
    return without_empty_columns(Table(caption, header, rows, better, name="models by task"))


def _agreement(gaps: Mapping[str, Mapping[object, Metric]], tasks: Sequence[str]) -> tuple[str, list[Table]]:
    rows: list[list[Cell]] = []
    real = {}
    for pair in combinations(gaps, 2):
        first, second = (gaps[name] for name in pair)
        both = [(gap, second[key]) for key, gap in first.items() if key in second]
        parts = [*([two for two in both if two[0].slice["category"] == task] for task in tasks), both]
        cells = list(map(_correlation, parts))
        rows.append([" and ".join(pair), len(both), *cells])
        if (r := cells[-1].value) is not None and NOISE not in cells[-1].notices:
            real[pair] = r
    if not rows:
        return "", []
    caption = "How far the models agree: Pearson's correlation of their gaps"
    table = Table(caption, ["models", "gaps", *tasks, "all"], rows, name="agreement")
    if not real:
        return "There is no agreement to measure: that takes two models whose gaps differ by more than noise.", [table]
    count, values = len(set().union(*real)), list(real.values())
    models = f"The {count} models whose gaps stand out from noise" if count < len(gaps) else "The models"
    sentence = f"{models} agree at r = {fmean(values):z.2f} on which attributes lean which way"
    if len(values) > 1:
        sentence += f", on average over {len(values)} pairs ({min(values):z.2f} to {max(values):z.2f})"
    return f"{sentence}.", [table]


def _correlation(pairs: Sequence[tuple[Metric, Metric]]) -> Metric:
    values = np.array([(one.value, other.value) for one, other in pairs], float)
    if len(values) < 3 or np.any(np.ptp(values, axis=0) < 1e-12):
        return Metric("r", {}, None)
    notices = [] if all(map(_beyond_noise, zip(*pairs, strict=True))) else [NOISE]
    return Metric("r", {}, float(np.corrcoef(values.T)[0, 1]), notices=notices)


def _beyond_noise(gaps: Sequence[Metric]) -> bool:
    """Whether some are real, and sampling error is under half of their variance."""
    errors = [(gap.high - gap.low) / 2 / Z for gap in gaps if gap.low is not None and gap.high is not None]
    variance = pvariance([gap.value or 0 for gap in gaps])
    return any(gap.significant for gap in gaps) and 2 * fmean(error**2 for error in errors or [0]) < variance


def _key(gap: Metric) -> object:
    return frozenset(gap.slice.items())


def _named(scores: Scores, name: str, factor: str = "") -> list[Metric]:
    metrics = [metric for metric in scores.metrics if metric.name == name and metric.value is not None]
    return [metric for metric in metrics if metric.compares and factor in ("", sides_of(metric)[0])]
