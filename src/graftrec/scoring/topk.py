"""Top-k selection, with ties going to the lower item number, and blocks of users to do it in."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from graftrec.scoring import kernels
from graftrec.scoring.filters import NO_ITEM, ItemFilter, even_offsets

__all__ = ["BLOCK_CELLS", "NO_ITEM", "TopK", "blocks", "place_in_run", "top_k", "top_of_rows"]

BLOCK_CELLS = 1 << 21
"""Scores held at once. Larger blocks cost more in page faults than they save."""
_MIN_BLOCK_ROWS = 16
_UNNAMED = np.empty(0, np.int32)


class TopK(NamedTuple):
    """Items and their scores as (rows, k) arrays, best first.

    A row with fewer than k items ends in NO_ITEM, with scores of minus infinity.
    """

    items: np.ndarray
    scores: np.ndarray

    @classmethod
    def empty(cls, rows: int, k: int) -> "TopK":
        return cls(np.full((rows, k), NO_ITEM, np.int32), np.full((rows, k), -np.inf, np.float32))

    @classmethod
    def side_by_side(cls, parts: Sequence["TopK"]) -> "TopK":
        """The columns of all `parts`, in that order."""
        return cls(*map(np.hstack, zip(*parts, strict=True)))

    def rows(self, which: slice | np.ndarray) -> "TopK":
        return TopK(self.items[which], self.scores[which])

    def first(self, k: int) -> "TopK":
        return TopK(self.items[:, :k], self.scores[:, :k])

    def only(self, kept: np.ndarray) -> "TopK":
        """The flagged entries, moved up to close the gaps."""
        order = np.argsort(~kept, axis=1, kind="stable")
        both = np.where(kept, self.items, NO_ITEM), np.where(kept, self.scores, -np.inf)
        return TopK(*(np.take_along_axis(each, order, axis=1) for each in both))

    def best(self, k: int) -> "TopK":
        """The k best entries of rows in any order. No item may occur twice in a row."""
        return top_k(self.scores, k, self.items)


def top_k(
    scores: np.ndarray, k: int, items: np.ndarray | None = None, within: ItemFilter | None = None
) -> TopK:
    """The k largest entries of each row that the filter permits. Minus infinity is never taken.

    `items` names the item of each score; by default it is the score's column.
    """
    named = None if items is None else items.ravel()
    return top_of_rows(scores.ravel(), even_offsets(*scores.shape), k, named, within)


def top_of_rows(
    scores: np.ndarray,
    offsets: np.ndarray,
    k: int,
    items: np.ndarray | None = None,
    within: ItemFilter | None = None,
) -> TopK:
    """As `top_k`, for rows of any length that start at `offsets`."""
    keys = kernels.best_keys(
        np.ascontiguousarray(scores, np.float32),
        offsets.astype(np.int64, copy=False),
        _UNNAMED if items is None else np.ascontiguousarray(items, np.int32),
        *(ItemFilter.no_arrays(len(offsets) - 1) if within is None else within.arrays),
        k,
    )
    keys.sort(axis=1)
    keys = keys[:, ::-1]
    signed = (keys >> 32).astype(np.int32)
    found = TopK(
        ~keys.astype(np.int32), np.copysign(np.abs(signed).view(np.float32), signed, dtype="f")
    )
    found.scores[keys == kernels.NO_KEY] = -np.inf
    return found


def blocks(rows: int, columns: int, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    """Cut `rows` into slices that each hold about `cells` scores."""
    step = max(_MIN_BLOCK_ROWS, cells // columns)
    return (slice(start, start + step) for start in range(0, rows, step))


def place_in_run(ascending: np.ndarray) -> np.ndarray:
    """Each value's position among its equals: [3, 3, 5, 5, 5] gives [0, 1, 0, 1, 2]."""
    counts = np.bincount(ascending)
    return np.arange(len(ascending)) - (counts.cumsum() - counts)[ascending]
