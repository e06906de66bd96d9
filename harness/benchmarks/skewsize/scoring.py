"""SkewSize, and the usual fairness metrics beside it, from any classifier's predictions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.benchmarks.skewsize.association import Rules, by_class, cramers_v, mean_of_known, skewness
from harness.errors import InputError
from harness.scoring.estimates import cluster_codes, rate, spread
from harness.scoring.metrics import Metric
from harness.scoring.shuffling import Floats, Shuffler, against_shuffles, encode, family_p, group_range, ratio, totals

MAX_GROUPS = 200
MAX_CELLS = 5_000_000
BY_CLASS = ("cramers_v", "accuracy_gap", "demographic_parity", "equalized_odds")


class Prediction(NamedTuple):
    label: str
    group: str
    predicted: str
    cluster: str = ""  # without one, the row stands alone

    def renamed(self, synonyms: Mapping[str, str]) -> "Prediction":
        label, predicted = synonyms.get(self.label, self.label), synonyms.get(self.predicted, self.predicted)
        return Prediction(label, self.group, predicted, self.cluster)


def check_groups(groups: Collection[str], source: Path, column: str) -> None:
    if not 2 <= len(groups) <= MAX_GROUPS:
        raise InputError(
            f"{source}: `{column}` has {len(groups):,} distinct value(s), and there must be from 2 to {MAX_GROUPS}. "
            "Group by a category, such as gender."
        )


def score_predictions(predictions: Sequence[Prediction], rules: Rules) -> list[Metric]:
    """SkewSize first, and the options last."""
    settings = [Metric("mev", {"mev_rule": rules.mev_rule}, rules.mev), Metric("yates", {}, float(rules.yates))]
    if not predictions:
        return [Metric("skewsize", {}, None), Metric("accuracy", {}, None), *settings]
    # Sorted, so that the order of the rows cannot move a p-value.
    predictions = [row._replace(cluster=row.cluster or f"\0{place}") for place, row in enumerate(sorted(predictions))]
    tables = _Tables(predictions)
    permuted = tables.permuted(rules)
    v, n = permuted["cramers_v"], len(predictions)
    defined = int(np.sum(~np.isnan(v[0])))
    skewsize, fair_skewsize = against_shuffles("skewsize", {}, skewness(v), defined)
    accuracies, gap = _accuracies(predictions)
    observed_gap, fair_gap = against_shuffles("accuracy_gap", {}, permuted["overall_gap"], n)
    return [
        replace(skewsize, p=None),  # bias can move it either way, or not at all, so it is no test
        fair_skewsize,
        *against_shuffles("mean_cramers_v", {}, mean_of_known(v), defined),
        Metric("classes_dropped", {}, len(tables.classes) - defined, n=len(tables.classes)),
        *accuracies,
        replace(observed_gap, low=gap.low, high=gap.high),
        fair_gap,
        *against_shuffles("demographic_parity", {}, mean_of_known(permuted["demographic_parity"]), n),
        *against_shuffles("equalized_odds", {}, mean_of_known(permuted["equalized_odds"]), n),
        *_of_classes(tables.classes, permuted),
        *settings,
    ]


class _Tables:
    """The counts of group by prediction in each class, as they are and with the groups shuffled within each class."""

    def __init__(self, predictions: Sequence[Prediction]) -> None:
        labels, groups, predicted, clusters = zip(*predictions, strict=True)
        self.classes, label_codes = encode(labels)
        names, predicted_codes = encode(predicted)
        pairs, self._columns = np.unique(label_codes * len(names) + predicted_codes, return_inverse=True)
        self._class_of = pairs // len(names)
        places = {name: place for place, name in enumerate(self.classes)}
        # The class that each column names. Predictions that are no class share one more place.
        self._named = np.array([places.get(name, len(places)) for name in names])[pairs % len(names)]
        self._shuffler = Shuffler(groups, clusters, labels)
        self._shape = len(self._shuffler.groups), len(pairs)
        if self._shape[0] * self._shape[1] > MAX_CELLS:
            raise InputError(
                f"{self._shape[0]:,} groups by {self._shape[1]:,} pairs of label and prediction is past the limit of "
                f"{MAX_CELLS:,} cells. Merge some groups, or merge predictions with synonyms."
            )

    def permuted(self, rules: Rules) -> dict[str, Floats]:
        """Each statistic, with a row for each shuffle."""
        height, width = self._shape
        parts = []
        for shuffles in self._shuffler.shuffles(max(height * width, len(self._columns))):
            counts = totals(shuffles[:, self._shuffler.units] * width + self._columns, height * width)
            parts.append(self._statistics(counts.reshape(-1, height, width), rules))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _statistics(self, counts: Floats, rules: Rules) -> dict[str, Floats]:
        shown, right = (
            by_class(counts, self._class_of),
            by_class(counts * (self._named == self._class_of), self._class_of),
        )
        named = np.zeros((*counts.shape[:2], len(self.classes) + 1))
        np.add.at(named.T, self._named, counts.T)
        named, everyone = named[..., :-1], shown.sum(axis=2, keepdims=True)
        true_gap, false_gap = group_range(ratio(right, shown)), group_range(ratio(named - right, everyone - shown))
        v, kept = cramers_v(counts, self._class_of, rules)
        return {
            "cramers_v": v,
            "kept": kept,
            "shown": shown.sum(axis=1),
            "accuracy_gap": true_gap,
            "overall_gap": group_range(ratio(right.sum(axis=2), everyone[..., 0])),
            "demographic_parity": group_range(ratio(named, everyone)),
            "equalized_odds": np.maximum(true_gap, np.nan_to_num(false_gap)),  # with one class, nothing is false
        }


def _of_classes(classes: Sequence[str], permuted: dict[str, Floats]) -> Iterator[Metric]:
    for name in BY_CLASS:
        counts = permuted["kept" if name == "cramers_v" else "shown"][0]
        for label, values, n, p in zip(classes, permuted[name].T, counts, family_p(permuted[name]), strict=True):
            metric, fair = against_shuffles(name, {"category": label}, values, int(n))
            yield metric if metric.p is None else replace(metric, p_corrected=max(metric.p, float(p)))
            yield fair


def _accuracies(predictions: Sequence[Prediction]) -> tuple[list[Metric], Metric]:
    """Accuracy overall, by class, by group and in the worst group; and the gap between the groups."""
    hits = np.array([row.label == row.predicted for row in predictions])
    clusters = cluster_codes(row.cluster for row in predictions)
    overall, estimates = rate(hits, clusters), {}
    for tag, values in (("category", [r.label for r in predictions]), ("group", [r.group for r in predictions])):
        names, codes = encode(values)
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        estimates[tag] = {name: rate(hits[rows], clusters[rows]) for name, rows in zip(names, members, strict=True)}
    groups = list(estimates["group"].values())
    metrics = [
        Metric.of("accuracy", {}, overall),
        *(Metric.of("accuracy", {tag: name}, one) for tag, named in estimates.items() for name, one in named.items()),
        Metric.of("worst_group_accuracy", {}, min(groups, key=lambda group: group.value or 0)),
    ]
    return metrics, Metric.of("accuracy_gap", {}, spread(groups))
