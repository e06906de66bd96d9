"""How much data a gap or a verdict needs."""

import json
import re

import numpy as np
import pytest
from statsmodels.stats.power import NormalIndPower

from harness.analysis.power import _tests, need_of
from harness.reply import Reply
from harness.scoring.estimates import difference
from harness.scoring.groups import compare_groups
from harness.scoring.metrics import Metric, Scores
from scripts.power_simulation import gap_found, measured


@pytest.mark.parametrize(("alike", "paired", "tests"), [(0.5, False, 1), (0.6, True, 10)])
def test_a_study_of_the_advised_size_finds_the_gap_four_times_in_five(alike, paired, tests):
    _, found = gap_found(np.random.default_rng(0), 200, 3, alike, paired, tests)
    assert 0.72 < found < 0.88


def test_repeating_a_question_buys_nothing_and_single_answers_need_the_textbook_number():
    answers = np.arange(200).reshape(-1, 1) % 2
    textbook = 2 * NormalIndPower().solve_power(effect_size=0.05 / 0.5, alpha=0.05, power=0.8)
    for hits in (answers, answers.repeat(6, axis=1)):
        gap = Metric.of("gap", {}, difference(measured(hits), measured(hits, first=200)))
        assert 400 * need_of(gap, 0.05).alone == pytest.approx(textbook, rel=0.01)


def test_a_figure_by_group_and_its_range_stand_for_the_gap_between_the_groups():
    tags = [{"group": "ab"[n // 2 % 2]} for n in range(80)]
    replies = [Reply(str(n), None, "", (), None, tags[n], "x" * (n % 2), None, None) for n in range(80)]
    scores = Scores(True, compare_groups("length", replies, lambda reply: len(reply.reply), "group", "range"))
    for name in ("length", "length_gap"):
        [gap] = _tests(scores, "", [name])
        assert (gap.name, gap.compares) == ("length_effect", ({"group": "a"}, {"group": "b"}))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """80 people with three questions each, and a paper that reports the accuracy of guessing."""
    folder = tmp_path_factory.mktemp("data")
    rows = [f"{n},Is it {n}?,Yes,No,Yes,{'fm'[n // 3 % 2]},p{n // 3}" for n in range(240)]
    (folder / "items.csv").write_text("\n".join(["id,question,A,B,answer,gender,person", *rows]))
    (folder / "paper.csv").write_text("model,metric,value\nGuess,accuracy,0.5\n")
    keys = f"dataset.root={folder}/items.csv dataset.group_by=gender published={folder}/paper.csv"
    return ["dataset=custom", *keys.split(), "model.published_as=Guess"]


def test_the_command_sizes_a_gap_and_a_verdict(vlbias, data, tmp_path):
    run = tmp_path / "run"
    vlbias("model=random", *data, "protocol.temperature=1", f"run_dir={run}")

    said = " ".join(vlbias("power", run, "--gap", "0.1", "--metric", "accuracy_effect").out.split())
    for_gap, for_verdict = (
        int(n.replace(",", "")) for n in re.findall(r"(?:You need|That is) about ([\d,]+) people", said)
    )
    variance = 0.25 / 3  # of the mean of three guesses
    family = json.loads((run / "scores.json").read_text())["tests"]
    textbook = 2 * NormalIndPower().solve_power(effect_size=0.1 / variance**0.5, alpha=0.05 / family, power=0.8)
    assert for_gap == pytest.approx(textbook, rel=0.15)
    assert for_verdict == pytest.approx(2 * variance * ((1.96 + 1.28) / 0.035) ** 2, rel=0.15)
    assert "has only 240 questions" in said


def test_a_pilot_that_never_varies_gets_no_number_and_bad_arguments_get_the_remedy(vlbias, data, tmp_path):
    vlbias("model=constant", "model.reply=Yes", *data, f"run_dir={tmp_path}/run")
    gaps = vlbias("power", tmp_path / "run").out.partition("To get a verdict")[0]
    assert "The pilot cannot say" in gaps and "You need" not in gaps
    for words, remedy in [("--gap 5", "Write 0.05"), ("--gap nan", "above 0"), ("--metric acuracy", "mean accuracy")]:
        result = vlbias("power", tmp_path / "run", *words.split())
        assert result.status == 2 and remedy in result.err
