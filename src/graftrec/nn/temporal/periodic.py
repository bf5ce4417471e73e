"""Networks that cut time into periods, and score each from the events of the earlier ones."""

from abc import abstractmethod

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from graftrec.nn.batch import Batch
from graftrec.nn.graph import Graph
from graftrec.nn.temporal.temporal import Temporal, TemporalOptions, like_times, score_gaps
from graftrec.options import Options
from graftrec.util.sparse import entry_rows, only_entries


class Periodic(Temporal):
    """A network with a state for each node in each period, made from the earlier periods."""

    class Config(Options):
        periods: int = Field(default=8, ge=2, le=256)
        """Spans of time, each with about as many events."""
        layers: int = Field(default=1, ge=1, le=64)
        """RRN's LSTM layers; the dense layers of GCMCRNN's encoder."""

    keys: Tensor
    period_of: Tensor
    previous: Tensor

    def __init__(self, config: Config, graph: Graph, setup: TemporalOptions) -> None:
        super().__init__(config, graph, setup)
        times, liked = like_times(graph), graph.data.liked
        cuts = np.quantile(times, np.arange(1, config.periods) / config.periods, method="lower")
        periods = np.unique(np.searchsorted(cuts, times), return_inverse=True)[1]
        self.rated = [only_entries(graph.levels, periods == at) for at in range(periods.max() + 1)]
        """For each period, users x items: the level of each rating."""
        users, items = entry_rows(liked), liked.indices
        arrays = {
            "keys": users.astype(np.int64) << 32 | items,
            "period_of": periods,
            "previous": np.stack([_previous(users, periods), _previous(items, periods)]),
        }
        for name, array in arrays.items():
            self.register_buffer(name, torch.from_numpy(array), persistent=False)
        self.ids = nn.Parameter(torch.randn(sum(self.sizes), setup.dim) / 10)

    @abstractmethod
    def states(self) -> list[Tensor]:
        """The node vectors that score each period, and lastly whatever comes after."""

    def forward(self) -> tuple[Tensor, Tensor]:
        users, items = self.states()[-1].split(self.sizes)
        return users, items

    def objective(self, batch: Batch) -> Tensor:
        states, (users, items) = [self.loss.scored(x) for x in self.states()[:-1]], batch.liked()
        pairs = torch.searchsorted(self.keys, users << 32 | items)
        periods = self.period_of[pairs]
        total = self.setup.l2 / 2 * batch.mean_square(*self.ids.split(self.sizes))
        for period in periods.unique().tolist():
            part, (of_users, of_items) = (
                batch.only(periods == period),
                states[period].split(self.sizes),
            )
            share = len(part.positives) / len(pairs)
            total = total + share * self.loss(part.rows(of_users), of_items, part)
        if (fusion := self.setup.fusion) is None:
            return total
        table, nodes, items = torch.cat(states), len(self.ids), items + self.sizes[0]
        sides = (fusion.lambda1, users, items), (fusion.lambda2, items, users)
        for (weight, own, partners), before in zip(sides, self.previous[:, pairs], strict=True):
            rows = periods * nodes + own, before * nodes + own, before * nodes + partners
            gaps = score_gaps(*(table.index_select(0, each[before >= 0]) for each in rows))
            total = total + weight * gaps.sum() / len(pairs)
        return total


def _previous(nodes: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """For each event, the last earlier period in which its node had one, or -1."""
    count = periods.max() + 1
    active, places = np.unique(nodes.astype(np.int64) * count + periods, return_inverse=True)
    before = np.r_[-count, active][places]
    return np.where(before // count == nodes, before % count, -1)
