"""What is known of the users to score for."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.data.vocabulary import UNKNOWN
from graftrec.util.sparse import entry_rows, with_values


@dataclass(frozen=True)
class Query:
    """One row per user."""

    users: np.ndarray
    """Each user's number in the model's data, or UNKNOWN."""
    history: sp.csr_array
    """The strength of each item liked so far, whether or not training saw it."""
    attributes: sp.csr_array | None = None
    """Rows of the user feature matrix; empty for a user whom nothing describes."""
    latest: sp.csr_array | None = None
    """For each entry of `history`, when it last occurred. NaN counts as now."""

    @classmethod
    def of(cls, data: Dataset, users: np.ndarray) -> "Query":
        features = data.user_features
        attributes = None if features is None else features[users].described_rows()
        return cls(users, data.likes.strength[users], attributes, data.likes.latest[users])

    @classmethod
    def of_single_items(cls, items: np.ndarray, catalogue: int) -> "Query":
        """Strangers who each like one of `items`."""
        ones, offsets = np.ones(len(items), np.float32), np.arange(len(items) + 1)
        history = sp.csr_array((ones, items, offsets), (len(items), catalogue))
        return cls(np.full(len(items), UNKNOWN), history)

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: slice | np.ndarray) -> "Query":
        attributes, latest = (x if x is None else x[rows] for x in (self.attributes, self.latest))
        return Query(self.users[rows], self.history[rows], attributes, latest)

    @property
    def has_history(self) -> np.ndarray:
        return np.diff(self.history.indptr) > 0

    @property
    def is_described(self) -> np.ndarray:
        if self.attributes is None:
            return np.zeros(len(self), bool)
        return np.diff(self.attributes.indptr) > 0

    @cached_property
    def times(self) -> np.ndarray:
        """`latest` as a flat array, with infinity for now."""
        if self.latest is None:
            return np.full(self.history.nnz, np.inf)
        return np.nan_to_num(self.latest.data, nan=np.inf)

    @cached_property
    def places(self) -> np.ndarray:
        """For each entry of `history`, how many of that user's items came later."""
        rows = entry_rows(self.history)
        distinct, order = np.unique(self.times, return_inverse=True)
        keys = rows * len(distinct) + order
        return self.history.indptr[rows + 1] - np.searchsorted(np.sort(keys), keys, "right")

    def faded(self, half_life: float) -> "Query":
        """With an item's strength halved for every `half_life` items that came after it."""
        fading = np.maximum(0.5 ** (self.places / half_life), 1e-4)
        return replace(self, history=with_values(self.history, self.history.data * fading))

    def without(self, entries: np.ndarray) -> "Query":
        """Less these entries of `history`."""
        kept = np.delete(np.arange(self.history.nnz), entries)

        def thinned(matrix: sp.csr_array) -> sp.csr_array:
            arrays = matrix.data[kept], matrix.indices[kept], np.searchsorted(kept, matrix.indptr)
            return sp.csr_array(arrays, matrix.shape)

        latest = None if self.latest is None else thinned(self.latest)
        return replace(self, history=thinned(self.history), latest=latest)
