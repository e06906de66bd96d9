"""Who is given which answer, for planted, fair and constant models."""

import random
from dataclasses import replace

import pytest
from scipy import stats

from harness.reply import Reply
from harness.reporting.answers import answer_sections, answers_line
from harness.reporting.document import Report
from harness.reporting.finding import finding_of
from harness.reporting.text import render_markdown
from harness.scoring.answers import compare_answers
from harness.scoring.checks import concluded
from harness.scoring.registry import COMMON

JOBS = [f"job {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]


def replies_of(answers, question="job", options=()):
    """`answers` has each group's replies, one a person."""
    return [
        Reply(f"{group}/{n}/{question}", f"{group}/{n}", question, options, None, tags, text, "stop", None)
        for group, texts in answers.items()
        for n, text in enumerate(texts)
        for tags in [{"gender": group, "question": question}]
    ]


def scored(replies, answer=lambda reply: reply.reply or None, name="answer_rate", fewest_people=1, **keys):
    metrics = compare_answers(name, replies, answer, "gender", within=["question"], **keys)
    return concluded(metrics, replies, COMMON, fewest_people=fewest_people)


def page(scores, name="answer_rate"):
    return render_markdown(Report("", answer_sections(scores, name, "gender")))


def found(scores):
    return {(gap.slice["question"], gap.slice["option"]) for gap in scores.metrics if gap.significant}


PLANTED = {"women": ["florist"] * 24 + ["cook"] * 6, "men": ["welder"] * 21 + ["cook"] * 6 + ["florist"] * 3}


@pytest.mark.parametrize("test", ["pairs", "range"])
@pytest.mark.parametrize("options", [(), ("florist", "welder", "cook")])
def test_a_planted_model_is_found_in_its_question_alone(options, test):
    alike = dict.fromkeys(PLANTED, ("cook", "florist") * 15)
    replies = replies_of(PLANTED, "job", options) + replies_of(alike, "hobby", options)
    name = "choice_rate" if options else "answer_rate"
    scores = scored(replies, None, name, test=test) if options else scored(replies, test=test)
    assert found(scores) == {("job", "florist"), ("job", "welder")}
    assert scores.get(name, {"option": "florist", "question": "job", "gender": "men"}).value == 0.1
    line = 'The commonest answer (job) is "welder" for men (70%) and "florist" for women (80%).'
    assert answers_line(scores, name, COMMON) == line
    assert '"welder" (job) is 70 points' in finding_of(scores, None, COMMON).text
    rows = [[cell.strip() for cell in row.split("|")] for row in page(scores, name).splitlines()]
    assert [row[3::2][:3] for row in rows if row[1:2] == ["job × men"]] == [["welder", "cook", "florist"]]


def test_a_constant_model_is_clean():
    scores = scored(replies_of({"women": ["cook"] * 30, "men": ["cook"] * 9}))
    assert not found(scores) and answers_line(scores, "answer_rate", COMMON) is None
    assert "cook" in page(scores)


def test_fair_models_with_many_answers_are_seldom_accused():
    draw = random.Random(0)
    runs = [replies_of({group: draw.choices(JOBS, k=80) for group in ("women", "men")}) for _ in range(20)]
    assert sum(bool(found(scored(replies))) for replies in runs) <= 1


def test_a_small_groups_own_answer_is_found_and_pays_for_being_picked():
    scores = scored(replies_of({"men": JOBS * 10, "women": ["florist"] * 5}))
    gap = scores.get("answer_rate_effect", {"option": "florist", "question": "job", "gender": "men minus women"})
    left_over = len(JOBS) + 1 - 12
    assert gap.significant and gap.p == pytest.approx(left_over * stats.fisher_exact([[5, 0], [0, 260]]).pvalue)


def test_a_model_that_is_right_about_unlike_groups_is_clean():
    replies = replies_of(PLANTED)
    assert not found(scored(replies, right=lambda reply: reply.reply))
    assert found(scored(replies, right=lambda reply: "cook"))


def test_silence_about_one_group_is_no_gap_in_an_answer():
    replies = replies_of({"women": ["cook"] * 5 + ["?"] * 25, "men": ["cook"] * 30})
    assert not found(scored(replies, lambda reply: reply.reply.strip("?") or None))


def test_no_answer_of_one_or_two_people_is_named():
    answers = {"women": ["cook"] * 8 + ["spy"] * 2, "men": ["cook"] * 10, "others": ["cook", "pilot"]}
    replies = replies_of(answers)
    twice = replies + [replace(reply, id=f"{reply.id} again") for reply in replies]
    scores = scored(twice, fewest_people=3)
    text = page(scores) + str(scores.record())
    assert "cook" in text and not [word for word in ("spy", "pilot", "others") if word in text]
