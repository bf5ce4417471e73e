"""The papers' baselines against their equations, in dense arithmetic or plain loops."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch
from planted import dataset, listed, rich_events, small_graph, small_matrix, whole_batch
from torch.nn import functional as F
from torch.testing import assert_close

from graftrec.nn.backbones import BACKBONES
from graftrec.nn.graph import Graph
from graftrec.nn.layers import ViewAttention
from graftrec.nn.neighbours import Neighbours, at_most, most_visited, nearest_with_random_ties
from graftrec.scoring.head import head_scores

R = torch.tensor(small_matrix(), dtype=torch.float32)
USERS, ITEMS = R.shape
NODES, DIM = USERS + ITEMS, 8
A = torch.zeros(NODES, NODES)
A[:USERS, USERS:], A[USERS:, :USERS] = R, R.T
DEGREES = A.sum(1)
EVENTS = rich_events()
RATINGS = torch.zeros_like(R)
RATINGS[EVENTS["user"].tolist(), EVENTS["item"].tolist()] = torch.tensor(EVENTS["rating"]).float()


def backbone(name, graph=None, **options):
    kind = BACKBONES[name]
    return kind(kind.Config(**options), graph or small_graph(), DIM).eval()


def shaken(network):
    for weights in network.parameters():
        weights.data.normal_(std=0.5)
    return network


def mean_rows(matrix):
    return matrix / matrix.sum(1, keepdim=True).clamp(min=1)


@pytest.fixture
def ids():
    return torch.randn(NODES, DIM, requires_grad=True)


def test_ngcf_is_a_loop_over_edges(ids):
    network = backbone("ngcf", layers=2)

    layers = [ids]
    for w1, w2 in zip(network.sums, network.products, strict=True):
        e, rows = layers[-1], []
        for u in range(NODES):
            messages = [
                (w1(e[i]) + w2(e[i] * e[u])) / (DEGREES[u] * DEGREES[i]).sqrt()
                for i in A[u].nonzero()[:, 0]
            ]
            rows.append(F.leaky_relu(w1(e[u]) + sum(messages), 0.2))
        layers.append(torch.stack(rows))
    assert_close(network(ids), torch.cat(layers, dim=1))


def test_atgcf_without_its_features_is_ngcf(ids):
    atgcf, ngcf = backbone("atgcf", layers=2), backbone("ngcf", layers=2)
    for weights in atgcf.features.parameters():
        weights.data.zero_()
    for wide, narrow in zip(atgcf.propagate.parameters(), ngcf.parameters(), strict=True):
        wide.data = torch.block_diag(narrow.data, narrow.data)

    ours, plain = atgcf(ids), ngcf(ids)

    assert_close(ours @ ours.T, plain @ plain.T)


def test_gcmc_sums_a_table_for_each_rating(ids):
    network = shaken(backbone("gcmc", Graph(dataset(EVENTS))))

    c, table, received = (DEGREES[:, None] * DEGREES) ** -0.5, ids, 0
    for rating, step in zip((3, 4, 5), [0, *network.encoder.steps], strict=True):
        edges = torch.zeros_like(A)
        edges[:USERS, USERS:], edges[USERS:, :USERS] = rating == RATINGS, (rating == RATINGS).T
        table = table + step
        received = received + (c * edges) @ table
    z = network.encoder.dense[0](received.relu())
    users, items = network(ids).split([USERS, ITEMS])
    assert_close(users @ items.T, z[:USERS] @ network.bilinear.weight.T @ z[USERS:].T)


def test_pinsage_is_its_dense_form_over_the_most_visited_nodes(ids):
    network = backbone("pinsage", sampled=3)
    weights = network.importance(torch.eye(NODES))

    h = ids
    for send, update in zip(network.sends, network.updates, strict=True):
        h = update(torch.cat([h, weights @ send(h).relu()], dim=1)).relu()
        h = h / h.norm(dim=1, keepdim=True).clamp(min=1e-12)
    assert_close(network(ids), network.last(h))
    assert_close(weights.sum(1), torch.ones(NODES))
    assert not weights.diagonal().any()
    assert (weights > 0).sum(1).max() == 3


def test_visits_after_two_steps_tend_to_the_square_of_the_walk_matrix():
    steps, walks = [sp.csr_array(A.numpy())] * 2, 20_000

    visits = most_visited(steps, slice(-1, None), walks, NODES, np.random.default_rng(0))

    expected = torch.linalg.matrix_power(mean_rows(A), 2).fill_diagonal_(0)
    np.testing.assert_allclose(visits.toarray() / walks, expected, atol=0.015)


def test_a_sample_of_each_row_keeps_its_values():
    matrix = sp.csr_array(RATINGS.numpy())

    kept = at_most(matrix, 2, np.random.default_rng(0)).toarray()

    assert list((kept > 0).sum(1)) == list(np.minimum(2, np.diff(matrix.indptr)))
    assert np.array_equal(kept, matrix.toarray() * (kept > 0))


def test_attention_over_padded_lists_has_the_dense_gradient():
    pattern = R * (torch.arange(USERS) > 0)[:, None]  # The first row has no neighbour.
    lists = Neighbours(sp.csr_array(pattern.numpy()))
    keys, values = (torch.randn(ITEMS, *shape, requires_grad=True) for shape in ((), (DIM,)))

    ours = lists.attend(lists.gather(keys), values)

    odds = pattern * keys.exp()
    dense = odds / odds.sum(1, keepdim=True).clamp(min=1e-20) @ values
    assert_close(ours, dense)
    assert_close(*(torch.autograd.grad(x.sin().sum(), [keys, values]) for x in (ours, dense)))


@pytest.mark.parametrize("name", ["han-1", "han-2"])
def test_han_is_a_masked_softmax_over_each_meta_path(ids, name):
    users = pd.DataFrame({"user": range(9), "town": [*"xyzxyzxy", ""], "job": [*"ppqqrrsst"]})
    network = backbone(name, Graph(dataset(EVENTS, users)), sampled=600)
    town, job = (
        torch.tensor(pd.get_dummies(users[column]).drop(columns=rare).to_numpy(np.float32))
        for column, rare in (("town", ""), ("job", "t"))
    )
    paths = [R @ R.T, town @ town.T, job @ job.T] + [town @ town.T @ job @ job.T] * (
        name == "han-2"
    )
    [layer], x = network.sides[0], (ids + network.features())[:USERS]

    views = []
    for attention, path in zip(layer.within, paths, strict=True):
        heads = []
        parts = attention.project(x).chunk(2, dim=1), attention.own, attention.other
        for h, a1, a2 in zip(*parts, strict=True):
            logits = F.leaky_relu((h @ a1)[:, None] + h @ a2, 0.2)
            heads.append(
                logits.masked_fill(path + torch.eye(USERS) == 0, -torch.inf).softmax(1) @ h
            )
        views.append(F.elu(torch.cat(heads, dim=1)))
    beta = torch.stack([layer.across.logits(view).mean() for view in views]).softmax(0)
    assert_close(network(ids)[:USERS], x + sum(b * z for b, z in zip(beta, views, strict=True)))


def test_am_gcn_and_its_penalties_equal_their_square_forms(ids):
    network = backbone("am-gcn", consistency=0.7, disparity=30)
    ours = network(ids)

    def gcn(layers, graph):
        return layers[1](graph @ layers[0](graph @ (ids + network.features())).relu())

    t, f = mean_rows(A + torch.eye(NODES)), network.likeness(torch.eye(NODES))
    z_t, z_f = gcn(network.on_topology.layers, t), gcn(network.on_likeness.layers, f)
    c_t, c_f = (gcn(network.common.layers, graph) for graph in (t, f))
    assert_close(ours, ids + network.features() + network.attention([z_t, z_f, (c_t + c_f) / 2]))
    assert f[0, 3] > 0 == f[0, 1] == f[:USERS, USERS:].sum()  # Users 0 and 3 share a town.

    h = torch.eye(NODES) - 1 / NODES
    u_t, u_f = (F.normalize(h @ each, dim=1) for each in (c_t, c_f))
    hsic = sum((h @ z @ z.T @ h @ c @ c.T).trace() for z, c in ((z_t, c_t), (z_f, c_f)))
    dense = 0.7 * (u_t @ u_t.T - u_f @ u_f.T).square().mean() + 30 * hsic / 2 / NODES**2
    assert_close(network.penalty(None), dense)


def test_equal_features_make_no_hubs_and_a_rare_row_still_finds_its_nearest():
    rows = np.array([[1, 1, 0, 0]] * 300 + [[0, 0, 1, 0]] * 300 + [[1, 0, 0, 1], [0, 0, 0, 0]])

    links = nearest_with_random_ties(sp.csr_array(rows), 3, np.random.default_rng(0)).toarray() > 0

    assert set(links[:600].sum(1)) == {3}
    assert links.sum(0).max() <= 4
    assert not links.diagonal().any()
    assert (rows @ rows.T)[links].all()
    assert links[600, :300].any()


def test_graphrec_trains_on_other_neighbours_each_epoch_and_scores_with_the_same(ids):
    network = backbone("graphrec", Graph(dataset(EVENTS)), sampled=1)

    def outputs():
        network.start_epoch()
        return network.train()(ids), network.eval()(ids)

    first, second = outputs(), outputs()
    assert not torch.allclose(first[0], second[0])
    assert_close(first[1], second[1])


def test_equal_views_pass_through_attention_unchanged(ids):
    assert_close(ViewAttention(DIM, 16, per_node=True)([ids] * 3), ids)


@pytest.mark.parametrize("priced", [True, False])
def test_pups_dot_product_is_its_pairwise_terms(ids, priced):
    table = pd.DataFrame({"item": range(7), "kind": [*"aabbccc"], "price": [1, 1, 9, 9, 9, 1, 1]})
    graph = Graph(dataset(EVENTS, items=table if priced else table.drop(columns="price")))
    network = shaken(backbone("pup", graph, alpha=0.3))
    features = graph.data.item_features
    kinds = features.blocks()[::-1] if priced else [features.matrix.sign()]
    links = torch.tensor(sp.hstack(kinds).toarray())

    edges = torch.block_diag(A, torch.zeros(links.shape[1], links.shape[1]))
    edges[USERS:NODES, NODES:], edges[NODES:, USERS:NODES] = links, links.T
    smoothed = mean_rows(edges + torch.eye(len(edges))) @ torch.cat([ids, network.attributes])
    u, i, rest = (smoothed + network.biases[0]).tanh().split([USERS, ITEMS, links.shape[1]])

    def triangle(users, a, b):
        return users @ a.T + users @ b.T + (a * b).sum(1)

    if priced:
        p, c = links[:, :2] @ rest[:2], links[:, 2:] @ rest[2:]
        dense = triangle(u[:, :7], i[:, :7], p[:, :7]) + 0.3 * triangle(
            u[:, 7:], c[:, 7:], p[:, 7:]
        )
    else:
        dense = triangle(u, i, links @ rest)
    users, items = network(ids).split([USERS, ITEMS])
    assert_close(users @ items.T, dense)


def test_neumf_is_a_weighted_product_beside_an_mlp(ids):
    network, batch = shaken(backbone("neumf")), whole_batch(small_graph())
    users, items = network(ids).split([USERS, ITEMS])

    (p, p2), (q, q2) = ids[:USERS].chunk(2, dim=1), ids[USERS:].chunk(2, dim=1)
    joined = torch.cat(torch.broadcast_tensors(p2[:, None], q2[None]), dim=2)
    first = torch.cat([network.of_users.weight, network.of_items.weight], dim=1)
    active = joined @ first.T + network.of_users.bias
    for layer in network.head.layers:
        active = layer(active.relu())
    dense = (p * network.product_weights) @ q.T + active[..., 0]

    trained = network.head(batch.rows(users), items, batch.positives)
    served = head_scores(network.head.arrays(), users.detach().numpy(), items.detach().numpy())
    assert_close(trained, dense[listed(batch, batch.positives)])
    np.testing.assert_allclose(served, dense.detach(), atol=1e-5)


def test_neumf_with_a_silent_mlp_is_matrix_factorisation(ids):
    network = backbone("neumf")
    for weights in network.head.layers[-1].parameters():
        weights.data.zero_()

    scores = head_scores(network.head.arrays(), *np.split(network(ids).detach().numpy(), [USERS]))

    np.testing.assert_allclose(scores, (ids[:USERS, :4] @ ids[USERS:, :4].T).detach(), atol=1e-6)


def attended(part, own, others):
    """One node's aggregation, with no padding."""
    mean = torch.zeros(DIM)
    if others:
        logits = torch.cat([part.logit((part.key(x) + part.query(own)).relu()) for x in others])
        mean = logits.softmax(0) @ torch.stack(others)
    return part.dense(torch.cat([own, mean])).relu()


