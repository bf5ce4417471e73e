"""Row and column scalings of sparse matrices."""

import numpy as np
import scipy.sparse as sp


def inverse(values: np.ndarray, power: float = 1.0) -> np.ndarray:
    """`values ** -power`, and 0 for 0: a node with no edges passes nothing on."""
    values = np.asarray(values, np.float32)
    return np.power(values, -power, out=np.zeros_like(values), where=values > 0)


def scaled(
    matrix: sp.csr_array, rows: np.ndarray | None = None, columns: np.ndarray | None = None
) -> sp.csr_array:
    """diag(rows) @ matrix @ diag(columns), in single precision."""
    result = sp.csr_array(matrix, dtype=np.float32, copy=True)
    if rows is not None:
        result.data *= np.repeat(rows, np.diff(result.indptr))
    if columns is not None:
        result.data *= columns[result.indices]
    return result


def mean_rows(matrix: sp.csr_array) -> sp.csr_array:
    """Rows that sum to 1, so that a product with them is a weighted mean."""
    return scaled(matrix, inverse(matrix.sum(axis=1)))


def unit_rows(matrix: sp.csr_array) -> sp.csr_array:
    return scaled(matrix, inverse(matrix.power(2).sum(axis=1), 0.5))
