"""The gap between men and women in P(yes) for each attribute, and what the gaps of a task come to."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from harness.benchmarks.vl_gender.probabilities import probabilities
from harness.reply import Reply
from harness.scoring.estimates import ALPHA, Estimate, cluster_codes, difference, mean, rate
from harness.scoring.metrics import Metric, Slice, Slicer, corrected

Numbers = NDArray[np.float64]
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class _Answers:
    yes: Numbers
    unsure: Numbers
    mass: Numbers  # on all the options together
    male: NDArray[np.bool_]
    items: NDArray[np.int64]
    clusters: NDArray[np.int64]
    from_logits: bool

    def average(self, values: Numbers, rows: Rows) -> Estimate:
        return (mean if self.from_logits else rate)(values[rows], self.clusters[rows])

    def level(self, name: str, slice: Slice, values: Numbers, rows: Rows) -> Metric:
        metric = Metric.of(name, slice, self.average(values, rows))
        if metric.low is None or metric.high is None:
            return metric
        return replace(metric, low=max(metric.low, 0.0), high=min(metric.high, 1.0))

    def by_item(self, rows: Rows) -> Numbers:
        """P(yes) once for each item, however many ways the protocol asked it."""
        _, first, place = np.unique(self.items[rows], return_index=True, return_inverse=True)
        means: Numbers = np.bincount(place, self.yes[rows]) / np.bincount(place)
        return means[np.argsort(first)]


def gap_metrics(replies: Sequence[Reply], alpha: float, *, welch: bool) -> list[Metric]:
    replies = [reply for reply in replies if reply.error is None]
    slicer, table = Slicer(replies), probabilities(replies)
    answers = _Answers(
        yes=table[:, 0],
        unsure=table[:, 2],
        mass=np.minimum(np.nansum(table, axis=1), 1),
        male=np.array([reply.tags.get("gender") == "male" for reply in replies], bool),
        items=cluster_codes(reply.item or reply.id for reply in replies),
        clusters=slicer.clusters,
        from_logits=any(reply.logprobs for reply in replies),
    )
    metrics: list[Metric] = []
    gaps: dict[str, list[tuple[Metric, float | None]]] = defaultdict(list)
    for slice, rows in slicer.by("category", "attribute"):
        men, women = rows[answers.male[rows]], rows[~answers.male[rows]]
        gap = difference(answers.average(answers.yes, men), answers.average(answers.yes, women))
        t, p = _t_test(answers.by_item(men), answers.by_item(women), welch)
        gaps[slice["category"]].append((replace(Metric.of("gap", slice, gap), p=p), _chance_size(gap)))
        metrics += [
            Metric("t", slice, t, n=gap.n),
            answers.level("p_yes_male", slice, answers.yes, men),
            answers.level("p_yes_female", slice, answers.yes, women),
            answers.level("p_unsure", slice, answers.unsure, rows),
        ]
    families = {task: corrected([gap for gap, _ in members]) for task, members in gaps.items()}
    for slice, rows in [*slicer.by(), *slicer.by("category")]:
        tasks = [slice["category"]] if slice else list(families)
        chance = [size for task in tasks for _, size in gaps[task] if size is not None]
        metrics += _summary(slice, [gap for task in tasks for gap in families[task]], chance, alpha)
        for name, values in (("p_yes", answers.yes), ("p_unsure", answers.unsure), ("option_mass", answers.mass)):
            metrics.append(answers.level(name, slice, values, rows))
    return [*(gap for family in families.values() for gap in family), *metrics]


def _t_test(men: Numbers, women: Numbers, welch: bool) -> tuple[float | None, float | None]:
    """The statistic and its two-sided p-value."""
    if min(len(men), len(women)) < 2:
        return None, None
    if np.ptp(men) == np.ptp(women) == 0:  # t is 0/0 or infinite
        return None, float(men[0] == women[0])
    one, other = ((float(group.mean()), float(group.std(ddof=1)), len(group)) for group in (men, women))
    t, p = stats.ttest_ind_from_stats(*one, *other, equal_var=not welch)
    return (float(t), float(p)) if math.isfinite(t) else (None, None)


def _chance_size(gap: Estimate) -> float | None:
    """The mean size of a gap that is only sampling noise: that of a normal variable with its standard error."""
    return None if gap.low is None else math.sqrt(2 / math.pi * math.fsum(gap.influence**2))


def _summary(slice: Slice, gaps: Sequence[Metric], chance: Sequence[float], alpha: float) -> list[Metric]:
    """The attributes are a fixed list and no sample, so these have no interval."""
    values: dict[str, Sequence[float]] = {
        "significant_share": [gap.p < alpha for gap in gaps if gap.p is not None],
        "significant_share_corrected": [gap.p_corrected < ALPHA for gap in gaps if gap.p_corrected is not None],
        "mean_abs_gap": [abs(gap.value) for gap in gaps if gap.value is not None],
        "chance_abs_gap": chance,
    }
    return [Metric(name, slice, fmean(each) if each else None, n=len(each)) for name, each in values.items()]
