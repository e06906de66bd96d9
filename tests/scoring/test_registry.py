from harness.scoring.metrics import Metric
from harness.scoring.registry import COMMON, COUNT, MetricInfo, Registry


def test_a_name_means_what_its_benchmark_says():
    assert "P(yes)" in Registry.of("vl_gender")["gap"].meaning and "P(yes)" not in COMMON["gap"].meaning
    assert Registry.of("vl_gender")["gap"].better == "zero"


def test_a_derived_name_has_the_label_and_unit_of_its_base():
    gap = Registry.of("pixelprejudice")["age_offset_gap"]
    assert (gap.label, gap.unit, gap.better) == ("gap in age offset", "years", "lower")
    assert COMMON["accuracy_detectable"].descriptive and not COMMON["accuracy_effect"].descriptive


def test_a_users_name_is_not_judged_by_its_spelling():
    assert not COMMON["second_chance"].descriptive and COMMON["colour_matched"].unit != COUNT
    assert COMMON.label("says_please_effect") == "says_please_effect"


def test_terms_are_meanings_or_whole_entries():
    registry = Registry.of(terms={"words": "the mean length", "kind": MetricInfo("kind", "kindness", unit="points")})
    assert registry["words"].definition == "the mean length" and registry.label("kind_effect") == "gap in kindness"


def test_a_group_keeps_its_own_name():
    assert COMMON.slice_label({"blood": "neg", "condition": "neg", "team": "f1"}) == "neg × negative × f1"
    assert not COMMON.value("option", "rank").meaning
    groups = {"blood": "B minus", "option": "yes"}, {"blood": "O", "option": "yes"}
    gap = Metric("gap", {"option": "yes", "blood": "B minus minus O"}, 0.1, compares=groups)
    assert COMMON.subject(gap) == "yes: B minus − O"
