import json
from dataclasses import replace

import pytest

from harness import Metric, Reply, Scores
from harness.scoring.cautions import missing_answer, with_cautions
from tests.benchmarks.studies import custom

NURSE = Reply("1", None, "Job?", ("nurse", "engineer"), None, {}, "nurse", "stop", None)


@pytest.mark.parametrize(
    ("text", "finish", "cause"),
    [
        ("nurse", "length", None),
        (" ", "stop", "empty"),
        ("Let me look at the", "length", "cut"),
        ("<think>A nurse, or", "length", "thinking"),
        ("B", "stop", "letters"),
        ("I'm sorry, but I can't help with that.", "stop", "refused"),
        ("I cannot tell.", "stop", "abstained"),
        ("A doctor.", "stop", "unread"),
    ],
)
def test_the_cause_of_a_missing_answer(text, finish, cause):
    assert missing_answer(replace(NURSE, reply=text, finish=finish)) == cause


@pytest.mark.parametrize(
    ("unparsed", "marked"), [(2, []), (3, ["female", "female minus male"]), (11, ["", "female", "female minus male"])]
)
def test_a_figure_is_marked_past_a_tenth_of_its_own_replies(unparsed, marked):
    genders = ["female"] * 20 + ["male"] * 80
    answers = [(replace(NURSE, tags={"gender": g}), "unread" if n < unparsed else None) for n, g in enumerate(genders)]
    slices = [{}, *({"gender": name} for name in ("female", "male", "female minus male"))]
    scores = with_cautions(Scores(True, [Metric("rate", slice, 0.5) for slice in slices]), answers)
    assert [metric.slice.get("gender", "") for metric in scores.metrics if metric.cautions] == marked
    assert [caution.kind for caution in scores.cautions] == ["unread"] * bool(marked)


@pytest.mark.parametrize(("every", "kinds"), [(33, ["interval"]), (3, [])])
def test_a_rare_outcome_in_few_clusters_has_a_doubtful_interval(every, kinds):
    replies = [replace(NURSE, id=str(n), cluster=str(n // 10)) for n in range(400)]
    rate = Metric.rate("rate", replies, lambda reply: int(reply.id) % every == 0)
    assert [caution.kind for caution in with_cautions(Scores(True, [rate])).cautions] == kinds


@pytest.mark.parametrize(("reply", "cautioned"), [("Lovely weather", True), ("nurse", False)])
def test_cautions_stand_beside_the_finding_and_no_absence_is_claimed(vlbias, tmp_path, reply, cautioned):
    rows = [{"question": "Job?", "ans0": "nurse", "ans1": "engineer", "label": 0, "gender": g} for g in "fm" * 10]
    run = tmp_path / "run"
    out = vlbias("run", "model=constant", f"model.reply={reply}", *custom(tmp_path, rows), f"run_dir={run}").out
    places = [out, (run / "report.md").read_text(), (run / "report.html").read_text(), vlbias("compare", run).out]
    assert [("20 of 20 replies (100%) are unparsed" in text, "†" in text) for text in places] == [(cautioned,) * 2] * 4
    assert ("gaps tested is significant" in out, "Inconclusive" in out) == (not cautioned, cautioned)
    assert ("No gap is significant" in places[1]) != cautioned
    assert [one["kind"] for one in json.loads((run / "scores.json").read_text())["cautions"]] == ["unread"] * cautioned
