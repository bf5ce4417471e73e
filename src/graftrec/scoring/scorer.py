"""The scorer contract: what a fitted model is at serving time."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.scoring.query import Query
from graftrec.scoring.scores import DenseScores, Scores
from graftrec.scoring.topk import BLOCK_CELLS, blocks
from graftrec.util.sparse import entry_rows


@dataclass(frozen=True)
class Scorer(ABC):
    """Scores items for any user from plain arrays. A subclass need only write `score`.

    Every field is saved in the model file, so fields are arrays, CSR matrices, numbers, text, or
    lists of those. To be saved, a subclass must be listed in `SCORERS`.
    """

    gives_logits: ClassVar[bool] = False
    """Whether a user's scores are log-probabilities up to a constant, so that gaps have meaning."""
    explained_items: ClassVar[int] = 30
    """How many of a history's latest items the default `contributions` leaves out in turn."""

    @property
    def reads_history(self) -> bool:
        """Whether its scores depend on the items that a user has liked."""
        return True

    @property
    def reads_attributes(self) -> bool:
        """Whether a user with attributes and no history gets scores of their own."""
        return False

    @property
    def reads_item_features(self) -> bool:
        """Whether it can score an item that nobody has liked."""
        return False

    def is_linked(self, query: Query) -> np.ndarray:
        """Which users get scores of their own through their links to other users."""
        return np.zeros(len(query), bool)

    @abstractmethod
    def score(self, query: Query) -> np.ndarray:
        """A (users, items) array of scores; higher is better.

        It may lack the last columns, for items that were added after the fit. Those then get the
        user's mean score.
        """

    def scores(self, query: Query) -> Scores:
        """The same scores, for retrieval. Override it to avoid scoring the whole catalogue."""
        matrix = np.ascontiguousarray(self.score(query), np.float32)
        if matrix.ndim != 2 or len(matrix) != len(query) or matrix.shape[1] > query.catalogue:
            raise ValueError(
                f"{type(self).__name__}.score gave the shape {matrix.shape}, where "
                f"{query.history.shape} is needed"
            )
        if lacking := query.catalogue - matrix.shape[1]:
            matrix = np.hstack([matrix, matrix.mean(axis=1, keepdims=True).repeat(lacking, axis=1)])
        return DenseScores(matrix)

    def cells_per_user(self, catalogue: int) -> int:
        """How many numbers `scores` holds for one user. It decides how many share a block."""
        return catalogue

    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        """(history entries, m): what each entry adds to its user's scores of `items`, (users, m).

        By default that is what the scores lose without the entry.
        """
        history, added = query.history, np.zeros((query.history.nnz, items.shape[1]), np.float32)
        whole = self.scores(query).gather(items)
        tried = np.flatnonzero(query.steps_since < self.explained_items)
        for block in blocks(len(tried), self.cells_per_user(query.catalogue)):
            entries = tried[block]
            owners = entry_rows(history)[entries]
            copies = query[owners]
            lacking = copies.without(copies.history.indptr[:-1] + entries - history.indptr[owners])
            added[entries] = whole[owners] - self.scores(lacking).gather(items[owners])
        return added

    def self_contributions(self, query: Query) -> np.ndarray:
        """What each entry of the history adds to its own item's score. It refines reasons."""
        return np.zeros(query.history.nnz, np.float32)

    def similarities(self, items: np.ndarray, catalogue: int) -> Scores:
        """Scores that are above 0 for what goes with each of `items`."""
        singles = Query.from_single_items(items, catalogue)
        with_item, without = (self.scores(x) for x in (singles, singles[:1].without(np.arange(1))))
        everything = np.arange(catalogue)[None]
        return DenseScores(
            with_item.gather(everything.repeat(len(items), axis=0)) - without.gather(everything)
        )

    def with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        """For a catalogue that has grown to that of `data`, or has `changed` item descriptions."""
        return self

    def with_events(self, data: Dataset) -> Self:
        """With whatever needs no training brought up to date with the events of `data`."""
        return self

    def without_users(self, data: Dataset, kept: np.ndarray) -> Self:
        """With nothing left of the users of `data` who are not among the ascending `kept`."""
        return self


def entry_blocks(history: sp.csr_array, cells_per_entry: int) -> list[slice]:
    """Slices of a history's entries, each small enough to work on at once."""
    return list(blocks(history.nnz, cells_per_entry, 2 * BLOCK_CELLS))
