"""A scorer that was fitted on the popular part of a large catalogue."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.scoring.filters import ItemFilter
from graftrec.scoring.query import Query, renumbered
from graftrec.scoring.scorer import Scorer
from graftrec.scoring.scores import Scores
from graftrec.scoring.topk import NO_ITEM, TopK


@dataclass(frozen=True)
class SubsetScorer(Scorer):
    """Scores `items` by an `inner` scorer that numbers them from 0. Other items score 0."""

    inner: Scorer
    items: np.ndarray
    """Ascending."""
    catalogue: int

    @classmethod
    def among(cls, inner: Scorer, items: np.ndarray, catalogue: int) -> Scorer:
        """`inner` for a catalogue of this size. If it covers all items, it needs no wrapping."""
        return inner if len(items) == catalogue else cls(inner, items, catalogue)

    @property
    def gives_logits(self) -> bool:  # type: ignore[override]
        return self.inner.gives_logits

    @property
    def reads_history(self) -> bool:
        return self.inner.reads_history

    @property
    def reads_attributes(self) -> bool:
        return self.inner.reads_attributes

    def score(self, query: Query) -> np.ndarray:
        scores = np.zeros(query.history.shape, np.float32)
        scores[:, self.items] = self.inner.score(self.inner_query(query))
        return scores

    def scores(self, query: Query) -> Scores:
        return _SubsetScores(self, self.inner.scores(self.inner_query(query)))

    def cells_per_user(self, catalogue: int) -> int:
        return self.inner.cells_per_user(len(self.items))

    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        added = np.zeros((query.history.nnz, items.shape[1]), np.float32)
        inner_query, inner_items = self.inner_query(query), self.numbers[items]
        is_inside = np.repeat(inner_items >= 0, np.diff(inner_query.history.indptr), axis=0)
        inner = self.inner.contributions(inner_query, inner_items.clip(0))
        added[self.numbers[query.history.indices] >= 0] = inner * is_inside
        return added

    def self_contributions(self, query: Query) -> np.ndarray:
        added = np.zeros(query.history.nnz, np.float32)
        is_inside = self.numbers[query.history.indices] >= 0
        added[is_inside] = self.inner.self_contributions(self.inner_query(query))
        return added

    def similarities(self, items: np.ndarray, catalogue: int) -> Scores:
        numbers = self.numbers[items]
        inner = self.inner.similarities(numbers.clip(0), len(self.items))
        return _SubsetScores(self, inner, numbers >= 0)

    def with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        return replace(self, catalogue=len(data.items))

    def without_users(self, data: Dataset, kept: np.ndarray) -> Self:
        return replace(self, inner=self.inner.without_users(data.with_only_items(self.items), kept))

    def inner_query(self, query: Query) -> Query:
        return query.renumbered(self.numbers, len(self.items))

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each item's number in the inner scorer, or NO_ITEM. The last entry is for NO_ITEM."""
        numbers = np.full(self.catalogue + 1, NO_ITEM, np.int32)
        numbers[self.items] = np.arange(len(self.items))
        return numbers


@dataclass(frozen=True)
class _SubsetScores(Scores):
    scorer: SubsetScorer
    inner: Scores
    has_scores: np.ndarray | None = None
    """For which users the inner scores count; by default for all."""

    def top(self, n: int, within: ItemFilter) -> TopK:
        items = self.scorer.items
        excluded = renumbered(within.excluded, self.scorer.numbers, len(items))
        allowed = None if within.allowed is None else within.allowed[items]
        allowed = None if allowed is None or allowed.all() else allowed
        found = self.inner.top(n, ItemFilter(excluded, allowed))
        is_found = found.items != NO_ITEM
        if self.has_scores is not None:
            is_found &= self.has_scores[:, None]
        return TopK(
            np.where(is_found, items[found.items], NO_ITEM).astype(np.int32),
            np.where(is_found, found.scores, -np.inf),
        )

    def at(self, offsets: np.ndarray, items: np.ndarray) -> np.ndarray:
        numbers = self.scorer.numbers[items]
        counts = numbers >= 0
        if self.has_scores is not None:
            counts &= np.repeat(self.has_scores, np.diff(offsets))
        return self.inner.at(offsets, numbers) * counts
