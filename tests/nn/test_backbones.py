"""Each backbone against its equation, in dense arithmetic."""

import pytest
import torch
from planted import small_graph, small_matrix
from torch.linalg import matrix_power
from torch.nn import functional as F
from torch.testing import assert_close

from graftrec.nn.backbones import BACKBONES
from graftrec.nn.feature_attention import LENGTH, QUERY_SCALE

R = torch.tensor(small_matrix(), dtype=torch.float32)
USERS, ITEMS = R.shape
NODES, DIM = USERS + ITEMS, 4
A = torch.zeros(NODES, NODES)
A[:USERS, USERS:], A[USERS:, :USERS] = R, R.T
EYE = torch.eye(NODES)


def normalised(adjacency):
    root = adjacency.sum(1) ** -0.5
    return root[:, None] * adjacency * root


S = normalised(A)


def backbone(name, **options):
    kind = BACKBONES[name]
    return kind(kind.Config(**options), small_graph(), DIM)


@pytest.fixture
def ids():
    return torch.randn(NODES, DIM, requires_grad=True)


@pytest.mark.parametrize("layers", [0, 1, 3])
def test_lightgcn_is_the_mean_of_powers_of_s(ids, layers):
    ours = backbone("lightgcn", layers=layers)(ids)

    dense = sum(matrix_power(S, k) for k in range(layers + 1)) @ ids / (layers + 1)
    assert_close(ours, dense)
    assert_close(*(torch.autograd.grad(each.sin().sum(), ids) for each in (ours, dense)))


def test_lightgcn_keeps_the_root_of_the_degrees():
    root = A.sum(1, keepdim=True).sqrt()
    assert_close(backbone("lightgcn")(root), root)


def test_mf_is_the_id_vectors(ids):
    assert_close(backbone("mf")(ids), ids)


def test_lr_gccf_adds_up_the_scores_of_its_layers(ids):
    network = backbone("lr-gccf", layers=2)
    ours = network(ids)

    layers = [matrix_power(normalised(A + EYE), k) @ ids for k in range(3)]
    assert_close(ours @ ours.T, sum(layer @ layer.T for layer in layers))
    assert network.out_dim == ours.shape[1] == 3 * DIM


@pytest.mark.parametrize("layers", [1, 2, 3, 5])
@pytest.mark.parametrize("recursion", ["code", "paper"])
def test_imp_gcn_passes_messages_within_groups(ids, layers, recursion):
    network = backbone("imp-gcn", layers=layers, recursion=recursion)
    hidden, _, last = network.grouping
    mixed = (ids + S @ ids)[:USERS] @ hidden.weight.T
    group = (torch.maximum(mixed, 0.2 * mixed) @ last.weight.T).argmax(1)
    masks = [torch.cat([group == g, torch.ones(ITEMS)]).diag() for g in range(3)]
    parts = [mask @ S @ mask for mask in masks]
    assert len(group.unique()) > 1
    assert_close(sum(parts), S)

    def layer(k):
        if recursion == "paper":
            return sum(matrix_power(part, k) for part in parts)
        return S @ sum(part @ matrix_power(EYE + part, k - 2) for part in parts)

    dense = (EYE + S + sum(layer(k) for k in range(2, layers + 1))) @ ids / (layers + 1)
    assert_close(network(ids), dense)


def test_imp_gcn_of_the_paper_with_one_group_is_lightgcn(ids):
    ours = backbone("imp-gcn", groups=1, recursion="paper")(ids)
    assert_close(ours, backbone("lightgcn")(ids))


def test_gin_updates_the_plain_sum_with_an_mlp(ids):
    network = backbone("gin", layers=2, epsilon=0.5)

    def dense_layer(x, linear, norm):
        x = x @ linear.weight.T + linear.bias
        return (x - x.mean(0)) / (x.var(0, correction=0) + 1e-5).sqrt() * norm.weight + norm.bias

    layers = [ids]
    for k, (first, first_norm, _, second, second_norm, _) in enumerate(network.updates):
        hidden = dense_layer((1.5 * EYE + A) @ layers[-1], first, first_norm).relu()
        output = dense_layer(hidden, second, second_norm)
        layers.append(output.relu() if k == 0 else output)
    assert_close(network(ids), sum(layers) / 3)
    assert_close(network.eval()(ids), sum(layers) / 3)


