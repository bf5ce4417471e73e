"""Scalings and other small operations on sparse matrices."""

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


def normalised(matrix: sp.csr_array) -> sp.csr_array:
    """Each entry over the root of its row's sum times its column's."""
    return scaled(matrix, inverse(matrix.sum(axis=1), 0.5), inverse(matrix.sum(axis=0), 0.5))


def mean_rows(matrix: sp.csr_array) -> sp.csr_array:
    """Rows that sum to 1, so that a product with them is a weighted mean."""
    return scaled(matrix, inverse(matrix.sum(axis=1)))


def unit_rows(matrix: sp.csr_array) -> sp.csr_array:
    return scaled(matrix, inverse(matrix.power(2).sum(axis=1), 0.5))


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    """`unit_rows` for a dense array. A row of zeros stays as it is."""
    return vectors * inverse(np.linalg.norm(vectors, axis=1))[:, None]


def with_values(matrix: sp.csr_array, values: np.ndarray) -> sp.csr_array:
    """The same entries, holding other values."""
    arrays = values.astype(np.float32), matrix.indices, matrix.indptr
    return sp.csr_array(arrays, matrix.shape, copy=True)


def only_entries(matrix: sp.csr_array, kept: np.ndarray) -> sp.csr_array:
    """With only the stored entries that are flagged."""
    part = with_values(matrix, matrix.data * kept)
    part.eliminate_zeros()
    return part


def with_rows(matrix: sp.csr_array, rows: np.ndarray, fresh: sp.csr_array) -> sp.csr_array:
    order = np.arange(matrix.shape[0])
    order[rows] = matrix.shape[0] + np.arange(len(rows))
    return sp.vstack([matrix, fresh], format="csr")[order]


def entry_rows(matrix: sp.csr_array) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def centred(embeddings: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Less their mean, which would make every cosine high, and of unit length."""
    return unit_vectors(embeddings - mean)
