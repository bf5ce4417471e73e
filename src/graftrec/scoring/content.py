"""Scores from the features that an item shares with the history."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer
from graftrec.util.sparse import scaled, unit_rows, with_rows

RICHNESS = 0.25
"""A row's length is its number of tokens to this power. Cosines would favour thin descriptions."""


@dataclass(frozen=True)
class ContentScorer(Scorer):
    """history @ Y @ (I - C C') @ Y', for features Y and their `common` directions C."""

    features: sp.csr_array
    common: np.ndarray
    """(tokens, rank): what many items share, and so says little about any one."""
    is_value: np.ndarray
    """False for blank tokens: two items are not alike for both lacking a description."""

    @staticmethod
    def prepared(features: sp.csr_array, is_value: np.ndarray) -> sp.csr_array:
        values = scaled(features, columns=is_value)
        return scaled(unit_rows(values), values.count_nonzero(axis=1) ** RICHNESS)

    @property
    def reads_item_features(self) -> bool:
        return True

    def score(self, query: Query) -> np.ndarray:
        profiles = query.history @ self.features
        telling = profiles.T.toarray(order="C") - self.common @ (profiles @ self.common).T
        return np.ascontiguousarray((self.features @ telling).T)

    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        assert features is not None
        new = self.prepared(features, self.is_value)
        return replace(self, features=sp.vstack([self.features, new], format="csr"))

    def with_item_features(self, items: np.ndarray, features: sp.csr_array) -> Self:
        fresh = self.prepared(features, self.is_value)
        return replace(self, features=with_rows(self.features, items, fresh))
