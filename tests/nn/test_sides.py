import numpy as np
import pandas as pd
import pytest
import torch
from planted import dataset, rich_events, small_graph, small_matrix, whole_batch
from torch.testing import assert_close

from graftrec.nn.graph import Graph
from graftrec.nn.network import Vectors
from graftrec.nn.sides.attributes import AttributeSide, Towers
from graftrec.nn.sides.side import at_width

R = torch.tensor(small_matrix(), dtype=torch.float32)


def dense_tower(tower, features, partners, config):
    """Eqs. 9 to 12."""
    shared, sizes = partners @ partners.T, partners.sum(1)
    cosine, jaccard = sizes.outer(sizes).sqrt(), sizes[:, None] + sizes - shared
    graph = shared / ((cosine if config.similarity == "cosine" else jaccard) + config.side_shrink)
    graph.fill_diagonal_(1)
    graph = graph * (graph >= config.threshold)
    assert len(graph) < graph.count_nonzero() < shared.count_nonzero()
    if config.side_average:
        graph = graph / graph.sum(1, keepdim=True)

    def activate(x):
        return ((x - x.mean(0)) / (x.var(0, correction=0) + 1e-5).sqrt()).relu()

    x = tower.mlp[-1](
        activate(
            sum(x @ tokens for x, tokens in zip(features, tower.inputs.parameters(), strict=True))
        )
    )
    assert len(tower.graph_layers) == config.side_layers
    for _, linear, norm, _ in tower.graph_layers:
        x = x + norm.weight * activate(linear(graph @ x))
    return tower.last(x)


@pytest.mark.parametrize("tables", [(True, True), (True, False), (False, True)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"similarity": "jaccard"},
        {"side_average": False},
        {"side_layers": 0},
        {"side_partners": False},
    ],
)
def test_towers_follow_eqs_9_to_12(tables, options):
    config = AttributeSide.Config(side_dim=5, threshold=0.36, side_shrink=0.5, **options)
    graph = small_graph(*tables)
    data = graph.data
    x, y = (
        None if each is None else torch.tensor(each.matrix.toarray())
        for each in (data.user_features, data.item_features)
    )

    def inputs(own, others, partners):
        """A node's own features, and the mean of its partners'."""
        reads_partners = others is not None and (own is None or config.side_partners)
        means = [partners @ others / partners.sum(1, keepdim=True)] if reads_partners else []
        return means if own is None else [own, *means]

    x, y = inputs(x, y, R), inputs(y, x, R.T)
    towers = Towers(config, graph, width=6)

    users, items = towers()

    assert_close(users, dense_tower(towers.users, x, R, config), atol=1e-4, rtol=1e-4)
    assert_close(items, dense_tower(towers.items, y, R.T, config), atol=1e-4, rtol=1e-4)


def test_with_ratings_as_targets_the_loss_is_eq_15():
    events = rich_events()
    graph = Graph(dataset(events, items=pd.DataFrame({"item": range(7), "kind": [*"aabbccc"]})))
    side = AttributeSide(AttributeSide.Config(side_loss="ratings"))
    towers = side.towers(graph, width=6)

    users, items = towers()

    scores = (users @ items.T)[events["user"].tolist(), events["item"].tolist()]
    errors = scores - torch.tensor(events["rating"].tolist())
    assert_close(towers.objective(whole_batch(graph)), errors.square().mean())
    assert not side.ranks(graph.data)
    assert side.ranks(small_graph().data)  # It has no ratings.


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
