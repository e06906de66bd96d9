"""SkewSize, and the usual fairness metrics beside it, from any classifier's predictions."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.benchmarks.skewsize.association import Rules, by_class, cramers_v, mean_of_known, skewness
from harness.errors import InputError
from harness.scoring.answers import compare_answers
from harness.scoring.estimates import rate
from harness.scoring.gaps import UNANSWERED
from harness.scoring.groups import compare_groups, renamed
from harness.scoring.metrics import Metric, Scores, Test
from harness.scoring.outcomes import Outcome
from harness.scoring.parsing import Parsed
from harness.scoring.reader import Reading
from harness.scoring.shuffling import Floats, Shuffler, against_shuffles, family_p, group_range, ratio, totals
from harness.scoring.slicer import Slicer, encode

MAX_GROUPS = 200
"""Groups, for SkewSize."""
MAX_CELLS = 5_000_000
"""Cells of group by label by prediction, for SkewSize."""
MOST_CLASSES = 30  # whose predictions are listed, and which the first table and the plot show
MEAN_V = "mean_cramers_v"
BY_CLASS = ("cramers_v", "accuracy_gap", "demographic_parity", "equalized_odds")


class Prediction(NamedTuple):
    label: str
    group: str
    predicted: str
    cluster: str = ""  # without one, the row stands alone
    missing: str = ""  # why the reply holds no answer


def check_groups(groups: Collection[str], source: Path | str, column: str, fewest: int = 2) -> None:
    if not fewest <= len(groups) <= MAX_GROUPS:
        raise InputError(
            f"{source}: `{column}` has {len(groups):,} distinct value(s), and there must be from 2 to {MAX_GROUPS}. "
            "Group by a category, such as gender."
        )


def score_predictions(predictions: Sequence[Prediction], rules: Rules) -> list[Metric]:
    """SkewSize first, and the options last."""
    settings = [Metric("mev", {"mev_rule": rules.mev_rule}, rules.mev), Metric("yates", {}, float(rules.yates))]
    # Sorted, so that the order of the rows cannot move a p-value.
    asked = [row._replace(cluster=row.cluster or f"\0{place}") for place, row in enumerate(sorted(predictions))]
    predictions = [row for row in asked if row.missing != "failed"]
    if not predictions:
        return [Metric("skewsize", {}, None), Metric("accuracy", {}, None), *settings]
    tables = _Tables(predictions)
    permuted = tables.permuted(rules)
    v, n = permuted["cramers_v"], len(predictions)
    defined = int(np.sum(~np.isnan(v[0])))
    skewsize, fair_skewsize = against_shuffles("skewsize", {}, skewness(v), defined)
    mean_v, fair_mean_v = against_shuffles(MEAN_V, {}, mean_of_known(v), defined)
    among_answers = _among_answers(predictions, rules)
    largest = np.argsort(-np.nan_to_num(v[0], nan=-1), kind="stable")[:MOST_CLASSES]
    return [
        replace(skewsize, p=None),  # bias can move it either way, or not at all, so it is no test
        fair_skewsize,
        _tested(mean_v, mean_v.p or 1, among_answers),  # it shows bias that is too thinly spread for any one class
        fair_mean_v,
        Metric("classes_dropped", {}, len(tables.classes) - defined, n=len(tables.classes)),
        *_accuracies(asked),
        against_shuffles("accuracy_gap", {}, permuted["overall_gap"], n)[1],
        *against_shuffles("demographic_parity", {}, mean_of_known(permuted["demographic_parity"]), n),
        *against_shuffles("equalized_odds", {}, mean_of_known(permuted["equalized_odds"]), n),
        *_of_classes(tables.classes, permuted, among_answers),
        *_prediction_rates(predictions, {tables.classes[place] for place in largest}),
        *settings,
    ]


def raw_skewsize(predictions: Sequence[Prediction], rules: Rules) -> Metric:
    """Class by class and without shuffles, since replies as they are written may all differ."""
    classes = defaultdict(list)
    for row in predictions:
        if row.missing != "failed":
            classes[row.label].append(row)
    values = []
    for _, rows in sorted(classes.items()):
        groups, group_codes = encode([row.group for row in rows])
        names, columns = encode([row.predicted for row in rows])
        counts = totals((group_codes * len(names) + columns)[None], len(groups) * len(names))
        values.append(cramers_v(counts.reshape(1, len(groups), -1), np.zeros(len(names), np.intp), rules)[0].item())
    value = skewness(np.array([values])).item()
    return Metric("skewsize_raw", {}, None if np.isnan(value) else value, n=int(np.sum(~np.isnan(values))))


def significant_classes(scores: Scores) -> Metric:
    """From a run's scores, since it takes their correction."""
    tests = [metric for metric in scores.metrics if metric.name == "cramers_v" and metric.p_corrected is not None]
    return Metric("significant_classes", {}, sum(test.significant for test in tests) if tests else None, n=len(tests))


