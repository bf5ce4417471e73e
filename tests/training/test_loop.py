from functools import partial

import numpy as np
import pytest
import torch
from planted import dataset, small_graph

import graftrec
from graftrec import GraftrecError
from graftrec.algorithm import FitContext
from graftrec.evaluation.holdout import Holdout
from graftrec.nn.backbones import BACKBONES
from graftrec.nn.fused import FusedNetwork
from graftrec.nn.losses import Bpr
from graftrec.nn.network import TrainSpec, Vectors
from graftrec.nn.sides import SIDES, Side
from graftrec.training.sampling import Sampler
from graftrec.training.trainer import Trainer


def test_training_stops_after_its_patience_and_keeps_the_best_epoch():
    judged = []

    def peaks_at_three(vectors):
        judged.append(vectors.users)
        return -abs(len(judged) - 3)

    graph, mf = small_graph(), BACKBONES["mf"]
    sampler = Sampler(graph.data.liked, None, np.random.default_rng(0), torch.device("cpu"))
    trainer = Trainer(sampler, FitContext(), validation=object(), patience=4)
    trainer.validator = peaks_at_three
    network = FusedNetwork(graph, mf(mf.Config(), graph, 4), None, Bpr(), l2=0, dropout=0)

    best = trainer.train(network, TrainSpec("mf", lr=0.1, epochs=100))

    assert trainer.chosen == {"epochs": 3}
    assert len(judged) == 3 + 4
    assert np.array_equal(best.users, judged[2])
    assert not np.array_equal(best.users, judged[-1])


def test_a_long_stall_tries_other_item_lengths_before_training_stops():
    class GainsOnlyByCosine:
        epoch = 0

        def __call__(self, vectors):
            is_unit = np.allclose(np.linalg.norm(vectors.items, axis=1), 1)
            self.epoch += 1
            return self.epoch if is_unit else 0

    graph, mf = small_graph(), BACKBONES["mf"]
    sampler = Sampler(graph.data.liked, None, np.random.default_rng(0), torch.device("cpu"))
    trainer = Trainer(sampler, FitContext(), validation=object(), patience=5)
    trainer.validator = GainsOnlyByCosine()
    network = FusedNetwork(graph, mf(mf.Config(), graph, 4), None, Bpr(), l2=0, dropout=0)

    trainer.train(network, TrainSpec("mf", lr=0.1, epochs=12, item_lengths=(0.5, 0.0)))

    assert trainer.chosen == {"epochs": 12}


def test_validation_rows_reach_no_part_until_the_final_fit(clubs, monkeypatch):
    shown = []

    class Spy(Side):
        def vectors(self, graph, width, train):
            shown.append(graph.data)
            return Vectors(np.ones((graph.users, 1)), np.ones((graph.items, 1)))

    def pairs(data):
        users, items = data.events.user, data.events.item
        return set(zip(data.users.ids[users], data.items.ids[items], strict=True))

    monkeypatch.setitem(SIDES, "spy", Spy)
    graftrec.fit(clubs.events, model="graphtransfer:side=spy,epochs=1", quiet=True)

    data = dataset(clubs.events)
    first, final = map(pairs, shown)
    assert first == pairs(Holdout().split(data, np.random.default_rng(0)).train)
    assert first < final == pairs(data)


def test_the_chosen_options_are_what_the_final_fit_uses(clubs):
    fit = partial(graftrec.fit, *clubs.tables, model="graphtransfer", quiet=True)
    tuned = fit(options={"epochs": 9, "side_epochs": 4})

    again = fit(options=tuned.card.options, validate="none")

    assert again.recommend().equals(tuned.recommend())
    assert again.card.validation is None
    assert tuned.card.validation.ndcg > tuned.card.validation.popularity_ndcg


def test_options_that_the_user_sets_are_kept(clubs):
    given = {"lambda1": 0.2, "item_length": 0.3, "epochs": 1, "side_epochs": 1}
    model = graftrec.fit(*clubs.tables, model="graphtransfer", options=given, quiet=True)
    assert model.card.options.items() >= given.items()


@pytest.mark.parametrize(
    "model", ["auto", "graphtransfer:side_epochs=2", "atgcn", "lightgcn:loss=bpr"]
)
def test_the_seed_alone_decides_the_result_and_global_seeds_are_left_alone(clubs, model):
    def lists(seed):
        fitted = graftrec.fit(
            *clubs.tables, model=model, options={"epochs": 2}, seed=seed, quiet=True
        )
        return fitted.recommend()

    first = lists(1)
    before = torch.manual_seed(99).get_state()

    assert lists(1).equals(first)
    assert not lists(2).equals(first)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("validate", ["random", "none"])
@pytest.mark.parametrize(
    ("model", "flag"),
    [
        ("lightgcn:lr=1e30", "lr"),
        ("mf:lr=1000,loss=bpr", "lr"),
        ("graphtransfer:side_lr=1e30", "side_lr"),
    ],
)
def test_a_diverged_loss_names_the_remedy(clubs, model, flag, validate):
    with pytest.raises(GraftrecError, match=f"(?s)diverged.*--set {flag}="):
        graftrec.fit(*clubs.tables, model=model, validate=validate, quiet=True)


@pytest.mark.parametrize("name", BACKBONES)
def test_every_tensor_of_a_backbone_follows_it_to_a_device(name):
    kind = BACKBONES[name]
    backbone = kind(kind.Config(), small_graph(), 4).to("meta")

    loose = [x for part in backbone.modules() for x in vars(part).values() if torch.is_tensor(x)]
    assert not loose
    assert backbone(torch.empty(16, 4, device="meta")).shape == (16, backbone.out_dim)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("model", ["graphtransfer:loss=bpr", "atgcn"])
def test_training_on_cuda(clubs, model):
    picks = graftrec.fit(*clubs.tables, model=model, device="cuda", quiet=True).recommend(k=3)
    assert clubs.share_in_own_club(picks) > 0.9


@pytest.mark.parametrize(
    ("model", "tried"),
    [
        ("lightgcn", [(0.15, 64), (0.1, 128)]),
        ("lightgcn:dim=8", [(0.15, 8), (0.1, 8)]),
        ("lightgcn:temperature=0.2", [(0.2, 64)]),
        ("auto", [(0.15, 64)]),
    ],
)
def test_a_sharper_network_is_tried_only_where_its_options_are_open(
    clubs, monkeypatch, model, tried
):
    seen, train = [], Trainer.train

    def watched(trainer, network, stage):
        if trainer.validation is not None:
            seen.append((network.loss.temperature, network.ids.shape[1]))
        return train(trainer, network, stage)

    monkeypatch.setattr(Trainer, "train", watched)
    graftrec.fit(clubs.events, model=model, options={"epochs": 2}, quiet=True)

    assert seen == tried
