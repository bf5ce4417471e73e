"""A backbone over id vectors, joined to a side by a fusion."""

import torch
from torch import Tensor, nn

from graftrec.nn.backbones import Backbone
from graftrec.nn.batch import Batch
from graftrec.nn.fusions import Fusion
from graftrec.nn.graph import Graph
from graftrec.nn.losses import Loss
from graftrec.nn.network import Network


class FusedNetwork(Network):
    """GraphTransfer's second stage (Eq. 16). With no fusion, it is the backbone alone."""

    kept: Tensor | None

    def __init__(
        self,
        graph: Graph,
        backbone: Backbone,
        fusion: Fusion | None,
        loss: Loss,
        l2: float,
        dropout: float,
    ) -> None:
        super().__init__(loss)
        self.sizes = [graph.users, graph.items]
        self.ids = nn.Parameter(torch.randn(sum(self.sizes), backbone.dim) * backbone.initial_scale)
        self.backbone = backbone
        self.fusion = fusion
        self.l2 = l2
        kept = torch.from_numpy(graph.degrees / (graph.degrees + dropout))[:, None]
        self.register_buffer("kept", kept if dropout else None, persistent=False)

    def forward(self) -> tuple[Tensor, Tensor]:
        users, items = self._nodes().split(self.sizes)
        return users, items

    def objective(self, batch: Batch) -> Tensor:
        nodes = self._nodes()
        users, items = nodes.split(self.sizes)
        users, items = self.loss.scored(batch.rows(users)), self.loss.scored(items)
        total = self.loss(users, items, batch) + self.backbone.penalty(batch)
        if self.l2:
            kept_small = self.backbone.regularised(self.ids, nodes).split(self.sizes)
            total = total + self.l2 / 2 * batch.mean_square(*kept_small)
        return total if self.fusion is None else total + self.fusion.penalty(users, items, batch)

    def _nodes(self) -> Tensor:
        ids: Tensor = self.ids
        if self.training and self.kept is not None:
            ids = ids * (self.kept.bernoulli() / self.kept)
        if self.fusion is None:
            return self.backbone(ids)
        return self.fusion.after(self.backbone(self.fusion.before(ids)))
