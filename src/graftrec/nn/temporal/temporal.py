"""The contract of a temporal network, and GraphTransfer's Eq. 26."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from graftrec.nn.fusions.cross import CrossFusion
from graftrec.nn.graph import Graph
from graftrec.nn.losses import Loss
from graftrec.nn.network import Network
from graftrec.options import Options


@dataclass(frozen=True)
class TemporalOptions:
    """What a temporal network takes from the options that all trained models share."""

    dim: int
    loss: Loss
    l2: float = 0
    batch: int | None = None
    fusion: CrossFusion.Config | None = None


class Temporal(Network):
    """A network that reads events in order. `forward` gives the embeddings after the last."""

    Config: ClassVar[type[Options]] = Options
    defaults: ClassVar[Mapping[str, Any]] = {}
    only_loss: ClassVar[str | None] = None

    def __init__(self, config: Any, graph: Graph, setup: TemporalOptions) -> None:
        super().__init__(setup.loss)
        self.setup = setup
        self.sizes = [graph.users, graph.items]


def like_times(graph: Graph) -> np.ndarray:
    """The time of each entry of the liked matrix. One with no time counts as the earliest."""
    times = graph.data.likes.latest.data
    return np.nan_to_num(times, nan=np.fmin.reduce(times, initial=np.finfo(float).max))


def score_gaps(now: Tensor, before: Tensor, partner_before: Tensor) -> Tensor:
    """One term of Eq. 26 for each row: how far the node's score of its partner has moved."""
    return ((now - before.detach()) * partner_before.detach()).sum(dim=-1).square()
