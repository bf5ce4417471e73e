"""What the training loop trains."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from graftrec.nn.batch import Batch
from graftrec.nn.losses import Loss
from graftrec.util.sparse import inverse


@dataclass(frozen=True)
class Vectors:
    """A vector for each user and item of the graph. It unpacks to those two arrays."""

    users: np.ndarray
    items: np.ndarray
    head: list[np.ndarray] | None = None
    """The layers that score a pair, as in `scoring.head`. With none, it is the dot product."""
    encoder: dict[str, np.ndarray] | None = None
    """The weights that turn a history into a user's vector, for a network that has such."""

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter((self.users, self.items))

    def with_item_length(self, power: float) -> "Vectors":
        """Raise each item vector's length to `power`: 1 changes nothing, 0 ranks by cosine."""
        lengths = np.linalg.norm(self.items, axis=1, keepdims=True)
        return replace(self, items=self.items * inverse(lengths, 1 - power))


class Network(nn.Module, ABC):
    """What the training loop trains: a module that gives user and item embeddings, and a loss."""

    def __init__(self, loss: Loss) -> None:
        super().__init__()
        self.loss = loss

    @abstractmethod
    def forward(self) -> tuple[Tensor, Tensor]:
        """The vectors of all users and of all items."""

    def head_arrays(self) -> list[np.ndarray] | None:
        """The layers that score a pair, for a network that does not score by the dot product."""
        return None

    def encoder_arrays(self) -> dict[str, np.ndarray] | None:
        """The weights that turn a history into a user's embedding, for a sequence model."""
        return None

    def optimizer(self, lr: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), lr, fused=True)

    def steps(self, batches: Iterable[Batch]) -> Iterator[Tensor]:
        """The loss of each step of an epoch. The weights are updated after each."""
        return map(self.objective, batches)

    def objective(self, batch: Batch) -> Tensor:
        """The loss of one batch of liked pairs."""
        users, items = self()
        return self.loss(self.loss.scored(batch.rows(users)), self.loss.scored(items), batch)


@dataclass(frozen=True)
class TrainSpec:
    """One run of the training loop."""

    label: str
    lr: float
    epochs: int | None
    item_lengths: tuple[float, ...] = (1.0,)
    """Validation judges the vectors with their items' lengths raised to one of these powers,
    starting from the first."""
    prefix: str = ""
    """What the names of this stage's options start with, as in `side_lr` and `side_epochs`."""


Train = Callable[[Network, TrainSpec], Vectors]
"""The training loop, as it is lent to a part that has a network of its own."""
