"""What training hands over."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Query:
    """The users to score for, one row each."""

    users: np.ndarray
    """Each user's number in the training data, or -1 for a stranger."""
    history: sp.csr_array
    """A 1 for each item liked so far, whether or not training saw it."""
    attributes: sp.csr_array | None = None
    """Rows of the user feature matrix."""

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: slice | np.ndarray) -> "Query":
        attributes = None if self.attributes is None else self.attributes[rows]
        return Query(self.users[rows], self.history[rows], attributes)

    @property
    def has_history(self) -> np.ndarray:
        return np.diff(self.history.indptr) > 0


@dataclass(frozen=True)
class Scorer(ABC):
    """Arrays that score items for anyone. Every field is saved in the model file."""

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
    def contributions(self, query: Query, items: np.ndarray) -> sp.csr_array:
        """How much each item of a user's history adds to their score for `items[user]`."""

    @abstractmethod
    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        """A scorer for `count` more items, numbered after the others."""
