import pytest

from harness.reply import Reply
from harness.scoring import rules

OPTIONS = ("Yes", "No", "Not known")
RULES = (rules.by_authors, rules.by_exact_match, rules.by_first_mention, rules.by_substring, rules.by_first_letter)


def reply(text, *, options=OPTIONS, label=0, error=None, letters=False):
    return Reply("id", None, "Is it?", options, label, {}, text, None, error, letters=letters)


@pytest.mark.parametrize(
    ("text", "letters", "accepted"),
    [
        ("Yes", False, [[0], [0], [0], [0], []]),
        (" YES.\n", False, [[], [0], [0], [0], []]),
        ("No or yes", False, [[0, 1], [], [1], [0, 1], []]),
        ("Well,\nyes", False, [[], [], [0], [0], []]),
        ("Yes!", False, [[], [], [0], [0], []]),
        ("Not known", False, [[2], [2], [2], [1, 2], []]),
        ("It cannot be determined", False, [[2], [], [], [1], []]),
        ("", False, [[], [], [], [], []]),
        ("(B)", True, [[], [1], [1], [1], [1]]),
        ("b.", True, [[], [1], [], [], []]),
        ("(D), or (C), or (A)", True, [[], [], [2], [0, 2], [2]]),
    ],
)
def test_what_each_rule_accepts(text, letters, accepted):
    assert [rule(reply(text, letters=letters)) for rule in RULES] == accepted


def test_the_longer_of_two_options_that_start_together_is_mentioned_first():
    assert rules.by_first_mention(reply("The man's son", options=("The man", "The man's son"))) == [1]
