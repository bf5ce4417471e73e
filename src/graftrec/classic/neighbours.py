"""Item-to-item methods, each of which keeps a short list of neighbours for every item."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from pydantic import NonNegativeFloat, PositiveInt

from graftrec.algorithm import FitContext
from graftrec.classic.closed_form import ClosedForm, tie_breaker
from graftrec.classic.pruning import strongest_products
from graftrec.classic.similarity import nearest_rows
from graftrec.data.dataset import Dataset
from graftrec.options import Options
from graftrec.scoring import LinearScorer, Query
from graftrec.util.sparse import entry_rows, inverse, normalised, only_entries, scaled

MAX_PATHS = 1000
"""In a walk, a user links about this many of their items; all of a crawler's would be quadratic."""


class ItemCF(ClosedForm):
    """Sum of an item's cosine similarities to the items of the history.

    Sarwar et al., 2001; in top-N form, Deshpande and Karypis, 2004.
    """

    class Config(Options):
        neighbours: PositiveInt = 100
        """How many of its most similar items can speak for an item."""
        shrink: NonNegativeFloat = 0
        """Added to the cosine's denominator, to distrust similarities from few users."""

    grid: ClassVar[Mapping[str, Sequence[float]]] = {
        "neighbours": (10, 30, 100, 300, 1000),
        "shrink": (0, 10, 30, 100),
    }

    def fit(self, data: Dataset, run: FitContext) -> LinearScorer:
        fans = data.liked.T.tocsr()
        nearest = nearest_rows(fans, self.config.neighbours, shrink=self.config.shrink)
        return LinearScorer([nearest.T.tocsr()], tie_breaker(data))


class RP3beta(ClosedForm):
    """A random walk from item to user to item over the normalised graph (Paudel et al., 2016)."""

    neighbours: ClassVar[int] = 200
    per_like: ClassVar[int] = 20
    """A rare item keeps fewer, or a long tail would fill most of the model."""

    def fit(self, data: Dataset, run: FitContext) -> LinearScorer:
        graph, rng = normalised(data.likes.strength), np.random.default_rng(run.seed)
        kept = rng.random(graph.nnz) * np.diff(graph.indptr)[entry_rows(graph)] < MAX_PATHS
        graph = only_entries(graph, kept)
        by_item = graph.T.tocsr()
        return _nearest(
            by_item, graph, np.minimum(self.neighbours, self.per_like * np.diff(by_item.indptr))
        )


class WindowCooccurrence(ClosedForm):
    """What users liked shortly before or after an item."""

    neighbours: ClassVar[int] = 100
    window: ClassVar[int] = 10
    """Events this few steps apart count as near, with a weight of 1 over the root of the gap."""

    def fit(self, data: Dataset, run: FitContext) -> LinearScorer:
        near = _following(data, np.arange(1, self.window + 1) ** -0.5)
        near = near + near.T
        totals = near.sum(axis=1)
        return _nearest(
            scaled(near, inverse(totals, 0.75), inverse(totals, 0.25)), None, self.neighbours
        )


class Transitions(ClosedForm):
    """What users liked next after an item: sequential rules (Ludewig and Jannach, 2018)."""

    neighbours: ClassVar[int] = 100
    window: ClassVar[int] = 6
    """Events up to this many steps later count, with a weight of 1 over the gap."""

    def fit(self, data: Dataset, run: FitContext) -> LinearScorer:
        after = _following(data, 1 / np.arange(1, self.window + 1))
        weights = scaled(after, inverse(after.sum(axis=1), 0.75), inverse(after.sum(axis=0), 0.25))
        return _nearest(weights, None, self.neighbours)


def _following(data: Dataset, weights: np.ndarray) -> sp.csr_array:
    """Items x items: the sum of `weights[gap - 1]` over every time one came `gap` after another."""
    sequence, size = Query.from_dataset(data, data.active_users).sequence, len(data.items)
    users, items = sequence.owners, sequence.items
    total = sp.csr_array((size, size), dtype=np.float32)
    for gap, weight in enumerate(weights, 1):
        firsts = np.flatnonzero(users[gap:] == users[:-gap])
        values = np.full(len(firsts), weight, np.float32)
        total += sp.csr_array((values, (items[firsts], items[firsts + gap])), total.shape)
    return total


def _nearest(left: sp.csr_array, right: sp.csr_array | None, k: int | np.ndarray) -> LinearScorer:
    """The `k` largest entries of each row of `left @ right`, or of `left`, off the diagonal."""
    right = sp.eye_array(left.shape[1], dtype=np.float32, format="csr") if right is None else right
    return LinearScorer([strongest_products(left, right, k, off_diagonal=True)])
