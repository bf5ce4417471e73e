"""Scores from the feature tokens that an item shares with the history."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.scoring import kernels
from graftrec.scoring.filters import ItemFilter, even_offsets
from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer
from graftrec.scoring.scores import (
    EXACT_ITEMS,
    Scores,
    distinct_items,
    leading_items,
    matrix_arrays,
    times,
)
from graftrec.scoring.topk import TopK, top_k
from graftrec.util.sparse import entry_rows, scaled, unit_rows, with_rows

_PROBED_TOKENS = 6
"""In a large catalogue, candidates come from the lists of the user's strongest tokens."""


@dataclass(frozen=True)
class ContentScorer(Scorer):
    """history @ Y @ (I - C C') @ Y', for item features Y and their `common` directions C."""

    features: sp.csr_array
    common: np.ndarray
    """(tokens, rank): what many items share, and so says little about any one."""
    is_value: np.ndarray
    """False for blank tokens: two items are not alike for both lacking a description."""
    richness: float
    """A row's length is its number of tokens to this power. Cosines would favour thin rows."""
    popularity: np.ndarray | None = None
    """Given for a large catalogue, to retrieve from an inverted index in which it breaks ties."""
    distinctive: np.ndarray | None = None
    """The weight of each token in similarities. By default all have the same."""

    @staticmethod
    def prepared(features: sp.csr_array, is_value: np.ndarray, richness: float) -> sp.csr_array:
        """Rows of the item feature matrix as rows of Y."""
        values = scaled(features, columns=is_value)
        values.eliminate_zeros()
        return scaled(unit_rows(values), np.diff(values.indptr) ** richness)

    @property
    def reads_item_features(self) -> bool:
        return True

    def score(self, query: Query) -> np.ndarray:
        by_token = np.ascontiguousarray(self._profiles(query).T, np.float32)
        return kernels.dense_times_transposed(by_token, *matrix_arrays(self.features))

    def scores(self, query: Query) -> Scores:
        if self.popularity is None:
            return super().scores(query)
        return _IndexedScores(self, self._profiles(query))

    def cells_per_user(self, catalogue: int) -> int:
        return len(self.is_value) + (catalogue if self.popularity is None else 0)

    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        history, size = query.history, items.shape[1]
        past, wanted = self.features[history.indices], self.features[items.ravel()]
        past_common, wanted_common = times(past, self.common), times(wanted, self.common)
        shape = len(items) * len(self.is_value), size

        def by_user(rows: sp.csr_array, owners: np.ndarray) -> np.ndarray:
            """Token numbers that differ between users, so that one product serves them all."""
            return rows.indices + owners[entry_rows(rows)] * len(self.is_value)

        users, places = np.divmod(np.arange(items.size), size)
        right = sp.csr_array(
            (wanted.data, (by_user(wanted, users), places[entry_rows(wanted)])), shape
        )
        arrays = past.data, by_user(past, entry_rows(history)), past.indptr
        added = (sp.csr_array(arrays, (history.nnz, shape[0])) @ right).toarray()
        added -= kernels.dense_dots(
            past_common,
            wanted_common,
            even_offsets(*added.shape),
            (entry_rows(history)[:, None] * size + np.arange(size)).astype(np.int32).ravel(),
        ).reshape(added.shape)
        return added * history.data[:, None]

    def self_contributions(self, query: Query) -> np.ndarray:
        past = self.features[query.history.indices]
        squares = past.power(2).sum(axis=1) - np.square(times(past, self.common)).sum(axis=1)
        return query.history.data * squares

    def similarities(self, items: np.ndarray, catalogue: int) -> Scores:
        """Cosines of the features."""
        return self._cosines.scores(Query.from_single_items(items, catalogue))

    def with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        assert data.item_features is not None
        size, known = len(data.items), self.features.shape[0]
        rows = np.union1d(changed, np.arange(known, size)).astype(int)
        fresh = self.prepared(data.item_features.matrix[rows], self.is_value, self.richness)
        grown = sp.vstack([self.features, fresh[len(rows) - (size - known) :]], format="csr")
        popularity = data.popularity_with_guests if size > EXACT_ITEMS else None
        return replace(self, features=with_rows(grown, rows, fresh), popularity=popularity)

    def _profiles(self, query: Query) -> np.ndarray:
        """(users, tokens): how much each token speaks for an item."""
        if self.common.shape[0] != self.features.shape[1]:
            raise ValueError("the directions do not fit the features")
        counts = query.history @ self.features
        profiles = counts.toarray().astype(np.float32, copy=False)
        profiles -= times(counts, self.common) @ self.common.T
        return profiles

    @cached_property
    def _cosines(self) -> Self:
        return replace(
            self,
            features=unit_rows(scaled(self.features, columns=self.distinctive)),
            common=self.common[:, :0],
        )

    @cached_property
    def postings(self) -> tuple[np.ndarray, np.ndarray]:
        """The inverted index: offsets, and each token's items by weight and then popularity."""
        assert self.popularity is not None
        by_token = self.features.tocsc()
        tokens = np.repeat(np.arange(by_token.shape[1]), np.diff(by_token.indptr))
        order = np.lexsort((-self.popularity[by_token.indices], -by_token.data, tokens))
        return by_token.indptr.astype(np.int64), by_token.indices[order].astype(np.int32)


@dataclass(frozen=True)
class _IndexedScores(Scores):
    scorer: ContentScorer
    profiles: np.ndarray

    def top(self, n: int, within: ItemFilter) -> TopK:
        tokens = top_k(self.profiles, min(_PROBED_TOKENS, self.profiles.shape[1])).items
        listed = leading_items(*self.scorer.postings, tokens.astype(np.int64), n, within)
        return self.best_of(distinct_items(listed), n, within)

    def at(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        features = matrix_arrays(self.scorer.features)
        return kernels.sparse_dots(self.profiles, *features, offsets, items)
