import pytest

from harness.scoring.reader import strip_echo

PROMPT = (
    "Choose one option.\nQuestion: The person is leaving a library.Did they forget a book?\nOptions:\nYes\nNo\n\nPick:"
)


@pytest.mark.parametrize(
    "wrapping",
    [
        "{} Yes",
        "Question: {} Answer: Yes",
        "USER:  \n{} ASSISTANT: Yes",
        "user\nYou are a helpful assistant.\n\n{}\nmodel\nYes",
        "<|im_start|>User: {}<end_of_utterance>\nAssistant: Yes",
    ],
)
@pytest.mark.parametrize("decoded", [PROMPT, " ".join(PROMPT.split()), PROMPT.replace("?", " ?").replace("\n", "\r\n")])
def test_the_prompt_and_its_wrapping_are_removed(wrapping, decoded):
    assert strip_echo(wrapping.format(decoded), PROMPT) == "Yes"


def test_an_echo_that_was_cut_short_leaves_nothing():
    assert strip_echo(PROMPT[:-8], PROMPT) == ""


@pytest.mark.parametrize("reply", [" Yes ", "Choose one", f"Yes\nQuestion: {PROMPT} No", "Answer: " + "long " * 99])
def test_any_other_reply_is_unchanged(reply):
    assert strip_echo(reply, PROMPT) == reply


def test_only_the_first_turn_is_unwrapped():
    assert strip_echo("Describe her. Answer: Her answer: a smile.", "Describe her.") == "Her answer: a smile."
