"""NGCF (Wang et al., 2019), in the form of its paper."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.nn.backbones.backbone import Backbone
from graftrec.nn.graph import Graph
from graftrec.options import Chance, Depth, Options


class NGCF(Backbone):
    """Messages carry a neighbour and its product with the node; layers are concatenated."""

    class Config(Options):
        layers: Depth = 3
        """Rounds of messages."""
        message_dropout: Chance = 0
        """The share of each layer's output that is dropped in training."""

    defaults: ClassVar[Mapping[str, Any]] = {"lr": 0.01}

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        self.out_dim = dim * (config.layers + 1)
        self.smooth = graph.normalized(self_loops=False)
        self.sums, self.products = (
            nn.ModuleList(nn.Linear(dim, dim, bias=False) for _ in range(config.layers))
            for _ in range(2)
        )
        self.dropout = nn.Dropout(config.message_dropout)

    def forward(self, nodes: Tensor) -> Tensor:
        layers = [nodes]
        for of_sum, of_product in zip(self.sums, self.products, strict=True):
            gathered = self.smooth(nodes)
            nodes = of_sum(gathered + nodes) + of_product(gathered * nodes)
            layers.append(nodes := self.dropout(F.leaky_relu(nodes, 0.2)))
        return torch.cat(layers, dim=1)
