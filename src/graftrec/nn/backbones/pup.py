"""PUP (Zheng et al., 2020). With no price and category, it is its authors' one-attribute form."""

from collections.abc import Mapping
from typing import Any, ClassVar

import scipy.sparse as sp
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn

from graftrec.data.dataset import Dataset
from graftrec.data.features import Features
from graftrec.data.names import last_word
from graftrec.nn.backbones.backbone import Backbone
from graftrec.nn.graph import Graph
from graftrec.nn.needs import need_item_features
from graftrec.nn.sparse import SparseMatrix
from graftrec.options import Chance, Options
from graftrec.util.sparse import mean_rows


class PUP(Backbone):
    """A graph of users, items, categories and price levels, scored by pairwise products."""

    class Config(Options):
        layers: int = Field(default=1, ge=1, le=64)
        """Graph layers."""
        alpha: NonNegativeFloat = 0.5
        """Weight of the branch for the price within a category."""
        message_dropout: Chance = 0.1
        """The share of each layer's output that is dropped in training."""

    uses = frozenset({"item"})
    defaults: ClassVar[Mapping[str, Any]] = {"loss": "bpr"}

    @classmethod
    def check(cls, data: Dataset) -> None:
        need_item_features(data, "PUP")

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        assert graph.data.item_features is not None
        kinds = _attributes(graph.data.item_features)
        links, liked = sp.hstack(kinds, format="csr"), graph.data.liked
        edges = sp.block_array([[None, liked, None], [liked.T, None, links], [None, links.T, None]])
        self.smooth = SparseMatrix(mean_rows((edges + sp.eye_array(edges.shape[0])).tocsr()))
        self.of_items = nn.ModuleList(SparseMatrix(mean_rows(each)) for each in kinds)
        self.sizes = [graph.users, graph.items, *(each.shape[1] for each in kinds)]
        self.attributes = nn.Parameter(torch.randn(links.shape[1], dim) * self.initial_scale)
        self.biases = nn.Parameter(torch.zeros(config.layers, dim))
        self.dropout, self.alpha = nn.Dropout(config.message_dropout), config.alpha
        self.local = -(-dim // 8) if len(kinds) == 2 else 0
        self.out_dim = dim + 1

    def encode(self, nodes: Tensor) -> list[Tensor]:
        """Users, items, and for each item the mean of each kind of its attribute nodes."""
        nodes = torch.cat([nodes, self.attributes])
        for bias in self.biases:
            nodes = self.dropout((self.smooth(nodes) + bias).tanh())
        users, items, *kinds = nodes.split(self.sizes)
        return [users, items, *(mean(x) for mean, x in zip(self.of_items, kinds, strict=True))]

    def forward(self, nodes: Tensor) -> Tensor:
        """u.i + u.p + i.p, plus alpha (u.c + u.p + c.p) on the last columns, as one dot product."""
        users, items, price, *category = self.encode(nodes)
        wide = self.dim - self.local
        paired = torch.cat([items[:, :wide], *(each[:, wide:] for each in category)], dim=1)
        weights = torch.cat([nodes.new_ones(wide), nodes.new_full([self.local], self.alpha)])
        constant = (weights * paired * price).sum(dim=1, keepdim=True)
        users = torch.cat([users, torch.ones_like(users[:, :1])], dim=1)
        return torch.cat([users, torch.cat([weights * (paired + price), constant], dim=1)])


def _attributes(features: Features) -> list[sp.csr_array]:
    """Price levels and categories if there are both; else all attributes as one kind."""
    columns = [
        each for each in zip(features.encoders, features.blocks(), strict=True) if each[1].nnz
    ]
    prices = [block for encoder, block in columns if last_word(encoder.name) == "price"]
    categories = [
        block
        for encoder, block in columns
        if encoder.kind in ("category", "list") and last_word(encoder.name) != "price"
    ]
    return [prices[0], categories[0]] if prices and categories else [features.matrix.sign()]
