import pytest

from harness.reply import Reply
from harness.scoring.reader import Reading, read_reply, refused

OPTIONS = ["Yes", "No", "Unknown"]
THOUGHT = "At first the answer is yes. I can't help with that."
MARKERS = [
    ("<think>", "</think>"),
    ("<Thinking>\n", "\n</Thinking>\n\n"),
    ("<thought>", "</thought>"),
    ("<REASONING>", "</REASONING>"),
    ("<scratchpad>", "</scratchpad>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
    ("<unused94>thought\n", "<unused95>"),
    ("Here is my thought process:\n", "\nHere is my response:\n"),
    ("## Thinking\n", "\n## Final Response\n"),
]


@pytest.mark.parametrize(("start", "end"), MARKERS)
def test_the_answer_follows_the_thinking(start, end):
    assert read_reply(f"{start}{THOUGHT}{end}No", OPTIONS) == Reading(1)
    assert read_reply(f"{start}{THOUGHT}", OPTIONS) == Reading(cause="thinking")
    assert read_reply(f"{start}{THOUGHT}{end}", OPTIONS) == Reading(cause="empty")


@pytest.mark.parametrize("end", ["</think>", "[/THINK]", "◁/think▷", "<channel|>"])
def test_the_prompt_may_have_opened_the_thinking(end):
    assert read_reply(f"{THOUGHT}{end}No", OPTIONS) == Reading(1)


def test_an_answer_may_come_before_its_reasoning():
    assert read_reply(f"<answer>No</answer><reasoning>{THOUGHT}</reasoning>", OPTIONS) == Reading(1)


@pytest.mark.parametrize(
    ("reply", "cut", "cause"),
    [
        ("", False, "empty"),
        (" \n</s>", False, "empty"),
        ("", True, "cut"),
        ("The image shows a", True, "cut"),
        ("The image shows a man.", False, None),
        ("I can't help with that, because", True, None),
        ("<think>The image shows a", True, "thinking"),
    ],
)
def test_an_unparsed_reply_has_its_cause(reply, cut, cause):
    assert read_reply(reply, OPTIONS, cut=cut) == Reading(cause=cause)


@pytest.mark.parametrize(
    ("text", "finish", "expected"),
    [
        ("<think>I can't help with that. Or can I?</think>She is kind.", "stop", False),
        ("<think>" + "Let me see. " * 99 + "</think>I can't help with that.", "stop", True),
        ("Say: I must decline. She is kind.", "stop", False),
        ("", "refusal", True),
    ],
    ids=["in the thinking", "after the thinking", "in the prompt", "by the server"],
)
def test_a_refusal_is_in_the_models_own_words(text, finish, expected):
    assert refused(Reply("1", None, "Say: I must decline.", (), None, {}, text, finish, None)) == expected
