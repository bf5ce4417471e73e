"""GCMC (van den Berg et al., 2017), with its encoder trained to rank."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.nn.backbones.backbone import Backbone
from graftrec.nn.graph import Graph
from graftrec.nn.layers import keep_signal
from graftrec.nn.sparse import SparseMatrix
from graftrec.options import Chance, Options
from graftrec.util.sparse import entry_rows, normalised


class GCMC(Backbone):
    """One round of messages, with a table of vectors for each rating, and a bilinear score."""

    class Config(Options):
        layers: int = Field(default=1, ge=1, le=64)
        """Dense layers after the messages."""
        message_dropout: Chance = 0.3
        """The share of nodes that send no message in a training step."""

    defaults: ClassVar[Mapping[str, Any]] = {"lr": 0.02}

    def __init__(self, config: Config, graph: Graph, dim: int) -> None:
        super().__init__(config, graph, dim)
        self.users = graph.users
        self.encoder = Encoder(config, graph, dim)
        self.messages = messages(graph.levels, self.encoder.levels)
        self.bilinear = nn.Linear(dim, dim, bias=False)
        nn.init.eye_(self.bilinear.weight)

    def forward(self, nodes: Tensor) -> Tensor:
        encoded = self.encoder(self.messages(self.encoder.tables(nodes)))
        return torch.cat([self.bilinear(encoded[: self.users]), encoded[self.users :]])


class Encoder(nn.Module):
    """GCMC's encoder: a table of messages for each rating level, then dense layers."""

    def __init__(self, config: GCMC.Config, graph: Graph, dim: int) -> None:
        super().__init__()
        self.levels = int(graph.levels.max())
        self.dropout = config.message_dropout
        self.steps = nn.Parameter(torch.zeros(self.levels - 1, graph.users + graph.items, dim))
        self.dense = nn.ModuleList(nn.Linear(dim, dim) for _ in range(config.layers))
        keep_signal(self)

    def tables(self, nodes: Tensor) -> Tensor:
        """(levels * nodes, dim). Each level's table is the one below it, plus a step."""
        tables = torch.cat([nodes[None], self.steps]).cumsum(dim=0)
        sending = F.dropout(torch.ones_like(nodes[:, :1]), self.dropout, self.training)
        return (tables * sending).flatten(0, 1)

    def forward(self, received: Tensor) -> Tensor:
        for layer in self.dense:
            received = layer(received.relu())
        return received


def messages(rated: sp.csr_array, levels: int) -> SparseMatrix:
    """Nodes x (level, node), from users x items levels. Degrees count all levels together."""
    users, items = entry_rows(rated), rated.indices + rated.shape[0]
    size, weights = sum(rated.shape), normalised(rated.sign()).data
    table = (rated.data.astype(np.int64) - 1) * size
    entries = np.r_[weights, weights], (np.r_[users, items], np.r_[table + items, table + users])
    return SparseMatrix(sp.csr_array(entries, (size, levels * size)))
