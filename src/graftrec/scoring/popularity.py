"""The same scores for everyone."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.scoring.item_stats import TimeQuantiles
from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer


@dataclass(frozen=True)
class PopularityScorer(Scorer):
    scores: np.ndarray

    @property
    def reads_history(self) -> bool:
        return False

    def score(self, query: Query) -> np.ndarray:
        return np.tile(self.scores, (len(query), 1))

    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        return replace(self, scores=np.pad(self.scores, (0, count)))

    def with_events(self, data: Dataset) -> Self:
        return replace(self, scores=data.demand)


@dataclass(frozen=True)
class TrendScorer(PopularityScorer):
    """Each item's share of the likes, when a like's weight halves with age."""

    half_life: float
    """As a share of all likes, so that it suits a week's log and a decade's alike."""

    @classmethod
    def of(cls, data: Dataset, half_life: float) -> Self:
        clock, totals = TimeQuantiles.of(data), np.zeros(len(data.items))
        for strength, latest in data.likes, data.anonymous_likes:
            fading = 0.5 ** (clock.behind(latest.data) / half_life)
            weights = np.where(np.isnan(latest.data), 0, strength.data * fading)
            totals += np.bincount(strength.indices, weights, len(data.items))
        return cls((totals / max(totals.sum(), 1e-30)).astype(np.float32), half_life)

    def with_events(self, data: Dataset) -> Self:
        return self.of(data, self.half_life)
