"""LightGCN with features at layer 0."""

from torch import Tensor

from graftrec.nn.backbones.lightgcn import LightGCN
from graftrec.nn.graph import Graph
from graftrec.nn.layers import NodeFeatures


class LightGCNFeatures(LightGCN):
    """LightGCN whose nodes start from their id vector plus the vectors of their features."""

    uses = frozenset({"user", "item"})

    def __init__(self, config: LightGCN.Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        self.features = NodeFeatures(graph, dim)

    def forward(self, nodes: Tensor) -> Tensor:
        return super().forward(nodes + self.features())
