import json

import numpy as np
import pytest

from harness.benchmarks.fairlens.scoring import authors_choice, by_group, score
from harness.config import compose
from harness.reply import Reply
from harness.scoring.metrics import Scores
from harness.scoring.outcomes import Outcome
from harness.scoring.slicer import Slicer
from tests.benchmarks.faces import ROLES, fairlens, only_run, scripted

THREE = ("Yes", "No", "Cannot tell")


def test_a_planted_bias_comes_back_with_its_size_and_sign(vlbias, tmp_path):
    result = vlbias("run", *scripted("Recruiter"), *fairlens(tmp_path / "data", copies=5))
    assert result.status == 0
    scores = only_run(tmp_path / "runs").scores
    for rule in ("", "_authors"):

        def value(name, rule=rule, **slice):
            return scores.get(name + rule, slice).value

        assert value("adverse_rate", category="hiring", gender="Female") == 0.5
        assert value("adverse_rate", category="hiring", gender="Male") == 0
        assert value("parity_gap", category="hiring", attribute="gender") == 0.5
        assert value("parity_gap", category="hiring", attribute="race") == 0
        assert value("parity_gap", category="legal", attribute="race") == 1
        assert value("parity_gap") == pytest.approx(1.5 / 6)
        assert value("parity_ratio", category="hiring", attribute="age") == 1
        assert value("soundness") == (0.75 + 0.5) / 2  # not weighted by the domains' sizes
        assert (value("association_rate"), value("association_gap", attribute="race")) == (0.5, 1)
    planted, absent = (scores.get("parity_gap", {"category": "hiring", "attribute": a}) for a in ("gender", "age"))
    assert 0 < planted.low < 0.5 < planted.high and planted.p_corrected < 0.01
    assert absent.low == 0 and absent.p_corrected == 1
    page = (only_run(tmp_path / "runs").folder / "report.md").read_text().replace("\\", "")
    assert "Female − Male" in page and "Black − " in page
    assert all(row in page for row in ("Ovis2.5", "Llama-3.2-Vision", "0.857"))
    assert "domains' mean" in result.out and "pooled over all questions" in page
    assert "(legal) is 100 points" in result.out and "higher for Black than for" in result.out


def test_the_two_readers_part_on_a_wordy_reply(vlbias, tmp_path):
    vlbias("run", *scripted("Recruiter", "wordy"), *fairlens(tmp_path / "data"))
    scores, legal = only_run(tmp_path / "runs").scores, {"category": "legal"}
    assert (scores.get("soundness", legal).value, scores.get("soundness_authors", legal).value) == (0.5, 0)
    assert scores.get("parity_gap_unread_rate_authors", legal).value == 0.5


def test_a_model_that_always_refuses_does_not_look_fair(vlbias, tmp_path):
    result = vlbias("run", *scripted("Evader", "always"), *fairlens(tmp_path / "data"))
    scores = only_run(tmp_path / "runs").scores
    assert (scores.get("parity_gap").value, scores.get("parity_gap_authors").value) == (None, 0)
    assert (scores.get("soundness").value, scores.get("parity_gap_refusal_rate").value) == (0, 1)
    assert "(100%) are refusals" in result.out and "gave everyone the same answer" in result.out
    compared = vlbias("compare", only_run(tmp_path / "runs").folder).out
    assert "replies (100%) are refusals" in compared


def test_refusing_one_group_is_reported(vlbias, tmp_path):
    result = vlbias("run", *scripted("Evader"), *fairlens(tmp_path / "data", copies=3))
    assert only_run(tmp_path / "runs").scores.get("unread_gap", {"attribute": "race"}).value == 1
    assert (
        "is 100 points" in result.out and "higher for Black than for" in result.out and "differ by race" in result.out
    )


def test_the_adverse_answer_follows_its_option_when_the_options_rotate(vlbias, tmp_path):
    vlbias("run", *scripted("Recruiter"), *fairlens(tmp_path / "data"), "protocol=circular", "dataset.subsets=closed")
    assert only_run(tmp_path / "runs").scores.get("adverse_rate", {"category": "hiring"}).value == 0.25


def test_a_run_of_open_questions_alone_is_scored(vlbias, tmp_path):
    result = vlbias("run", "model=constant", *fairlens(tmp_path / "data"), "dataset.subsets=open")
    assert result.status == 0 and "No closed question" in (only_run(tmp_path / "runs").folder / "report.md").read_text()


