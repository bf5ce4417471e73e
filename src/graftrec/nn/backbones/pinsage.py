"""PinSAGE (Ying et al., 2018), run on user and item nodes from their id vectors."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.nn.backbones.backbone import Backbone
from graftrec.nn.graph import Graph
from graftrec.nn.layers import keep_signal
from graftrec.nn.neighbours import most_visited, torch_rng
from graftrec.nn.sparse import SparseMatrix
from graftrec.options import Depth, Options, Width
from graftrec.util.sparse import mean_rows


class PinSAGE(Backbone):
    """Convolutions over the nodes that short random walks visit most."""

    class Config(Options):
        layers: Depth = 2
        """Convolutions."""
        sampled: Width = 10
        """Neighbours that a node keeps."""
        walks: Width = 200
        """Walks of two steps from each node."""

    defaults: ClassVar[Mapping[str, Any]] = {"lr": 0.005}

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        steps = [graph.edges] * 2
        visits = most_visited(steps, slice(None), config.walks, config.sampled, torch_rng())
        self.importance = SparseMatrix(mean_rows(visits))
        self.sends = nn.ModuleList(nn.Linear(dim, dim) for _ in range(config.layers))
        self.updates = nn.ModuleList(nn.Linear(2 * dim, dim) for _ in range(config.layers))
        self.last = nn.Sequential(nn.Linear(dim, dim), nn.ReLU(), nn.Linear(dim, dim, bias=False))
        keep_signal(self)

    def forward(self, nodes: Tensor) -> Tensor:
        for send, update in zip(self.sends, self.updates, strict=True):
            gathered = self.importance(send(nodes).relu())
            nodes = F.normalize(update(torch.cat([nodes, gathered], dim=1)).relu(), dim=1)
        return self.last(nodes)
