"""The largest entries of a sparse product that is too large to hold."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp

from graftrec.scoring import ItemFilter, Query
from graftrec.scoring.scores import SparseScores, times
from graftrec.scoring.topk import BLOCK_CELLS, top_of_rows
from graftrec.util.threads import in_threads

_BYTES_A_CELL = 50
_BLOCK = BLOCK_CELLS // 2

Rescore = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""New values from the values, rows and columns of some entries. It must keep 0 at 0."""


def strongest_products(
    left: sp.csr_array,
    right: sp.csr_array,
    k: int | np.ndarray,
    rescore: Rescore | None = None,
    *,
    off_diagonal: bool = False,
) -> sp.csr_array:
    """`left @ right` with only the `k` largest positive entries of each row.

    `k` may differ by row. With `off_diagonal`, the diagonal is left out first.
    """
    size, width = left.shape[0], right.shape[1]
    paths = np.minimum(left.astype(bool) @ np.diff(right.indptr).astype(np.int64), width)
    wanted = np.minimum(k, paths)

    def strongest(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        columns = None
        if rescore is None and 8 * paths[rows[-1]] >= width:  # Then a dense row is quicker.
            values, offsets = times(left[rows], right).ravel(), np.arange(len(rows) + 1) * width
        else:
            offsets, columns, values = SparseScores(left[rows], right).tables
        if rescore is not None and columns is not None:
            values = rescore(values, np.repeat(rows, np.diff(offsets)), columns)
        others = ItemFilter(Query.from_single_items(rows, width).history) if off_diagonal else None
        best = top_of_rows(values, offsets, wanted[rows].max(), columns, others)
        row, rank = np.nonzero(
            (best.scores > 0) & (np.arange(best.scores.shape[1]) < wanted[rows, None])
        )
        return best.scores[row, rank], rows[row], best.items[row, rank]

    none = np.empty(0, np.float32), np.empty(0, np.int32), np.empty(0, np.int32)
    kept = [none, *in_threads(strongest, _blocks(paths), _BYTES_A_CELL * _BLOCK)]
    values, rows, columns = map(np.concatenate, zip(*kept, strict=True))
    return sp.csr_array((values, (rows, columns)), shape=(size, width))


def _blocks(paths: np.ndarray) -> Iterator[np.ndarray]:
    """Rows of like length together, longest first."""
    order = np.argsort(-paths, kind="stable")[: np.count_nonzero(paths)].astype(np.int32)
    while len(order):
        size = max(1, _BLOCK // max(paths[order[0]], 16))
        yield order[:size]
        order = order[size:]
