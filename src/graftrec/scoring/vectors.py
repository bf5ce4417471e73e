"""Scores that are a user vector times an item vector."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from graftrec.data.matrices import unit_rows
from graftrec.scoring.scorer import Query, Scorer


@dataclass(frozen=True)
class VectorScorer(Scorer):
    """A user's vector is what their history implies, plus what only training knew of them.

    For a training user with an unchanged history, that sum is the trained vector.
    """

    items: np.ndarray
    """(items, width)."""
    from_history: np.ndarray
    """(items, width): what each liked item adds, before dividing by the root of their number."""
    personal: np.ndarray
    """(users, width): the rest of each trained user vector."""
    from_user_features: np.ndarray | None
    """(user tokens + 1, width): a linear map whose last row is its intercept."""
    from_item_features: np.ndarray
    """The same for items. With no item table it is the intercept alone, the mean item."""

    @property
    def reads_attributes(self) -> bool:
        return self.from_user_features is not None

    @property
    def reads_item_features(self) -> bool:
        return len(self.from_item_features) > 1

    def user_vectors(self, query: Query) -> np.ndarray:
        vectors = unit_rows(query.history) @ self.from_history
        known = query.users >= 0
        vectors[known] += self.personal[query.users[known]]
        if self.from_user_features is not None and query.attributes is not None:
            cold = np.flatnonzero(~query.has_history)
            vectors[cold] = affine(query.attributes[cold], self.from_user_features)
        return vectors

    def score(self, query: Query) -> np.ndarray:
        return self.user_vectors(query) @ self.items.T

    def contributions(self, query: Query, items: np.ndarray) -> sp.csr_array:
        return sp.csr_array(unit_rows(query.history) * (self.items[items] @ self.from_history.T))

    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        if features is None or not self.reads_item_features:
            features = sp.csr_array((count, len(self.from_item_features) - 1), dtype=np.float32)
        return replace(
            self,
            items=np.vstack([self.items, affine(features, self.from_item_features)]),
            from_history=np.pad(self.from_history, ((0, count), (0, 0))),
        )


def affine(features: sp.csr_array, weights: np.ndarray) -> np.ndarray:
    return features @ weights[:-1] + weights[-1]
