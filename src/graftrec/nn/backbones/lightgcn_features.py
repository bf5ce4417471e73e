"""LightGCN with features at layer 0."""

import scipy.sparse as sp
from torch import Tensor

from graftrec.data.matrices import unit_rows
from graftrec.nn.backbones.lightgcn import LightGCN
from graftrec.nn.graph import Graph
from graftrec.nn.layers import FeatureSum


class LightGCNFeatures(LightGCN):
    """LightGCN whose nodes start from their id vector plus the vectors of their features."""

    uses = frozenset({"user", "item"})

    def __init__(self, config: LightGCN.Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        tables = (graph.data.user_features, graph.users), (graph.data.item_features, graph.items)
        blocks = [unit_rows(f.matrix) if f else sp.csr_array((size, 1)) for f, size in tables]
        self.features = FeatureSum(sp.block_diag(blocks, format="csr"), dim)

    def forward(self, nodes: Tensor) -> Tensor:
        return super().forward(nodes + self.features())
