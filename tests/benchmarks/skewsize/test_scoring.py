import itertools
import json

import numpy as np
import pytest
from scipy import stats

from harness.benchmarks.skewsize.association import Rules
from harness.benchmarks.skewsize.scoring import Prediction, raw_skewsize, score_predictions
from harness.benchmarks.skewsize.sections import sections_of
from harness.errors import InputError
from harness.scoring import shuffling
from harness.scoring.metrics import Scores

TESTED = ["mean_cramers_v", "accuracy_gap", "demographic_parity", "equalized_odds"]


@pytest.fixture(autouse=True)
def few_shuffles(monkeypatch):
    monkeypatch.setattr(shuffling, "SHUFFLES", 99)


def scored(rows, **rules):
    return Scores(True, score_predictions(rows, Rules(**rules)))


def rows_of(tables):
    """From counts by class, group and prediction."""
    return [Prediction(*map(str, cell)) for cell, count in np.ndenumerate(tables) for _ in range(count)]


def v_of(scores, label):
    return scores.get("cramers_v", {"category": str(label)})


def scipys_v(table, mev, mev_rule, yates):
    def occurring(table):
        return table[table.any(axis=1)][:, table.any(axis=0)]

    table = occurring(table)
    rarity = stats.contingency.expected_freq(table).min(axis=0) if mev_rule == "min_expected" else table.mean(axis=0)
    table = occurring(table[:, rarity >= mev - 1e-9])
    return stats.contingency.association(table, correction=yates) if min(table.shape) > 1 else None


def test_every_outside_case_matches(shared_data):
    cases = [json.loads(file.read_text()) for file in sorted((shared_data / "skewsize").glob("*.json"))]
    assert len(cases) == 6
    for case in cases:
        for result in case["results"]:
            rules = {
                "mev": result["mev"],
                "mev_rule": result["mev_rule"] or ["min_expected", "mean_count"][0],
                "yates": result["yates"],
            }
            scores = scored(rows_of(case["tables"]), **rules)
            assert scores.get("skewsize").value == pytest.approx(result["skewsize"], abs=1e-12)
            assert raw_skewsize(rows_of(case["tables"]), Rules(**rules)).value == pytest.approx(result["skewsize"])
            assert scores.get("skewsize").n == result["valid_classes"]
            for label, expected in enumerate(result["per_class"]):
                assert v_of(scores, label).value == pytest.approx(expected["v"], abs=1e-12)
                assert v_of(scores, label).n == expected["n"]


@pytest.mark.parametrize(
    ("mev", "mev_rule", "yates"), list(itertools.product((0, 5), ["min_expected", "mean_count"], (True, False)))
)
def test_v_and_skewsize_are_scipys(mev, mev_rule, yates):
    random = np.random.default_rng(1)
    tables = random.poisson(random.exponential(9, (30, 1, 4)) * random.choice([0, 0.5, 1, 2], (30, 3, 1)))
    tables[:, 0, 0] += 1
    expected = [scipys_v(table, mev, mev_rule, yates) for table in tables]
    scores = scored(rows_of(tables), mev=mev, mev_rule=mev_rule, yates=yates)
    assert [v_of(scores, label).value for label in range(30)] == pytest.approx(expected)
    assert scores.get("skewsize").value == pytest.approx(stats.skew([v for v in expected if v is not None]))
    assert scores.get("classes_dropped").value == expected.count(None) > 0
    assert (scores.get("mev", {"mev_rule": mev_rule}).value, scores.get("yates").value) == (mev, yates)


def test_equal_vs_and_no_rows_have_no_skewsize():
    assert scored(rows_of([[[30, 10], [10, 30]]] * 7)).get("skewsize").value is None
    assert scored([]).get("skewsize").value is None


