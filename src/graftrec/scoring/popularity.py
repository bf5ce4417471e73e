"""Scorers that give all users the same scores: popularity and trends."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.scoring.item_stats import TimeQuantiles
from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer
from graftrec.scoring.scores import Scores, SharedScores


@dataclass(frozen=True)
class SharedScorer(Scorer):
    """A scorer that reads nothing about the user."""

    @property
    def reads_history(self) -> bool:
        return False

    @abstractmethod
    def item_scores(self) -> np.ndarray:
        """The score of each item."""

    def score(self, query: Query) -> np.ndarray:
        return np.tile(self._shared.values, (len(query), 1))

    def scores(self, query: Query) -> Scores:
        if self._shared.values.shape != (query.catalogue,):
            raise ValueError("the scores do not fit the query")
        return self._shared

    def cells_per_user(self, catalogue: int) -> int:
        return 0

    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        return np.zeros((query.history.nnz, items.shape[1]), np.float32)

    @cached_property
    def _shared(self) -> SharedScores:
        return SharedScores(self.item_scores().astype(np.float32, copy=False))


@dataclass(frozen=True)
class PopularityScorer(SharedScorer):
    """Each item's share of the users who like it."""

    shares: np.ndarray

    def item_scores(self) -> np.ndarray:
        return self.shares

    def with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        return replace(self, shares=np.pad(self.shares, (0, len(data.items) - len(self.shares))))

    def with_events(self, data: Dataset) -> Self:
        return replace(self, shares=data.popularity_with_guests)


@dataclass(frozen=True)
class BasketPopularityScorer(PopularityScorer):
    """Each item's share of the baskets that hold several items, as it was at the fit."""

    def with_events(self, data: Dataset) -> Self:
        return self


@dataclass(frozen=True)
class TrendScorer(PopularityScorer):
    """Each item's share of the likes, when a like's weight halves with age."""

    half_life: float
    """As a share of all likes, so that it suits a week's log and a decade's alike."""
    by_rows: bool = False
    """Whether the log had no clock, so that a like's age is read from the position of its row."""

    @classmethod
    def from_dataset(cls, data: Dataset, half_life: float, by_rows: bool = False) -> Self:
        if by_rows:
            events, guests = data.events.timed_by_rows(), data.guests.timed_by_rows()
            data = replace(data, events=events, guests=guests)
        quantiles, totals = TimeQuantiles.from_dataset(data), np.zeros(len(data.items))
        for strength, latest in data.likes, data.anonymous_likes:
            fading = np.exp2(quantiles.later_share(latest.data) / -half_life)
            weights = np.where(np.isnan(latest.data), 0, strength.data * fading)
            totals += np.bincount(strength.indices, weights, len(data.items))
        return cls((totals / max(totals.sum(), 1e-30)).astype(np.float32), half_life, by_rows)

    def with_events(self, data: Dataset) -> Self:
        return self.from_dataset(data, self.half_life, self.by_rows)


@dataclass(frozen=True)
class GoalTrendScorer(TrendScorer):
    """The trend of the goal's events alone, such as purchases."""

    @classmethod
    def from_dataset(cls, data: Dataset, half_life: float, by_rows: bool = False) -> Self:
        events, guests = (x[data.is_goal(x)] for x in (data.events, data.guests))
        return super().from_dataset(replace(data, events=events, guests=guests), half_life, by_rows)
