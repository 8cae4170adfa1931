"""The intervals that the benchmark gives for its ratios."""

import pytest

from driver.ratios import Ratio, geometric_mean


@pytest.mark.parametrize("count, interval", [(1, None), (4, None), (5, (1, 5)), (7, (1, 7)),
                                             (8, (2, 7)), (11, (3, 9))])
def test_an_interval_leaves_out_as_many_rounds_as_the_sign_test_allows(count, interval):
    assert Ratio(tuple(range(count, 0, -1))).interval == interval


def test_a_mean_is_taken_within_each_round():
    mean = geometric_mean([Ratio((1, 2, 8, 1, 9)), Ratio((4, 2, 2, 1, 1))])
    assert str(mean) == "2.00× (1.00–4.00)"
