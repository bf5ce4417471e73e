"""RRN (Wu et al., 2017), with both networks trained together to rank."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from graftrec.nn.graph import Graph
from graftrec.nn.layers import keep_signal
from graftrec.nn.sparse import SparseMatrix
from graftrec.nn.temporal.periodic import Periodic
from graftrec.nn.temporal.temporal import TemporalOptions
from graftrec.util.sparse import unit_rows


class RRN(Periodic):
    """An LSTM each for users and items reads their ratings by period, beside static vectors."""

    defaults: ClassVar[Mapping[str, Any]] = {"lr": 0.02}

    def __init__(self, config: Periodic.Config, graph: Graph, setup: TemporalOptions) -> None:
        super().__init__(config, graph, setup)
        width = -(-setup.dim // 2)
        self.users = Recurrence(self.rated, width, config.layers)
        self.items = Recurrence([each.T.tocsr() for each in self.rated], width, config.layers)

    def states(self) -> list[Tensor]:
        moving = zip(self.users(), self.items(), strict=True)
        return [torch.cat([torch.cat(sides), self.ids], dim=1) for sides in moving]


class Recurrence(nn.Module):
    """The LSTM of one side, users or items, over each node's active periods."""

    def __init__(self, rated: list[sp.csr_array], width: int, layers: int) -> None:
        super().__init__()
        self.nodes, partners = rated[0].shape
        last = np.full(self.nodes, -1)
        self.periods = nn.ModuleList()
        for at, ratings in enumerate(rated):
            active = np.flatnonzero(np.diff(ratings.indptr))
            clock = [np.full(len(active), at) / len(rated), last[active].clip(0) / len(rated)]
            facts = sp.csr_array(np.column_stack([last[active] < 0, *clock]))
            self.periods.append(Period(active, sp.hstack([unit_rows(ratings[active]), facts])))
            last[active] = at
        self.inputs = nn.Parameter(torch.randn(partners + 3, width))
        self.cells = nn.ModuleList(nn.LSTMCell(width, width) for _ in range(layers))
        self.readout = nn.Linear(width, width)
        # With smaller weights the static embeddings learn first, and order hardly counts.
        keep_signal(self)

    def forward(self) -> list[Tensor]:
        """Before each period, and after the last. A node skips the periods without its events."""
        blank = self.inputs.new_zeros(self.nodes, self.inputs.shape[1])
        memories, states = [(blank, blank)] * len(self.cells), [self.readout(blank)]
        for period in self.periods:
            active, signal = period(self.inputs)
            for at, cell in enumerate(self.cells):
                hidden, kept = memories[at]
                signal, fresh = cell(signal, (hidden[active], kept[active]))
                memories[at] = (
                    hidden.index_copy(0, active, signal),
                    kept.index_copy(0, active, fresh),
                )
            states.append(states[-1].index_copy(0, active, self.readout(signal)))
        return states


class Period(nn.Module):
    """The nodes that are active in one period, and the inputs that their ratings give."""

    active: Tensor

    def __init__(self, active: np.ndarray, inputs: sp.csr_array) -> None:
        super().__init__()
        self.register_buffer("active", torch.from_numpy(active), persistent=False)
        self.inputs = SparseMatrix(inputs)

    def forward(self, table: Tensor) -> tuple[Tensor, Tensor]:
        return self.active, self.inputs(table)