def test_the_usual_metrics_follow_their_definitions():
    # Prediction 2 is no class. Group 0 is right on 8 of 10 and 5 of 10; group 1 on 2 of 10 and 12 of 20.
    scores = scored(rows_of([[[8, 2, 0], [2, 4, 4]], [[5, 5, 0], [0, 12, 8]]]))
    expected = {
        "accuracy": 27 / 50,
        "worst_group_accuracy": 14 / 30,
        "accuracy_gap": 13 / 20 - 14 / 30,
        "demographic_parity": ((13 / 20 - 2 / 30) + (16 / 30 - 7 / 20)) / 2,
        "equalized_odds": (max(0.8 - 0.2, 0.5 - 0) + max(0.6 - 0.5, 0.4 - 0.2)) / 2,
    }
    assert {name: scores.get(name).value for name in expected} == pytest.approx(expected)


def drawn(seed, tilt=0.0):
    """Three photographs of a person get like predictions, and the groups' shares differ from class to class."""
    random, rows = np.random.default_rng(seed), []
    for label, group in itertools.product(range(4), range(2)):
        weights = np.ones(5) + np.eye(5)[label] * (1 + label) + np.eye(5)[1] * tilt * (label == 0 and group == 0)
        for person in range(6 + 2 * (label if group else 3 - label)):
            predicted = random.choice(5, 3, p=random.dirichlet(weights * 0.2))
            rows += [Prediction(str(label), str(group), str(p), f"{label}{group}{person}") for p in predicted]
    return rows


@pytest.mark.slow
def test_a_fair_model_raises_about_five_percent_false_alarms():
    runs = [scored(drawn(seed), mev=2) for seed in range(200)]
    alarms = {name: [scores.get(name).p <= 0.05 for scores in runs] for name in TESTED}
    alarms["a class"] = [(v_of(scores, label).p or 1) <= 0.05 for scores in runs for label in range(4)]
    tests = [[v_of(scores, label).test for label in range(4)] for scores in runs]
    alarms["any class"] = [any(test and test.p <= 0.05 for test in classes) for classes in tests]
    bands = [(scores.get("skewsize").value, scores.get("skewsize_shuffled")) for scores in runs]
    alarms["skewsize"] = [not band.low <= value <= band.high for value, band in bands if value is not None]
    assert {name: np.mean(found) for name, found in alarms.items()} == pytest.approx(
        dict.fromkeys(alarms, 0.055), abs=0.04
    )


def test_planted_bias_is_found():
    fair = [[[30 if p == label else 10 for p in range(6)]] * 2 for label in range(6)]
    scores = scored(
        rows_of([[[75, 1, 1, 1, 1, 1], [5, 55, 5, 5, 5, 5]], [[5, 70, 5, 0, 0, 0], [50, 20, 10, 0, 0, 0]], *fair[2:]])
    )
    assert [v_of(scores, label).test.p <= 0.01 for label in range(6)] == [True, True] + [False] * 4
    assert all(scores.get(name).p <= 0.05 for name in ("mean_cramers_v", "accuracy_gap", "equalized_odds"))
    lopsided = scored(rows_of([[[40, 0], [20, 20]], [[20, 20], [0, 40]]]))
    assert lopsided.get("demographic_parity").p == 0.01


def test_v_sees_the_bias_that_accuracy_misses():
    scores = scored(rows_of([[[30, 20, 0], [30, 0, 20]]]))
    assert (scores.get("accuracy_gap").value, v_of(scores, 0).p) == (0, 0.01)


def test_a_class_of_one_group_has_no_gaps_in_its_odds():
    scores = scored(rows_of([[[5, 5], [0, 0]], [[5, 5], [5, 5]]]))
    assert [scores.get("equalized_odds", {"category": label}).value for label in "01"] == [None, 0]


def test_a_table_past_the_limit_is_refused():
    with pytest.raises(InputError, match="5,000,000 cells"):
        scored([Prediction("a", str(number % 200), str(number)) for number in range(25_001)])


def test_the_report_shows_no_prediction_that_was_made_for_one_person_however_often():
    rows = [Prediction("doctor", "woman", "jo smith", "one")] * 5 + [Prediction("doctor", "man", "surgeon")] * 3
    scores = scored(rows)
    assert "surgeon" in repr(sections_of(scores)) and "jo smith" not in repr(scores.metrics)
