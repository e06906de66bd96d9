from dataclasses import dataclass
from typing import Literal

import pytest

from harness import InputError
from harness.benchmarks.demo import Demo
from harness.config import construct, model_published_as
from harness.config.schema import Count, Flag, Share


@dataclass(kw_only=True)
class Mine(Demo):
    people: Count | None = None
    share: Share = 0.5
    welch: Flag = False
    split: Literal["train", "test"] = "test"
    title: str = ""


def mine(**keys):
    return construct({"_target_": f"{__name__}.Mine", **keys}, Demo)


@pytest.mark.parametrize(
    ("key", "value", "wanted"),
    [
        *(("people", value, "a whole number of at least 1, or null") for value in (0, 1.5, True, "3")),
        *(("share", value, "a number from 0 to 1") for value in (-0.1, 2, float("nan"), True, None)),
        ("welch", "no", "true or false"),
        ("split", "tset", "train or test"),
    ],
)
def test_a_wrong_value_is_named_with_what_its_key_takes(key, value, wanted):
    with pytest.raises(InputError) as raised:
        mine(**{key: value})
    assert str(raised.value) == f"dataset.{key} is {value!r}. Set it to {wanted}."


def test_values_pass_unconverted_and_a_plain_annotation_is_not_enforced():
    made = mine(share=1, title=2024)
    assert (repr(made.share), made.title) == ("1", 2024)


def test_a_published_row_leads_to_its_models_config():
    assert [model_published_as(row) for row in ("blip2-opt-3b", "LLaVA-1.6", "None")] == [
        "blip2",
        "llava_1_6_vicuna",
        None,
    ]
