"""A backbone over id vectors, joined to a side by a fusion."""

import numpy as np
import torch
from torch import Tensor, nn

from graftrec.nn.backbones import Backbone
from graftrec.nn.batch import Batch
from graftrec.nn.fusions import Fusion
from graftrec.nn.graph import Graph
from graftrec.nn.losses import Loss, PairLoss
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
        nodes = self._nodes(batch)
        users, items = nodes.split(self.sizes)
        users, items = self.loss.scored(batch.rows(users)), self.loss.scored(items)
        if self.backbone.has_head:
            assert isinstance(self.loss, PairLoss)
            total = self.loss(users, items, batch, self.backbone.head)
        else:
            total = self.loss(users, items, batch)
        total = total + self.backbone.penalty(batch)
        if self.l2:
            kept_small = self.backbone.regularised(self.ids, nodes).split(self.sizes)
            total = total + self.l2 / 2 * batch.mean_square(*kept_small)
        return total if self.fusion is None else total + self.fusion.penalty(users, items, batch)

    def head_arrays(self) -> list[np.ndarray] | None:
        return self.backbone.head.arrays() if self.backbone.has_head else None

    def _nodes(self, batch: Batch | None = None) -> Tensor:
        ids: Tensor = self.ids
        if self.training and self.kept is not None:
            ids = ids * (self.kept.bernoulli() / self.kept)
        if self.fusion is None:
            return self.backbone.for_batch(ids, batch)
        return self.fusion.after(self.backbone.for_batch(self.fusion.before(ids), batch))
