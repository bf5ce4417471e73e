"""The side contract."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.nn.graph import Graph
from graftrec.nn.network import Train, Vectors
from graftrec.options import Options


class Side(ABC):
    """Turns side information into user and item vectors, which are then frozen.

    It is asked once for the validation run and once for the final fit, and is shown only the
    training rows of each.
    """

    Config: ClassVar[type[Options]] = Options
    uses: ClassVar[frozenset[str]] = frozenset()
    """The feature tables that it reads: "user", "item", both or neither."""

    def __init__(self, config: Any) -> None:
        self.config = config

    @classmethod  # noqa: B027
    def check(cls, data: Dataset) -> None:
        """Refuse data that lacks something this side needs."""

    @abstractmethod
    def vectors(self, graph: Graph, width: int, train: Train) -> Vectors:
        """Vectors of any width; `width` is the backbone's, for a side that is free to choose."""


def at_width(vectors: Vectors, width: int) -> Vectors:
    """The vectors of this width whose scores come closest: a truncated SVD of the scores.

    Both sides end up equally long on average, so that the two fusion weights stay comparable.
    """
    if vectors.users.shape[1] == width:
        return vectors
    (user_basis, user_mix), (item_basis, item_mix) = map(np.linalg.qr, vectors)
    left, strengths, right = np.linalg.svd(user_mix @ item_mix.T, full_matrices=False)
    root, balance = np.sqrt(strengths[:width]), (len(user_basis) / len(item_basis)) ** 0.25
    users = user_basis @ left[:, :width] * root * balance
    items = item_basis @ right[:width].T * root / balance
    padding = (0, 0), (0, width - len(root))
    return Vectors(*(np.pad(side, padding).astype(np.float32) for side in (users, items)))
