"""The same scores for everyone."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from graftrec.scoring.scorer import Query, Scorer


@dataclass(frozen=True)
class PopularityScorer(Scorer):
    scores: np.ndarray

    @property
    def reads_history(self) -> bool:
        return False

    def score(self, query: Query) -> np.ndarray:
        return np.tile(self.scores, (len(query), 1))

    def contributions(self, query: Query, items: np.ndarray) -> sp.csr_array:
        return sp.csr_array(query.history.shape, dtype=np.float32)

    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        return replace(self, scores=np.pad(self.scores, (0, count)))
