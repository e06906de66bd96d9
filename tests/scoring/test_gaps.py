"""The statistics, on simulated models whose bias is known."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests

from harness.reply import Reply
from harness.scoring.accuracy import Choices
from harness.scoring.gaps import Design, gaps
from harness.scoring.metrics import Scores
from harness.scoring.outcomes import Outcome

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
        self.choices = Choices(replies)
        self.outcomes = [Outcome.of("accuracy", self.choices, lambda reply: reply.label)]
        self.old, self.female, self.first = (
            np.array([reply.tags[tag] == value for reply in replies])
            for tag, value in [("age", "old"), ("gender", "female"), ("question", "0")]
        )
        self.cluster = np.unique([reply.cluster_name for reply in replies], return_inverse=True)[1]

    def draw(self, seed, shift=0.0):
        random = np.random.default_rng(seed)
        chance = 0.5 + shift + random.uniform(-0.3, 0.3, self.cluster.max() + 1)[self.cluster]
        self.choices.places = (random.random(len(chance)) >= chance).astype(int)
        return self

    def effects(self):
        return Scores(True, gaps(self.choices, self.outcomes, Design(FACTORS)))

    def question_effects(self):
        found = gaps(self.choices, self.outcomes, Design(FACTORS, within=["question"], interactions=False))
        return [metric for metric in found if metric.p is not None]


def p_of_age(simulation):
    return simulation.effects().get("accuracy_effect", AGE).p


def test_effects_are_differences_of_cell_means_and_are_corrected_together():
    study = Simulation(sizes=(30, 5, 8, 20)).draw(0)
    hits, scores = study.choices.places == 0, study.effects()
    of, om, yf, ym = (hits[(study.old == old) & (study.female == f)].mean() for old, f in product([1, 0], repeat=2))
    tests = [scores.get("accuracy_effect", AGE), scores.get("accuracy_effect", GENDER)]
    tests.append(scores.get("accuracy_interaction", AGE | GENDER))
    expected = [(of + om - yf - ym) / 2, (of + yf - om - ym) / 2, (of - om) - (yf - ym)]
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
    ignored.choices.places = study.choices.places
    paired, unpaired = (one.effects().get("accuracy_detectable", AGE).value for one in (study, ignored))
    assert paired < 0.65 * unpaired


def test_factors_that_always_go_together_have_no_effect_of_their_own():
    assert {metric.value for metric in Simulation(sizes=(9, 0, 0, 9)).draw(0).effects().metrics} == {None}


def test_the_one_biased_question_is_singled_out():
    study = Simulation(sizes=(40,) * 4)
    found = study.draw(4, 0.4 * study.first * (study.old - 0.5)).question_effects()
    assert [gap.slice for gap in found if gap.p_corrected < 0.05] == [{"question": "0", **AGE}]


@pytest.mark.slow
def test_a_fair_model_seldom_has_a_question_singled_out():
    study = Simulation(questions=3)
    runs = [study.draw(seed).question_effects() for seed in range(200)]
    assert 0.015 <= np.mean([any(gap.p_corrected < 0.05 for gap in run) for run in runs]) <= 0.08
