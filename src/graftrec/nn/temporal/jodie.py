"""JODIE (Kumar et al., 2019), as its authors released it, but with a low-rank one-hot output."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

from graftrec.nn.batch import Batch
from graftrec.nn.graph import Graph
from graftrec.nn.neighbours import torch_rng
from graftrec.nn.temporal.temporal import Temporal, TemporalOptions, like_times, score_gaps
from graftrec.nn.temporal.timeline import Recurrence, Timeline
from graftrec.options import Options
from graftrec.util.sparse import entry_rows

WINDOWS = 32
SHORTEST_WINDOW, LONGEST_WINDOW = 32, 2048
"""An epoch aims at WINDOWS steps, each of a window of so many events. They were not tuned."""


class JODIE(Temporal):
    """Each event updates its user's and its item's state; a user's state predicts the next item."""

    class Config(Options):
        layers: int = Field(default=1, ge=1, le=64)
        """Layers that predict the next item from a user's state."""
        drift: NonNegativeFloat = 1
        """Weight of the squared change of a state at an event."""

    defaults: ClassVar[Mapping[str, Any]] = {"loss": "squared", "lr": 0.005}
    only_loss = "squared"
    log: Tensor

    def __init__(self, config: Config, graph: Graph, setup: TemporalOptions) -> None:
        super().__init__(config, graph, setup)
        times, liked, dim = like_times(graph), graph.data.liked, setup.dim
        # Events are stored in the order of their ids, which must not decide between equal times.
        order = np.lexsort((torch_rng().random(len(times)), times))
        events = np.stack([entry_rows(liked), liked.indices], axis=1)[order]
        window = setup.batch or int(np.clip(len(order) // WINDOWS, SHORTEST_WINDOW, LONGEST_WINDOW))
        ratings = (graph.levels.data / graph.levels.max())[order]
        self.timeline, self.drift = Timeline(events, times[order], ratings, window), config.drift
        self.register_buffer("log", torch.zeros(2 + 2 * len(order), dim), persistent=False)

        self.first = nn.Parameter(torch.rand(2, dim))
        self.update = nn.Parameter(torch.randn(2 * dim, 2 * dim) * (2 * dim) ** -0.5)
        self.by_gap, self.by_rating, self.bias = (nn.Parameter(torch.zeros(2, dim)) for _ in "abc")
        self.project = nn.Linear(1, dim)
        self.of_users = nn.Parameter(torch.randn(graph.users, 2 * dim) / 100)
        self.of_recent = nn.Parameter(torch.randn(graph.items + 1, 2 * dim) / 100)
        self.predictors = nn.ModuleList(nn.Linear(2 * dim, 2 * dim) for _ in range(config.layers))
        self.static = nn.Parameter(torch.randn(graph.items, dim) / 100)

    def forward(self) -> tuple[Tensor, Tensor]:
        """From the states that the last epoch left.

        An item's [state; one-hot] has a fixed length, so the nearest has the largest dot product.
        """
        line = self.timeline
        states, items = self.log[line.final_slots].split(self.sizes)
        users, (recent, slots) = (
            torch.arange(len(states), device=states.device),
            line.final_recent.T,
        )
        predicted = self._predict(states, line.final_gaps, self.log[slots], recent, users)
        return predicted, torch.cat([items, self.static], dim=1)

    def steps(self, batches: Iterable[Batch]) -> Iterator[Tensor]:
        """One for each window of time, in order. It needs no negatives, and so no batches."""
        start = 0
        for sizes in self.timeline.windows:
            yield self._window_loss(slice(start, start := start + sum(sizes)), sizes)

    def _window_loss(self, events: slice, sizes: list[int]) -> Tensor:
        line, start = self.timeline, 2 + 2 * events.start
        new = self._advance(events, sizes)
        self.log[start : start + len(new)] = new.detach()

        def states(slots: Tensor) -> Tensor:
            within = F.embedding((slots - start).clamp(min=0), new)
            return torch.where((slots >= start)[..., None], within, self._logged(slots))

        (users, items), (recent, slots) = line.nodes[events].T, line.recent[events].T
        old, gaps = states(line.old[events]), line.gaps[events, 0]
        predicted = self._predict(old[:, 0], gaps, states(slots), recent, users)
        moving, mix = predicted.chunk(2, dim=1)
        # |Q z - onehot(i)|^2, where the full layer would have (users + items) x items weights.
        static = (mix @ (self.static.T @ self.static) - 2 * self.static[items]) * mix
        losses = (moving - old[:, 1].detach()).square().sum(dim=1) + static.sum(dim=1) + 1
        losses = losses + self.drift * (new.view_as(old) - old.detach()).square().sum(dim=(1, 2))
        losses = losses + self.setup.l2 / 2 * self.of_users[users].square().sum(dim=1)
        if (fusion := self.setup.fusion) is not None:
            moved = score_gaps(new.view_as(old), old, states(line.partners[events]))
            moved = moved * (line.old[events] > 1)
            losses = losses + fusion.lambda1 * moved[:, 0] + fusion.lambda2 * moved[:, 1]
        return losses.mean()

    def _advance(self, events: slice, sizes: list[int]) -> Tensor:
        """The states that these events write, by slot."""
        line, start = self.timeline, 2 + 2 * events.start
        slots = line.old[events]
        own = torch.arange(slots.numel(), device=slots.device).view_as(slots)
        sources = torch.where(slots >= start, slots - start + slots.numel(), own)
        biases = self.bias + line.gaps[events, :, None] * self.by_gap
        biases = biases + line.ratings[events, None, None] * self.by_rating
        outside = self._logged(slots).flatten(0, 1)
        return Recurrence.apply(outside, sources, sizes, self.update, biases.flatten(1))

    def _logged(self, slots: Tensor) -> Tensor:
        first = F.embedding(slots.clamp(max=1), F.normalize(self.first, dim=1))
        return torch.where((slots < 2)[..., None], first, self.log[slots])

    def _predict(
        self, states: Tensor, gaps: Tensor, recent_states: Tensor, recent: Tensor, users: Tensor
    ) -> Tensor:
        """[the next item's state; the mix of static vectors that gives its one-hot vector]."""
        inputs = torch.cat([states * (1 + self.project(gaps[:, None])), recent_states], dim=1)
        first, *others = self.predictors
        predicted = first(inputs) + self.of_users[users] + self.of_recent[recent]
        for layer in others:
            predicted = layer(predicted.relu())
        return predicted
