"""A truncated singular value decomposition of a sparse matrix."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from graftrec.scoring.scores import times
from graftrec.util.threads import in_threads

MAX_CELLS = 12_000_000
"""Of a table of vectors that a model keeps; a longer table is made narrower."""
_EXTRA = 10
"""Directions beyond those wanted, which make the last of them more accurate."""
_COLUMNS = 64


def main_directions(
    matrix: sp.csr_array, rank: int, rng: np.random.Generator, passes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The largest singular values, and their right vectors as columns (Halko et al., 2011).

    scikit-learn's version factorises both sides at every pass, and takes several times as long.
    """
    size, transposed = matrix.shape[1], matrix.T.tocsr()
    rank = max(1, min(rank, *matrix.shape, MAX_CELLS // size))

    def gram_times(basis: np.ndarray) -> np.ndarray:
        parts = np.array_split(basis, -(-basis.shape[1] // _COLUMNS), axis=1)
        work = 8 * _COLUMNS * sum(matrix.shape)
        return np.hstack(in_threads(lambda x: times(transposed, times(matrix, x)), parts, work))

    basis = rng.standard_normal((size, min(size, rank + _EXTRA)), np.float32)
    for _ in range(passes + 1):
        basis = _orthonormal(gram_times(basis))
    squares, mix = np.linalg.eigh((basis.T @ gram_times(basis)).astype(np.float64))
    strengths = np.sqrt(squares[::-1][:rank].clip(0)).astype(np.float32)
    return strengths, basis @ mix[:, ::-1][:, :rank].astype(np.float32)


def _orthonormal(columns: np.ndarray) -> np.ndarray:
    """By Cholesky's factor, where that is accurate, since a QR decomposition is far slower."""
    gram = (columns.T @ columns).astype(np.float64)
    if (squares := np.linalg.eigvalsh(gram))[0] <= 1e-5 * squares[-1]:
        return scipy.linalg.qr(columns, mode="economic", check_finite=False)[0]
    return columns @ np.linalg.inv(np.linalg.cholesky(gram)).T.astype(np.float32)
