"""From a model's scorers to one score."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.scoring.filters import ItemFilter
from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer
from graftrec.scoring.topk import BLOCK_CELLS, TopK, rank


@dataclass(frozen=True)
class Combiner(ABC):
    """Every field is saved. A pair's score never depends on which other items are eligible."""

    scorers: list[Scorer]
    block_cells: ClassVar[int] = BLOCK_CELLS

    @abstractmethod
    def score(self, query: Query, eligible: ItemFilter, k: int) -> np.ndarray:
        """(users, items). At least the k best eligible items have a score; others may be -inf."""

    @abstractmethod
    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        """As `Scorer.contributions`, in any one unit."""

    @abstractmethod
    def similarities(self, items: np.ndarray, catalogue: int) -> np.ndarray:
        """As `Scorer.similarities`."""

    def influences(self, query: Query, items: np.ndarray) -> dict[str, np.ndarray]:
        """By what factor "content" and "trend", where it has them, lift each of `items`."""
        return {}

    def rank(self, query: Query, eligible: ItemFilter, k: int) -> TopK:
        def score(block: slice) -> np.ndarray:
            return self.score(query[block], eligible[block], k)

        return rank(score, query.history.shape, k, self.block_cells)

    def with_items(self, data: Dataset, known: int, changed: np.ndarray) -> Self:
        """For the items of `data` past the `known` ones, and the `changed` descriptions."""
        combiner, features = self, data.item_features
        if len(new := np.arange(known, len(data.items))):
            combiner = self.with_new_items(len(new), features and features.matrix[new])
        if features is None or not len(changed):
            return combiner
        return combiner.with_item_features(changed, features.matrix[changed])

    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        return replace(self, scorers=[x.with_new_items(count, features) for x in self.scorers])

    def with_item_features(self, items: np.ndarray, features: sp.csr_array) -> Self:
        return replace(self, scorers=[x.with_item_features(items, features) for x in self.scorers])

    def with_events(self, data: Dataset) -> Self:
        return replace(self, scorers=[x.with_events(data) for x in self.scorers])

    def knows(self, query: Query) -> tuple[np.ndarray, np.ndarray]:
        """For which users it can go by a history, and for which by attributes."""
        return (
            query.has_history & any(each.reads_history for each in self.scorers),
            query.is_described & any(each.reads_attributes for each in self.scorers),
        )


@dataclass(frozen=True)
class Sum(Combiner):
    """The weighted sum of the scores, or popularity for a user who gives them nothing to go by."""

    weights: list[float]
    popularity: np.ndarray

    def score(self, query: Query, eligible: ItemFilter, k: int) -> np.ndarray:
        total = self._sum([scorer.score(query) for scorer in self.scorers])
        total[~np.logical_or(*self.knows(query))] = self.popularity
        return eligible.strike(total)

    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        return self._sum([scorer.contributions(query, items) for scorer in self.scorers])

    def similarities(self, items: np.ndarray, catalogue: int) -> np.ndarray:
        return self._sum([scorer.similarities(items, catalogue) for scorer in self.scorers])

    def with_new_items(self, count: int, features: sp.csr_array | None) -> Self:
        popularity = np.pad(self.popularity, (0, count))
        return replace(super().with_new_items(count, features), popularity=popularity)

    def with_events(self, data: Dataset) -> Self:
        return replace(super().with_events(data), popularity=data.demand)

    def _sum(self, arrays: list[np.ndarray]) -> np.ndarray:
        first, *rest = (x if w == 1 else x * w for x, w in zip(arrays, self.weights, strict=True))
        return sum(rest, first)
