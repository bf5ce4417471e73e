"""GraphRec (Fan et al., 2019). Without user links, similar users stand in for friends."""

from collections.abc import Mapping
from functools import partial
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
    """Attention over rated items, raters and friends, with an MLP for the score."""

    class Config(Options):
        layers: int = Field(default=2, ge=1, le=64)
        """Hidden layers of the MLP that scores."""
        sampled: Width = 30
        """The most items, raters or friends that a node attends over."""
        friendship: float = Field(default=0.3, ge=0, le=1)
        """Without user links, the least cosine similarity that makes two users friends."""

    uses = frozenset({"user link"})
    has_head = True
    # With 8 steps an epoch, it stays at popularity's level for longer than any patience.
    steps_per_batch = 4
    defaults: ClassVar[Mapping[str, Any]] = {"loss": "bpr", "lr": 0.005, "patience": 15}

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        self.sizes = [graph.users, graph.items]
        self.of_items = Opinions(graph.levels, config.sampled, dim, of_users=True)
        self.of_raters = Opinions(graph.levels.T.tocsr(), config.sampled, dim, of_users=False)
        if (links := graph.links("user")) is None:
            friends = nearest_rows(graph.data.liked, config.sampled, threshold=config.friendship)
        else:
            friends = at_most(links, config.sampled, torch_rng())
        self.friends, self.of_friends = Neighbours(friends), Aggregation(dim)
        self.out_dim = -(-dim // 2)
        self.user_half = nn.Sequential(
            nn.Linear(2 * dim, dim), nn.ReLU(), nn.Linear(dim, self.out_dim)
        )
        self.item_half = nn.Linear(dim, self.out_dim, bias=False)
        self.head = Head(self.out_dim, config.layers)
        keep_signal(self)

    def start_epoch(self) -> None:
        self.of_items.resample()
        self.of_raters.resample()

    def forward(self, nodes: Tensor) -> Tensor:
        return self.for_batch(nodes, None)

    def for_batch(self, nodes: Tensor, batch: Batch | None) -> Tensor:
        users, items = nodes.split(self.sizes)
        by_items = self.of_items(users, items, batch)
        by_friends = self.of_friends(self.friends, users, by_items)
        by_raters = self.of_raters(items, users, batch)
        user_halves = self.user_half(torch.cat([by_items, by_friends], dim=1))
        return torch.cat([user_halves, self.item_half(by_raters)])


class Aggregation(nn.Module):
    """Dense([own; the attended mean of the neighbours]), as in the authors' code."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.key = nn.Linear(dim, _ATTENTION_WIDTH)
        self.query = nn.Linear(dim, _ATTENTION_WIDTH, bias=False)
        self.logit = nn.Linear(_ATTENTION_WIDTH, 1, bias=False)
        self.dense = nn.Linear(2 * dim, dim)

    def forward(
        self, neighbours: Neighbours, own: Tensor, others: Tensor, hidden: Tensor | None = None
    ) -> Tensor:
        mixed = neighbours.gather(self.key(others)) + self.query(own)[:, None]
        mean = neighbours.attend(self.logit(mixed.relu())[..., 0], others, hidden)
        return self.dense(torch.cat([own, mean], dim=1)).relu()


class RatingSample(nn.Module):
    """For each node, a random sample of its ratings, as lists of (partner, level) codes."""

    def __init__(self, rated: sp.csr_array, count: int, *, of_users: bool) -> None:
        super().__init__()
        levels, kept = int(rated.max()), at_most(rated, count, torch_rng())
        codes = kept.indices.astype(np.int64) * levels + kept.data.astype(np.int64) - 1
        shape = rated.shape[0], rated.shape[1] * levels
        self.neighbours = Neighbours(sp.csr_array((kept.data, codes, kept.indptr), shape))
        self.partners = Partners(kept, of_users=of_users)


class Opinions(nn.Module):
    """An aggregation over MLP([partner; rating]), which is computed once for each such pair.

    Each epoch trains on a new sample of the ratings, and scoring uses one fixed sample.
    """

    def __init__(self, rated: sp.csr_array, count: int, dim: int, *, of_users: bool) -> None:
        super().__init__()
        self.draw = partial(RatingSample, rated, count, of_users=of_users)
        self.fixed = self.drawn = self.draw()
        self.aggregate = Aggregation(dim)
        self.ratings = nn.Parameter(torch.randn(int(rated.max()), dim) / 10)
        self.first, self.second = nn.Linear(dim, dim, bias=False), nn.Linear(dim, dim)

    def resample(self) -> None:
        self.drawn = self.draw().to(self.ratings.device)

    def forward(self, own: Tensor, partners: Tensor, batch: Batch | None) -> Tensor:
        sample = self.drawn if self.training else self.fixed
        opinions = self.second((self.first(partners)[:, None] + self.ratings).relu()).flatten(0, 1)
        return self.aggregate(sample.neighbours, own, opinions, sample.partners.targets(batch))
