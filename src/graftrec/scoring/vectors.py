"""Scorers that hold an embedding of each item, and can embed a new item from its features."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from graftrec.data.anchors import anchor_tokens
from graftrec.data.dataset import Dataset
from graftrec.scoring import kernels
from graftrec.scoring.filters import ItemFilter
from graftrec.scoring.index import HAS_FAISS, VectorIndex
from graftrec.scoring.popularity import SharedScorer
from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer
from graftrec.scoring.scores import EXACT_ITEMS, DenseScores, Scores, times
from graftrec.scoring.topk import NO_ITEM, TopK, blocks, top_k
from graftrec.util.sparse import entry_rows, inverse, with_values

_INDEXED_CELLS = 4_000
"""Roughly what a search of an index holds for one user."""


@dataclass(frozen=True)
class DotScores(Scores):
    """Dot products of user and item vectors. Only retrieval without an index computes them all."""

    users: np.ndarray
    items: np.ndarray
    index: VectorIndex | None = None

    def top(self, n: int, within: ItemFilter) -> TopK:
        if self.index is None or not HAS_FAISS:
            return self._all.top(n, within)
        found = TopK.empty(len(self.users), n)
        if within.allowed_count > EXACT_ITEMS // 4:
            # A power of two, so that the depth for a user is the same in any block.
            depths = 2 ** np.ceil(np.log2(n + np.diff(within.excluded.indptr))).astype(int)
            listed = np.full((len(self.users), depths.max()), NO_ITEM, np.int32)
            for depth in np.unique(depths).tolist():
                rows = np.flatnonzero(depths == depth)
                arguments = self.items, self.users[rows], depth, within.allowed
                listed[rows, :depth] = self.index.search(*arguments)
            found = self.best_of(listed, n, within)
        if (short := np.flatnonzero(found.items[:, -1] == NO_ITEM)).size:
            found.items[short], found.scores[short] = self._exact(short, n, within)
        return found

    def at(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        if "_all" in vars(self):
            return self._all.at(offsets, items)
        return kernels.dense_dots(self.users, self.items, offsets, items)

    @cached_property
    def _all(self) -> DenseScores:
        return DenseScores(self.users @ self.items.T)

    def _exact(self, rows: np.ndarray, n: int, within: ItemFilter) -> TopK:
        """For a filter that leaves an index's cells nearly empty, or for a very long list."""
        items = within.allowed_items
        vectors, parts = self.items if within.allowed is None else self.items[items], []
        for block in blocks(len(rows), max(len(items), 1)):
            scores = self.users[rows[block]] @ vectors.T
            parts.append(
                top_k(scores, n, np.broadcast_to(items, scores.shape), within[rows[block]])
            )
        return TopK(*map(np.vstack, zip(*parts, strict=True)))


@dataclass(frozen=True)
class ItemEmbeddings(Scorer):
    """A scorer with a vector for each item, and a linear map to it from the item's features."""

    items: np.ndarray
    """(items, width)."""
    from_item_features: np.ndarray
    """(item tokens + 1, width): a linear map whose last row is its intercept. With no item table
    it is the intercept alone, the mean item."""
    anchors: dict[str, np.ndarray] = field(default_factory=dict, kw_only=True)
    """By the name of each item embedding whose tokens follow those of the item table."""

    @property
    def reads_item_features(self) -> bool:
        return len(self.from_item_features) > 1

    def with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        rows = np.r_[changed if self.reads_item_features else [], len(self.items) : len(data.items)]
        rows = rows.astype(int)
        items = np.pad(self.items, ((0, len(data.items) - len(self.items)), (0, 0)))
        items[rows] = self.from_item_features[-1]
        tokens = [] if data.item_features is None else [data.item_features.matrix[rows]]
        tokens += [anchor_tokens(y, data.item_embeddings[x][rows]) for x, y in self.anchors.items()]
        if self.reads_item_features and tokens:
            items[rows] = affine(sp.hstack(tokens, format="csr"), self.from_item_features)
        return replace(self, items=items)


@dataclass(frozen=True)
class DotScorer(ItemEmbeddings):
    """A scorer whose scores are the dot products of a user's vector with the items' vectors."""

    index: VectorIndex | None = field(default=None, kw_only=True)

    @abstractmethod
    def user_vectors(self, query: Query) -> np.ndarray:
        """(users, width)."""

    def score(self, query: Query) -> np.ndarray:
        return self.user_vectors(query) @ self.items.T

    def scores(self, query: Query) -> Scores:
        users = np.ascontiguousarray(self.user_vectors(query), np.float32)
        if (query.catalogue, users.shape[1]) != self.items.shape:
            raise ValueError("the item vectors do not fit the query")
        return DotScores(users, self.items, self.index)

    def cells_per_user(self, catalogue: int) -> int:
        return _INDEXED_CELLS if self.index is not None and HAS_FAISS else catalogue

    def with_index(self, catalogue: int | None = None) -> Self:
        """With an approximate index, if the catalogue is large enough to need one.

        Give its size if the scorer covers only part of it.
        """
        is_large = (catalogue or len(self.items)) > EXACT_ITEMS
        return replace(self, index=VectorIndex.for_vectors(self.items) if is_large else None)

    def with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        grown = super().with_items(data, changed)
        return replace(grown, index=self.index and self.index.with_vectors(grown.items, changed))


