"""Scores that are a linear map of the history, as in ItemCF and EASE."""

from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from graftrec.scoring.scorer import Query, Scorer

Matrix: TypeAlias = np.ndarray | sp.csr_array


@dataclass(frozen=True)
class LinearScorer(Scorer):
    """history @ factors[0] @ factors[1] @ ... + prior.

    The items x items product is never formed, so it may be far larger than memory.
    """

    factors: list[Matrix]
    prior: np.ndarray
    """A score for every item, new ones included, small enough only to settle ties."""

    def score(self, query: Query) -> np.ndarray:
        product = query.history[:, : self.factors[0].shape[0]]
        for factor in self.factors:
            product = product @ factor
        return self._widened(product) + self.prior

    def contributions(self, query: Query, items: np.ndarray) -> sp.csr_array:
        chosen = sp.eye_array(len(self.prior), dtype=np.float32, format="csr")[items]
        columns = chosen[:, : self.factors[-1].shape[1]]
        for factor in reversed(self.factors):
            columns = columns @ factor.T
        return sp.csr_array(query.history * self._widened(columns))

    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        return replace(self, prior=np.pad(self.prior, (0, count)))

    def _widened(self, block: Matrix) -> np.ndarray:
        """Dense, with zeros for the items that came after the factors were fitted."""
        dense = block if isinstance(block, np.ndarray) else block.toarray()
        missing = len(self.prior) - dense.shape[1]
        return np.pad(dense, ((0, 0), (0, missing))) if missing else np.ascontiguousarray(dense)
