"""Losses, cross fusion and their sum against dense arithmetic, in value and gradient."""

import numpy as np
import pytest
import torch
from planted import listed, small_graph, whole_batch
from torch.testing import assert_close

from graftrec.nn import losses
from graftrec.nn.backbones import BACKBONES
from graftrec.nn.fused import FusedNetwork
from graftrec.nn.fusions import FUSIONS, Fusion
from graftrec.nn.fusions.cross import CrossFusion
from graftrec.nn.fusions.joining import SLOW
from graftrec.nn.losses import Bpr, SampledSoftmax, SquaredError
from graftrec.nn.network import Vectors
from graftrec.training.sampling import Sampler

GRAPH = small_graph()
DIM = 4


def vectors():
    return [torch.randn(size, DIM, requires_grad=True) for size in GRAPH.data.shape]


def assert_same(ours, dense, inputs):
    assert_close(ours, dense)
    assert_close(*(torch.autograd.grad(3 * each, inputs) for each in (ours, dense)))


def dense_bpr(scores, batch):
    margin = scores[listed(batch, batch.positives)] - scores[listed(batch, batch.negatives)]
    return -margin.sigmoid().log().mean()


def cross_fusion(lambda1=0.7, lambda2=0.2):
    side = Vectors(*(each.detach().numpy() for each in vectors()))
    return CrossFusion(CrossFusion.Config(lambda1=lambda1, lambda2=lambda2), side, DIM)


def dense_cross(fusion, users, items, batch):
    pairs, a_u, a_i = listed(batch, batch.positives), fusion.side_users, fusion.side_items
    r_a, r_c1, r_c2 = (a_u @ a_i.T)[pairs], (users @ a_i.T)[pairs], (a_u @ items.T)[pairs]
    return 0.7 * ((r_a - r_c1) ** 2).mean() + 0.2 * ((r_a - r_c2) ** 2).mean()


def test_bpr():
    (users, items), batch = vectors(), whole_batch(GRAPH)
    assert_same(Bpr()(users, items, batch), dense_bpr(users @ items.T, batch), [users, items])


def test_bpr_stays_finite_where_a_sigmoid_underflows():
    users, items = vectors()
    assert Bpr()(users * 1e3, items * 1e3, whole_batch(GRAPH)).isfinite()


def test_squared_error_has_targets_one_and_zero():
    (users, items), batch = vectors(), whole_batch(GRAPH)
    scores = users @ items.T

    dense = ((scores[listed(batch, batch.positives)] - 1) ** 2).mean()
    dense = dense + (scores[listed(batch, batch.negatives)] ** 2).mean()
    assert_same(SquaredError()(users, items, batch), dense, [users, items])


@pytest.mark.parametrize("negatives", [3, 100])
def test_sampled_softmax_in_several_blocks(negatives, monkeypatch):
    monkeypatch.setattr(losses, "_BLOCK_USERS", 4)
    (users, items), batch = vectors(), whole_batch(GRAPH, negatives)
    loss = SampledSoftmax(negatives, temperature=0.5)

    ours = loss(loss.scored(users), loss.scored(items), batch)

    logits = torch.cosine_similarity(users[:, None], items[None], dim=2) / 0.5
    log_chance = logits - logits[:, batch.negatives].exp().sum(1, keepdim=True).log()
    assert_same(ours, -log_chance[listed(batch, batch.positives)].mean(), [users, items])


@pytest.mark.parametrize("shared_negatives", [None, 3])
def test_cross_fusion_follows_eqs_13_and_14(shared_negatives):
    (users, items), batch, fusion = vectors(), whole_batch(GRAPH, shared_negatives), cross_fusion()

    ours = fusion.penalty(users, items, batch)

    assert_same(ours, dense_cross(fusion, users, items, batch), [users, items])
    assert not list(fusion.parameters())


