"""The largest entries of a sparse product that is too large to hold."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse as sp

from graftrec.scoring.topk import BLOCK_CELLS, BYTES_A_CELL, NO_ITEM, top_k
from graftrec.util.threads import in_threads

Rescore = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""New values from the values, rows and columns of some entries."""


def strongest_products(
    left: sp.csr_array, right: sp.csr_array, k: int, rescore: Rescore | None = None
) -> sp.csr_array:
    """`left @ right` with only the `k` largest positive entries of each row."""
    shape = left.shape[0], right.shape[1]
    longest = np.minimum(left.astype(bool) @ np.diff(right.indptr).astype(np.int64), shape[1])

    def strongest(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        product = left[rows] @ right
        lengths = np.diff(product.indptr)
        values = product.data
        if rescore is not None:
            values = rescore(values, np.repeat(rows, lengths), product.indices)
        padded = np.full((len(rows), lengths.max()), -np.inf, np.float32)
        padded[np.arange(padded.shape[1]) < lengths[:, None]] = np.where(
            values > 0, values, -np.inf
        )
        places, best = top_k(padded, min(k, padded.shape[1]))
        row, rank = np.nonzero(places != NO_ITEM)
        columns = product.indices[product.indptr[row] + places[row, rank]]
        return best[row, rank], rows[row], columns

    none = np.empty(0, np.float32), np.empty(0, np.int32), np.empty(0, np.int32)
    kept = [none, *in_threads(strongest, _blocks(longest), BYTES_A_CELL * BLOCK_CELLS)]
    values, rows, columns = map(np.concatenate, zip(*kept, strict=True))
    return sp.csr_array((values, (rows, columns)), shape=shape)


def _blocks(longest: np.ndarray) -> Iterator[np.ndarray]:
    """Rows of like length together, so that padding them to one length wastes little."""
    order = np.argsort(-longest, kind="stable")[: np.count_nonzero(longest)].astype(np.int32)
    while len(order):
        size = max(1, BLOCK_CELLS // longest[order[0]])
        yield order[:size]
        order = order[size:]
