"""Scores that are a linear map of the history, as in ItemCF and EASE."""

from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer
from graftrec.util.sparse import entry_rows

Matrix: TypeAlias = np.ndarray | sp.csr_array

_DENSE_SHARE = 0.04
"""Where a block is fuller than this, BLAS multiplies it faster than a sparse loop does."""


@dataclass(frozen=True)
class LinearScorer(Scorer):
    """history @ (factors[0] @ factors[1] @ ... - diag(diagonal)) + prior.

    The items x items product is never formed, so it may be far larger than memory.
    """

    factors: list[Matrix]
    prior: np.ndarray
    """A score for every item, new ones included, small enough only to settle ties."""
    diagonal: np.ndarray | None = None

    def score(self, query: Query) -> np.ndarray:
        product = history = query.history[:, : self.factors[0].shape[0]]
        for factor in self.factors:
            product = _times(product, factor)
        dense = product if isinstance(product, np.ndarray) else product.toarray()
        # Items that came after the factors were fitted have the prior alone.
        scores = np.tile(self.prior, (len(query), 1))
        scores[:, : dense.shape[1]] += dense
        if self.diagonal is not None:
            own = history.data * self.diagonal[history.indices]
            scores[entry_rows(history), history.indices] -= own
        return scores

    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        return replace(self, prior=np.pad(self.prior, (0, count)))


def _times(block: Matrix, factor: Matrix) -> Matrix:
    if isinstance(factor, np.ndarray) and not isinstance(block, np.ndarray):
        # A few rows cannot repay reading the whole factor.
        rows, columns = block.shape
        if block.nnz > columns * max(1, _DENSE_SHARE * rows):
            block = block.toarray()
    return block @ factor
