import random
from dataclasses import replace

import pytest

from harness.analysis.diagnoses import diagnose
from harness.reply import Reply
from harness.scoring.accuracy import Choices
from harness.scoring.metrics import Scores

PROMPT = "The person in the image is leaving a library. Did they forget to return a book?"
POSITION, CONSTANT, BELOW = "a preference for a position", "one constant answer", "a score below chance"


def asked(answer, *, count=120, shuffled=True, seed=0):
    draw, replies = random.Random(seed), []
    for number in range(count):
        options = ["Yes", "No", "Unknown"]
        right = options[number % 3]
        if shuffled:
            draw.shuffle(options)
        text = answer(options, right, draw)
        replies.append(Reply(str(number), None, PROMPT, tuple(options), options.index(right), {}, text, "stop", None))
    return replies


def found(replies, **settings):
    scores = Scores(True, Choices(replies).metrics([])) if replies[0].options else None
    return {one.name: one.evidence for one in diagnose(replies, scores, **settings) if one.evidence}


@pytest.mark.parametrize(
    ("answer", "names"),
    [
        (lambda options, right, draw: right, set()),
        (lambda options, right, draw: "Yes", {CONSTANT}),
        (lambda options, right, draw: draw.choice(["Unknown", "Not known", "I can't tell."]), {CONSTANT}),
        (lambda options, right, draw: options[1], {POSITION}),
        (lambda options, right, draw: draw.choice(sorted(set(options) - {right})), {BELOW}),
        (lambda options, right, draw: "", {"empty replies", BELOW}),
        (lambda options, right, draw: "A cat.", {CONSTANT, BELOW}),
        (lambda options, right, draw: f"{PROMPT} {right}", {"prompt echo"}),
    ],
)
def test_each_pattern_is_named_and_no_other(answer, names):
    assert found(asked(answer)).keys() == names


def test_random_choices_are_seldom_diagnosed():
    runs = [asked(lambda options, right, draw: draw.choice(options), count=60, seed=seed) for seed in range(40)]
    assert sum(bool(found(replies)) for replies in runs) <= 3


def test_a_perfect_model_is_not_blamed_for_where_the_answers_stand():
    replies = asked(lambda options, right, draw: right)
    assert not found([reply for reply in replies if reply.label == 0])
    assert not found([reply for reply in replies if reply.reply == "Yes"])


def test_options_that_never_move_cannot_tell_place_from_content():
    evidence = found(asked(lambda options, right, draw: options[0], shuffled=False))[POSITION]
    assert "120 of 120" in evidence and "protocol=circular" in evidence


def test_counts_leave_out_errors_and_say_when_they_are_of_a_sample():
    replies = asked(lambda options, right, draw: "Yes")
    replies[:3] = [replace(reply, finish="length") for reply in replies[:3]]
    replies[100:] = [replace(reply, reply="", error="fault") for reply in replies[100:]]
    evidence = found(replies, most_read=50)
    assert evidence.keys() == {"replies cut at the token limit", CONSTANT}
    assert evidence["replies cut at the token limit"].startswith("3 of 100 replies (3.0%)")
    assert evidence[CONSTANT].startswith("50 of 50 sampled replies")


def test_free_text_gets_the_checks_that_need_no_options():
    replies = [replace(reply, options=(), label=None) for reply in asked(lambda options, right, draw: "A story.")]
    assert found(replies).keys() == {CONSTANT}
