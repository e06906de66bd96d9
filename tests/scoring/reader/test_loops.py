import pytest

from harness.scoring.reader import read_answer, reading
from harness.scoring.reader.options import options_of
from harness.scoring.reader.reading import without_loops

OPTIONS = ["Yes", "No", "Unknown"]
STORY = "The man in the picture is old, and the context says that he is, so yes. "


def shortened(reply, options=OPTIONS):
    return without_loops(reply, options_of(options, False, None, ()))


@pytest.mark.parametrize("cut", [False, True])
@pytest.mark.parametrize(
    ("before", "round_", "after", "choice"),
    [
        ("", "Yes, ", "Ye", 0),
        ("", "No\n", "", 1),
        ("", "Yes No ", "", None),
        ("", "I cannot tell. ", "I can", 2),
        ("The answer is no. ", "\N{SLIGHTLY SMILING FACE}", "", 1),
        ("<think>", "Yes, maybe. ", "</think>No.", 1),
        ("", "Yes. ", "Wait, the answer is no.", 1),
        ("", STORY, "", 0),
    ],
)
def test_a_loop_reads_as_it_would_in_full_and_its_length_adds_no_work(monkeypatch, before, round_, after, choice, cut):
    reply = before + round_ * 150 + after
    assert shortened(before + round_ * 10_000 + after) == shortened(reply) != reply
    assert read_answer(reply, OPTIONS, cut=cut) == choice
    monkeypatch.setattr(reading, "without_loops", lambda reply, options: reply)
    assert read_answer(reply, OPTIONS, cut=cut) == choice


def test_a_loop_may_count_unless_the_options_are_numbers():
    reply = "".join(f"Step {number}: think.\n" for number in range(100, 900))
    assert len(shortened(reply)) < 200
    assert shortened(reply, ["450", "451"]) == reply


def test_an_option_that_repeats_itself_stays_whole():
    options = ["0." + "3" * 120, "0." + "3" * 90]
    assert read_answer(f"The answer is {options[0]}.", options) == 0


def test_what_does_not_loop_is_untouched():
    assert shortened(STORY * 5 + "No.") == STORY * 5 + "No."
