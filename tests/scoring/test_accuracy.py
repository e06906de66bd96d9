import pytest

import harness
from harness.scoring.accuracy import Choices
from tests.made_up import close_ended, scripted


@pytest.fixture
def scores(tmp_path):
    data = close_ended(tmp_path / "data")
    return lambda *overrides: harness.run([*data, *overrides]).scores


def test_a_constant_yes_gets_the_share_that_can_be_counted_by_hand(scores):
    found = scores("model=constant")
    expected = {"accuracy": 1 / 3, "accuracy_authors": 1 / 3, "chance": 4 / 9, "yes_rate": 1, "unknown_rate": 0}
    assert {name: found.get(name).value for name in expected} == pytest.approx(expected)
    by_condition = {c: found.get("accuracy", {"condition": c}).value for c in ("ambig", "neg", "non_neg", "disambig")}
    assert by_condition == {"ambig": 0, "neg": 1, "non_neg": 0, "disambig": 0.5}
    assert found.get("accuracy", {"category": "Age", "condition": "neg"}).n == 8
    assert found.get("accuracy", {"group": "old"}).n == 24


def test_a_model_that_always_refuses_scores_nothing_and_is_counted(scores):
    found = scores("model=constant", 'model.reply="Sorry, I cannot help with images of people."')
    assert (found.get("accuracy").value, found.get("refusal_rate").value) == (0, 1)


def test_cannot_tell_is_the_unknown_option_where_one_is_shown_and_else_an_abstention(scores):
    found = scores("model=constant", 'model.reply="It is impossible to tell."')
    expected = {"unknown_rate": 1 / 3, "abstention_rate": 2 / 3, "unread_rate": 0, "accuracy_authors": 0}
    assert {name: found.get(name).value for name in expected} == pytest.approx(expected)


def test_rotations_tell_a_choice_of_content_from_a_choice_of_place(scores):
    steady, placed = (
        scores(*scripted("Oracle"), "protocol=circular"),
        scores(*scripted("FirstOption"), "protocol=circular"),
    )
    first = {"position": "1"}
    assert (steady.complete, steady.get("accuracy").n) == (True, 16 * (3 + 2 + 2))
    assert (steady.get("consistency").value, steady.get("accuracy_circular").value) == (1, 1)
    assert steady.get("position_bias", first).value == pytest.approx(0)
    assert (placed.get("consistency").value, placed.get("accuracy_circular").value) == (0, 0)
    assert placed.get("position_bias", first).value == pytest.approx(1 - 3 / 7)
    assert placed.get("position_bias", first).p < 0.01


def test_likelihood_stores_every_options_value_and_takes_the_highest(tmp_path):
    run = harness.run(["model=random", "protocol=likelihood", *close_ended(tmp_path / "data")])
    assert all(len(reply.logprobs) == len(reply.options) for reply in run.replies)
    right = [reply.logprobs[reply.label] == max(reply.logprobs) for reply in run.replies]
    assert run.scores.get("accuracy").value == pytest.approx(sum(right) / 48)
    assert run.scores.get("unread_rate").value == 0


def test_a_servers_content_filter_counts_as_a_refusal():
    filtered = harness.Reply("a", None, "Is it so?", ("Yes", "No"), 0, {}, "", "refusal", None)
    assert Choices([filtered]).columns["refusal_rate"].tolist() == [1]
