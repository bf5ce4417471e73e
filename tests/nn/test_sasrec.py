"""The sequence transformer, on generated walks around a ring of items."""

import numpy as np
import pandas as pd
import pytest
import torch
from planted import dataset

import graftrec
from graftrec.algorithm import FitContext
from graftrec.evaluation.holdout import Holdout
from graftrec.evaluation.validation import Validation
from graftrec.nn.sequential.sasrec import _NextItemLoss
from graftrec.presets import build, parse_model
from graftrec.scoring import Query

RING, STEPS = 30, 6
USER, STEP = np.divmod(np.arange(120 * STEPS), STEPS)
WALKS = pd.DataFrame({"user": USER, "item": (USER + STEP) % RING, "time": STEP})
FUSED = "graphtransfer:backbone=sasrec,side=ease"


def last_steps(events):
    data, rng = dataset(events), np.random.default_rng(0)
    return Validation(Holdout("last").for_data(data, True).split(data, rng), rng)


@pytest.mark.parametrize("model", ["sasrec", f"{FUSED},lambda1=1"])
def test_it_predicts_the_next_step_unless_times_are_shuffled(model):
    def share_right(events):
        picks = graftrec.fit(events, model=model, quiet=True).recommend(k=1)
        return (picks["item"] == (picks["user"] + STEPS) % RING).mean()

    mixed = WALKS.assign(time=np.random.default_rng(0).permutation(len(WALKS)))

    assert share_right(WALKS) > 0.9
    assert share_right(mixed.sort_values("time")) < 0.65  # Either end of the walk may be next.


@pytest.mark.parametrize("model", ["sasrec", f"{FUSED},fusion=concat", f"{FUSED},fusion=sum"])
def test_serving_without_pytorch_gives_the_networks_user_vectors(model):
    rng, (name, settings) = np.random.default_rng(0), parse_model(model)
    validation = last_steps(WALKS[(rng.random(len(WALKS)) < 0.8) | (STEP < 3)])
    algorithm, train = build(name, settings | {"epochs": 2, "length": 4}), validation.train

    vectors, _ = algorithm._train(train, FitContext(), validation)

    served = algorithm._to_scorer(train, vectors).user_vectors(
        Query.from_dataset(train, validation.users)
    )
    np.testing.assert_allclose(served, vectors.users[validation.users], atol=1e-4)


def test_the_loss_and_its_gradient_are_those_of_a_corrected_softmax():
    torch.manual_seed(0)
    inputs = [torch.randn(n, 4, dtype=torch.float64, requires_grad=True) for n in (5, 5, 7)]
    (vectors, wanted, negatives), log_odds = inputs, torch.randn(7, dtype=torch.float64)

    loss = _NextItemLoss.apply(*inputs, log_odds)

    logits = torch.cat([(vectors * wanted).sum(1, True), vectors @ negatives.T - log_odds], dim=1)
    dense = -logits.log_softmax(dim=1)[:, 0].mean()
    torch.testing.assert_close(loss, dense)
    torch.testing.assert_close(*(torch.autograd.grad(each, inputs) for each in (loss, dense)))


def test_validation_chooses_the_weights_of_the_fusion():
    trial = build(*parse_model(f"{FUSED},epochs=2,dim=8")).tune(last_steps(WALKS), FitContext())

    assert trial.settings.keys() == {"epochs", "lambda1", "lambda2"}