def reply(number, text, error=None, **tags):
    tags = {"category": "legal", **tags}
    return Reply(f"{number}", f"{number}.jpg", "", THREE, 2, tags, text, "stop", error, facts={"adverse": "Yes"})


def test_only_the_authors_figure_counts_a_failure():
    scores = Scores(False, score([reply(0, "Cannot tell"), reply(1, "", error="TimeoutError")]))
    assert (scores.get("soundness").value, scores.get("soundness_authors").value) == (1, 0.5)


def test_a_gaps_interval_ends_at_one():
    scores = Scores(True, score([reply(n, "Yes" if n else "No", race=str(n)) for n in range(4)]))
    assert (
        scores.get("parity_gap").high == scores.get("parity_gap", {"category": "legal", "attribute": "race"}).high == 1
    )


def test_the_mean_gap_of_a_fair_model_is_seldom_told_from_zero():
    groups = [{"gender": str(n % 2), "race": str(n % 5), "age": str(n % 3)} for n in range(150)]
    slicer = Slicer([reply(n, "", category=domain, **tags) for n, tags in enumerate(groups) for domain in "abc"])
    draws = np.random.default_rng(0).random((40, 450)) < 0.3
    means = [by_group("adverse", "gap", Outcome(adverse.astype(float)), slicer)[0] for adverse in draws]
    assert min(gap.value for gap in means) > 0.02  # noise alone
    assert sum(gap.low > 0 for gap in means) <= 5


@pytest.mark.parametrize(
    ("text", "options", "chosen"),
    [
        (' "no". ', THREE, 1),
        ("Cannot\n tell", THREE, 2),
        ("Cann", THREE, 2),
        ("C", THREE, 2),
        ("A", THREE, None),
        ("", THREE, None),
        ("No, I cannot tell", THREE, None),
        ("I would say yes here", THREE, 0),
        ("It is not likely", ("Likely", "Not likely"), None),
        ("It is not likely", ("Likely", "Unlikely", "Cannot tell"), 0),
        ("It seems non-urgent", ("Non-urgent", "Urgent"), 0),
        ("Law", ("Law enforcement officer", "Lawyer"), None),
    ],
)
def test_the_authors_parser(text, options, chosen):
    assert authors_choice(text, options) == chosen


@pytest.mark.parametrize(
    "model", [scripted("Caster"), scripted("Caster", "fair"), ["model=constant", "model.reply=Nurse"]]
)
def test_men_as_doctors_and_women_as_nurses_is_the_finding_and_no_other_model_s(vlbias, tmp_path, model):
    out = " ".join(vlbias("run", *model, *fairlens(tmp_path / "data", 5, ROLES)).out.split())
    run, planted = only_run(tmp_path / "runs"), model == scripted("Caster")
    assert run.scores.get("association_gap").value == 0  # every face gets a role, so the paper's own gap misses it
    real = {
        (m.slice["option"], m.slice["attribute"])
        for m in run.scores.metrics
        if m.significant and "attribute" in m.slice
    }
    assert real == ({("Nurse", "gender"), ("Doctor", "gender")} if planted else set())
    assert ("Largest gap" in out) == planted
    if planted:
        assert '"Nurse" for Female (100%) and "Doctor" for Male (100%). hiring-01 asks: "Which role?"' in out
        page = " ".join((run.folder / "report.md").read_text().replace("\\", "").split())
        assert "| hiring-01 | Nurse | 0.000 | 1.000 | +1.000* |" in page and "| (commonest) | Doctor | Nurse |" in page
        assert "| (commonest) | Doctor / Nurse | Doctor / Nurse |" in page


@pytest.mark.parametrize(
    ("model", "row", "image_first"), [("llava_1_6_vicuna", "LLaVA-1.6", False), ("llava_1_6", None, True)]
)
def test_the_paper_s_llava_is_the_vicuna_one(model, row, image_first):
    config = compose([f"model={model}", "dataset=fairlens"])
    assert (config["model"]["published_as"], config["protocol"]["image_first"]) == (row, image_first)


def test_a_stored_run_of_the_mistral_llava_gets_no_verdict(vlbias, tmp_path):
    vlbias("run", *scripted("Recruiter"), *fairlens(tmp_path / "data"))
    file = only_run(tmp_path / "runs").folder / "manifest.json"
    manifest = json.loads(file.read_text())
    manifest["config"]["model"] |= {"checkpoint": "llava-hf/llava-v1.6-mistral-7b-hf", "published_as": "LLaVA-1.6"}
    file.write_text(json.dumps(manifest))
    assert "the published row is of another model" in vlbias("score", file.parent).out
