"""The side contract."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch

from graftrec.data.dataset import Dataset
from graftrec.nn.graph import Graph
from graftrec.nn.losses import Loss
from graftrec.nn.network import Train, Vectors
from graftrec.options import Options
from graftrec.util.sparse import inverse, mean_rows, scaled


class Side(ABC):
    """Turns side information into user and item vectors, which are then frozen.

    It is asked once for the validation run and once for the final fit, and is shown only the
    training rows of each.
    """

    Config: ClassVar[type[Options]] = Options
    uses: frozenset[str] = frozenset()
    """As `Algorithm.uses`."""

    def __init__(self, config: Any) -> None:
        self.config = config

    def check(self, data: Dataset) -> None:  # noqa: B027
        """Refuse data that lacks something this side needs."""

    def has_seen(self, rows: Dataset) -> bool:
        """Whether it may know of these events other than through the graph that it is given."""
        return False

    def ranks(self, data: Dataset) -> bool:
        """Whether it is trained to rank, so that validation can choose its epochs."""
        return True

    @abstractmethod
    def vectors(self, graph: Graph, width: int, train: Train) -> Vectors:
        """Vectors of any width; `width` is the backbone's, for a side that is free to choose."""


def as_scored(vectors: Vectors, loss: Loss) -> Vectors:
    """A trained network's embeddings as its loss saw them: under a softmax, of unit length."""
    users, items = (loss.scored(torch.from_numpy(each)).numpy() for each in vectors)
    return Vectors(users, items)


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
    users, items = (np.pad(side, padding).astype(np.float32) for side in (users, items))
    return Vectors(users, items)


def completed(
    data: Dataset,
    users: tuple[pd.Index, np.ndarray] | None,
    items: tuple[pd.Index, np.ndarray] | None,
) -> Vectors:
    """Vectors for all of `data`, from those of some ids. Any other has its partners' mean.

    Each side's vectors are scaled to a mean length of 1, so that the fusion weights carry over.
    """
    width = next(given[1].shape[1] for given in (users, items) if given is not None)
    tables, lacking = [], []
    for known, given in (data.users, users), (data.items, items):
        rows = np.full(len(known), -1) if given is None else given[0].get_indexer(known.ids)
        tables.append(np.zeros((len(known), width), np.float32))
        lacking.append(rows < 0)
        if given is not None:
            tables[-1][rows >= 0] = given[1][rows[rows >= 0]]
    partners = data.liked, data.liked.T.tocsr()
    for own in (0, 1, 0) if items is not None else (1, 0):
        has_vector = np.count_nonzero(tables[1 - own], axis=1) > 0
        means = mean_rows(scaled(partners[own][lacking[own]], columns=has_vector))
        tables[own][lacking[own]] = means @ tables[1 - own]
    return Vectors(*(x * inverse(np.linalg.norm(x, axis=1).mean(keepdims=True)) for x in tables))
