"""Scorers that hold a vector for each item, and can place a new item by its features."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer
from graftrec.util.sparse import inverse, unit_rows


@dataclass(frozen=True)
class ItemVectors(Scorer):
    items: np.ndarray
    """(items, width)."""
    from_item_features: np.ndarray
    """(item tokens + 1, width): a linear map whose last row is its intercept. With no item table
    it is the intercept alone, the mean item."""

    @property
    def reads_item_features(self) -> bool:
        return len(self.from_item_features) > 1

    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        if features is None or not self.reads_item_features:
            features = sp.csr_array((count, len(self.from_item_features) - 1), dtype=np.float32)
        new = affine(features, self.from_item_features)
        return replace(self, items=np.vstack([self.items, new]))

    def with_item_features(self, items: np.ndarray, features: sp.csr_array) -> Self:
        if not self.reads_item_features:
            return self
        vectors = self.items.copy()
        vectors[items] = affine(features, self.from_item_features)
        return replace(self, items=vectors)


@dataclass(frozen=True)
class VectorScorer(ItemVectors):
    """A user's vector is what their history implies, plus what only training knew of them.

    For a training user with an unchanged history of plain events, that sum is the trained vector.
    """

    from_history: np.ndarray
    """(items, width): what each liked item adds, once the history has unit length."""
    personal: np.ndarray
    """(trained users, width): the rest of each trained user vector. It may have no rows."""
    from_user_features: np.ndarray | None
    """As `from_item_features`, for users with no history."""

    @property
    def reads_attributes(self) -> bool:
        return self.from_user_features is not None

    def user_vectors(self, query: Query) -> np.ndarray:
        vectors = self._weighted(query.history) @ self.from_history
        known = (query.users >= 0) & (query.users < len(self.personal))
        vectors[known] += self.personal[query.users[known]]
        if self.from_user_features is not None and query.attributes is not None:
            cold = np.flatnonzero(~query.has_history)
            vectors[cold] = affine(query.attributes[cold], self.from_user_features)
        return vectors

    def score(self, query: Query) -> np.ndarray:
        return self.user_vectors(query) @ self.items.T

    def similarities(self, items: np.ndarray, catalogue: int) -> np.ndarray:
        """Cosines. An item with neither events nor features is like no other."""
        embed_cold_items = self.reads_item_features | self._was_trained
        unit = (
            self.items * (inverse(np.linalg.norm(self.items, axis=1)) * embed_cold_items)[:, None]
        )
        return unit[items] @ unit.T

    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        from_history = np.pad(self.from_history, ((0, count), (0, 0)))
        return replace(super().with_new_items(count, features), from_history=from_history)

    def with_item_features(self, items: np.ndarray, features: sp.csr_array) -> Self:
        untrained = np.flatnonzero(~self._was_trained[items])
        return super().with_item_features(items[untrained], features[untrained])

    @property
    def _was_trained(self) -> np.ndarray:
        return np.count_nonzero(self.from_history, axis=1) > 0

    def _weighted(self, history: sp.csr_array) -> sp.csr_array:
        return unit_rows(history)


@dataclass(frozen=True)
class AttributeScorer(ItemVectors):
    """The share of users with these attributes who like each item: popularity, plus a lean."""

    from_user_features: np.ndarray
    popularity: np.ndarray

    @property
    def reads_history(self) -> bool:
        return False

    @property
    def reads_attributes(self) -> bool:
        return True

    def score(self, query: Query) -> np.ndarray:
        leans = np.zeros((len(query), self.items.shape[1]), np.float32)
        if query.attributes is not None:
            described = np.flatnonzero(query.is_described)
            leans[described] = affine(query.attributes[described], self.from_user_features)
        return leans @ self.items.T + self.popularity

    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        popularity = np.pad(self.popularity, (0, count))
        return replace(super().with_new_items(count, features), popularity=popularity)

    def with_events(self, data: Dataset) -> Self:
        return replace(self, popularity=data.popularity)


@dataclass(frozen=True)
class AppealScorer(ItemVectors):
    """How many fans an item with these features tends to have. Its one-wide vector is the log."""

    @property
    def reads_history(self) -> bool:
        return False

    def score(self, query: Query) -> np.ndarray:
        return np.tile(np.exp(self.items.T), (len(query), 1))


def affine(features: sp.csr_array, weights: np.ndarray) -> np.ndarray:
    return features @ weights[:-1] + weights[-1]
