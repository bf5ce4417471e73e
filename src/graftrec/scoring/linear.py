"""Scores that are a linear map of the history, as in ItemCF and EASE."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import matmul
from typing import Self, TypeAlias

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.scoring.filters import positions_in
from graftrec.scoring.query import Query
from graftrec.scoring.scorer import Scorer, entry_blocks
from graftrec.scoring.scores import EXACT_ITEMS, Scores, SparseScores, times
from graftrec.scoring.topk import blocks
from graftrec.util.sparse import entry_rows

Matrix: TypeAlias = np.ndarray | sp.csr_array

SPARSE_CELLS = 8_000
"""Roughly the entries of one user's sparse product: 40 items with 200 neighbours each."""
_HASHING_COST = 6
"""An entry of a sparse product takes about as long as this many of a dense row."""


@dataclass(frozen=True)
class LinearScorer(Scorer):
    """history @ (factors[0] @ factors[1] @ ... - diag(diagonal)) + prior.

    The items x items product is never formed, so it may be far larger than memory. Items that
    were added after the fit have the prior alone.
    """

    factors: list[Matrix]
    prior: np.ndarray | None = None
    """A score for every item, small enough only to settle ties."""
    diagonal: np.ndarray | None = None
    """Given only for EASE through users, whose three factors meet in the users."""
    is_sparse: bool = False
    """Whether a usual history reaches so few items that only those are worth scoring."""

    def for_histories(self, histories: sp.csr_array) -> Self:
        """Set up to score histories like these quickly."""
        if len(self.factors) > 1 or isinstance(weights := self.factors[0], np.ndarray):
            return self
        reached = np.diff(weights.indptr)[histories.indices].sum() / histories.shape[0]
        return replace(self, is_sparse=bool(_HASHING_COST * reached < weights.shape[1]))

    def score(self, query: Query) -> np.ndarray:
        scores = self._product(self._known(query.history), query.catalogue)
        return scores if self.prior is None else np.add(scores, self.prior, out=scores)

    def scores(self, query: Query) -> Scores:
        if self.factors[-1].shape[1] > query.catalogue:
            raise ValueError("the weights do not fit the query")
        if self._is_sparse(query.catalogue):
            left = reduce(matmul, self.factors[:-1], self._known(query.history))
            return SparseScores(left, self.factors[-1])
        return super().scores(query)

    def cells_per_user(self, catalogue: int) -> int:
        return SPARSE_CELLS if self._is_sparse(catalogue) else catalogue

    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        history, owners = query.history, entry_rows(query.history)
        weights = np.zeros((history.nnz, items.shape[1]), np.float32)
        is_whole = len(self.factors) == 1 and self.diagonal is None
        for block in entry_blocks(history, 1024 if is_whole else query.catalogue):
            past, wanted = history.indices[block], items[owners[block]]
            if is_whole:
                weights[block] = _entries(self.factors[0], past, wanted)
            else:
                distinct, rows = np.unique(past, return_inverse=True)
                singles = self._known(Query.from_single_items(distinct, query.catalogue).history)
                weights[block] = self._product(singles, query.catalogue)[rows[:, None], wanted]
        return weights * history.data[:, None]

    def similarities(self, items: np.ndarray, catalogue: int) -> Scores:
        return replace(self, prior=None).scores(Query.from_single_items(items, catalogue))

    def with_items(self, data: Dataset, changed: np.ndarray) -> Self:
        if self.prior is None:
            return self
        return replace(self, prior=np.pad(self.prior, (0, len(data.items) - len(self.prior))))

    def without_users(self, data: Dataset, kept: np.ndarray) -> Self:
        if self.diagonal is None:
            return self
        # EASE through users holds each one's likes but not whose they are, so every row that
        # could be theirs goes.
        (into, solved, out), gone = self.factors, np.delete(np.arange(len(data.users)), kept)
        events = data.events.of_users(gone)
        pairs = np.ones(len(events)), (events.user, events.item)
        theirs = self._known(sp.csr_array(pairs, (len(gone), len(data.items))).sign())
        stays = ~_are_subsets(sp.csr_array(out).sign(), theirs)
        # The inverse of the Gram matrix without them, by a Schur complement.
        across = solved[np.ix_(stays, ~stays)]
        lost = across @ np.linalg.solve(solved[np.ix_(~stays, ~stays)], across.T)
        factors = [into[:, stays], solved[np.ix_(stays, stays)] - lost, out[stays]]
        return replace(self, factors=factors)

    def _is_sparse(self, catalogue: int) -> bool:
        is_plain = self.prior is None and self.diagonal is None
        is_wanted = self.is_sparse or catalogue > EXACT_ITEMS
        return is_plain and is_wanted and all(map(sp.issparse, self.factors))

    def _known(self, history: sp.csr_array) -> sp.csr_array:
        size = self.factors[0].shape[0]
        return history if history.shape[1] == size else history[:, :size]

    def _product(self, history: sp.csr_array, catalogue: int) -> np.ndarray:
        product: Matrix = history
        for factor in self.factors[:-1]:
            product = (
                _times(product, factor) if isinstance(factor, np.ndarray) else product @ factor
            )
        scores = _times(product, self.factors[-1])
        if lacking := catalogue - scores.shape[1]:
            scores = np.pad(scores, ((0, 0), (0, lacking)))
        if self.diagonal is not None:
            own = history.data * self.diagonal[history.indices]
            scores[entry_rows(history), history.indices] -= own
        return scores


def _are_subsets(rows: sp.csr_array, others: sp.csr_array) -> np.ndarray:
    """Which of these rows of flags are contained in one of the `others`."""
    by_item = others.T.tocsr()
    shared = [
        times(rows[x], by_item).max(axis=1, initial=0)
        for x in blocks(rows.shape[0], others.shape[0] + 1)
    ]
    return np.concatenate(shared) == np.diff(rows.indptr)


def _times(left: Matrix, right: Matrix) -> np.ndarray:
    return left @ right if isinstance(left, np.ndarray) else times(left, right)


def _entries(weights: Matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`weights[rows[r], columns[r, c]]`, and 0 for items that it lacks."""
    inside = (rows < weights.shape[0])[:, None] & (columns < weights.shape[1])
    rows = rows.clip(max=weights.shape[0] - 1)
    if isinstance(weights, np.ndarray):
        return weights[rows[:, None], columns.clip(max=weights.shape[1] - 1)] * inside
    some = weights[rows]
    some.sort_indices()
    return np.append(some.data, 0)[positions_in(some, columns)] * inside
