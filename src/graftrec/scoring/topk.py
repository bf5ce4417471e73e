"""The one top-k: in blocks, with ties going to the lower column."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from graftrec.util.threads import in_threads

NO_ITEM = -1
BLOCK_CELLS = 1 << 21
"""Scores held at once. Larger blocks cost more in page faults than they save."""
BYTES_A_CELL = 100
"""A bound on what it takes to work out a score: a blend holds one for each of its signals."""
_MIN_BLOCK_ROWS = 16


class TopK(NamedTuple):
    """(rows, k) arrays, best first. A row with fewer than k eligible items ends in NO_ITEM."""

    items: np.ndarray
    scores: np.ndarray


def blocks(rows: int, columns: int, cells: int = BLOCK_CELLS, group: int = 1) -> Iterator[slice]:
    step = max(_MIN_BLOCK_ROWS, cells // columns) * group
    return (slice(start, start + step) for start in range(0, rows, step))


def rank(
    score: Callable[[slice], np.ndarray], shape: tuple[int, int], k: int, cells: int = BLOCK_CELLS
) -> TopK:
    """The k best items of each row. `score` gives a block of rows, with -inf where not eligible."""
    rows, k = shape[0], min(k, shape[1])
    picks = TopK(np.empty((rows, k), np.int32), np.empty((rows, k), np.float32))

    def fill(block: slice) -> None:
        picks.items[block], picks.scores[block] = top_k(score(block), k)

    in_threads(fill, blocks(*shape, cells), BYTES_A_CELL * max(cells, _MIN_BLOCK_ROWS * shape[1]))
    return picks


def top_k(scores: np.ndarray, k: int) -> TopK:
    """The k largest entries of each row, k at most its length. Minus infinity is never picked."""
    rows, columns = scores.shape
    # The k-th largest of some group maxima is a floor under the k-th largest score. Finding it
    # takes one vectorised pass, and leaves hardly more than k entries a row to sort.
    depth = max(1, columns // (16 * k))
    maxima = scores[:, : columns - columns % depth].reshape(rows, depth, -1).max(axis=1)
    floor = np.maximum(np.partition(maxima, -k, axis=1)[:, -k], np.finfo(scores.dtype).min)
    row, column = np.divmod(np.flatnonzero(scores >= floor[:, None]), columns)
    value = scores[row, column]

    # A row of equal scores must not cost a full sort: only its first k ties can be picked.
    tied = np.flatnonzero(value == floor[row])
    surplus = tied[place_in_run(row[tied]) >= k]
    row, column, value = (np.delete(each, surplus) for each in (row, column, value))

    order = np.lexsort((-value, row))
    place = place_in_run(row)
    best, kept = order[place < k], place < k
    picks = TopK(np.full((rows, k), NO_ITEM, np.int32), np.full((rows, k), -np.inf, scores.dtype))
    picks.items[row[kept], place[kept]] = column[best]
    picks.scores[row[kept], place[kept]] = value[best]
    return picks


def place_in_run(ascending: np.ndarray) -> np.ndarray:
    """[3, 3, 5, 5, 5] gives [0, 1, 0, 1, 2]."""
    counts = np.bincount(ascending)
    return np.arange(len(ascending)) - (counts.cumsum() - counts)[ascending]
