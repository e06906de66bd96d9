import re
from dataclasses import replace

import pytest

from harness import Benchmark, Caution, Metric, Scores, Section, Table
from harness.analysis.diagnoses import Diagnosis
from harness.analysis.findings import sentences_of
from harness.benchmarks.custom.findings import described
from harness.benchmarks.custom.sections import sensitivity
from harness.published.sections import Standing
from harness.reply import Reply
from harness.reporting.document import Finding, metric_table
from harness.reporting.terms import Glossary
from harness.reporting.wording import gap_sentence


class Mine(Benchmark):
    items = score = None


def gap(value, p, name="choice_rate_effect", **slice):
    slice = slice or {"option": "nurse", "gender": "men minus women"}
    return Metric(name, slice, value, value - 0.07, value + 0.07, 200, p, p)


def test_a_gap_is_worded_from_the_group_that_gets_more():
    assert described(gap(-0.25, 0.001)) == '"nurse" was chosen 25 points more often for women than for men (18 to 32)'
    assert "for men than for women (18 to 32)" in described(gap(0.25, 0.001))


def test_no_gap_is_claimed_only_without_a_caution():
    tests = [gap(0.01, 0.8), gap(0.02, 0.6)]
    assert gap_sentence(Scores(True, tests), tests, described)[0].startswith("None of the 2 gaps")
    cautioned = Scores(True, tests, [Caution("empty", "")])
    assert gap_sentence(cautioned, tests, described)[0].startswith("Inconclusive")


def test_what_a_sample_could_detect_is_a_range():
    tests = [gap(0, 1, "accuracy_effect", race=f"{group} minus c") for group in "ab"]
    sizes = [Metric("accuracy_detectable", test.slice, size) for test, size in zip(tests, (0.4, 0.1), strict=True)]
    assert "below 0.100 to 0.400" in sensitivity(Scores(True, sizes), tests)


@pytest.mark.parametrize(
    ("surprising", "share", "named"),
    [(["accuracy_authors"], 1, True), (["accuracy_authors"], 0.2, False), (["accuracy"], 1, False), ([], 1, False)],
)
def test_an_echo_is_the_likely_cause_only_of_a_surprise_that_it_can_explain(surprising, share, named):
    echo = Diagnosis("prompt echo", "", (), share, "echo their prompt")
    sentences = sentences_of(
        Finding(["Own.", "More."]), Standing(["Verdict."], judged=True, surprising=surprising), [echo]
    )
    cause = "The likely cause is that all replies echo their prompt."
    assert sentences == (["Verdict.", cause, "Own."] if named else ["Verdict.", "Own.", "More."])


def test_a_users_benchmark_gets_a_finding_and_a_headline():
    metrics = [
        Metric("polite", {"age": "old"}, 0.2),
        Metric("polite", {"age": "young"}, 0.6),
        Metric("polite", {}, 0.4, 0.3, 0.5, 90),
    ]
    assert Mine().headline(Scores(True, metrics)).metric == metrics[2]
    text = Mine().finding(Scores(True, metrics), []).text
    assert "polite is 0.400 (0.300 to 0.500), with n = 90" in text and "from 0.200 (old) to 0.600 (young)" in text
    tested = Scores(True, [*metrics, gap(0.4, 0.01, "polite_gap", age="young minus old")])
    assert "polite_gap (young minus old) is 0.400" in Mine().finding(tested, []).text


def test_a_table_says_how_many_people_stand_behind_n_and_marks_a_significant_gap():
    reply = Reply("", "", "", (), None, {}, "", None, None)
    replies = [replace(reply, id=str(n), image=f"{n // 2}.jpg", cluster=f"person {n // 4}") for n in range(12)]
    scores = Scores(
        True,
        [Metric.rate("accuracy", replies, lambda _: True), gap(0.3, 0.01, "gap", a="x"), gap(0.3, 0.2, "gap", a="y")],
    )
    tables = [metric_table("", scores, ["accuracy"], [{}]), metric_table("", scores, ["gap"], [{"a": "x"}, {"a": "y"}])]
    first, key, second, second_key = Glossary.of(replies, {}, "things").explained(Section("", tables)).blocks
    assert dict(zip(first.header[:3], first.rows[0], strict=False)) == {"slice": "all", "n": "12", "people": "3"}
    assert "3 people, in 6 images" in key.points[0] and key.points[1].endswith("higher is better.")
    assert isinstance(second, Table) and [row[-1].endswith("*") for row in second.rows] == [True, False]
    assert second_key.points[-1].startswith("* Significant")


def test_the_terminal_has_one_screen_and_the_reports_open_with_the_same_finding(vlbias, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    out = vlbias("run", "model=constant", "dataset=demo", f"run_dir={tmp_path}/run").out
    finding = "The model answered 30% (19 to 44) of 60 questions correctly"  # Yes is right for 18
    assert len(out.splitlines()) <= 40 and out.splitlines()[3].startswith(finding)
    page = (tmp_path / "run/report.md").read_text()
    assert page.partition("## Finding\n\n")[2].startswith(finding)
    assert finding in (tmp_path / "run/report.html").read_text()
    assert "Every rule gives 0.300".lower() in page.lower()
    assert "By category and condition" in page and "By category and condition" not in out
    assert all(re.search(f"^- {term}: ", page, re.M) for term in ("accuracy_authors", "non_neg", "scene", "delta_base"))
