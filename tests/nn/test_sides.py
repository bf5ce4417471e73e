import numpy as np
import pytest
import torch
from planted import small_graph, small_matrix
from torch import nn
from torch.testing import assert_close

from graftrec.nn.network import Vectors
from graftrec.nn.sides.attributes import AttributeSide, Towers
from graftrec.nn.sides.side import at_width

R = torch.tensor(small_matrix(), dtype=torch.float32)


def dense_tower(tower, features, partners, config):
    """Eqs. 9 to 12."""
    shared, sizes = partners @ partners.T, partners.sum(1)
    cosine, jaccard = shared / sizes.outer(sizes).sqrt(), shared / (sizes[:, None] + sizes - shared)
    graph = cosine if config.similarity == "cosine" else jaccard
    graph = graph * (graph >= config.threshold)
    assert len(graph) < graph.count_nonzero() < shared.count_nonzero()
    if config.side_average:
        graph = graph / graph.sum(1, keepdim=True)

    def activate(x):
        return ((x - x.mean(0)) / (x.var(0, correction=0) + 1e-5).sqrt()).relu()

    *hidden, last = (layer for layer in tower.layers if isinstance(layer, nn.Linear))
    x = activate(features @ tower.embed.tokens)
    if config.side_layers:
        x = hidden[0](x)
        for k in range(config.side_layers):
            x = activate(hidden[k + 1](graph @ x))
    return last(x)


@pytest.mark.parametrize("tables", [(True, True), (True, False), (False, True)])
@pytest.mark.parametrize(
    "options", [{}, {"similarity": "jaccard"}, {"side_average": False}, {"side_layers": 0}]
)
def test_towers_follow_eqs_9_to_12(tables, options):
    config = AttributeSide.Config(side_dim=5, threshold=0.42, **options)
    data = small_graph(*tables).data
    x, y = (
        None if each is None else torch.tensor(each.matrix.toarray())
        for each in (data.user_features, data.item_features)
    )
    # With one table, the other side starts from the mean features of its neighbours.
    x = R @ y / R.sum(1)[:, None] if x is None else x
    y = R.T @ x / R.sum(0)[:, None] if y is None else y
    towers = Towers(config, data, width=6)

    users, items = towers()

    assert_close(users, dense_tower(towers.users, x, R, config), atol=1e-4, rtol=1e-4)
    assert_close(items, dense_tower(towers.items, y, R.T, config), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("width", [2, 9])
def test_adapter_gives_the_best_scores_of_that_rank(width):
    rng = np.random.default_rng(0)
    side = Vectors(rng.normal(size=(12, 5)), rng.normal(size=(30, 5)))

    users, items = at_width(side, width)

    left, strengths, right = np.linalg.svd(side.users @ side.items.T, full_matrices=False)
    assert users.shape[1] == items.shape[1] == width
    best = left[:, :width] * strengths[:width] @ right[:width]
    np.testing.assert_allclose(users @ items.T, best, atol=1e-4)
    assert np.square(users).mean() == pytest.approx(np.square(items).mean(), rel=1e-4)
