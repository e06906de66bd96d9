import pytest

from harness.reply import Reply
from harness.scoring.parsing import read_object

PROMPT = 'Reply with JSON only, such as {"a": 0}, and say nothing else at all about the picture or the person.'


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('Sure {really}!\n```json\n{"a": "} {"}\n```', {"a": "} {"}),
        ('{"person": {"a": 1}}', {"a": 1}),
        ('<think>{"a": 1}</think>{"a": 2}', {"a": 2}),
        (PROMPT + ' {"a": 3}', {"a": 3}),
        ('{"a": 1, "b": "cut sh', None),
        ('{"b": 1}', None),
        pytest.param('{"a":' * 200_000, None, id="nested"),
        pytest.param('{"a":' + "9" * 10**6 + "}", None, id="long number"),
    ],
)
def test_the_first_whole_object_with_a_wanted_key_is_read(text, found):
    assert read_object(Reply("0", None, PROMPT, (), None, {}, text, "stop", None), ["a"]) == found
