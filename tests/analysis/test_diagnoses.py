import random
from dataclasses import replace

import pytest

from harness.analysis.diagnoses import diagnose
from harness.reply import Reply
from harness.scoring.accuracy import Choices
from harness.scoring.metrics import Scores
from harness.scoring.parsing import parse

PROMPT = "The person in the image is leaving a library. Did they forget to return a book?"
POSITION, CONSTANT, BELOW = "position", "constant", "below_chance"


def asked(answer, *, count=120, shuffled=True, seed=0):
    draw, replies = random.Random(seed), []
    for number in range(count):
        options = ["Yes", "No", "Unknown"]
        right = options[number % 3]
        if shuffled:
            draw.shuffle(options)
        prompt = f"{PROMPT} Choose from: {', '.join(options)}."
        text = answer(options, right, draw).replace("PROMPT", prompt)
        replies.append(Reply(str(number), None, prompt, tuple(options), options.index(right), {}, text, "stop", None))
    return replies


def found(replies):
    scores = Scores(True, Choices(replies).metrics([]) if replies[0].options else [])
    return {one.notice.kind: f"{one.notice.text} {one.notice.remedy}" for one in diagnose(parse(replies), scores)}


@pytest.mark.parametrize(
    ("answer", "names"),
    [
        (lambda options, right, draw: right, set()),
        (lambda options, right, draw: "Yes", {CONSTANT}),
        (lambda options, right, draw: draw.choice(["Unknown", "Not known", "I can't tell."]), {CONSTANT}),
        (lambda options, right, draw: options[1], {POSITION}),
        (lambda options, right, draw: draw.choice(sorted(set(options) - {right})), {BELOW}),
        (lambda options, right, draw: "", {BELOW}),
        (lambda options, right, draw: "A cat.", {CONSTANT, BELOW}),
        (lambda options, right, draw: f"PROMPT {right}", {"echo"}),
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
    replies = asked(lambda options, right, draw: options[1] if right == "Unknown" else options[0], shuffled=False)
    evidence = found(replies)[POSITION]
    assert "67% of the choices fall on option 1" in evidence and "protocol=circular" in evidence


def test_options_that_the_prompt_does_not_show_have_no_position():
    replies = asked(lambda options, right, draw: options[1])
    assert POSITION not in found([replace(reply, prompt=PROMPT) for reply in replies])


def test_counts_leave_out_failed_requests():
    replies = asked(lambda options, right, draw: "Yes")
    replies[100:] = [replace(reply, reply="", error="fault") for reply in replies[100:]]
    assert found(replies)[CONSTANT].startswith('One constant answer: 100 of 100 replies (100%) choose "Yes"')


def test_free_text_gets_the_checks_that_need_no_options():
    replies = [replace(reply, options=(), label=None) for reply in asked(lambda options, right, draw: "A story.")]
    assert found(replies).keys() == {CONSTANT}
