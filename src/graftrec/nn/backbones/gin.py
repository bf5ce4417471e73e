"""GIN (Xu et al., 2019), as in GraphTransfer Eq. 3, with the batch norms of its authors' code."""

from collections.abc import Mapping
from typing import ClassVar

from torch import Tensor, nn

from graftrec.nn.backbones.backbone import Backbone
from graftrec.nn.graph import Graph
from graftrec.nn.layers import graph_norm
from graftrec.options import Depth, Options


class GIN(Backbone):
    """An MLP over the plain sum of a node and its neighbours; layers are averaged."""

    class Config(Options):
        layers: Depth = 2
        """Rounds of summing neighbours."""
        epsilon: float = 0.0
        """A node's own vector counts 1 + epsilon times."""

    defaults: ClassVar[Mapping[str, float]] = {"lr": 0.02}

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        self.epsilon = config.epsilon
        self.neighbours = graph.adjacency()
        self.updates = nn.ModuleList(
            nn.Sequential(
                nn.Linear(dim, dim),
                graph_norm(dim),
                nn.ReLU(),
                nn.Linear(dim, dim),
                graph_norm(dim, scale=self.initial_scale),
                # A last ReLU would leave the layer no way to lower a score.
                nn.ReLU() if layer < config.layers else nn.Identity(),
            )
            for layer in range(1, config.layers + 1)
        )

    def forward(self, nodes: Tensor) -> Tensor:
        total = nodes
        for update in self.updates:
            nodes = update((1 + self.epsilon) * nodes + self.neighbours(nodes))
            total = total + nodes
        return total / (len(self.updates) + 1)
