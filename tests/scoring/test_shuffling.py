import numpy as np
import pytest
from scipy import stats

from harness.scoring import shuffling
from harness.scoring.shuffling import Shuffler, against_shuffles, family_p, group_range, ratio, totals


def by_row(shuffler, width=0):
    return np.concatenate(list(shuffler.shuffles(width)))[:, shuffler.units]


def test_a_cluster_keeps_together_and_trades_only_within_its_stratum():
    shuffles = by_row(Shuffler(list("aabbcdd"), list("1122344"), list("xxxxyyy")))
    assert shuffles[0].tolist() == [0, 0, 1, 1, 2, 3, 3]
    assert {tuple(one) for one in shuffles} == {(a, a, 1 - a, 1 - a, c, 5 - c, 5 - c) for a in (0, 1) for c in (2, 3)}


def test_a_matched_pair_trades_within_itself():
    shuffles = by_row(Shuffler(list("ababab"), list("112233"), [""] * 6))
    assert (shuffles[:, ::2] != shuffles[:, 1::2]).all()
    assert len({tuple(one) for one in shuffles}) == 8


def test_the_deals_do_not_depend_on_how_many_come_at_once():
    shuffler = Shuffler(list("aabbcc"), list("123456"), [""] * 6)
    assert np.array_equal(by_row(shuffler), by_row(shuffler, shuffling.CELLS_AT_ONCE // 7))


def test_the_p_value_is_that_of_the_exact_test():
    first, second = [1.0, 4.0, 5.5, 7.0, 9.0], [0.0, 2.0, 3.0, 6.0]
    shuffler = Shuffler(list("aaaaabbbb"), list("123456789"), [""] * 9)
    shuffles = by_row(shuffler)
    ranges = group_range(ratio(totals(shuffles, 2, np.array(first + second)), totals(shuffles, 2)))
    exact = stats.permutation_test((first, second), lambda x, y: abs(np.mean(x) - np.mean(y)), alternative="greater")
    metric, shuffled = against_shuffles("range", {}, ranges, 9)
    assert metric.value == pytest.approx(exact.statistic)
    assert metric.p == pytest.approx(exact.pvalue, abs=0.04)
    assert shuffled.value == pytest.approx(exact.null_distribution.mean(), abs=0.1)


def test_one_of_a_thousand_columns_can_stand_out():
    permuted = np.random.default_rng(0).normal(size=(1000, 1000)) * np.linspace(1, 50, 1000)
    permuted[0, 0] = 7
    chances = family_p(permuted)
    assert chances[0] == 0.001
    assert chances[1:].min() > 0.05
