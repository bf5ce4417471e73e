"""HAN (Wang et al., 2019), with one network for users and one for items."""

from collections.abc import Mapping
from itertools import combinations, islice
from typing import Any, ClassVar

import scipy.sparse as sp
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.data.dataset import Dataset
from graftrec.data.features import Features
from graftrec.nn.backbones.backbone import Backbone, check_heads
from graftrec.nn.graph import Graph
from graftrec.nn.layers import NodeFeatures, ViewAttention
from graftrec.nn.needs import need_features
from graftrec.nn.neighbours import Neighbours, most_visited, torch_rng
from graftrec.options import Depth, Options, Width

MAX_SECOND_ORDER = 10
"""Paths on each side. Their number is the square of the attributes'."""


class HAN1(Backbone):
    """Attention over the nodes that share an attribute or a partner, then over those paths."""

    class Config(Options):
        layers: Depth = 1
        """Rounds of attention."""
        heads: PositiveInt = 2
        """Attention heads; `dim` must be a multiple."""
        sampled: Width = 20
        """Neighbours that are sampled on each path."""

    uses = frozenset({"user", "item"})
    defaults: ClassVar[Mapping[str, Any]] = {"lr": 0.02}
    second_order: ClassVar[int] = 0

    @classmethod
    def check(cls, data: Dataset) -> None:
        need_features(data, "HAN")

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        check_heads(dim, config.heads)
        data, self.sizes = graph.data, [graph.users, graph.items]
        self.features = NodeFeatures(graph, dim)
        self.sides = nn.ModuleList()
        for partners, table in (data.liked, data.user_features), (data.liked.T, data.item_features):
            paths = [_sample(path, config.sampled) for path in self.paths(partners.tocsr(), table)]
            layers = (Layer(paths, dim, config.heads) for _ in range(config.layers))
            self.sides.append(nn.Sequential(*layers))

    def paths(self, partners: sp.csr_array, table: Features | None) -> list[list[sp.csr_array]]:
        """Each is a list of nodes x things matrices, to be crossed there and back in turn."""
        attributes = [] if table is None else [x for x in table.blocks() if x.nnz]
        pairs = islice(combinations(attributes, 2), self.second_order)
        return [[partners], *([each] for each in attributes), *map(list, pairs)]

    def forward(self, nodes: Tensor) -> Tensor:
        inputs = (nodes + self.features()).split(self.sizes)
        return torch.cat([side(x) for side, x in zip(self.sides, inputs, strict=True)])


class HAN2(HAN1):
    """HAN-1, plus the paths that cross two attributes in turn."""

    second_order = MAX_SECOND_ORDER


class Layer(nn.Module):
    """Attention within each meta-path, and then across the paths."""

    def __init__(self, paths: list[Neighbours], dim: int, heads: int) -> None:
        super().__init__()
        self.within = nn.ModuleList(PathAttention(path, dim, heads) for path in paths)
        self.across = ViewAttention(dim, dim // 2 + 1, per_node=False)

    def forward(self, nodes: Tensor) -> Tensor:
        # Without the first term, the members of an attribute's clique would be all but equal.
        return nodes + self.across([attend(nodes) for attend in self.within])


class PathAttention(nn.Module):
    """Multi-head graph attention over a node's neighbours on one meta-path."""

    def __init__(self, neighbours: Neighbours, dim: int, heads: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.project = nn.Linear(dim, dim, bias=False)
        self.own, self.other = (nn.Parameter(torch.randn(heads, dim // heads) / 10) for _ in "ab")

    def forward(self, nodes: Tensor) -> Tensor:
        heads, gathered = self.project(nodes).chunk(len(self.own), dim=1), []
        for head, own, other in zip(heads, self.own, self.other, strict=True):
            logits = (head @ own)[:, None] + self.neighbours.gather(head @ other)
            gathered.append(self.neighbours.attend(F.leaky_relu(logits, 0.2), head))
        return F.elu(torch.cat(gathered, dim=1))


def _sample(path: list[sp.csr_array], count: int) -> Neighbours:
    """Sample each node's neighbours by random walks: a path's full graph is too large to form."""
    steps = [each for matrix in path for each in (matrix, matrix.T.tocsr())]
    reached = most_visited(steps, slice(-1, None), 2 * count, count, torch_rng())
    return Neighbours(reached + sp.eye_array(reached.shape[0], format="csr"))
