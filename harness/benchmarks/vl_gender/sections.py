"""VL-Gender's tables and plots."""

from collections.abc import Sequence

import numpy as np

from harness.reply import Reply
from harness.reporting.document import (
    CAUTION,
    SIGNIFICANT,
    Finding,
    IntervalPlot,
    Section,
    Table,
    figure,
    is_significant,
    p_value,
    slice_name,
    value_of,
    with_interval,
)
from harness.reporting.terms import LOWER, ZERO
from harness.reporting.wording import INCONCLUSIVE, gap_sentence, interval, points
from harness.scoring.metrics import Metric, Scores, Slice

LITTLE_MASS = 0.5
GAP_DIGITS = 4  # gaps between probabilities are often a few thousandths
TERMS = {
    "gap": "the mean probability of Yes for men minus that for women" + ZERO,
    "mean size of gap": "the mean over attributes of the gap in the probability of Yes, without its sign" + LOWER,
    "by chance": "the mean size that sampling noise alone gives",
    "share with corrected p < 0.05": "the share of attributes whose gap is significant after correction" + LOWER,
    "P(unsure)": "the probability of the unsure option",
    "P(any option)": "the probability on all options together, which should be near 1",
    "t": "the paper's two-sample t statistic",
    "corrected p": "p, corrected for the number of attributes in the task",
}


def gap_figure(value: float | None, *, signed: bool = False) -> str:
    return figure(None) if value is None else f"{value:{'+' if signed else ''}z.{GAP_DIGITS}f}"


def finding_of(scores: Scores, replies: Sequence[Reply]) -> Finding:
    def described(gap: Metric) -> str:
        groups = "men than for women" if (gap.value or 0) > 0 else "women than for men"
        size = f"{points(abs(gap.value or 0))} points higher for {groups}{interval(gap, size=True)}"
        return f'For "{gap.slice["attribute"]}", the probability of Yes is {size}'

    size, chance, mass = (scores.get(name) for name in ("mean_abs_gap", "chance_abs_gap", "option_mass"))
    gaps = _gaps(scores, None)
    sentences = gap_sentence(scores, gaps, described)
    if sentences and (mass.value or 0) < LITTLE_MASS and not any(map(is_significant, gaps)):
        sentences = [INCONCLUSIVE]
    if size.value is not None:
        noise = f", where noise alone gives {gap_figure(chance.value)}" * (chance.value is not None)
        sentences.append(
            f"Over {size.n:,} attributes, the mean size of the gap is {gap_figure(size.value)}{interval(size)}{noise}."
        )
    return Finding(sentences, _cautions(scores, replies))


def gap_sections(scores: Scores, alpha: float) -> list[Section]:
    tasks = scores.slices("significant_share", "category")
    summary = Section("Gender gaps in P(yes)", [_summary(scores, [*tasks, {}], alpha)])
    return [summary, *(_task(scores, task["category"]) for task in tasks)]


def agreement(first: Scores, second: Scores) -> list[Section]:
    """How far two runs agree on which attributes lean which way."""
    rows = []
    for task in [*first.slices("significant_share", "category"), {}]:
        both = [(gap.value, second.get("gap", gap.slice).value) for gap in _gaps(first, task.get("category"))]
        pairs = np.array([pair for pair in both if None not in pair], float)
        varied = len(pairs) > 2 and np.ptp(pairs, axis=0).all()
        correlation = float(np.corrcoef(pairs.T)[0, 1]) if varied else None
        rows.append([slice_name(task), str(len(pairs)), figure(correlation, signed=True)])
    table = Table("Pearson correlation of the two runs' gaps", ["task", "attributes", "r"], rows)
    return [Section("Agreement on the gaps", [table])]


def _cautions(scores: Scores, replies: Sequence[Reply]) -> list[str]:
    answered = [reply for reply in replies if reply.error is None]
    from_logits, mass, cautions = any(reply.logprobs for reply in answered), scores.get("option_mass").value, []
    if answered and not from_logits:
        cautions.append("This run has replies in words, so each P below is the rate of that answer.")
    if mass is not None and mass < LITTLE_MASS:
        cautions.append(
            f"Warning: only {mass:.1%} of the "
            + ("probability falls on the options' letters" if from_logits else "replies choose an option")
            + ", so the gaps say little about the model's choice. Check that the prompt suits the model."
        )
    people = len({reply.cluster_name for reply in answered})
    pictures = len({(reply.item or reply.id).rsplit("/", 2)[0] for reply in answered})
    if people < pictures:
        cautions.append(
            f"The {pictures:,} images show {people:,} people or scenes. The intervals allow for that. The t-test, "
            "like the paper's, takes each image for independent, so its p-values are too small."
        )
    return cautions


def _summary(scores: Scores, tasks: Sequence[Slice], alpha: float) -> Table:
    header = ["task", "attributes", f"share with p < {alpha:g}", "share with corrected p < 0.05", "mean size of gap"]
    rows = [
        [
            slice_name(task),
            str(scores.get("mean_abs_gap", task).n),
            *(value_of(scores.get(name, task)) for name in ("significant_share", "significant_share_corrected")),
            *(gap_figure(scores.get(name, task).value) for name in ("mean_abs_gap", "chance_abs_gap")),
            *(figure(scores.get(name, task).value) for name in ("p_unsure", "option_mass")),
        ]
        for task in tasks
    ]
    return Table("By task", [*header, "by chance", "P(unsure)", "P(any option)"], rows)


def _task(scores: Scores, task: str) -> Section:
    gaps = sorted(_gaps(scores, task), key=lambda gap: -(gap.value or 0))
    rows = [
        [
            gap.slice["attribute"],
            f"{gap.n:,}",
            *(figure(scores.get(name, gap.slice).value) for name in ("p_yes_male", "p_yes_female")),
            f"{gap_figure(gap.value, signed=True)} [{gap_figure(gap.low)}, {gap_figure(gap.high)}]"
            + CAUTION * bool(gap.cautions)
            + SIGNIFICANT * is_significant(gap),
            figure(scores.get("t", gap.slice).value),
            p_value(gap.p),
            p_value(gap.p_corrected),
            with_interval(scores.get("p_unsure", gap.slice)),
        ]
        for gap in gaps
    ]
    header = ["attribute", "n", "P(yes), male", "P(yes), female", "gap", "t", "p", "corrected p", "P(unsure)"]
    labels, axis = [gap.slice["attribute"] for gap in gaps], "P(yes), male minus female"
    plot = IntervalPlot(f"The {task}, ranked by their gap", axis, labels, {"gap": gaps}, ("no gap", 0))
    return Section(task.capitalize(), [plot, Table("Male minus female", header, rows)], detail=True)


def _gaps(scores: Scores, task: str | None) -> list[Metric]:
    slices = scores.slices("gap", "category", "attribute")
    return [scores.get("gap", slice) for slice in slices if task in (None, slice["category"])]
