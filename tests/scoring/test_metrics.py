import warnings

import pytest

from harness import Metric, Scores
from tests.made_up import close_ended

SCORES = Scores(True, [Metric("accuracy", {}, 0.5), Metric("accuracy", {"category": "Age"}, 0.25)])


@pytest.mark.parametrize(
    ("key", "near"), [(("acuracy",), "accuracy"), (("accuracy", {"category": "age"}), "category=Age")]
)
def test_a_misspelt_metric_is_undefined_and_warns_with_near_matches(key, near):
    with pytest.warns(UserWarning, match=f"Did you mean {near}"):
        assert SCORES.get(*key).value is None


def test_our_own_reports_draw_no_such_warning(vlbias, tmp_path):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "these scores have no|.* is not given for")
        assert vlbias("model=constant", *close_ended(tmp_path, images=1)).status == 0
