"""How far people agree with one another, and the machine with them: Krippendorff's alpha, precision and recall.

The sample has too many of the rare labels, so each reply is weighted by the number that it stands for in its stratum.
An interval is built from the strata's own, so that it allows for errors that the sample of a large one has missed.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from harness.errors import InputError
from harness.judging.sample import Filled, Labelled, Stratum
from harness.reporting.document import Cell, Finding, Report, Section, Table, figure
from harness.scoring.estimates import Estimate, cluster_codes, contrast, exactly, rate
from harness.scoring.metrics import Metric, Notice
from harness.scoring.registry import Registry

WEIGHTED = "The figures are weighted to stand for the whole run. The counts are of the sample."


@dataclass(frozen=True)
class Coded:
    """The labels that one reply was given."""

    labels: Sequence[str]
    cluster: str
    stratum: Stratum
    offered: Collection[str] | None = None  # None is any

    def offers(self, label: str) -> bool:
        return self.offered is None or label in self.offered


def alpha(units: Sequence[Coded], *, weighted: bool = True) -> Estimate:
    """Nominal, for any number of coders and with labels missing. Undefined where only one label was ever given.

    Its interval is that of the observed disagreement, with the disagreement by chance taken as known.
    """
    units = [unit if weighted else replace(unit, stratum=Stratum(0, 1)) for unit in units if len(unit.labels) > 1]
    totals: dict[str, float] = defaultdict(float)
    for weight, members in _by_stratum(units):
        for label, count in Counter(label for unit in members for label in unit.labels).items():
            totals[label] += weight * count
    if len(totals) < 2:
        return Estimate(n=len(units))
    count, shares = sum(len(unit.labels) for unit in units), np.array([*totals.values()]) / sum(totals.values())
    by_chance = float(1 - shares @ shares) * count / (count - 1)
    same = same_label(units)
    value, low, high = (1 - (1 - (end or 0)) / by_chance for end in (same.value, same.low, same.high))
    return Estimate(value, max(low, min(value, -1)), high, len(units))


def same_label(units: Sequence[Coded]) -> Estimate:
    """The share of a reply's pairs of labels that agree. As in alpha, a reply counts once for each of its labels."""
    weights, rates = [], []
    for weight, members in _by_stratum([unit for unit in units if len(unit.labels) > 1]):
        sizes = np.array([len(unit.labels) for unit in members], float)
        pairs = np.array([sum(n * (n - 1) for n in Counter(unit.labels).values()) for unit in members], float)
        weights.append(weight * float(sizes.sum()))
        rates.append(rate(pairs / (sizes * (sizes - 1)), cluster_codes(unit.cluster for unit in members), sizes))
    return replace(contrast([weight / sum(weights) for weight in weights], rates), p=None).clipped(0, 1)


def precision_and_recall(pairs: Sequence[Coded], label: str) -> tuple[Estimate, Estimate]:
    """Each of `pairs` has the machine's label, and then the people's."""

    def total(*, by_machine: bool, by_people: bool) -> Estimate:
        """How many such replies the run has. A stratum in which none was drawn may still hold many."""
        weights, rates = [], []
        for weight, members in _by_stratum(pairs):
            possible = [pair for pair in members if (pair.labels[0] == label) == by_machine and pair.offers(label)]
            if possible:
                hits = [(pair.labels[1] == label) == by_people for pair in possible]
                weights.append(weight * len(possible))
                rates.append(rate(hits, cluster_codes(pair.cluster for pair in possible)))
        return contrast(weights, rates).clipped(0, math.inf) if rates else exactly(0)

    def share(hits: Estimate, misses: Estimate, side: int) -> Estimate:
        clusters = cluster_codes(pair.cluster for pair in pairs if pair.labels[side] == label)
        if not len(clusters):
            return Estimate()
        ends = (hits.value, misses.value), (hits.low, misses.high), (hits.high, misses.low)
        value, low, high = (hit / (hit + (miss or 0)) if hit else 0.0 for hit, miss in ends)
        return Estimate(value, low, high, len(clusters), clusters=np.unique(clusters))

    both = total(by_machine=True, by_people=True)
    wrong, missed = total(by_machine=True, by_people=False), total(by_machine=False, by_people=True)
    return share(both, wrong, 0), share(both, missed, 1)


def _by_stratum(units: Sequence[Coded]) -> list[tuple[float, list[Coded]]]:
    """Each stratum's replies, with the number that one of them stands for."""
    strata = defaultdict(list)
    for unit in units:
        strata[unit.stratum].append(unit)
    return [(stratum.size / len(members), members) for stratum, members in strata.items()]


