"""What the sides with a user tower and an item tower share: their loss, and their training."""

from abc import abstractmethod
from typing import Literal

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from graftrec.data.dataset import Dataset
from graftrec.nn.batch import Batch
from graftrec.nn.graph import Graph
from graftrec.nn.losses import SampledSoftmax, SquaredError
from graftrec.nn.network import Network, Train, TrainSpec, Vectors
from graftrec.nn.sides.side import Side, as_scored
from graftrec.options import Options
from graftrec.util.sparse import entry_rows

NEGATIVES, TEMPERATURE = 1024, 0.15
"""Of the towers' softmax. The temperature is the backbones' default, and neither was tuned."""


class TowerSide(Side):
    """A side that trains two towers, so that their dot product predicts a like."""

    class Config(Options):
        side_loss: Literal["softmax", "squared", "ratings"] = "softmax"
        """The towers' loss: a sampled softmax over cosines; the squared error from 1 for a like
        and 0 for a sampled pair; or, where events have ratings, from those, as in Eq. 15."""
        side_lr: PositiveFloat = 0.01
        """Learning rate of the towers, the paper's eta 1."""
        side_epochs: PositiveInt | None = None
        """As `epochs`, for the towers."""

    @abstractmethod
    def towers(self, graph: Graph, width: int) -> "TowerNetwork":
        """The untrained towers, whose embeddings are `width` wide."""

    def ranks(self, data: Dataset) -> bool:
        return not _fits_ratings(self.config, data)

    def vectors(self, graph: Graph, width: int, train: Train) -> Vectors:
        spec = TrainSpec(
            "side towers", self.config.side_lr, self.config.side_epochs, prefix="side_"
        )
        network = self.towers(graph, width)
        return as_scored(train(network, spec), network.loss)


class TowerNetwork(Network):
    """Two towers, trained by the loss that `side_loss` names."""

    keys: Tensor
    ratings: Tensor | None

    def __init__(self, config: TowerSide.Config, graph: Graph) -> None:
        is_softmax = config.side_loss == "softmax"
        super().__init__(SampledSoftmax(NEGATIVES, TEMPERATURE) if is_softmax else SquaredError())
        ratings, liked = None, graph.data.liked
        if _fits_ratings(config, graph.data):
            keys = entry_rows(liked).astype(np.int64) << 32 | liked.indices
            self.register_buffer("keys", torch.from_numpy(keys), persistent=False)
            ratings = torch.from_numpy(graph.ratings).float()
            ratings = ratings.nan_to_num(float(ratings.nanmean()))
        self.register_buffer("ratings", ratings, persistent=False)

    def for_batch(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """As `forward`, for towers that must not be shown the pairs that they are to predict."""
        return self()

    def objective(self, batch: Batch) -> Tensor:
        users, items = self.for_batch(batch)
        users, items = self.loss.scored(batch.rows(users)), self.loss.scored(items)
        if self.ratings is None:
            return self.loss(users, items, batch)
        user, item = batch.liked()
        targets = self.ratings[torch.searchsorted(self.keys, user << 32 | item)]
        return (batch.positives.dots(users, items) - targets).square().mean()


def _fits_ratings(config: TowerSide.Config, data: Dataset) -> bool:
    """With no ratings, or only one value, a constant would fit Eq. 15 perfectly."""
    return (
        config.side_loss == "ratings"
        and len(np.unique(data.events.rating[~np.isnan(data.events.rating)])) > 1
    )
