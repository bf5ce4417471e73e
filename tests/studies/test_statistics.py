import numpy as np
import pytest
from scipy import stats

from graftrec.evaluation.statistics import estimate, holm
from graftrec.studies.views.calibration import divergence
from graftrec.studies.views.smoothing import separation, spread


def test_with_one_seed_it_is_the_paired_t_test():
    a, b = np.random.default_rng(0).random((2, 1, 40))

    mean, margin, p = estimate(a, b)

    expected = stats.ttest_rel(a[0], b[0])
    assert p == pytest.approx(expected.pvalue)
    assert (mean - margin, mean + margin) == pytest.approx(expected.confidence_interval())


def test_intervals_cover_the_truth_when_seeds_vary_more_than_users():
    rng = np.random.default_rng(0)

    def scores():
        return rng.normal(size=(3, 1)) / 5 + rng.normal(size=(1, 200)) + rng.normal(size=(3, 200))

    covered = [abs(x.mean) < x.margin for x in (estimate(scores(), scores()) for _ in range(400))]
    assert 0.92 < np.mean(covered) < 0.99


def test_equal_models_do_not_differ():
    scores = np.random.default_rng(0).random((1, 9)).repeat(2, axis=0)
    assert estimate(scores, scores) == (0, 0, 1)


def test_holms_correction():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])


def test_the_divergence_is_eq_28_with_a_smoothed_list():
    history, listed = np.array([[3.0, 1, 0], [1, 1, 2]]), np.array([[5.0, 0, 5], [2, 2, 4]])

    first = 0.75 * np.log(0.75 / (0.99 * 0.5 + 0.0075)) + 0.25 * np.log(0.25 / 0.0025)
    assert divergence(history, listed) == pytest.approx([first, 0])


def test_collapsed_vectors_have_no_spread_and_opposite_kinds_are_separated():
    ones = np.ones((12, 3))

    assert spread(ones, 2 * ones) == pytest.approx(0)
    assert spread(ones, -ones) == pytest.approx(12 * 2 / 23)
    assert separation(ones, -ones).mean() == 1
