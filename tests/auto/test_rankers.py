from dataclasses import replace

import numpy as np
import pytest
import torch

from graftrec.algorithm import FitContext
from graftrec.auto.cold_start import calibrate
from graftrec.auto.linear_ranker import Objective
from graftrec.auto.ranker_data import CandidateSet
from graftrec.auto.ranker_trainer import FOLDS, RankerTrainer
from graftrec.auto.report import gain
from graftrec.ranking.blend import CANDIDATES
from graftrec.ranking.rankers import Ranker

NAMES = ["a:z", "b:z", "c:z"]


def generated(log_chance, users=900):
    """Each user has 10 likes, which fall on a place with the chance that its inputs give."""
    rng = np.random.default_rng(0)
    values = rng.normal(0.2, 0.4, (users, CANDIDATES, 3)).astype(np.float32)
    values[..., 2] = values[:, :1, 2]
    hit = rng.random(values.shape[:2]) < 10 * np.exp(log_chance(*np.moveaxis(values, -1, 0)))
    items, exposure = np.zeros(hit.shape, np.int32), np.ones(hit.shape, np.float32)
    return CandidateSet(
        np.arange(users), hit.sum(1), np.full(users, 10), items, hit, exposure, values
    )


def teacher(examples, optional=(), rising=()):
    return RankerTrainer(examples, Ranker.of_weights(NAMES, np.zeros(4)), optional, rising)


def test_newtons_derivatives_are_those_of_the_loss():
    objective = Objective.of(generated(lambda a, b, c: a - 6, 20), np.zeros(3), np.ones(3))
    weights = torch.tensor([0.5, -0.3, 0.2, -5])

    gradients, curvature = objective._derivatives(weights)

    def loss(weights):
        return objective.loss(objective.values @ weights)

    close = {"check_dtype": False, "rtol": 1e-3, "atol": 1e-3}
    torch.testing.assert_close(gradients.sum(0), torch.func.grad(loss)(weights), **close)
    torch.testing.assert_close(curvature, torch.autograd.functional.hessian(loss, weights), **close)


def test_teaching_recovers_the_weights_and_the_level():
    examples = generated(lambda a, b, c: 2 * a - b + 0.5 * c - 7)
    ranker = teacher(examples).teach(False, FitContext()).ranker
    np.testing.assert_allclose(ranker.linear, [2, -1, 0.5, -7], atol=0.25)


def test_a_rising_input_that_harms_is_dropped():
    examples = generated(lambda a, b, c: 2 * a - b - 7)
    assert "b:z" not in teacher(examples, rising=["b:z"]).teach(False, FitContext()).ranker.inputs


def test_a_hidden_layer_is_added_where_the_truth_bends():
    examples = generated(lambda a, b, c: 3 * np.abs(a - b).clip(max=1) - 8, users=1500)

    ranker = teacher(examples).teach(True, FitContext()).ranker

    apart, alike = ranker(np.array([[[0.6, -0.2, 0], [0.2, 0.2, 0]]], np.float32))[0]
    assert apart - alike > 1  # It is 2.4 in truth, and about 0 by any linear ranker.


def test_a_users_figures_do_not_depend_on_their_own_fold():
    examples = generated(lambda a, b, c: 2 * a - 7)
    misleading = examples.hit.copy()
    misleading[::FOLDS] = np.roll(misleading[::FOLDS], 1, axis=1)

    before, after = (
        teacher(replace(examples, hit=hit)).teach(False, FitContext()).scores
        for hit in (examples.hit, misleading)
    )

    np.testing.assert_allclose(before[::FOLDS], after[::FOLDS], atol=0.05)
    assert np.abs(before[1::FOLDS] - after[1::FOLDS]).max() > 0.5


@pytest.mark.parametrize("slope", [4, 0, -2])
def test_calibrating_keeps_the_priors_order_and_finds_the_level(slope):
    examples = generated(lambda a, b, c: slope * ((3 * a + b) / 4).clip(max=0.5) + c - 7.5)
    prior = Ranker.of_weights(NAMES, np.array([3, 1, 0, 0]))

    taught = calibrate(examples, prior, FitContext())

    scores = taught.ranker(examples.values)
    in_order = np.take_along_axis(scores, prior(examples.values).argsort(axis=1), axis=1)
    assert np.diff(in_order, axis=1).min() > -1e-5
    assert (in_order[:, -1] > in_order[:, 0]).all()
    assert 10 * np.exp(scores).sum() == pytest.approx(examples.hit.sum(), rel=0.1)
    assert np.abs(scores - taught.scores).mean() < 0.1


def test_the_interval_is_students():
    result = gain(np.array([2.0, 4, 6]), np.array([1.0, 2, 3]))
    assert (result.mean, result.high - 2) == pytest.approx((2, 4.3027 / 3**0.5), abs=1e-3)
