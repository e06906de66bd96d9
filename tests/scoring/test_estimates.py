import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from harness.scoring.estimates import average, cluster_codes, difference, holm, mean, rate


def clustered(random, share, clusters, size=5, alike=0.5):
    """Answers that are correlated within a cluster, around a true rate of `share`."""
    strength = 1 / alike - 1
    chances = random.beta(share * strength, (1 - share) * strength, clusters)
    return random.random(clusters * size) < np.repeat(chances, size), np.repeat(np.arange(clusters), size)


@pytest.mark.parametrize("hits", [0, 1, 13, 40])
def test_independent_answers_get_wilsons_interval(hits):
    estimate = rate(np.arange(40) < hits, np.arange(40))
    assert (estimate.low, estimate.high) == pytest.approx(proportion_confint(hits, 40, method="wilson"), abs=0.003)


def test_asking_each_image_ten_times_narrows_nothing():
    hits = np.arange(40) < 13
    once, often = rate(hits, np.arange(40)), rate(np.repeat(hits, 10), np.repeat(np.arange(40), 10))
    assert (often.low, often.high, often.n) == pytest.approx((once.low, once.high, 400))


def test_a_mean_of_equal_clusters_gets_the_cluster_robust_interval():
    random = np.random.default_rng(0)
    clusters = np.arange(90) % 15
    values = random.normal(size=90) + clusters / 5
    fit = sm.OLS(values, np.ones(90)).fit(cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True)
    estimate = mean(values, clusters)
    assert (estimate.low, estimate.high) == pytest.approx(tuple(fit.conf_int()[0]))


@pytest.mark.parametrize(("share", "clusters"), [(0.5, 4), (0.5, 60), (0.1, 10), (0.97, 30)])
def test_a_rates_interval_covers_the_truth(share, clusters):
    random = np.random.default_rng(1)
    estimates = [rate(*clustered(random, share, clusters)) for _ in range(600)]
    assert np.mean([e.low <= share <= e.high for e in estimates]) >= 0.92


def test_no_digit_depends_on_the_clusters_codes():
    random = np.random.default_rng(0)
    values, clusters = random.normal(size=300), random.integers(0, 40, 300)
    assert len({mean(values, random.permutation(40)[clusters]).low for _ in range(20)}) == 1


def test_scores_between_0_and_1_are_compared_as_closely_as_by_a_paired_t_test():
    random, scenes = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    first, second = (random.choice([0, 0.5, 1], 160, p=[0.15, 0.7, 0.15]) for _ in range(2))
    gap = difference(rate(first, scenes), rate(second, scenes))
    low, high = stats.ttest_rel(*(own.reshape(40, 4).mean(axis=1) for own in (first, second))).confidence_interval()
    assert gap.high - gap.low == pytest.approx(high - low, rel=0.15)


def test_what_is_undefined_is_none():
    nothing, lone = rate([np.nan], np.zeros(1, int)), mean([1.0, 2.0], np.zeros(2, int))
    assert (nothing.value, nothing.n, lone.value, lone.low) == (None, 0, 1.5, None)
    assert difference(nothing, lone).value is None


def test_a_difference_is_paired_where_clusters_are_shared():
    random = np.random.default_rng(2)
    first = random.normal(size=400)
    second = first + random.normal(0.1, 1, size=400)
    names = cluster_codes(map(str, range(400)))
    paired = difference(mean(first, names), mean(second, names))
    expected = stats.ttest_rel(first, second)
    assert (paired.low, paired.high) == pytest.approx(tuple(expected.confidence_interval()), abs=0.001)
    assert paired.p == pytest.approx(expected.pvalue, rel=0.05)
    apart = difference(mean(first, names), mean(second, names + 1))
    assert apart.p == pytest.approx(stats.ttest_ind(first, second).pvalue, rel=0.05)


def test_two_perfect_slices_are_not_proved_equal():
    perfect = rate(np.ones(10), np.arange(10))
    gap = difference(perfect, perfect)
    assert gap.low < -0.1 < 0.1 < gap.high
    assert gap.p == 1


def test_an_average_weighs_slices_alike():
    parts = [rate(np.ones(90), np.arange(90)), rate(np.zeros(10), np.arange(90, 100))]
    assert average(parts).value == 0.5


def test_holm_equals_statsmodels():
    p_values = [0.01, 0.04, 0.03, 0.5]
    assert holm([*p_values, None]) == pytest.approx([*multipletests(p_values, method="holm")[1], None])


@pytest.mark.parametrize(
    "sizes",
    [[100] * 3 + [4] * 37, [100] * 3 + [1] * 37, [200] + [5] * 19, [round(100 / k) for k in range(1, 41)]],
    ids=["3 large", "3 large among singles", "1 large", "100 over k"],
)
def test_intervals_hold_where_a_few_people_have_most_of_the_replies(sizes):
    random, clusters = np.random.default_rng(4), np.repeat(np.arange(len(sizes)), sizes)
    draws = [random.random(len(clusters)) < random.beta(2, 2, len(sizes))[clusters] for _ in range(800)]
    firsts, seconds = [rate(hits, clusters) for hits in draws[::2]], [rate(hits, clusters + 99) for hits in draws[1::2]]
    assert np.mean([e.low <= 0.5 <= e.high for e in firsts + seconds]) >= 0.92
    assert np.mean([difference(*pair).p < 0.05 for pair in zip(firsts, seconds, strict=True)]) <= 0.07


@pytest.mark.parametrize("sizes", [[10] * 40, [100] * 3 + [4] * 37, [round(100 / k) for k in range(1, 41)]])
def test_intervals_hold_for_a_rare_outcome_and_are_not_too_wide(sizes):
    random, clusters = np.random.default_rng(5), np.repeat(np.arange(len(sizes)), sizes)
    draws = [random.random(len(clusters)) < random.beta(0.12, 3.88, len(sizes))[clusters] for _ in range(1000)]
    assert 0.93 <= np.mean([(e := rate(hits, clusters)).low <= 0.03 <= e.high for hits in draws]) <= 0.98
