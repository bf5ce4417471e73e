"""EASE as `auto` uses it: less swayed by heavy users and best sellers, and small to store."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from pydantic import Field, PositiveInt

from graftrec.algorithm import FitContext
from graftrec.classic.closed_form import ClosedForm
from graftrec.classic.ease import through_items, through_users
from graftrec.data.dataset import Dataset
from graftrec.options import Options
from graftrec.scoring import LinearScorer
from graftrec.scoring.topk import blocks, top_k
from graftrec.util.sparse import inverse, scaled

MAX_WHOLE = 6_000
"""The longest side of a dense matrix that is kept in the model: 144 MB."""
KEPT_WEIGHTS = 500
"""Per item, of a longer one."""


class BalancedEase(ClosedForm):
    """EASE on likes that are scaled down by a power of their user's and their item's degree."""

    class Config(Options):
        ease_l2: float = Field(default=5, gt=0, le=1e6)
        """EASE's ridge penalty, as a multiple of the average item's number of fans."""
        ease_items: PositiveInt = 15_000
        """With over 6,000 users, EASE models only this many of the most popular items."""

    grid: ClassVar[Mapping[str, Sequence[float]]] = {"ease_l2": (0.3, 0.8, 2, 5, 12, 30, 80)}

    def side(self, data: Dataset) -> int:
        """The length of the matrix that is inverted."""
        users, items = len(data.active_users), min(len(data.active_items), self.config.ease_items)
        return min(users, items) if users <= MAX_WHOLE else items

    def fit(self, data: Dataset, run: FitContext) -> LinearScorer:
        liked, side = data.liked[data.active_users], self.side(data)
        by_user, by_item = _damping(liked.sum(axis=1), 0.25), _damping(liked.sum(axis=0), 0.15)
        damped, prior = scaled(liked, by_user, by_item), np.zeros(len(data.items), np.float32)
        if side == liked.shape[0] <= MAX_WHOLE:
            l2 = self.config.ease_l2 * liked.nnz / len(data.active_items)
            (fans, solved, likes), diagonal = through_users(damped, l2)
            factors = [scaled(fans, by_item), solved, scaled(likes, columns=inverse(by_item))]
            return LinearScorer(factors, prior, diagonal)
        items = np.sort(np.argsort(-data.popularity, kind="stable")[:side])
        weights = through_items(damped[:, items], self.config.ease_l2 * liked[:, items].nnz / side)
        chosen = sp.eye_array(len(prior), dtype=np.float32, format="csr")[items]
        into, out = scaled(chosen.T, by_item), scaled(chosen, columns=inverse(by_item))
        factors = [into, weights, out] if side <= MAX_WHOLE else [into @ _pruned(weights) @ out]
        return LinearScorer(factors, prior)


def _damping(degrees: np.ndarray, power: float) -> np.ndarray:
    """`degrees ** -power`, scaled to leave the sum of squared likes as it was."""
    damping = inverse(degrees, power)
    return damping / np.sqrt(np.average(damping**2, weights=degrees))


def _pruned(weights: np.ndarray) -> sp.csr_array:
    """The largest entries of each row, whatever their sign."""
    size, k = len(weights), min(KEPT_WEIGHTS, len(weights))
    columns = np.vstack([top_k(np.abs(weights[rows]), k).items for rows in blocks(size, size)])
    values = np.take_along_axis(weights, columns, axis=1)
    offsets = np.arange(size + 1, dtype=np.int32) * k
    return sp.csr_array((values.ravel(), columns.ravel(), offsets), weights.shape)
