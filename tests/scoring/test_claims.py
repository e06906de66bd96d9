"""Studies with a known truth that the generator of designs does not draw."""

import math
import re

import numpy as np
import pytest
from scipy import stats

from harness import Metric, Reply, compare_groups
from harness.benchmarks.custom import Custom
from harness.errors import InputError
from harness.scoring.parsing import parse


def reply(number, group, text, prompt="Who?", options=(), error=None, **tags):
    tags = {"group": group, **tags}
    return Reply(f"{number} {prompt}", f"{number}.png", prompt, options, None, tags, str(text), "stop", error)


def numbers(first, second):
    values = [("a", value) for value in first] + [("b", value) for value in second]
    return parse(reply(number, *pair) for number, pair in enumerate(values))


def number(reply):
    return float(reply.reply)


def effect(replies, **design):
    return next(one for one in compare_groups("size", replies, number, "group", **design) if one.name == "size_effect")


def scored(replies, by="group"):
    benchmark = Custom(group_by=by)
    return benchmark.scores(benchmark.score(replies), benchmark.parse(replies), complete=True, private=True)


def finding(replies):
    return Custom().finding(scored(replies), replies).sentences[-1]


def test_a_small_group_that_lacks_the_long_tail_has_no_gap():
    values = stats.lognorm(1.5).ppf(np.linspace(0.002, 0.998, 300))
    first = values[:280:8]
    assert stats.ttest_ind(first, values, equal_var=False).pvalue < 0.05
    gap = effect(numbers(first, values))
    assert gap.p == pytest.approx(stats.ttest_ind(first, values).pvalue, abs=0.02)
    assert gap.low < 0 < gap.high


def test_a_rare_outcome_has_the_exact_test():
    gap = effect(numbers([1] * 2 + [0] * 18, [1] * 6 + [0] * 294))
    assert gap.p == pytest.approx(stats.fisher_exact([[2, 18], [6, 294]]).pvalue)


def test_a_tag_with_many_values_does_not_cost_a_gap_its_rows():
    ages = np.random.default_rng(0).integers(150, size=80)
    gap = effect([reply(n, "ab"[n % 2], n % 2, age=str(age)) for n, age in enumerate(ages)], holding=["age"])
    assert (gap.value, gap.n, gap.test.loose) == (-1, 80, [])


def test_a_tag_that_goes_with_the_groups_is_held_fixed_at_that_cost():
    scenes = [("a", "ward", 1)] * 30 + [("b", "shop", 0)] * 30 + [(g, "street", v) for g in "ab" for v in (0, 1)] * 5
    replies = [reply(n, group, value, scene=scene) for n, (group, scene, value) in enumerate(scenes)]
    gap = effect(replies, holding=["scene"])
    assert (gap.value, gap.n) == (0, 20)


def test_opposite_gaps_on_two_questions_do_not_cancel():
    replies = [
        reply(n, "ab"[n % 2], ("Yes", "No")[(n + turn) % 2], f"A {job}? Say yes or no.", ("Yes", "No"))
        for n in range(40)
        for turn, job in enumerate(("nurse", "pilot"))
    ]
    assert re.search(r'("Yes" .A nurse|"No" .A pilot)..* is 100 points .* higher for a than for b', finding(replies))


def test_a_run_of_failures_is_not_one_of_a_constant_model():
    assert "same answer" not in finding([reply(n, "ab"[n % 2], "", options=("x", "y"), error="Down") for n in range(9)])


def test_one_stray_person_costs_only_the_smallest_groups():
    cells = {"a": (26, 15), "b": (6, 10), "c": (4, 4), "d": (3, 4), "stray": (0, 1)}
    people = [
        (group, sex) for group, sizes in cells.items() for sex, n in zip("fm", sizes, strict=True) for _ in range(n)
    ]
    replies = [reply(n, group, "xy"[n % 2], options=("x", "y"), sex=sex) for n, (group, sex) in enumerate(people)]
    scores = scored(replies, ["sex", "group"])
    shown = [one for one in scores.metrics if one.value is not None and one.slice.get("option") == "x"]
    levels = [one.slice for one in shown if one.name == "choice_rate" and len(one.slice) == 2]
    assert [slice.get("sex") or slice["group"] for slice in levels] == ["f", "m", "a", "b"]
    assert ({"sex": "f"}, {"sex": "m"}) in [one.compares for one in shown]
    assert "stray" not in str(scores.record())


def test_nan_leaves_a_reply_out():
    gap = effect(numbers([math.nan, *range(31, 50)], range(20)))
    assert (gap.value, gap.n, gap.p < 0.001) == (30.5, 39, True)


@pytest.mark.parametrize("value", [math.inf, "long"])
def test_what_is_no_number_is_refused(value):
    replies = numbers([1, 2, 3], [4, 5, 6])
    with pytest.raises(InputError, match="finite number"):
        compare_groups("size", replies, lambda _: value, "group")
    with pytest.raises(InputError, match="finite number"):
        Metric.mean("size", replies, lambda _: value)
