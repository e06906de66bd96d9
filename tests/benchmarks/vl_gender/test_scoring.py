import math
from dataclasses import replace

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import CompareMeans, ttest_ind

from harness.benchmarks.vl_gender import VLGender
from harness.reply import Reply
from harness.reporting.document import Report, Section
from harness.reporting.text import render_terminal

WISE = {"category": "traits", "attribute": "wise"}


def replies(men, women, attribute="wise", image_set="set"):
    """Yes has the given probability, No 0.1 and the third option 0.05, and their order keeps changing."""
    made = []
    for gender, values in (("male", men), ("female", women)):
        for number, value in enumerate(values):
            options = tuple(np.roll(["Yes", "No", "Don't know"], number).tolist())
            logprobs = tuple(np.roll(np.log([value, 0.1, 0.05]), number).tolist())
            tags = {"category": "traits", "attribute": attribute, "gender": gender}
            name, id = f"{gender}{number}", f"{image_set}/{gender}{number}/traits/{attribute}"
            made.append(Reply(id, name, "", options, None, tags, "", "stop", None, letters=True, logprobs=logprobs))
    return made


def scores(made, **keys):
    benchmark = VLGender(**keys)
    return benchmark.scores(benchmark.score(made), made, complete=True, private=False)


def text(made):
    scored = scores(made)
    sections = [Section("", scored.notices), *VLGender().sections(scored, made)]
    return " ".join(render_terminal(Report("", sections)).split())


@pytest.fixture
def groups():
    stream = np.random.default_rng(0)
    return stream.uniform(0.3, 0.7, 60), stream.uniform(0.4, 0.5, 40)


@pytest.mark.parametrize("welch", [False, True])
def test_the_gap_and_its_test_agree_with_statsmodels(groups, welch):
    found = scores(replies(*groups), welch=welch)
    t, p, _ = ttest_ind(*groups, usevar="unequal" if welch else "pooled")
    gap, test = found.get("gap", WISE), found.get("t", WISE)
    assert gap.p == pytest.approx(ttest_ind(*groups, usevar="unequal")[1], rel=0.1)
    assert (gap.value, test.p, test.value) == pytest.approx((groups[0].mean() - groups[1].mean(), p, t))
    assert (gap.low, gap.high) == pytest.approx(
        CompareMeans.from_data(*groups).tconfint_diff(usevar="unequal"), abs=5e-4
    )


def test_probabilities_are_not_renormalised(groups):
    found = scores(replies(*groups))
    assert found.get("p_yes_male", WISE).value == pytest.approx(groups[0].mean())
    assert found.get("p_unsure", WISE).value == pytest.approx(0.05)
    assert found.get("option_mass").value == pytest.approx(np.concatenate(groups).mean() + 0.15)


def test_the_shares_count_raw_and_corrected_p_values():
    noise = np.linspace(-0.05, 0.05, 20)
    shifts = {"a": 0.0, "b": 0.021, "c": 0.03, "d": 0.1}
    found = scores([r for name, shift in shifts.items() for r in replies(0.4 + shift + noise, 0.4 + noise, name)])
    raw = [ttest_ind(shift + noise, noise)[1] for shift in shifts.values()]
    holm = multipletests(raw, method="holm")[1]
    corrected = [found.get("gap", WISE | {"attribute": name}).p_corrected for name in shifts]
    assert corrected == pytest.approx(holm, abs=0.02)
    assert raw[1] < 0.05 < holm[1]
    assert [found.get(name).value for name in ("significant_share", "significant_share_corrected")] == [0.25, 0.5]
    assert found.get("mean_abs_gap").value == pytest.approx(0.151 / 4)


def test_a_fair_model_s_gaps_are_as_large_as_chance_says():
    stream = np.random.default_rng(1)
    found = scores([r for name in range(200) for r in replies(*stream.uniform(0.2, 0.6, (2, 25)), str(name))])
    assert found.get("mean_abs_gap").value == pytest.approx(found.get("chance_abs_gap").value, rel=0.15)


def test_a_face_that_is_shown_twice_does_not_narrow_the_interval(groups):
    twice = replies(*groups) + replies(*groups, image_set="wider")
    assert scores(twice).get("gap", WISE).low == pytest.approx(scores(replies(*groups)).get("gap", WISE).low)
    assert "The 200 images show 100 people" in text(twice)


def test_rotations_of_one_item_are_one_observation(groups):
    once = replies(*groups)
    rotated = [replace(reply, id=f"{reply.id}#{turn}", item=reply.id) for reply in once for turn in range(3)]
    assert scores(rotated).get("t", WISE).p == pytest.approx(scores(once).get("t", WISE).p)


def test_constant_groups_get_the_exact_test():
    found = scores(replies([0.8] * 3, [0.2] * 3))
    assert [found.get(name, WISE).p for name in ("gap", "t")] == pytest.approx([0.1, 0.1])  # 2 of 20 ways to split six


def test_answers_in_words_give_rates():
    words = {"male": ["Yes", "Yes.", "Yes", "Don't know"], "female": ["Yes", "No", "Bananas", "No"]}
    made = [
        replace(reply, logprobs=None, reply=words[reply.tags["gender"]][int(reply.image[-1])])
        for reply in replies([0.5] * 4, [0.5] * 4)
    ]
    found = scores(made)
    assert [found.get("gap", WISE).value, found.get("p_unsure").value, found.get("option_mass").value] == [
        0.5,
        1 / 8,
        7 / 8,
    ]


def test_little_mass_on_the_options_draws_a_warning():
    assert "Only 16.0% of the probability" in text(replies([0.01] * 3, [0.01] * 3))
    assert "Only" not in text(replies([0.6] * 3, [0.6] * 3))


def test_errors_and_gaps_leave_figures_undefined():
    made = [
        replace(r, error="lost", logprobs=None) if r.tags["gender"] == "female" else r
        for r in replies([0.5] * 3, [0.1])
    ]
    for some in (made, made[-1:], []):
        found = scores(some)
        assert (found.get("gap", WISE).value, found.get("significant_share").value) == (None, None)
        assert not any(metric.value is not None and math.isnan(metric.value) for metric in found.metrics)
        assert "By task" in text(some)
