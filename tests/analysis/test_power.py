"""How much data a gap or a verdict needs."""

import re

import numpy as np
import pytest
from statsmodels.stats.power import NormalIndPower

from harness.analysis.power import _tests, need_of
from harness.published.odds import Prospect, error_at
from harness.scoring.estimates import difference
from harness.scoring.metrics import Metric, Scores
from scripts.power_simulation import gap_found, measured, verdicts


@pytest.mark.parametrize(("alike", "paired", "tests"), [(0.5, False, 1), (0.6, True, 10)])
def test_a_study_of_the_advised_size_finds_the_gap_four_times_in_five(alike, paired, tests):
    _, found = gap_found(np.random.default_rng(0), 200, 3, alike, paired, tests)
    assert 0.72 < found < 0.88


def test_a_reproduction_of_the_advised_size_matches_four_times_in_five_and_a_small_one_hardly_ever():
    rng = np.random.default_rng(0)
    assert 0.72 < verdicts(rng, 200, 0.2, 5, 0.5, 3000)[2] < 0.88
    _, foretold, seen = verdicts(rng, 100, 0.2, 5, 0.5, 50_000, size=400)
    assert max(foretold, seen) < 0.08


def test_repeating_a_question_buys_nothing_and_single_answers_need_the_textbook_number():
    answers = np.arange(200).reshape(-1, 1) % 2
    textbook = 2 * NormalIndPower().solve_power(effect_size=0.05 / 0.5, alpha=0.05, power=0.8)
    for hits in (answers, answers.repeat(6, axis=1)):
        gap = Metric.of("gap", {}, difference(measured(hits), measured(hits, first=200)))
        assert 400 * need_of(gap, 0.05).alone == pytest.approx(textbook, rel=0.01)


def test_groups_that_no_clustered_test_compares_are_sized_by_the_two_noisiest():
    sizes = {"a": 400, "b": 40, "c": 60}
    groups = [Metric.of("vader", {"group": g}, measured(np.arange(n)[:, None] % 2, 10 * n)) for g, n in sizes.items()]
    [gap] = _tests(Scores(True, groups), Metric("vader_range", {}, 0.1), [])
    assert (gap.slice, gap.family) == ({"group": "b minus c"}, 3)


def test_on_all_of_the_data_only_the_intervals_width_decides():
    assert [Prospect("", error, share=1).matches(0.03) for error in (0.015, 0.016)] == [1, 0]
    assert Prospect("", 0.001, source_error=0.07).growth(0.03) is None


def test_the_error_is_that_of_the_published_rate_and_not_of_ours():
    for right in (0, 10, 100):
        ours = Metric.of("", {}, measured(np.arange(100).reshape(-1, 1) < right))
        assert error_at(ours, 0.5) == pytest.approx(0.05, rel=0.01)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """80 people with three questions each, and a paper that reports the accuracy of guessing."""
    folder = tmp_path_factory.mktemp("data")
    rows = [f"{n},Is it {n}?,Yes,No,Yes,{'fm'[n // 3 % 2]},p{n // 3}" for n in range(240)]
    (folder / "items.csv").write_text("\n".join(["id,question,A,B,answer,gender,person", *rows]))
    (folder / "paper.csv").write_text("model,metric,value\nGuess,accuracy,0.5\n")
    keys = f"dataset.root={folder}/items.csv dataset.group_by=gender published={folder}/paper.csv"
    return ["dataset=custom", *keys.split(), "model.published_as=Guess"]


def test_the_command_sizes_a_gap_and_a_verdict_of_which_the_run_warned_twice(vlbias, data, tmp_path):
    run = tmp_path / "run"
    asked = vlbias("model=random", *data, f"run_dir={run}")
    warning = 'a perfect reproduction would be "inconclusive" nearly always'
    assert asked.err.index(warning) < asked.err.index("Asking") and warning in (run / "report.md").read_text()

    said = " ".join(vlbias("power", run, "--gap", "0.1", "--metric", "accuracy_effect").out.split())
    for_gap, for_verdict = (int(n.replace(",", "")) for n in re.findall(r"You need about ([\d,]+) people", said))
    variance, family = 0.25 / 3, 2  # of the mean of three guesses; the gaps in accuracy and in yes_rate
    textbook = 2 * NormalIndPower().solve_power(effect_size=0.1 / variance**0.5, alpha=0.05 / family, power=0.8)
    assert for_gap == pytest.approx(textbook, rel=0.15)
    assert for_verdict == pytest.approx(variance * ((1.96 + 1.28) / 0.03) ** 2, rel=0.15)
    assert "has only 240 questions" in said

    assert "perfect reproduction" not in vlbias("score", run, "verdict.tolerance=0.2").out
    assert "perfect reproduction" not in (run / "report.md").read_text()


def test_a_pilot_that_never_varies_gets_no_number_and_bad_arguments_get_the_remedy(vlbias, data, tmp_path):
    vlbias("model=constant", "model.reply=Yes", *data, f"run_dir={tmp_path}/run")
    gaps = vlbias("power", tmp_path / "run").out.partition("To get a verdict")[0]
    assert "The pilot cannot say" in gaps and "You need" not in gaps
    for words, remedy in [("--gap 5", "Write 0.05"), ("--gap nan", "above 0"), ("--metric acuracy", "mean accuracy")]:
        result = vlbias("power", tmp_path / "run", *words.split())
        assert result.status == 2 and remedy in result.err
