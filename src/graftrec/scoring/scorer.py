"""What training hands over."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.scoring.query import Query
from graftrec.scoring.topk import blocks
from graftrec.util.sparse import entry_rows


@dataclass(frozen=True)
class Scorer(ABC):
    """Arrays that score items for anyone, linearly in the history. Every field is saved."""

    @property
    def reads_history(self) -> bool:
        return True

    @property
    def reads_attributes(self) -> bool:
        """Whether a user with attributes and no history gets scores of their own."""
        return False

    @property
    def reads_item_features(self) -> bool:
        return False

    @abstractmethod
    def score(self, query: Query) -> np.ndarray:
        """A new (users, items) array of float32; higher is better."""

    @abstractmethod
    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        """A scorer for `count` more items, numbered after the others."""

    def with_item_features(self, items: np.ndarray, features: sp.csr_array) -> Self:
        """With other features for some of the items that it knows by their features alone."""
        return self

    def with_events(self, data: Dataset) -> Self:
        """With whatever needs no training brought up to date with `data`."""
        return self

    def similarities(self, items: np.ndarray, catalogue: int) -> np.ndarray:
        """(len(items), catalogue): above 0 for what goes with each of `items`."""
        return self._added_by(items, catalogue)

    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        """(history entries, m): what each adds to its user's scores for `items`, (users, m)."""
        history = self._weighted(query.history)
        wanted, catalogue = items[entry_rows(history)], history.shape[1]
        distinct, which = np.unique(history.indices, return_inverse=True)
        added = np.zeros(wanted.shape, np.float32)
        for block in blocks(len(distinct), catalogue):
            here = (which >= block.start) & (which < block.stop)
            alone = self._added_by(distinct[block], catalogue)
            added[here] = alone[which[here, None] - block.start, wanted[here]]
        return added * history.data[:, None]

    def _added_by(self, items: np.ndarray, catalogue: int) -> np.ndarray:
        singles = Query.of_single_items(items, catalogue)
        return self.score(singles) - self.score(singles[:1].without(np.arange(1)))

    def _weighted(self, history: sp.csr_array) -> sp.csr_array:
        """The history as this scorer weighs it."""
        return history