@pytest.mark.parametrize("name", ["lightgcn", "lr-gccf"])
def test_second_stage_follows_eq_16(name):
    kind, batch, fusion = BACKBONES[name], whole_batch(GRAPH), cross_fusion()
    backbone = kind(kind.Config(layers=1), GRAPH, DIM if name == "lightgcn" else DIM // 2)
    network = FusedNetwork(GRAPH, backbone, fusion, Bpr(), l2=0.3, dropout=0)

    ours = network.objective(batch)

    users, items = backbone(network.ids).split(GRAPH.data.shape)
    small = network.ids.split(GRAPH.data.shape) if name == "lightgcn" else (users, items)
    (u, i), (_, j) = listed(batch, batch.positives), listed(batch, batch.negatives)
    l2 = 0.3 / (2 * len(u)) * torch.cat([small[0][u], small[1][i], small[1][j]]).square().sum()
    dense = dense_bpr(users @ items.T, batch) + l2 + dense_cross(fusion, users, items, batch)
    assert_same(ours, dense, [network.ids])


@pytest.mark.parametrize("loss", [Bpr(), SampledSoftmax(100, 0.5)], ids=["bpr", "softmax"])
def test_a_batch_of_some_users_reads_their_rows(loss):
    mf, fusion = BACKBONES["mf"], cross_fusion()
    network = FusedNetwork(GRAPH, mf(mf.Config(), GRAPH, DIM), fusion, loss, l2=0, dropout=0)
    sampler = Sampler(GRAPH.data.liked, 6, np.random.default_rng(0), torch.device("cpu"))

    for batch in sampler.epoch(loss.shared_negatives):
        users, items = network()
        if isinstance(loss, Bpr):
            dense = dense_bpr(users @ items.T, batch)
        else:
            users, items = (x / x.norm(dim=1, keepdim=True) for x in (users, items))
            dense = -(users @ items.T / 0.5).log_softmax(1)[listed(batch, batch.positives)].mean()
        assert len(batch.users) < GRAPH.users
        assert_close(network.objective(batch), dense + dense_cross(fusion, users, items, batch))


def test_a_fusion_can_act_before_and_after_and_a_backbone_can_add_a_penalty():
    class Shifting(Fusion):
        def before(self, ids):
            return ids + 1

        def after(self, nodes):
            return nodes + torch.cat([self.side_users, self.side_items])

    class Penalised(BACKBONES["lightgcn"]):
        def penalty(self, batch):
            return 5.0

    side, batch = vectors(), whole_batch(GRAPH)
    fusion = Shifting(Fusion.Config(), Vectors(*(each.detach().numpy() for each in side)), DIM)
    backbone = Penalised(Penalised.Config(), GRAPH, DIM)
    network = FusedNetwork(GRAPH, backbone, fusion, Bpr(), l2=0, dropout=0)

    users, items = network()

    assert_close(torch.cat([users, items]), backbone(network.ids + 1) + torch.cat(side))
    assert_close(network.objective(batch), dense_bpr(users @ items.T, batch) + 5)


@pytest.mark.parametrize("name", ["concat", "sum", "weighted-sum", "attention"])
def test_the_simpler_fusions_score_as_their_equations_say(name):
    (a_u, a_i), (g_u, g_i) = [each.detach() for each in vectors()], vectors()
    fusion = FUSIONS[name](Fusion.Config(), Vectors(a_u.numpy(), a_i.numpy()), DIM)
    for weights in fusion.parameters():
        weights.data.normal_()

    users, items = fusion.after(torch.cat([g_u, g_i])).split(GRAPH.data.shape)

    if name == "concat":  # Eq. 22
        dense = a_u @ a_i.T + g_u @ g_i.T
    elif name == "sum":
        dense = (a_u + g_u) @ (a_i + g_i).T
    elif name == "weighted-sum":  # Eq. 24
        w1, w2, w3, w4 = fusion.weights
        dense = (a_u @ w1 + g_u @ w2) @ (a_i @ w3 + g_i @ w4).T
    else:
        layer, _, q = fusion.attention.logits

        def mixed(g, a):
            share = (SLOW * (q(layer(g).tanh()) - q(layer(a).tanh()))).sigmoid()
            return share * g + (1 - share) * a

        dense = mixed(g_u, a_u) @ mixed(g_i, a_i).T
    assert_close(users @ items.T, dense, atol=1e-4, rtol=1e-4)


def test_l2_on_all_is_the_papers_penalty_on_every_parameter():
    gin, batch = BACKBONES["gin"], whole_batch(GRAPH)
    network = FusedNetwork(
        GRAPH, gin(gin.Config(), GRAPH, DIM), None, Bpr(), 0.3, 0, l2_on_all=True
    )

    users, items = network()

    theta = torch.nn.utils.parameters_to_vector(network.parameters())
    assert_close(network.objective(batch), dense_bpr(users @ items.T, batch) + 0.3 * theta @ theta)


def test_cross_entropy_weighs_a_negative_as_four():
    (users, items), batch = vectors(), whole_batch(GRAPH)
    chance = (users @ items.T).sigmoid()

    dense = -chance[listed(batch, batch.positives)].log().mean()
    dense = dense - 4 * (1 - chance[listed(batch, batch.negatives)]).log().mean()
    assert_same(losses.CrossEntropy()(users, items, batch), dense, [users, items])


def test_dropout_hides_a_node_by_its_degree_and_only_in_training():
    mf = BACKBONES["mf"]
    network = FusedNetwork(GRAPH, mf(mf.Config(), GRAPH, DIM), None, Bpr(), l2=0, dropout=2)

    draws = torch.stack([torch.cat(network())[:, 0] for _ in range(2000)])

    expected = torch.tensor(2 / (2 + GRAPH.degrees))
    assert_close((draws == 0).float().mean(0), expected, atol=0.04, rtol=0)
    assert_close(torch.cat(network.eval()()), network.ids.data)
