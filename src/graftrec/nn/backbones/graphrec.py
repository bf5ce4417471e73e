"""GraphRec (Fan et al., 2019). As in GraphTransfer, similar users stand in for friends."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import Field
from torch import Tensor, nn

from graftrec.classic.similarity import nearest_rows
from graftrec.nn.backbones.backbone import Backbone
from graftrec.nn.batch import Batch
from graftrec.nn.graph import Graph
from graftrec.nn.head import Head
from graftrec.nn.layers import keep_signal
from graftrec.nn.neighbours import Neighbours, Partners, at_most, torch_rng
from graftrec.options import Options, Width

_ATTENTION_WIDTH = 16


class GraphRec(Backbone):
    """Attention over rated items, raters and similar users, with an MLP for the score."""

    class Config(Options):
        layers: int = Field(default=2, ge=1, le=64)
        """Hidden layers of the MLP that scores."""
        sampled: Width = 30
        """The most items, raters or friends that a node attends over."""
        friendship: float = Field(default=0.3, ge=0, le=1)
        """The least cosine similarity that makes two users friends."""

    has_head = True
    defaults: ClassVar[Mapping[str, Any]] = {"loss": "bpr", "lr": 0.005, "patience": 15}

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        self.sizes, rng = [graph.users, graph.items], torch_rng()
        self.of_items = Opinions(at_most(graph.levels, config.sampled, rng), dim, of_users=True)
        raters = at_most(graph.levels.T.tocsr(), config.sampled, rng)
        self.of_raters = Opinions(raters, dim, of_users=False)
        friends = nearest_rows(graph.data.liked, config.sampled, threshold=config.friendship)
        self.of_friends = Aggregation(Neighbours(friends), dim)
        self.out_dim = -(-dim // 2)
        self.user_half = nn.Sequential(
            nn.Linear(2 * dim, dim), nn.ReLU(), nn.Linear(dim, self.out_dim)
        )
        self.item_half = nn.Linear(dim, self.out_dim, bias=False)
        self.head = Head(self.out_dim, config.layers)
        keep_signal(self)

    def forward(self, nodes: Tensor) -> Tensor:
        return self.for_batch(nodes, None)

    def for_batch(self, nodes: Tensor, batch: Batch | None) -> Tensor:
        users, items = nodes.split(self.sizes)
        by_items = self.of_items(users, items, batch)
        by_friends = self.of_friends(users, by_items)
        by_raters = self.of_raters(items, users, batch)
        user_halves = self.user_half(torch.cat([by_items, by_friends], dim=1))
        return torch.cat([user_halves, self.item_half(by_raters)])


class Aggregation(nn.Module):
    """Dense([own; the attended mean of the neighbours]), as in the authors' code."""

    def __init__(self, neighbours: Neighbours, dim: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.key = nn.Linear(dim, _ATTENTION_WIDTH)
        self.query = nn.Linear(dim, _ATTENTION_WIDTH, bias=False)
        self.logit = nn.Linear(_ATTENTION_WIDTH, 1, bias=False)
        self.dense = nn.Linear(2 * dim, dim)

    def forward(self, own: Tensor, others: Tensor, hidden: Tensor | None = None) -> Tensor:
        mixed = self.neighbours.gather(self.key(others)) + self.query(own)[:, None]
        mean = self.neighbours.attend(self.logit(mixed.relu())[..., 0], others, hidden)
        return self.dense(torch.cat([own, mean], dim=1)).relu()


class Opinions(nn.Module):
    """An aggregation over MLP([partner; rating]), which is computed once for each such pair."""

    def __init__(self, rated: sp.csr_array, dim: int, *, of_users: bool) -> None:
        super().__init__()
        levels = int(rated.max())
        codes = rated.indices.astype(np.int64) * levels + rated.data.astype(np.int64) - 1
        shape = rated.shape[0], rated.shape[1] * levels
        self.partners = Partners(rated, of_users=of_users)
        self.aggregate = Aggregation(
            Neighbours(sp.csr_array((rated.data, codes, rated.indptr), shape)), dim
        )
        self.ratings = nn.Parameter(torch.randn(levels, dim) / 10)
        self.first, self.second = nn.Linear(dim, dim, bias=False), nn.Linear(dim, dim)

    def forward(self, own: Tensor, partners: Tensor, batch: Batch | None) -> Tensor:
        opinions = self.second((self.first(partners)[:, None] + self.ratings).relu())
        return self.aggregate(own, opinions.flatten(0, 1), self.partners.targets(batch))
