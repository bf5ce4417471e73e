"""Nearest neighbours among the rows of a binary matrix, never as a full square."""

from typing import Literal

import numpy as np
import scipy.sparse as sp

from graftrec.classic.pruning import strongest_products
from graftrec.scoring.topk import BLOCK_CELLS
from graftrec.util.sparse import scaled

Measure = Literal["cosine", "jaccard"]

HUB_SIZE = 4096
"""A column with more rows than this is a hub: pairing them all would be quadratic."""
HUB_PROPOSALS = 128
"""Of a hub's rows, only this many of the shortest are proposed as neighbours."""


def nearest_rows(
    matrix: sp.csr_array,
    k: int,
    measure: Measure = "cosine",
    threshold: float = 0.0,
    shrink: float = 0.0,
) -> sp.csr_array:
    """Row r holds its similarities to its `k` nearest other rows, where at least `threshold`.

    Every similarity is exact, and so are the neighbours when there is no hub. A hub counts in
    full towards every pair that is proposed, but itself proposes only its shortest rows, which
    are the ones that it makes most similar.
    """
    sizes = np.diff(matrix.indptr).astype(np.float32)
    members = matrix.T.tocsr()
    is_hub = np.diff(members.indptr) > HUB_SIZE

    def similarity(shared: np.ndarray, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        a, b = sizes[rows], sizes[others]
        whole = np.sqrt(a * b) if measure == "cosine" else a + b - shared
        return np.where(rows == others, 0, shared / np.maximum(whole + np.float32(shrink), 1))

    if not is_hub.any():
        nearest = strongest_products(matrix, members, k, similarity)
    else:
        # Apart, or the pairs that a hub proposes would outrank those that only lack its count.
        ordinary = scaled(members, rows=~is_hub)
        ordinary.eliminate_zeros()
        rows, others = (
            strongest_products(matrix, ordinary, k, similarity)
            + strongest_products(matrix, _trim_hubs(members, is_hub, sizes), k, similarity)
        ).nonzero()
        exact = similarity(_shared(matrix, rows, others), rows, others)
        proposed = sp.csr_array((exact, (rows, others)), shape=(len(sizes), len(sizes)))
        nearest = strongest_products(proposed, sp.eye_array(len(sizes), format="csr"), k)
    nearest.data[nearest.data < np.float32(threshold)] = 0
    nearest.eliminate_zeros()
    return nearest


def _trim_hubs(members: sp.csr_array, is_hub: np.ndarray, sizes: np.ndarray) -> sp.csr_array:
    trimmed = members.copy()
    for hub in np.flatnonzero(is_hub):
        start, stop = members.indptr[hub : hub + 2]
        shortest_first = np.argsort(sizes[members.indices[start:stop]], kind="stable")
        trimmed.data[start + shortest_first[HUB_PROPOSALS:]] = 0
    trimmed.eliminate_zeros()
    return trimmed


def _shared(matrix: sp.csr_array, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """How many columns each pair of rows has in common.

    The shorter row is looked up in the longer, which may be the neighbour of nearly all.
    """
    sizes, width = np.diff(matrix.indptr), np.int64(matrix.shape[1])
    swap = sizes[rows] > sizes[others]
    shorter, longer = np.where(swap, others, rows), np.where(swap, rows, others)
    entries = matrix.tocoo()
    keys = np.sort(entries.row * width + entries.col)

    def count(short: np.ndarray, long: np.ndarray) -> np.ndarray:
        pair, column = matrix[short].nonzero()
        wanted = long[pair] * width + column
        found = keys.take(np.searchsorted(keys, wanted), mode="clip") == wanted
        return np.bincount(pair[found], minlength=len(short)).astype(np.float32)

    cuts = np.flatnonzero(np.diff(np.cumsum(sizes[shorter], dtype=np.int64) // BLOCK_CELLS)) + 1
    return np.concatenate(list(map(count, np.split(shorter, cuts), np.split(longer, cuts))))
