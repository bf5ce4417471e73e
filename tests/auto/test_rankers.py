"""Training rankers, on generated candidates whose true scores are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingRegressor

from graftrec.auto.cold_start import calibrate
from graftrec.auto.linear_ranker import Objective
from graftrec.auto.nonlinear_rankers import DEPTH, TREES, _tree_arrays
from graftrec.auto.ranker_data import CandidateSet
from graftrec.auto.ranker_trainer import FOLDS, RankerTrainer
from graftrec.auto.report import interval
from graftrec.ranking.rankers import LinearRanker, TreeRanker

NAMES = ["a:z", "b:z", "c:z"]


def generated(log_chance, users=900):
    """Each user has 10 likes, which fall on a place with the chance that its features give."""
    rng = np.random.default_rng(0)
    values = rng.normal(0.2, 0.4, (users, 100, 3)).astype(np.float32)
    values[..., 2] = values[:, :1, 2]
    hit = rng.random(values.shape[:2]) < 10 * np.exp(log_chance(*np.moveaxis(values, -1, 0)))
    items, weights = np.zeros(hit.shape, np.int32), np.ones(hit.shape, np.float32)
    return CandidateSet(hit.sum(1), np.full(users, 10), items, hit, weights, values)


def trained(candidates, kinds=("linear",), optional=(), **how):
    own = replace(candidates, values=candidates.values.copy())
    return RankerTrainer(own, LinearRanker(NAMES, np.zeros(4)), optional, **how).fit(kinds, 0)


def test_newtons_derivatives_are_those_of_the_loss():
    objective = Objective.from_candidates(generated(lambda a, b, c: a - 6, 20))
    weights = torch.tensor([0.5, -0.3, 0.2, -5])

    scores = objective.scores(weights)

    def loss(weights):
        return objective.loss(objective.scores(weights))

    close = {"check_dtype": False, "rtol": 1e-3, "atol": 1e-3}
    gradient, hessian = (
        torch.func.grad(loss)(weights),
        torch.autograd.functional.hessian(loss, weights),
    )
    torch.testing.assert_close(objective.gradients(scores).sum(0), gradient, **close)
    torch.testing.assert_close(objective.hessian(scores), hessian, **close)


def test_training_recovers_the_weights_and_the_level():
    candidates = generated(lambda a, b, c: 2 * a - b + 0.5 * c - 7)
    np.testing.assert_allclose(trained(candidates).ranker.linear, [2, -1, 0.5, -7], atol=0.25)


def test_a_non_negative_feature_that_harms_is_dropped():
    candidates = generated(lambda a, b, c: 2 * a - b - 7)
    assert "b:z" not in trained(candidates, non_negative=["b:z"]).ranker.features


@pytest.mark.parametrize("kind", ["mlp", "trees"])
def test_a_nonlinear_ranker_is_chosen_where_the_truth_is_not_linear(kind):
    candidates = generated(lambda a, b, c: 3 * np.abs(a - b).clip(max=1) - 8, users=1500)

    ranker = trained(candidates, ["linear", kind]).ranker

    apart, alike = ranker(np.array([[[0.6, -0.2, 0], [0.2, 0.2, 0]]], np.float32))[0]
    assert apart - alike > 1  # It is 2.4 in truth, and about 0 by any linear ranker.


def test_trees_as_arrays_predict_what_scikit_learn_does():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(3000, 3)).round(2).astype(np.float32)
    counts = rng.poisson(np.exp(rows[:, 0] * rows[:, 1] / 2))
    boosting = HistGradientBoostingRegressor(
        loss="poisson", max_iter=TREES, max_depth=DEPTH, min_samples_leaf=300
    ).fit(rows, counts)
    columns, thresholds, leaves = _tree_arrays(boosting)

    ranker = TreeRanker(NAMES, np.zeros(4, "f"), columns, thresholds.astype("f"), leaves)

    np.testing.assert_allclose(ranker.predict(rows), np.log(boosting.predict(rows)), atol=1e-4)


def test_a_users_figures_do_not_depend_on_their_own_fold():
    candidates = generated(lambda a, b, c: 2 * a - 7)
    misleading, own = candidates.hit.copy(), 900 // FOLDS
    misleading[:own] = np.roll(misleading[:own], 1, axis=1)

    before, after = (
        trained(replace(candidates, hit=x)).scores for x in (candidates.hit, misleading)
    )

    np.testing.assert_allclose(before[:own], after[:own], atol=0.05)
    assert np.abs(before[own:] - after[own:]).max() > 0.5


@pytest.mark.parametrize("slope", [4, 0, -2])
def test_calibrating_keeps_the_priors_order_and_finds_the_level(slope):
    candidates = generated(lambda a, b, c: slope * ((3 * a + b) / 4).clip(max=0.5) + c - 7.5)
    prior = LinearRanker(NAMES, np.array([3, 1, 0, 0], np.float32))

    fit = calibrate(candidates, prior)

    scores = fit.ranker(candidates.values)
    in_order = np.take_along_axis(scores, prior(candidates.values).argsort(axis=1), axis=1)
    assert np.diff(in_order, axis=1).min() > -1e-5
    assert (in_order[:, -1] > in_order[:, 0]).all()
    assert 10 * np.exp(scores).sum() == pytest.approx(candidates.hit.sum(), rel=0.1)
    assert np.abs(scores - fit.scores).mean() < 0.1


def test_the_interval_is_students():
    result = interval(np.array([2.0, 4, 6]), np.array([1.0, 2, 3]))
    assert (result.mean, result.high - 2) == pytest.approx((2, 4.3027 / 3**0.5), abs=1e-3)


def test_a_ranker_can_be_moved_towards_a_feature_that_it_had_dropped():
    own = generated(lambda a, b, c: 2 * a - b - 7)
    values = own.values.copy()
    trainer = RankerTrainer(own, LinearRanker(NAMES, np.zeros(4)), (), NAMES[1:2])

    fit = trainer.towards(trainer.fit(["linear"], 0), NAMES[1], 1)

    read = values[..., np.isin(NAMES, fit.ranker.features)]
    np.testing.assert_allclose(fit.ranker(read), fit.scores, atol=1e-4)
    assert np.corrcoef(fit.scores.ravel(), values[..., 1].ravel())[0, 1] > 0.999
