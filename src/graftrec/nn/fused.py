"""A backbone over id vectors, joined to a side by a fusion."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.nn.backbones import Backbone
from graftrec.nn.batch import Batch
from graftrec.nn.columns import ColumnShard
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
        l2_on_all: bool = False,
    ) -> None:
        super().__init__(loss)
        self.sizes = [graph.users, graph.items]
        self.ids = nn.Parameter(torch.randn(sum(self.sizes), backbone.dim) * backbone.initial_scale)
        self.backbone = backbone
        self.fusion = fusion
        self.l2, self.l2_on_all = l2, l2_on_all
        kept = torch.from_numpy(graph.degrees / (graph.degrees + dropout))[:, None]
        self.register_buffer("kept", kept if dropout else None, persistent=False)

    def forward(self) -> tuple[Tensor, Tensor]:
        users, items = self._nodes().split(self.sizes)
        return users, items

    def steps(self, batches: Iterable[Batch]) -> Iterator[Tensor]:
        self.backbone.start_epoch()
        for batch in batches:
            yield from map(self.objective, batch.split(self.backbone.steps_per_batch))

    def objective(self, batch: Batch) -> Tensor:
        if self.fusion is None:
            # Past the backbone, a step then costs as much as its batch and not as the graph.
            items, narrow = batch.narrowed()
            rows = torch.cat([batch.users, items + self.sizes[0]])
            sizes = [len(batch.users), len(items)]
            nodes = self.backbone.for_rows(self._ids(), batch, rows)
            # Adam takes a sparse gradient only on top of a dense one, as a linear backbone gives.
            ids = F.embedding(rows, self.ids, sparse=self.backbone.is_columnwise)
        else:
            narrow, sizes, nodes, ids = batch, self.sizes, self._nodes(batch), self.ids
        penalty, batch = self.backbone.penalty(batch), narrow
        users, items = nodes.split(sizes)
        users, items = self.loss.scored(batch.rows(users)), self.loss.scored(items)
        if self.backbone.has_head:
            assert isinstance(self.loss, PairLoss)
            total = penalty + self.loss(users, items, batch, self.backbone.head)
        else:
            total = penalty + self.loss(users, items, batch)
        if self.l2 and self.l2_on_all:
            squares = torch.stack([each.square().sum() for each in self.parameters()]).sum()
            total = total + self.l2 * self.loss.columns.total(squares)
        elif self.l2:
            squares = batch.mean_square(*self.backbone.regularised(ids, nodes).split(sizes))
            total = total + self.l2 / 2 * self.loss.columns.total(squares)
        return total if self.fusion is None else total + self.fusion.penalty(users, items, batch)

    def keep_only(self, columns: ColumnShard) -> None:
        """Drop the columns that other processes train."""
        if columns.processes == 1:
            return
        sides = [] if self.fusion is None else list(self.fusion.buffers())
        for table in (*self.parameters(), *sides):
            table.data = table.data[:, columns.own].contiguous()
        self.loss.columns = columns
        if self.fusion is not None:
            self.fusion.columns = columns

    def head_arrays(self) -> list[np.ndarray] | None:
        return self.backbone.head.arrays() if self.backbone.has_head else None

    def _ids(self) -> Tensor:
        if self.training and self.kept is not None:
            return self.ids * (self.kept.bernoulli() / self.kept)
        return self.ids

    def _nodes(self, batch: Batch | None = None) -> Tensor:
        ids = self._ids()
        if self.fusion is None:
            return self.backbone.for_batch(ids, batch)
        return self.fusion.after(self.backbone.for_batch(self.fusion.before(ids), batch))
