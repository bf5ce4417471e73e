"""Scores that spread along links between items, such as citations, or users, such as friends."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.scoring.filters import ItemFilter
from graftrec.scoring.linear import SPARSE_CELLS, LinearScorer
from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer
from graftrec.scoring.scores import EXACT_ITEMS, Scores, SparseScores, times
from graftrec.scoring.topk import place_in_run
from graftrec.util.sparse import entry_rows, normalised, only_entries

BACKWARDS = 0.5
"""What a link counts for when it is followed from its target to its source. Set by hand."""
MAX_LINKS = 100
"""A hub passes its score on along only this many, or two hops would reach most of the graph."""


@dataclass(frozen=True)
class ItemLinkScorer(LinearScorer):
    """Scores the items that are one or two links away from the history."""

    second_hop: float = 0.5
    """The weight of two hops, where one counts 1."""

    @property
    def reads_item_features(self) -> bool:
        return True

    def with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        return self.with_events(data)

    def with_events(self, data: Dataset) -> Self:
        assert data.item_links is not None
        links = link_weights(data.item_links)
        return replace(self, factors=[links, _onward(links, self.second_hop)])


@dataclass(frozen=True)
class UserLinkScorer(Scorer):
    """Scores the items that are liked by users who are up to three links away."""

    links: sp.csr_array
    """Users x users, from `link_weights`."""
    liked: sp.csr_array
    onward: float = 1.5
    """What a further hop counts for, where staying counts 1. On Last.fm's validation rows, friends
    of friends say more about a new user than friends do, and a third hop adds 1%."""
    reached: int = 100
    """How many of the nearest users count after each hop."""

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        assert data.user_links is not None
        return cls(link_weights(data.user_links), data.liked)

    @property
    def reads_history(self) -> bool:
        return False

    def is_linked(self, query: Query) -> np.ndarray:
        return np.diff(self._links_of(query).indptr) > 0

    def score(self, query: Query) -> np.ndarray:
        return times(self._nearest(query), self.liked)

    def scores(self, query: Query) -> Scores:
        if query.catalogue <= EXACT_ITEMS:
            return super().scores(query)
        return SparseScores(self._nearest(query), self.liked)

    def cells_per_user(self, catalogue: int) -> int:
        return SPARSE_CELLS + min(catalogue, EXACT_ITEMS)

    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        return np.zeros((query.history.nnz, items.shape[1]), np.float32)

    def with_events(self, data: Dataset) -> Self:
        fresh = self.from_dataset(data)
        return replace(self, links=fresh.links, liked=fresh.liked)

    def without_users(self, data: Dataset, kept: np.ndarray) -> Self:
        return self.with_events(data.subset(users=kept))

    def _links_of(self, query: Query) -> sp.csr_array:
        size = self.links.shape[0]
        rows = np.flatnonzero((query.users >= 0) & (query.users < size))
        ones = np.ones(len(rows), np.float32)
        return sp.csr_array((ones, (rows, query.users[rows])), (len(query), size)) @ self.links

    def _nearest(self, query: Query) -> sp.csr_array:
        """For each of the query's users, the weight of each other user."""
        size = self.links.shape[0]
        others = ItemFilter(Query.from_single_items(query.users.clip(0, size - 1), size).history)
        nearest = self._links_of(query)
        for _ in range(2):
            found = SparseScores(nearest, self._onward).top(self.reached, others)
            rows, places = np.nonzero(found.scores > 0)
            pairs = found.scores[rows, places], (rows, found.items[rows, places])
            nearest = sp.csr_array(pairs, nearest.shape)
        return nearest

    @cached_property
    def _onward(self) -> sp.csr_array:
        return _onward(self.links, self.onward)


def link_weights(links: sp.csr_array) -> sp.csr_array:
    """The links in both directions, divided by the roots of their ends' degrees."""
    weights = normalised(links.maximum(BACKWARDS * links.T.tocsr()))
    rows, is_kept = entry_rows(weights), np.empty(weights.nnz, bool)
    is_kept[np.lexsort((-weights.data, rows))] = place_in_run(rows) < MAX_LINKS
    return only_entries(weights, is_kept)


def _onward(links: sp.csr_array, weight: float) -> sp.csr_array:
    """What follows a hop: staying there, or taking another, which has this `weight`."""
    return sp.eye_array(links.shape[0], dtype=np.float32, format="csr") + weight * links
