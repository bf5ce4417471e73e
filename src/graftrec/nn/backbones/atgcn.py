"""ATGCN (the attention interaction graph convolutional network), and its two ablations."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.data.dataset import Dataset
from graftrec.nn.backbones.backbone import Backbone, check_heads
from graftrec.nn.batch import Batch
from graftrec.nn.feature_attention import Attending, FeatureAttention
from graftrec.nn.graph import Graph
from graftrec.nn.hops import mean_of_hops
from graftrec.nn.needs import need_item_features
from graftrec.options import Depth, Options, Width


class AttendedFeatures(Backbone):
    """A backbone whose layer 0 is each node's id embedding beside its feature embedding."""

    class Config(Options):
        layers: Depth = 3
        """Graph layers."""
        heads: PositiveInt = 2
        """Attention heads; `dim` must be a multiple."""
        max_features: Width = 8
        """How many of a user's strongest item features are attended over. The others keep their
        plain weights."""

    uses = frozenset({"user", "item"})
    # Left free, the id vectors memorise sparse data before the features can be learned.
    defaults: ClassVar[Mapping[str, float]] = {"lr": 0.01, "l2": 0.01, "dropout": 4}
    attending: ClassVar[Attending] = "interactions"

    @classmethod
    def check(cls, data: Dataset) -> None:
        need_item_features(data, "feature attention")

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        check_heads(dim, config.heads)
        self.users = graph.users
        self.out_dim = 2 * dim * (config.layers + 1)
        self.features = FeatureAttention(
            graph.data, dim, config.heads, config.max_features, self.attending
        )

    def layer_0(self, nodes: Tensor) -> Tensor:
        return torch.cat([nodes, self.features(nodes[: self.users])], dim=1)


class ATGCN(AttendedFeatures):
    """Users attend over interactions of their items' features; graph layers follow."""

    class Config(AttendedFeatures.Config):
        propagation: Literal["light", "unit", "printed"] = "light"
        """A layer is a plain smoothing; or has weights and unit length; or is Eqs. 8 and 9 as
        printed, with weights and a softmax over the vector."""
        readout: Literal["mean", "concat"] = "mean"
        """The layers are averaged, or concatenated as in Eqs. 10 and 11, which is slower."""

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        self.config = config
        if config.readout == "mean":
            self.out_dim = 2 * dim
        printed = config.propagation == "printed"
        self.neighbours = graph.adjacency() if printed else graph.normalized(self_loops=False)
        weighted_layers = 0 if config.propagation == "light" else config.layers
        self.weights = nn.ModuleList(
            nn.Linear(2 * dim, 2 * dim, bias=False) for _ in range(weighted_layers)
        )

    def forward(self, nodes: Tensor) -> Tensor:
        return self._embeddings(nodes, None)

    def for_rows(self, nodes: Tensor, batch: Batch, rows: Tensor) -> Tensor:
        return self._embeddings(nodes, rows)

    def _embeddings(self, nodes: Tensor, rows: Tensor | None) -> Tensor:
        layers = [self.layer_0(nodes)]
        if (self.config.propagation, self.config.readout) == ("light", "mean"):
            return mean_of_hops(self.neighbours.block, layers[0], self.config.layers, rows)
        for layer in range(self.config.layers):
            layers.append(self._propagate(layer, layers[-1]))
        if rows is not None:
            layers = [each.index_select(0, rows) for each in layers]
        if self.config.readout == "mean":
            return torch.stack(layers).mean(dim=0)
        return torch.cat(layers, dim=1)  # Eqs. 10 and 11

    def _propagate(self, layer: int, nodes: Tensor) -> Tensor:
        """Eqs. 8 and 9."""
        gathered = self.neighbours(nodes)
        if self.config.propagation == "light":
            return gathered
        active = F.leaky_relu(self.weights[layer](gathered), 0.2)
        return (
            F.normalize(active, dim=1) if self.config.propagation == "unit" else active.softmax(1)
        )


class ATGCNIF(ATGCN):
    """ATGCN whose users attend over single features, with no interaction among them."""

    attending = "features"


class ATGCNF(ATGCN):
    """ATGCN with no attention: a user's features are embedded and summed."""

    attending = "none"
