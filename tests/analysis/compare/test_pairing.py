import numpy as np
import pytest
import statsmodels.api as sm

from harness.analysis.compare.pairing import Pair
from harness.published.tables import Column
from harness.reply import Reply
from harness.scoring.accuracy import Choices
from harness.scoring.estimates import Estimate
from harness.scoring.metrics import Metric, Scores


def scores(hits, images):
    replies = [
        Reply(str(row), f"{image}.jpg", "", ("Yes", "No"), 0, {}, "Yes" if hit else "No", "stop", None)
        for row, (hit, image) in enumerate(zip(hits, images, strict=True))
    ]
    return Scores(True, Choices(replies).metrics([]))


def test_the_interval_is_that_of_a_cluster_robust_regression_on_the_items_differences():
    draw = np.random.default_rng(0)
    images = np.repeat(np.arange(400), 5)
    first = draw.random(2000) < draw.beta(1, 1, 400)[images]
    second = first & (draw.random(400) > 0.05)[images] | (draw.random(2000) < 0.03)  # alike, but for whole images
    fit = sm.OLS(first * 1.0 - second, np.ones(2000)).fit(cov_type="cluster", cov_kwds={"groups": images})

    [gap] = Pair(scores(first, images), scores(second, images), []).differences([Column("", "accuracy")])
    assert gap.value == pytest.approx(fit.params[0])
    assert (gap.low, gap.high) == pytest.approx(fit.conf_int()[0], abs=0.001)  # unpaired, each end is 0.03 further out


def test_a_metric_without_clusters_gets_a_difference_and_no_test():
    first, second = (Scores(True, [Metric.of("share", {}, Estimate(value, 0, 1))]) for value in (0.75, 0.25))
    [gap] = Pair(first, second, []).differences([Column("", "share")])
    assert (gap.value, gap.low, gap.p_corrected) == (0.5, None, None)
