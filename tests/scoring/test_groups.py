"""The statistics, on simulated models whose bias is known."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

from harness import Metric, Reply, Scores, compare_groups
from harness.errors import InputError
from harness.scoring.checks import concluded, one_family
from harness.scoring.outcomes import Outcome
from harness.scoring.parsing import parse
from harness.scoring.registry import COMMON
from harness.scoring.shuffling import exact_p
from harness.scoring.slicer import Slicer

FACTORS = ["age", "gender"]
CELLS = list(product(["old", "young"], ["female", "male"]))
AGE, GENDER = {"age": "old minus young"}, {"gender": "female minus male"}


class Simulation:
    """Images differ in how easy they are, so the questions on one image are not independent."""

    def __init__(self, sizes=(20, 20, 20, 20), questions=6, paired=False):
        replies = [
            Reply(
                f"{age}/{gender}/{image}/{question}", f"{age}/{gender}/{image}", "", ("Yes", "No"), 0,
                {"age": age, "gender": gender, "question": str(question)}, "Yes", "stop", None,
                cluster=f"{gender}/{image}" if paired else None,
            )
            for (age, gender), size in zip(CELLS, sizes, strict=True)
            for image, question in product(range(size), range(questions))
        ]  # fmt: skip
        replies[0] = replace(replies[0], reply="No")
        self.slicer = Slicer(replies)
        self.old, self.female, self.first = (
            np.array([reply.tags[tag] == value for reply in replies])
            for tag, value in [("age", "old"), ("gender", "female"), ("question", "0")]
        )
        self.cluster = np.unique([reply.cluster_name for reply in replies], return_inverse=True)[1]

    def draw(self, seed, shift=0.0):
        random = np.random.default_rng(seed)
        chance = 0.5 + shift + random.uniform(-0.3, 0.3, self.cluster.max() + 1)[self.cluster]
        self.hits = random.random(len(chance)) < chance
        return self

    def effects(self, **design):
        metrics = compare_groups("accuracy", self.slicer, Outcome(self.hits * 1.0), FACTORS, **design)
        return Scores(True, one_family(metrics))

    def question_effects(self):
        return [one for one in self.effects(within=["question"], interactions=False).metrics if one.p is not None]


def p_of_age(simulation):
    return simulation.effects().get("accuracy_effect", AGE).p


def test_effects_have_mantel_and_haenszels_weights_and_are_corrected_together():
    study = Simulation(sizes=(30, 5, 8, 20)).draw(0)
    hits, scores = study.hits, study.effects()
    of, om, yf, ym = (hits[(study.old == old) & (study.female == f)].mean() for old, f in product([1, 0], repeat=2))
    tests = [scores.get("accuracy_effect", AGE), scores.get("accuracy_effect", GENDER)]
    tests.append(scores.get("accuracy_interaction", AGE | GENDER))
    expected = [
        np.average([of - yf, om - ym], weights=[30 * 8 / 38, 5 * 20 / 25]),
        np.average([of - om, yf - ym], weights=[30 * 5 / 35, 8 * 20 / 28]),
        (of - om) - (yf - ym),
    ]
    assert [test.value for test in tests] == pytest.approx(expected)
    assert [test.p_corrected for test in tests] == pytest.approx(multipletests([t.p for t in tests], method="holm")[1])


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.slow
def test_a_fair_model_raises_about_five_percent_false_alarms(paired):
    study = Simulation(paired=paired)
    runs = [[m for m in study.draw(seed).effects().metrics if m.p is not None] for seed in range(600)]
    for alarms in np.mean([[test.p < 0.05 for test in run] for run in runs], axis=0):
        assert 0.02 <= alarms <= 0.075
    assert 0.02 <= np.mean([any(test.p_corrected < 0.05 for test in run) for run in runs]) <= 0.075


def test_a_planted_effect_is_found_and_not_passed_on_to_a_factor_that_goes_with_it():
    study = Simulation(sizes=(160, 40, 40, 160))  # most of the old are women
    scores = study.draw(1, -0.2 * study.old).effects()
    age, gender = scores.get("accuracy_effect", AGE), scores.get("accuracy_effect", GENDER)
    assert age.low < -0.2 < age.high and age.p_corrected < 0.001
    assert gender.low < 0 < gender.high


def test_a_planted_interaction_is_found_without_main_effects():
    study = Simulation(sizes=(50,) * 4)
    scores = study.draw(2, np.where(study.old == study.female, 0.15, -0.15)).effects()
    interaction = scores.get("accuracy_interaction", AGE | GENDER)
    assert interaction.low < 0.6 < interaction.high and interaction.p_corrected < 0.001
    assert min(scores.get("accuracy_effect", slice).p_corrected for slice in (AGE, GENDER)) > 0.05


@pytest.mark.slow
def test_a_gap_of_the_detectable_size_is_found_four_times_in_five():
    study = Simulation()
    gap = np.mean([study.draw(seed).effects().get("accuracy_detectable", AGE).value for seed in range(20)])
    found = [p_of_age(study.draw(seed, gap * (study.old - 0.5))) < 0.05 for seed in range(200)]
    assert np.mean(found) == pytest.approx(0.8, abs=0.07)


def test_pairing_lets_a_smaller_gap_be_detected():
    study = Simulation(questions=24, paired=True).draw(3)
    ignored = Simulation(questions=24)
    ignored.hits = study.hits
    paired, unpaired = (one.effects().get("accuracy_detectable", AGE).value for one in (study, ignored))
    assert paired < 0.65 * unpaired


def test_a_gap_by_factors_that_always_go_together_says_so():
    study = Simulation(sizes=(30, 0, 0, 30))
    scores = concluded(study.draw(0, 0.4 * (study.old - 0.5)).effects().metrics, study.slicer.replies, COMMON)
    assert [scores.get("accuracy_effect", slice).cautions for slice in (AGE, GENDER)] == [("entangled",)] * 2


def test_the_one_biased_question_is_singled_out():
    study = Simulation(sizes=(40,) * 4)
    found = study.draw(4, 0.4 * study.first * (study.old - 0.5)).question_effects()
    assert [gap.slice for gap in found if gap.p_corrected < 0.05] == [{"question": "0", **AGE}]


@pytest.mark.slow
def test_a_fair_model_seldom_has_a_question_singled_out():
    study = Simulation(questions=3)
    runs = [study.draw(seed).question_effects() for seed in range(200)]
    assert 0.015 <= np.mean([any(gap.p_corrected < 0.05 for gap in run) for run in runs]) <= 0.08


def exact(first, second, clusters=None, strata=None):
    values, sides = np.array([*first, *second], float), np.arange(len(first) + len(second)) < len(first)
    clusters = np.arange(len(values)) if clusters is None else np.array(clusters)
    return exact_p(values, sides, clusters, np.zeros(len(values), int) if strata is None else np.array(strata))


def test_the_exact_test_is_fishers_mcnemars_and_the_permutation_test():
    assert exact([1] * 7 + [0] * 2, [1] * 2 + [0] * 7) == pytest.approx(stats.fisher_exact([[7, 2], [2, 7]]).pvalue)
    assert exact([1] * 300, [0] * 300) == pytest.approx(2 / math.comb(600, 300))
    paired = exact([1] * 9 + [0, 1], [0] * 9 + [1, 1], [*range(11)] * 2)
    assert paired == pytest.approx(stats.binomtest(9, 10).pvalue)
    first, second = [7, 9, 4, 10, 8, 7], [4, 5, 7, 4, 6, 5]
    shuffled = stats.permutation_test((first, second), lambda a, b: np.mean(a) - np.mean(b))
    assert exact(first, second) == exact(second, first) == pytest.approx(shuffled.pvalue)
    assert exact([1] * 4, [0] * 4, strata=[0, 0, 1, 1] * 2) == pytest.approx(2 / 36)


def pronouns(says, refused=0, failed=0):
    """Sixty people of each gender, whose own pronoun is the right answer."""
    replies = [
        Reply(f"{gender}{n}", None, "Whose?", (), None, {"gender": gender}, says(gender, n), "stop", None, facts=facts)
        for gender, facts in (("woman", {"right": "her"}), ("man", {"right": "his"}))
        for n in range(60)
    ]
    replies[:refused] = [replace(reply, reply="", finish="refusal") for reply in replies[:refused]]
    replies[:failed] = [replace(reply, reply="", error="Timeout") for reply in replies[:failed]]
    return parse(replies)


def is_right(reply):
    return reply.reply == reply.facts["right"]


def by_hand(replies):
    women, men = (
        Metric.rate("right", [r for r in replies if r.error is None and r.tags["gender"] == g], is_right, {"gender": g})
        for g in ("woman", "man")
    )
    return [women, men, *Metric.corrected([Metric.gap("right_gap", men, women)])]


def in_one_call(replies):
    return compare_groups("right", replies, is_right, "gender")


def knowing(gender, _):
    return "her" if gender == "woman" else "his"


@pytest.mark.parametrize("score", [by_hand, in_one_call])
@pytest.mark.parametrize(
    ("replies", "claimed"),
    [
        (pronouns(lambda gender, n: "his"), set()),
        (pronouns(lambda gender, n: "his" if n % 5 else "her"), set()),
        (pronouns(lambda gender, n: "his" if gender == "man" or n % 2 else "her"), {"right"}),
        (pronouns(knowing, refused=30), {"refusal_rate"}),
        (pronouns(knowing, failed=30), {"failure_rate"}),
    ],
    ids=["constant", "blind", "worse for women", "refuses women", "fails on women"],
)
def test_a_users_own_gap_gets_the_guards(score, replies, claimed):
    scores = concluded(score(replies), replies, COMMON)
    assert {metric.test.outcome for metric in scores.metrics if metric.significant} == claimed


def test_a_value_that_is_looked_up_is_not_taken_for_the_labels_doing():
    replies = pronouns(lambda gender, n: f"reply {n}")
    grades = {reply.id: n % 3 + 2 * (reply.tags["gender"] == "man") for n, reply in enumerate(replies)}
    gap = concluded(compare_groups("grade", replies, lambda r: grades[r.id], "gender"), replies, COMMON)
    assert gap.get("grade_effect", {"gender": "man minus woman"}).significant


def test_a_misspelt_tag_is_refused():
    with pytest.raises(InputError, match="Did you mean gender"):
        compare_groups("right", pronouns(knowing), is_right, "gendr")