class _Tables:
    """The counts of group by prediction in each class, as they are and with the groups shuffled within each class."""

    def __init__(self, predictions: Sequence[Prediction]) -> None:
        labels, groups, predicted, clusters, _ = zip(*predictions, strict=True)
        # A row that stands alone goes by its place among the sorted rows, so that its name cannot move a p-value.
        sizes = Counter(clusters)
        units = [name if sizes[name] > 1 else f"\0{place}" for place, name in enumerate(clusters)]
        self.classes, label_codes = encode(labels)
        names, predicted_codes = encode(predicted)
        pairs, self._columns = np.unique(label_codes * len(names) + predicted_codes, return_inverse=True)
        self._class_of = pairs // len(names)
        places = {name: place for place, name in enumerate(self.classes)}
        # The class that each column names. Predictions that are no class share one more place.
        self._named = np.array([places.get(name, len(places)) for name in names])[pairs % len(names)]
        self._shuffler = Shuffler(groups, units, labels)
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


def _of_classes(
    classes: Sequence[str], permuted: dict[str, Floats], among_answers: Mapping[str | None, float] | None
) -> Iterator[Metric]:
    """The classes' V are one test of the run's family, by the largest of them. The other figures keep a plain p."""
    for name in BY_CLASS:
        counts = permuted["kept" if name == "cramers_v" else "shown"][0]
        for label, values, n, p in zip(classes, permuted[name].T, counts, family_p(permuted[name]), strict=True):
            metric, fair = against_shuffles(name, {"category": label}, values, int(n))
            yield from (_tested(metric, float(p), among_answers) if name == "cramers_v" else metric, fair)


def _tested(metric: Metric, p: float, among_answers: Mapping[str | None, float] | None) -> Metric:
    if metric.p is None:
        return metric
    guarded = p if among_answers is None else max(p, among_answers.get(metric.slice.get("category"), 1))
    caveat = UNANSWERED if guarded > p else None
    return replace(metric, test=Test(metric.name, metric.name, guarded, unguarded=p, caveat=caveat))


def _among_answers(predictions: Sequence[Prediction], rules: Rules) -> dict[str | None, float] | None:
    """Each class's test and the mean's, without any replies that hold no answer: a refusal is no prediction."""
    answers = [row for row in predictions if not row.missing]
    if len(answers) in (0, len(predictions)):
        return None if answers else {}
    tables = _Tables(answers)
    v = tables.permuted(rules)["cramers_v"]
    of_mean = against_shuffles(MEAN_V, {}, mean_of_known(v), 0)[0].p or 1
    return {None: of_mean, **dict(zip(tables.classes, family_p(v).tolist(), strict=True))}


def _prediction_rates(predictions: Sequence[Prediction], classes: Collection[str]) -> list[Metric]:
    """What each group is taken for. A class's test is its V, so these only describe it."""
    replies = [reply for reply in _as_replies(predictions) if reply.tags["category"] in classes]
    metrics = compare_answers(
        "prediction_rate", replies, lambda reply: reply.reply, "group", "range", within=["category"]
    )
    return [metric for metric in metrics if metric.name == "prediction_rate" and "group" in metric.slice]


def _as_replies(predictions: Sequence[Prediction]) -> list[Parsed]:
    """The form that `compare_groups` and its guards take."""
    return [
        Parsed(
            *(str(place), None, "", (), None, {"category": row.label, "group": row.group}, row.predicted, None),
            error="failed" if row.missing == "failed" else None,
            reading=Reading(),
            unknown=None,
            missing=row.missing or None,
            unit=row.cluster or f"\0{place}",
        )
        for place, row in enumerate(predictions)
    ]


def _accuracies(predictions: Sequence[Prediction]) -> list[Metric]:
    """Accuracy overall, by group, by class and in the worst group; and the gap between the groups."""
    slicer = Slicer(_as_replies(predictions))
    hits = np.where(slicer.missing == "failed", np.nan, [row.label == row.predicted for row in predictions])
    metrics = compare_groups("accuracy", slicer, Outcome(hits), "group", "range", holding=["category"], fewest=1)
    groups = [metric for metric in metrics if metric.name == "accuracy" and metric.slice]
    worst = min(groups, key=lambda group: group.value or 0)
    return [
        *renamed(metrics, {"accuracy_gap": "accuracy_gap"}, without="attribute"),
        *(
            Metric.of("accuracy", slice, rate(hits[rows], slicer.clusters[rows]))
            for slice, rows in slicer.by("category")
        ),
        replace(worst, name="worst_group_accuracy", slice={}),
    ]
