"""Which items each user may be recommended."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graftrec.scoring import kernels

NO_ITEM = -1
_EVERY_ITEM = np.empty(0, bool)


@dataclass(frozen=True)
class ItemFilter:
    """Permits an item that is `allowed` or `allowed_per_user`, unless it is `excluded`."""

    excluded: sp.csr_array
    """Users x items. Every stored entry counts, whatever its value."""
    allowed: np.ndarray | None = None
    """A flag for each item, for all users. None allows every item."""
    allowed_per_user: sp.csr_array | None = None
    """Users x items."""

    def __getitem__(self, rows: slice | np.ndarray) -> "ItemFilter":
        own = None if self.allowed_per_user is None else self.allowed_per_user[rows]
        return ItemFilter(self.excluded[rows], self.allowed, own)

    @cached_property
    def allowed_count(self) -> int:
        """How many items are allowed for all users."""
        everything = self.excluded.shape[1]
        return everything if self.allowed is None else int(np.count_nonzero(self.allowed))

    @property
    def allowed_items(self) -> np.ndarray:
        """The numbers of the items that are allowed for all users."""
        items = np.arange(self.allowed_count) if self.allowed is None else self.allowed.nonzero()[0]
        return items.astype(np.int32)

    def within(self, items: np.ndarray | None) -> "ItemFilter":
        """The same filter, limited to the flagged `items`."""
        if items is None:
            return self
        if (own := self.allowed_per_user) is not None:
            own = sp.csr_array((items[own.indices], own.indices, own.indptr), own.shape, copy=True)
            own.eliminate_zeros()
        return ItemFilter(
            self.excluded, items if self.allowed is None else self.allowed & items, own
        )

    def without(self, pairs: sp.csr_array) -> "ItemFilter":
        """The same filter, with these (user, item) pairs excluded too."""
        if not pairs.nnz:
            return self
        both = self.excluded + pairs
        both.sort_indices()  # Once, and not at each use.
        return replace(self, excluded=both)

    def permits(self, items: np.ndarray) -> np.ndarray:
        """Which of `items`, (users, m), are `allowed` and not `excluded`."""
        permitted = (items != NO_ITEM) & (positions_in(self.excluded, items) < 0)
        return permitted if self.allowed is None else permitted & self.allowed[items]

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`allowed` and `excluded`, as the kernels take them."""
        allowed = _EVERY_ITEM if self.allowed is None else self.allowed
        return allowed, *sorted_rows(self.excluded)

    @staticmethod
    def no_arrays(users: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `arrays` of a filter that permits everything."""
        return _EVERY_ITEM, np.zeros(users + 1, np.int64), np.empty(0, np.int32)


def even_offsets(rows: int, columns: int) -> np.ndarray:
    """Where each row of a flattened (rows, columns) array starts, and where the last one ends."""
    return np.arange(rows + 1, dtype=np.int64) * columns


def row_arrays(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """A matrix's offsets and columns, in the types that the kernels are compiled for."""
    return matrix.indptr.astype(np.int64, copy=False), matrix.indices.astype(np.int32, copy=False)


def sorted_rows(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """`row_arrays`, with each row's columns ascending."""
    return row_arrays(matrix if matrix.has_sorted_indices else matrix.sorted_indices())


def positions_in(matrix: sp.csr_array, items: np.ndarray) -> np.ndarray:
    """For `items`, (users, m), their positions among the matrix's sorted entries, or -1."""
    flat = np.ascontiguousarray(items, np.int32).ravel()
    found = kernels.positions(*sorted_rows(matrix), even_offsets(*items.shape), flat)
    return found.reshape(items.shape)


def padded_rows(matrix: sp.csr_array) -> np.ndarray:
    """The columns of each row's entries, padded with NO_ITEM to the length of the longest."""
    counts = np.diff(matrix.indptr)
    items = np.full((len(counts), counts.max(initial=0)), NO_ITEM, np.int32)
    items[np.arange(items.shape[1]) < counts[:, None]] = matrix.indices
    return items


def marks(items: np.ndarray, catalogue: int) -> sp.csr_array:
    """The inverse of `padded_rows`: a (users, catalogue) matrix with a 1 for each of `items`."""
    items = np.sort(items, axis=1)
    is_item = items != NO_ITEM
    offsets = np.r_[0, is_item.sum(axis=1).cumsum()].astype(np.int32)
    ones = np.ones(offsets[-1], np.float32)
    return sp.csr_array((ones, items[is_item], offsets), (len(items), catalogue))
