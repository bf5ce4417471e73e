"""EASE's regression for a large catalogue: each item on its nearest neighbours alone.

This is SLIM with feature selection (Ning and Karypis, 2011), with a ridge penalty only and weights
of either sign. Its time grows with the likes, where EASE's grows with the cube of the items.
"""

import numpy as np
import scipy.sparse as sp

from graftrec.classic.pruning import strongest_products
from graftrec.scoring.kernels import kernel
from graftrec.scoring.scores import matrix_arrays
from graftrec.util.sparse import inverse, scaled, with_values
from graftrec.util.threads import in_threads

NEIGHBOURS, PER_LIKE = 200, 20
"""For each item, and at most for each of its likes. More gained nothing on validation rows."""
SWEEPS = 3
"""Of coordinate descent. Twice as many gained nothing either."""
_ITEMS_A_JOB = 256


def local_ridge(likes: sp.csr_array, l2: float, max_steps: float) -> sp.csr_array | None:
    """Items x items weights, or None if a sweep would read more than `max_steps` likes."""
    by_item = likes.T.tocsr()
    squares, counts = by_item.power(2).sum(axis=1).astype(np.float32), np.diff(by_item.indptr)
    # Each item's neighbours are those that would each explain most of it alone.
    nearest = strongest_products(
        by_item,
        scaled(likes, columns=inverse(squares + l2, 0.5)),
        np.minimum(NEIGHBOURS, PER_LIKE * counts),
        off_diagonal=True,
    )
    if counts[nearest.indices].sum() > max_steps:
        return None
    weights = np.zeros(nearest.nnz, np.float32)

    def solve(start: int) -> None:
        items = np.arange(start, min(start + _ITEMS_A_JOB, len(counts)))
        problem = squares, nearest.indptr, nearest.indices, np.float32(l2), likes.shape[0]
        _descend(*matrix_arrays(by_item), *problem, SWEEPS, items, weights)

    in_threads(solve, range(0, len(counts), _ITEMS_A_JOB), 4 * likes.shape[0])
    return with_values(nearest, weights).T.tocsr()


@kernel
def _descend(
    offsets: np.ndarray,
    users: np.ndarray,
    values: np.ndarray,
    squares: np.ndarray,
    neighbour_offsets: np.ndarray,
    neighbours: np.ndarray,
    l2: float,
    user_count: int,
    sweeps: int,
    items: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Coordinate descent on the `weights` of each of `items`, with its residual for each user."""
    residual = np.empty(user_count, np.float32)
    for item in items:
        residual[:] = 0
        for at in range(offsets[item], offsets[item + 1]):
            residual[users[at]] = values[at]
        for _ in range(sweeps):
            for entry in range(neighbour_offsets[item], neighbour_offsets[item + 1]):
                other, product = neighbours[entry], np.float32(0)
                its_users = users[offsets[other] : offsets[other + 1]]
                its_values = values[offsets[other] : offsets[other + 1]]
                for at in range(len(its_users)):
                    product += its_values[at] * residual[np.uint32(its_users[at])]
                step = (product - l2 * weights[entry]) / (squares[other] + l2)
                weights[entry] += step
                for at in range(len(its_users)):
                    residual[np.uint32(its_users[at])] -= step * its_values[at]