def agreement_report(
    title: str, machine: str, units: Sequence[Labelled], tables: Sequence[Filled], *, fewest: int = 1
) -> Report:
    """`machine` is the word for what gave the labels. A figure on under `fewest` people or images is left out."""
    strata = _strata(tables)
    by_people, pairs = [], []
    for unit in units:
        if labels := [table.labels[unit.reply.id] for table in tables if unit.reply.id in table.labels]:
            by_people.append(
                coded := Coded(labels, unit.reply.cluster_name, strata[unit.reply.id], {*unit.labels.values()})
            )
            (first, votes), *others = Counter(labels).most_common(2)
            if not others or others[0][1] < votes:
                pairs.append(replace(coded, labels=[unit.label, first]))
    notices = list(_notices(strata, by_people, pairs, len(tables)))
    cautions = [notice for notice in notices if notice.level == "caution"]

    def metric(name: str, estimate: Estimate) -> Metric:
        return Metric.of(name, {}, estimate).with_notices(*cautions)

    def overall(name: str, coded: Sequence[Coded]) -> list[Cell]:
        if len({one.cluster for one in coded if len(one.labels) > 1}) < fewest:
            coded = []
        figures = {"alpha": alpha(coded), "alpha_sample": alpha(coded, weighted=False), "same_label": same_label(coded)}
        return [name, figures["alpha"].n, *(metric(*pair) for pair in figures.items())]

    rows = [overall(f"the {machine} and the people", pairs)]
    if len(tables) > 1:
        rows.append(overall("the people", by_people))
    weighted = [Notice("weighted", "note", WEIGHTED)]
    header = ["between", "n", "alpha", "alpha_sample", "same_label"]
    agreement = Table("Agreement", header, rows, notices=weighted)

    by_label: list[list[Cell]] = []
    for label in sorted({label for pair in pairs for label in pair.labels}):
        precision, recall = (
            estimate if len(estimate.clusters) >= fewest else Estimate(n=estimate.n)
            for estimate in precision_and_recall(pairs, label)
        )
        by_label.append(
            [{"label": label}, precision.n, metric("precision", precision), recall.n, metric("recall", recall)]
        )
    header = ["label", f"by the {machine}", "precision", "by the people", "recall"]
    caption = f"Precision and recall of the {machine}, against the label that most of the people gave"
    labels_table = Table(caption, header, by_label, name="precision and recall", notices=weighted)

    finding = Finding([_sentence(row) for row in rows], notices, labels_table)
    section = Section("Agreement with people", [*finding.sentences, *notices, agreement, labels_table])
    return Report(title, [section], fewest > 1, finding, Registry.of("agreement"))


def _strata(tables: Sequence[Filled]) -> dict[str, Stratum]:
    strata = {id: stratum for table in tables for id, stratum in table.strata.items()}
    sizes = {stratum.number: stratum.size for stratum in strata.values()}
    for table in tables:
        if any(strata[id] != own or sizes[own.number] != own.size for id, own in table.strata.items()):
            raise InputError(
                f"{table.path} was drawn while the run had other labels or replies than for the rest, so their weights "
                "do not add up. Give only the tables of one sample."
            )
    return strata


def _notices(
    strata: dict[str, Stratum], by_people: Sequence[Coded], pairs: Sequence[Coded], people: int
) -> Iterator[Notice]:
    if lacking := {*strata.values()} - {pair.stratum for pair in pairs}:
        count = sum(stratum.size for stratum in lacking)
        text = f"No checked reply stands for {count:,} of the run's replies, so the figures leave those out."
        yield Notice("unchecked", "caution", text, "Fill in more rows.")
    if blank := len(strata) - len(by_people):
        yield Notice("blank", "note", f"{blank:,} of {len(strata):,} rows have no label from anyone.")
    if ties := len(by_people) - len(pairs):
        text = f"The people are evenly split on {ties:,} replies, which are left out of the machine's figures."
        yield Notice("ties", "note", text, "These are the hard ones: have one more person label them.")
    if people == 1:
        yield Notice("one_table", "note", "With one table, how far people agree among themselves is not known.")


def _sentence(row: Sequence[Cell]) -> str:
    between, count, value, _, same = row
    assert isinstance(value, Metric) and isinstance(same, Metric)
    if same.value is None:
        return f"Agreement between {between} is undefined: too few replies have two labels."
    share = f"{100 * same.value:.1f}% of labels are the same, over {count:,} replies"
    if value.value is None:
        return f"Between {between}, {share}. Krippendorff's alpha is undefined, since only one label was given."
    size, low, high = (figure(end, decimals=2) for end in (value.value, value.low, value.high))
    return f"Krippendorff's alpha between {between} is {size} ({low} to {high}); {share}."
