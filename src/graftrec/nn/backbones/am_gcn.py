"""AM-GCN (Wang et al., 2020), over the user-item graph and a graph of like features."""

from collections.abc import Mapping
from typing import Any, ClassVar

import scipy.sparse as sp
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.data.dataset import Dataset
from graftrec.data.features import Features
from graftrec.nn.backbones.backbone import Backbone
from graftrec.nn.batch import Batch
from graftrec.nn.graph import Graph
from graftrec.nn.layers import NodeFeatures, ViewAttention, keep_signal
from graftrec.nn.needs import need_features
from graftrec.nn.neighbours import nearest_with_random_ties, torch_rng
from graftrec.nn.sparse import SparseMatrix
from graftrec.options import Options, Width
from graftrec.util.sparse import mean_rows


class AMGCN(Backbone):
    """Attention over three GCNs: on the interactions, on like features, and shared by both."""

    class Config(Options):
        layers: int = Field(default=2, ge=1, le=64)
        """Layers of each GCN."""
        alike: Width = 7
        """Edges from a node to those with the most similar features."""
        consistency: NonNegativeFloat = 1e-3
        """Weight of the penalty on the shared GCN for seeing the graphs differently: gamma."""
        disparity: NonNegativeFloat = 1e-4
        """Weight of the penalty on a graph's own GCN for repeating the shared one: beta."""

    uses = frozenset({"user", "item"})
    defaults: ClassVar[Mapping[str, Any]] = {"lr": 0.005}

    @classmethod
    def check(cls, data: Dataset) -> None:
        need_features(data, "AM-GCN")

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        self.config = config
        tables = (graph.data.user_features, graph.users), (graph.data.item_features, graph.items)
        alike = sp.block_diag([_alike(*each, config.alike) for each in tables], format="csr")
        loops = sp.eye_array(alike.shape[0], format="csr")
        self.topology = SparseMatrix(mean_rows(graph.edges + loops))
        self.likeness = SparseMatrix(mean_rows(alike + loops))
        self.features = NodeFeatures(graph, dim)
        self.on_topology, self.on_likeness, self.common = (GCN(dim, config.layers) for _ in "abc")
        self.attention = ViewAttention(dim, 16, per_node=True)
        keep_signal(self)
        self.views: list[Tensor] = []

    def forward(self, nodes: Tensor) -> Tensor:
        nodes = nodes + self.features()
        own = [self.on_topology(self.topology, nodes), self.on_likeness(self.likeness, nodes)]
        common = [self.common(self.topology, nodes), self.common(self.likeness, nodes)]
        self.views = own + common
        # Without the first term, a node's own embedding would be lost among its neighbours'.
        return nodes + self.attention([*own, (common[0] + common[1]) / 2])

    def penalty(self, batch: Batch) -> Tensor:
        z_t, z_f, c_t, c_f = (view - view.mean(dim=0) for view in self.views)
        u_t, u_f = F.normalize(c_t, dim=1), F.normalize(c_f, dim=1)
        # |XX' - YY'|^2 and HSIC, with no nodes x nodes matrix.
        inconsistency = _overlap(u_t, u_t) + _overlap(u_f, u_f) - 2 * _overlap(u_t, u_f)
        dependence = (_overlap(z_t, c_t) + _overlap(z_f, c_f)) / 2
        return self.config.consistency * inconsistency + self.config.disparity * dependence


class GCN(nn.Module):
    """Graph convolutions with a ReLU between them, over whichever graph it is given."""

    def __init__(self, dim: int, layers: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(dim, dim) for _ in range(layers))

    def forward(self, graph: SparseMatrix, nodes: Tensor) -> Tensor:
        for at, layer in enumerate(self.layers):
            nodes = layer(graph(nodes.relu() if at else nodes))
        return nodes


def _overlap(x: Tensor, y: Tensor) -> Tensor:
    """|X'Y|^2 over the number of nodes squared, so that one weight suits any graph."""
    return (x.T @ y / len(x)).square().sum()


def _alike(table: Features | None, size: int, k: int) -> sp.csr_array:
    """The symmetric graph that links each node to the `k` with the most similar features."""
    if table is None:
        return sp.csr_array((size, size))
    nearest = nearest_with_random_ties(sp.hstack(table.blocks(), format="csr"), k, torch_rng())
    return (nearest + nearest.T).sign()