def attended(attention, user_id, tokens, weights):
    """Eqs. 3 to 6 for one user, on the embeddings themselves and with the weights as priors."""
    normed, heads = F.layer_norm(tokens, [DIM]), []
    for part in torch.arange(DIM).chunk(attention.heads):
        keys, values = normed[:, part], tokens[:, part]
        if attention.token_pairs is not None:
            q, k = attention.query(normed)[:, part], attention.key(normed)[:, part]
            mixing = F.normalize(weights * (q @ k.T / len(part) ** 0.5).exp(), p=1)
            keys, values = (keys + mixing @ keys) / 2, (values + mixing @ values) / 2
        query = attention.user_query(user_id)[part] * QUERY_SCALE / len(part) ** 0.5
        heads.append(F.normalize(weights * (keys @ query).exp(), p=1, dim=0) @ values)
    return torch.cat(heads) * weights.sum()


@pytest.mark.parametrize("cap", [16, 2])
@pytest.mark.parametrize("name", ["atgcn", "atgcn-if", "atgcn-f"])
def test_atgcn_layer_zero_follows_eqs_2_to_7_in_value_and_gradient(ids, name, cap):
    network, data = backbone(name, layers=0, max_features=cap), small_graph().data
    features = network.features
    for weights in features.parameters():
        weights.data.normal_()
    tokens, attention = features.of_items.tokens, features.attention
    of_items = torch.tensor(data.item_features.matrix.toarray())
    profiles = R @ of_items / R.sum(1, keepdim=True)

    ours = network(ids)

    users = []
    for user, profile in enumerate(profiles):
        users.append(profile @ tokens)
        if name != "atgcn-f":
            # Which of two equally strong features gets the last slot is left open.
            kept = attention.slots.columns.view(USERS, -1)[user][attention.weights[:, user] > 0]
            assert_close(profile[kept].sort().values, profile[profile > 0].sort().values[-cap:])
            plain = profile[kept] @ tokens[kept]
            users[-1] = (
                users[-1] - plain + attended(attention, ids[user], tokens[kept], profile[kept])
            )
    of_users = torch.tensor(data.user_features.matrix.toarray()) @ features.of_users.tokens
    halves = [
        F.normalize(x - x.mean(0)) for x in (torch.stack(users) + of_users, of_items @ tokens)
    ]
    dense = torch.cat([ids, LENGTH * torch.cat(halves)], dim=1)
    assert_close(ours, dense)
    inputs = [ids, *network.parameters()]
    assert_close(*(torch.autograd.grad(x.sin().sum(), inputs) for x in (ours, dense)))


@pytest.mark.parametrize("propagation", ["light", "unit"])
def test_atgcns_default_readout_is_the_mean_of_the_layers_that_it_would_concatenate(
    ids, propagation
):
    mean, concat = (
        backbone("atgcn", propagation=propagation, readout=x) for x in ("mean", "concat")
    )
    concat.load_state_dict(mean.state_dict())

    assert_close(mean(ids), concat(ids).unflatten(1, (4, -1)).mean(1))
    assert mean.out_dim == 2 * DIM


@pytest.mark.parametrize("propagation", ["light", "unit", "printed"])
def test_atgcn_concatenates_its_graph_layers(ids, propagation):
    network = backbone("atgcn", layers=2, propagation=propagation, readout="concat")

    layers = network(ids).split(2 * DIM, dim=1)

    assert network.out_dim == 2 * DIM * len(layers) == 6 * DIM
    for k in range(2):
        expected = (A if propagation == "printed" else S) @ layers[k]
        if propagation != "light":
            expected = expected @ network.weights[k].weight.T
            expected = torch.maximum(expected, 0.2 * expected)
        if propagation == "unit":
            expected = expected / expected.norm(dim=1, keepdim=True)
        if propagation == "printed":
            expected = expected.exp() / expected.exp().sum(1, keepdim=True)
        assert_close(layers[k + 1], expected)
