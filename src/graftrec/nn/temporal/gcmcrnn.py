"""Our reading of GCMCRNN (Fadel and Torres, 2018), of which we found only the abstract."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from graftrec.nn.backbones.gcmc import GCMC, Encoder, messages
from graftrec.nn.graph import Graph
from graftrec.nn.layers import keep_signal
from graftrec.nn.temporal.periodic import Periodic
from graftrec.nn.temporal.temporal import TemporalOptions


class GCMCRNN(Periodic):
    """GCMC encodes the graph as it stood after each period, and a GRU follows each node."""

    defaults: ClassVar[Mapping[str, Any]] = {"lr": 0.01}

    def __init__(self, config: Periodic.Config, graph: Graph, setup: TemporalOptions) -> None:
        super().__init__(config, graph, setup)
        self.encoder = Encoder(GCMC.Config(layers=config.layers), graph, setup.dim)
        self.snapshots = nn.ModuleList(
            messages(rated, self.encoder.levels) for rated in accumulate(self.rated)
        )
        self.cells = nn.ModuleList(nn.GRUCell(setup.dim, setup.dim) for _ in self.sizes)
        keep_signal(self.cells)
        self.bilinear = nn.Linear(setup.dim, setup.dim, bias=False)
        nn.init.eye_(self.bilinear.weight)

    def states(self) -> list[Tensor]:
        tables, states = self.encoder.tables(self.ids), [torch.zeros_like(self.ids)]
        hidden = states[0].split(self.sizes)
        for snapshot in self.snapshots:
            encoded = self.encoder(snapshot(tables)).split(self.sizes)
            hidden = [cell(*x) for cell, *x in zip(self.cells, encoded, hidden, strict=True)]
            states.append(torch.cat([self.bilinear(hidden[0]), hidden[1]]))
        return states