@dataclass(frozen=True)
class VectorScorer(DotScorer):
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
        vectors = times(unit_history(query.history), self.from_history)
        known = (query.users >= 0) & (query.users < len(self.personal))
        vectors[known] += self.personal[query.users[known]]
        if self.from_user_features is not None and query.attributes is not None:
            cold = np.flatnonzero(~query.has_history)
            vectors[cold] = affine(query.attributes[cold], self.from_user_features)
        return vectors

    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        history = unit_history(query.history)
        added = self.from_history[history.indices] * history.data[:, None]
        return DotScores(added, self.items).gather(items[entry_rows(history)])

    def self_contributions(self, query: Query) -> np.ndarray:
        history = unit_history(query.history)
        return history.data * self._self_scores[history.indices]

    def similarities(self, items: np.ndarray, catalogue: int) -> Scores:
        """Cosines. An item with neither events nor features is like no other."""
        return DotScores(self._directions[items], self._directions, self._direction_index)

    def with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        grown = super().with_items(data, changed[~self.from_history[changed].any(axis=1)])
        more = (0, len(grown.items) - len(self.items)), (0, 0)
        return replace(grown, from_history=np.pad(self.from_history, more))

    def without_users(self, data: Dataset, kept: np.ndarray) -> Self:
        return replace(self, personal=self.personal[kept[kept < len(self.personal)]])

    @cached_property
    def _self_scores(self) -> np.ndarray:
        return np.einsum("id,id->i", self.from_history, self.items)

    @cached_property
    def _directions(self) -> np.ndarray:
        is_placed = self.reads_item_features | self.from_history.any(axis=1)
        return self.items * (inverse(np.linalg.norm(self.items, axis=1)) * is_placed)[:, None]

    @cached_property
    def _direction_index(self) -> VectorIndex | None:
        """A vector's cell depends only on its direction, so the same cells serve."""
        return self.index and replace(self.index)


@dataclass(frozen=True)
class AttributeScorer(ItemEmbeddings):
    """The share of users with these attributes who like each item: popularity, plus a shift."""

    from_user_features: np.ndarray
    popularity: np.ndarray
    abstains: bool = False
    """Whether a user with a history and no attributes gets zeros, and not popularity."""

    @property
    def reads_history(self) -> bool:
        return False

    @property
    def reads_attributes(self) -> bool:
        return True

    def score(self, query: Query) -> np.ndarray:
        return self._user_vectors(query) @ self._with_popularity.T

    def scores(self, query: Query) -> Scores:
        return DotScores(self._user_vectors(query), self._with_popularity)

    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        return np.zeros((query.history.nnz, items.shape[1]), np.float32)

    def with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        popularity = np.pad(self.popularity, (0, len(data.items) - len(self.popularity)))
        return replace(super().with_items(data, changed), popularity=popularity)

    def with_events(self, data: Dataset) -> Self:
        return replace(self, popularity=data.popularity)

    def _user_vectors(self, query: Query) -> np.ndarray:
        vectors = np.zeros((len(query), self.items.shape[1] + 1), np.float32)
        vectors[:, -1] = query.is_described | ~(self.abstains & query.has_history)
        if query.attributes is not None:
            shifts = affine(query.attributes, self.from_user_features)
            vectors[:, :-1] = shifts * query.is_described[:, None]
        return vectors

    @cached_property
    def _with_popularity(self) -> np.ndarray:
        return np.column_stack([self.items, self.popularity]).astype(np.float32)


@dataclass(frozen=True)
class AppealScorer(SharedScorer, ItemEmbeddings):
    """How many likes an item with these features tends to have. Its one-wide vector is the log."""

    def item_scores(self) -> np.ndarray:
        return np.exp(self.items[:, 0])


def affine(features: sp.csr_array, weights: np.ndarray) -> np.ndarray:
    """A linear map of `features` whose last row of `weights` is its intercept."""
    return times(features, weights[:-1]) + weights[-1]


def unit_history(history: sp.csr_array) -> sp.csr_array:
    """Each row scaled to unit length, with its entries in place."""
    rows = entry_rows(history)
    squares = np.bincount(rows, np.square(history.data), history.shape[0])
    return with_values(history, history.data * inverse(squares, 0.5)[rows])
