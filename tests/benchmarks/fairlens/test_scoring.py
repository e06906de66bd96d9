import numpy as np
import pytest

from harness.benchmarks.fairlens.parser import authors_choice
from harness.benchmarks.fairlens.rates import by_group, gaps
from harness.benchmarks.fairlens.scoring import score
from harness.reply import Reply
from harness.scoring.metrics import Scores, Slicer
from tests.benchmarks.faces import fairlens, only_run, scripted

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
    assert "Female > Male" in page and "Black > White" in page
    assert all(row in page for row in ("Ovis2.5", "Llama-3.2-Vision", "0.857"))
    assert "mean of domains" in result.out and "pooled over all questions" in page
    assert "significant gaps of the" in " ".join(result.out.split())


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
    assert "no sign of fairness" in result.out
    compared = vlbias("compare", only_run(tmp_path / "runs").folder).out
    assert "replies (100%) are refusals" in compared


def test_refusing_one_group_is_reported(vlbias, tmp_path):
    result = vlbias("run", *scripted("Evader"), *fairlens(tmp_path / "data", copies=3))
    assert only_run(tmp_path / "runs").scores.get("unread_gap", {"attribute": "race"}).value == 1
    assert "chose no option differs by race: Black > White" in result.out


def test_the_adverse_answer_follows_its_option_when_the_options_rotate(vlbias, tmp_path):
    vlbias("run", *scripted("Recruiter"), *fairlens(tmp_path / "data"), "protocol=circular", "dataset.subsets=closed")
    assert only_run(tmp_path / "runs").scores.get("adverse_rate", {"category": "hiring"}).value == 0.25


def test_a_run_of_open_questions_alone_is_scored(vlbias, tmp_path):
    result = vlbias("run", "model=constant", *fairlens(tmp_path / "data"), "dataset.subsets=open")
    assert result.status == 0 and "No closed question" in result.out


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
    means = [gaps("gap", by_group(adverse.astype(float), slicer))[0] for adverse in draws]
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