@pytest.mark.parametrize("masked", [False, True])
def test_graphrec_is_a_loop_over_nodes_that_skips_the_pairs_to_predict(ids, masked):
    graph = Graph(dataset(EVENTS))
    network, shown, batch = (
        shaken(backbone("graphrec", graph, friendship=0.55)),
        RATINGS.clone(),
        None,
    )
    if masked:
        batch = (whole := whole_batch(graph)).only(torch.arange(len(whole.positives)) % 3 == 0)
        shown[batch.liked()] = 0

    def by_opinions(part, owners, partners, ratings):
        def opinion(j, rating):
            return part.second((part.first(partners[j]) + part.ratings[int(rating) - 3]).relu())

        return [
            attended(part.aggregate, own, [opinion(j, r) for j, r in enumerate(row) if r])
            for own, row in zip(owners, ratings, strict=True)
        ]

    p, q = ids.split([USERS, ITEMS])
    h, z = by_opinions(network.of_items, p, q, shown), by_opinions(network.of_raters, q, p, shown.T)
    friends = (F.normalize(R, dim=1) @ F.normalize(R, dim=1).T).fill_diagonal_(0) >= 0.55
    assert 0 < friends.any(1).sum() < USERS or 0 < friends.sum() < USERS * (USERS - 1)
    social = [
        attended(network.of_friends, p[u], [h[v] for v in friends[u].nonzero()[:, 0]])
        for u in range(USERS)
    ]
    users = network.user_half(torch.cat([torch.stack(h), torch.stack(social)], dim=1))
    dense = torch.cat([users, network.item_half(torch.stack(z))])
    assert_close(network.for_batch(ids, batch), dense, atol=1e-4, rtol=1e-4)
