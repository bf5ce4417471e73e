"""NeuMF (He et al., 2017), with no pre-training."""

from collections.abc import Mapping
from typing import Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor, nn

from graftrec.nn.backbones.backbone import Backbone
from graftrec.nn.graph import Graph
from graftrec.nn.head import Head
from graftrec.options import Options


class NeuMF(Backbone):
    """A weighted product of id vectors, plus an MLP over a second pair of them."""

    class Config(Options):
        layers: int = Field(default=3, ge=1, le=64)
        """Hidden layers of the MLP, from half of `dim`, each half as wide as the last."""

    has_head = True
    # It learns popularity first, and then stalls for some epochs.
    defaults: ClassVar[Mapping[str, Any]] = {"loss": "bce", "lr": 0.007, "l2": 0.1, "patience": 20}
    initial_scale = 0.01

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        """Half of an id vector goes to the product, and half to the MLP."""
        super().__init__(config, graph, dim)
        self.sizes, self.halves = [graph.users, graph.items], [dim // 2, dim - dim // 2]
        self.product_weights = nn.Parameter(torch.ones(dim // 2))
        self.of_users = nn.Linear(self.halves[1], self.halves[1])
        self.of_items = nn.Linear(self.halves[1], self.halves[1], bias=False)
        self.head = Head(self.halves[1], config.layers)

    def forward(self, nodes: Tensor) -> Tensor:
        (p, p2), (q, q2) = (side.split(self.halves, dim=1) for side in nodes.split(self.sizes))
        users = torch.cat([self.product_weights * p, self.of_users(p2)], dim=1)
        return torch.cat([users, torch.cat([q, self.of_items(q2)], dim=1)])
