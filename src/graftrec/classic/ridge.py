"""Ridge regression from sparse rows to many outputs at once."""

import numpy as np
import scipy.sparse as sp

from graftrec.data.features import Features
from graftrec.scoring.scores import times

FEATURE_RIDGE = 3.0
"""Set by hand. Validation on Amazon Toys is flat from 1.5 to 6."""
_MAX_STEPS = 60


def ridge(
    inputs: sp.csr_array, targets: np.ndarray, l2: float, tolerance: float, centred: bool = False
) -> np.ndarray:
    """(inputs, outputs) weights by conjugate gradients; if `centred`, for inputs less their mean.

    scikit-learn solves one output at a time, which for a few hundred is ten times slower.
    """
    transposed = inputs.T.tocsr()

    def back(values: np.ndarray) -> np.ndarray:
        return times(transposed, values - values.mean(axis=0) if centred else values)

    def dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->j", left, right) + np.float32(1e-30)

    residual = back(np.ascontiguousarray(targets, np.float32))
    scale = (1 / (transposed.power(2).sum(axis=1) + l2)).astype(np.float32)[:, None]
    weights, direction = np.zeros_like(residual), residual * scale
    size = start = dots(residual, direction)
    for _ in range(_MAX_STEPS):
        pushed = back(times(inputs, direction)) + np.float32(l2) * direction
        step = size / dots(direction, pushed)
        weights += step * direction
        residual -= step * pushed
        eased = residual * scale
        before, size = size, dots(residual, eased)
        if size.sum() <= tolerance**2 * start.sum():
            break
        direction = eased + size / before * direction
    return weights


def feature_map(features: Features | None, rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """From the features of `rows` to their `vectors`, with the intercept as a last row."""
    mean = vectors.mean(axis=0, keepdims=True, dtype=np.float32)
    if features is None:
        return mean
    inputs = features.matrix[rows]
    weights = ridge(inputs, vectors, FEATURE_RIDGE, tolerance=0.02, centred=True)
    return np.vstack([weights, mean - inputs.mean(axis=0) @ weights]).astype(np.float32)


def embed_cold_items(
    features: Features | None, size: int, rows: np.ndarray, vectors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`size` vectors, of which `rows` are given and the rest follow from features; and the map."""
    weights = feature_map(features, rows, vectors)
    every = np.tile(weights[-1], (size, 1))
    if features is not None:
        every += times(features.matrix, weights[:-1])
    every[rows] = vectors
    return every, weights
