"""The scores of a block of users, in forms that need not cover the whole catalogue.

A pipeline asks two things of them: the best items that a filter permits, and the scores of given
items. What both need, such as the users' vectors, is computed once.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graftrec.scoring import kernels
from graftrec.scoring.filters import ItemFilter, even_offsets, padded_rows
from graftrec.scoring.topk import NO_ITEM, TopK, top_k, top_of_rows

DIRECT_ITEMS = 1_000
"""A filter that allows no more items than this has them all scored, with no retrieval. Scoring so
many costs about as much as retrieving does."""
EXACT_ITEMS = 50_000
"""Up to this many items, a scorer scores them all, and its retrieval is exact. A row of so many
scores still fits a core's cache."""


class Scores(ABC):
    """One scorer's, or one model's, scores for a block of users. Higher is better."""

    @abstractmethod
    def top(self, n: int, within: ItemFilter) -> TopK:
        """Each user's `n` best items among those that the filter allows for all users."""

    @abstractmethod
    def at(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The score of each of `items`, whose user u has those from `offsets[u]` on.

        The score of NO_ITEM may be any finite number.
        """

    def gather(self, items: np.ndarray) -> np.ndarray:
        """The scores of `items`, (users, m)."""
        flat = np.ascontiguousarray(items, np.int32).ravel()
        return self.at(even_offsets(*items.shape), flat).reshape(items.shape)

    def retrieve(self, n: int, within: ItemFilter) -> TopK:
        """Each user's `n` best permitted items. A narrow filter's items are scored directly."""
        shared, users = replace(within, allowed_per_user=None), within.excluded.shape[0]
        if shared.allowed_count > DIRECT_ITEMS:
            found = self.top(n, shared)
        else:
            found = self.best_of(np.tile(shared.allowed_items, (users, 1)), n, shared)
        if within.allowed_per_user is None:
            return found
        own = padded_rows(within.allowed_per_user)
        own[shared.permits(own)] = NO_ITEM
        return TopK.side_by_side([found, self.best_of(own, n, ItemFilter(within.excluded))]).best(n)

    def best_of(self, items: np.ndarray, n: int, within: ItemFilter) -> TopK:
        """The `n` best of `items`, (users, m), that the filter permits."""
        if not items.size:
            return TopK.empty(len(items), n)
        return top_k(self.gather(items), n, items, within)


@dataclass(frozen=True)
class DenseScores(Scores):
    """A score for every user and item."""

    matrix: np.ndarray

    def top(self, n: int, within: ItemFilter) -> TopK:
        return top_k(self.matrix, n, within=within)

    def at(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        return kernels.dense_values(self.matrix, offsets, items)


class SparseScores(Scores):
    """The product of two sparse matrices. Items outside it score 0, and are never retrieved."""

    def __init__(self, left: sp.csr_array, right: sp.csr_array) -> None:
        if left.shape[1] != right.shape[0]:
            raise ValueError(f"cannot multiply shapes {left.shape} and {right.shape}")
        lengths = right.indptr[left.indices + 1] - right.indptr[left.indices]
        entries = np.diff(np.r_[0, lengths.cumsum()][left.indptr]).clip(max=right.shape[1])
        offsets = np.r_[0, (entries + entries // 2 + 1).cumsum()]
        tables = kernels.hashed_product(*matrix_arrays(left), *matrix_arrays(right), offsets)
        self.tables: tuple[np.ndarray, np.ndarray, np.ndarray] = (offsets, *tables)
        """Each row's hash table: where it starts, and the item and the score in each slot."""

    def top(self, n: int, within: ItemFilter) -> TopK:
        offsets, items, scores = self.tables
        return top_of_rows(scores, offsets, n, items, within)

    def at(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        return kernels.hashed_values(*self.tables, offsets, items)


@dataclass(frozen=True)
class SharedScores(Scores):
    """The same scores for all users."""

    values: np.ndarray

    @cached_property
    def order(self) -> np.ndarray:
        """The items, best first."""
        return top_k(self.values[None], len(self.values)).items[0]

    def top(self, n: int, within: ItemFilter) -> TopK:
        only_list = np.zeros((within.excluded.shape[0], 1), np.int64)
        items = leading_items(even_offsets(1, len(self.order)), self.order, only_list, n, within)
        return TopK(items, np.where(items == NO_ITEM, -np.inf, self.values[items]))

    def at(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.values.take(items)


def leading_items(
    offsets: np.ndarray, items: np.ndarray, lists: np.ndarray, n: int, within: ItemFilter
) -> np.ndarray:
    """The first `n` permitted items of each of a user's `lists`, (users, m), as (users, m * n).

    List l is `items[offsets[l]:offsets[l + 1]]`.
    """
    allowed, *excluded = within.arrays
    everything, *nothing = ItemFilter.no_arrays(1)
    if len(allowed):  # Passing over the items that are not allowed is done once for all users.
        distinct, places = np.unique(lists, return_inverse=True)
        depth = n + int(np.diff(excluded[0]).max())
        found = kernels.leading_items(offsets, items, distinct[None], allowed, *nothing, depth)
        offsets, items = even_offsets(len(distinct), depth), found.ravel()
        lists = places.reshape(lists.shape)
    found = kernels.leading_items(offsets, items, lists, everything, *excluded, n)
    return found.reshape(len(lists), -1)


def distinct_items(items: np.ndarray) -> np.ndarray:
    """Each row of `items` with no item twice, descending, and padded with NO_ITEM."""
    items = np.sort(items, axis=1)
    items[:, 1:][items[:, 1:] == items[:, :-1]] = NO_ITEM
    items.sort(axis=1)
    return items[:, ::-1][:, : np.count_nonzero((items != NO_ITEM).any(axis=0))].copy()


def matrix_arrays(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A matrix as the kernels take it."""
    return matrix.indptr, matrix.indices, matrix.data.astype(np.float32, copy=False)


def times(left: sp.csr_array, right: np.ndarray | sp.csr_array) -> np.ndarray:
    """`left @ right` as a dense array, several times faster than by SciPy."""
    if left.shape[1] != right.shape[0]:
        raise ValueError(f"cannot multiply shapes {left.shape} and {right.shape}")
    if isinstance(right, np.ndarray):
        dense = np.ascontiguousarray(right, np.float32)
        return kernels.sparse_times_dense(*matrix_arrays(left), dense)
    return kernels.sparse_times_sparse(*matrix_arrays(left), *matrix_arrays(right), right.shape[1])
