"""EASE (Steck, 2019), as published and as the default model uses it."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from pydantic import Field, PositiveInt
from scipy.linalg import lapack

from graftrec.algorithm import FitContext
from graftrec.classic.closed_form import ClosedForm, tie_breaker
from graftrec.classic.local_ridge import local_ridge
from graftrec.data.dataset import Dataset
from graftrec.messages import GraftrecError, note
from graftrec.options import Options
from graftrec.scoring import LinearScorer, Scorer, SubsetScorer
from graftrec.scoring.linear import Matrix
from graftrec.scoring.scores import times
from graftrec.scoring.topk import blocks
from graftrec.util.sparse import inverse, scaled
from graftrec.util.threads import in_threads

_BLOCK = 512

MAX_EXACT = 6_000
"""The longest side that `BalancedEase` inverts, which takes about a second and 144 MB."""
_MAX_STEPS = 3e9
"""Likes that a sweep of `local_ridge` may read, which takes a few seconds. Where items have so
many likes that it would read more, the most popular items are solved exactly instead."""
_OPERATIONS_A_LIKE = 3e5
"""What `local_ridge` takes for each like, in the time of a dense operation."""


class Ease(ClosedForm):
    """Ridge regression of each item's column on all the other columns."""

    class Config(Options):
        l2: float = Field(default=300, gt=0, le=1e9)
        """Strength of the ridge penalty."""
        max_dense: PositiveInt = 15_000
        """Longest side of the one dense matrix, which takes 4 bytes a cell. Where users and
        items both exceed it, only this many of the most popular items are modelled."""

    grid: ClassVar[Mapping[str, Sequence[float]]] = {
        "l2": (3, 10, 30, 60, 120, 300, 600, 1200, 3000, 10_000)
    }

    def check(self, data: Dataset) -> None:
        items, limit = len(data.active_items), self.config.max_dense
        if min(len(data.active_users), items) > limit:
            note(
                f"ease models the {limit:,} most popular of {items:,} items. To model all, "
                f"raise max_dense; the matrix would take up to {4e-9 * items**2:.1f} GB."
            )

    def memory(self, data: Dataset) -> float:
        side = min(len(data.active_users), len(data.active_items), self.config.max_dense)
        return super().memory(data) + 4 * side**2

    def fit(self, data: Dataset, run: FitContext) -> LinearScorer:
        liked = data.liked[data.active_users]
        items, limit = data.active_items, self.config.max_dense
        if liked.shape[0] <= limit and liked.shape[0] < len(items):
            factors, diagonal = through_users(liked, self.config.l2)
            return LinearScorer([*factors], tie_breaker(data), diagonal)
        items = data.most_popular(limit)
        return LinearScorer(
            _placed(through_items(liked[:, items], self.config.l2), items, data), tie_breaker(data)
        )


class BalancedEase(ClosedForm):
    """EASE on likes that are scaled down by a power of their user's and their item's degree.

    It is solved exactly where items or users are few, and over each item's nearest
    neighbours elsewhere.
    """

    class Config(Options):
        ease_l2: float = Field(default=5, gt=0, le=1e6)
        """EASE's ridge penalty, as a multiple of the average item's number of likes."""
        ease_items: PositiveInt = 100_000
        """EASE models at most this many of the most popular items."""

    grid: ClassVar[Mapping[str, Sequence[float]]] = {"ease_l2": (0.3, 0.8, 2, 5, 12, 30, 80)}

    def rows(self, data: Dataset) -> sp.csr_array:
        """The rows of the regression, over all items."""
        return data.liked[data.active_users]

    def operations(self, data: Dataset) -> float:
        """Roughly the floating-point operations of a fit."""
        side = min(len(data.active_items), self.config.ease_items, len(data.active_users))
        return side**3 if side <= MAX_EXACT else _OPERATIONS_A_LIKE * data.liked.nnz

    def memory(self, data: Dataset) -> float:
        side = min(len(data.active_items), self.config.ease_items, MAX_EXACT)
        return super().memory(data) + 8 * side**2

    def fit(self, data: Dataset, run: FitContext) -> Scorer:
        items, liked = data.most_popular(self.config.ease_items), self.rows(data)
        by_user, liked = _damping(np.diff(liked.indptr), 0.25), liked[:, items]
        by_item = _damping(np.bincount(liked.indices, minlength=len(items)).clip(1), 0.15)
        damped, l2 = scaled(liked, by_user, by_item), self.config.ease_l2 * liked.nnz / len(items)
        if len(items) <= MAX_EXACT:
            weights = through_items(damped, l2)
            weights *= by_item[:, None]
            weights /= by_item
            return SubsetScorer.among(LinearScorer([weights]), items, len(data.items))
        if liked.shape[0] <= MAX_EXACT:
            (into, solved, out), diagonal = through_users(damped, l2)
            factors = [scaled(into, by_item), solved, scaled(out, columns=1 / by_item)]
            scorer = LinearScorer(factors, diagonal=diagonal)
            return SubsetScorer.among(scorer, items, len(data.items))
        if (local := local_ridge(damped, l2, _MAX_STEPS)) is None:
            return self.with_settings({"ease_items": MAX_EXACT}).fit(data, run)
        return LinearScorer(_placed(scaled(local, by_item, 1 / by_item), items, data))


def _damping(degrees: np.ndarray, power: float) -> np.ndarray:
    """`degrees ** -power`, scaled to leave the sum of squared likes as it was."""
    damping = inverse(degrees, power)
    return damping / np.float32(np.sqrt(np.average(damping**2, weights=degrees)))


def _placed(weights: Matrix, items: np.ndarray, data: Dataset) -> list[Matrix]:
    """Factors over the whole catalogue, from the weights among `items`."""
    size = len(data.items)
    if len(items) == size:
        return [weights]
    if isinstance(weights, np.ndarray) and size <= 1.2 * len(items):
        whole = np.zeros((size, size), np.float32)
        whole[np.ix_(items, items)] = weights
        return [whole]
    chosen = sp.eye_array(size, dtype=np.float32, format="csr")[items]
    if isinstance(weights, np.ndarray):
        return [chosen.T.tocsr(), weights, chosen]
    return [(chosen.T.tocsr() @ weights @ chosen).sorted_indices()]


def through_items(liked: sp.csr_array, l2: float) -> np.ndarray:
    """EASE's weights, from the inverse of the items x items Gram matrix."""
    weights = _inverse_gram(liked.T.tocsr(), l2)
    weights /= -weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    return weights


def through_users(
    liked: sp.csr_array, l2: float
) -> tuple[tuple[sp.csr_array, np.ndarray, sp.csr_array], np.ndarray]:
    """The same weights from the users x users Gram matrix: factors, and a diagonal to take off.

    With K = (R R' + l2 I)^-1 and H = R' K R, the weight of i for j is H_ij / (1 - H_jj).
    """
    solved, by_item = _inverse_gram(liked, l2), liked.T.tocsr()

    def leverages(block: slice) -> np.ndarray:
        return (by_item[block] * times(by_item[block], solved)).sum(axis=1)

    jobs = blocks(by_item.shape[0], 1, _BLOCK)
    leverage = np.concatenate(in_threads(leverages, jobs, 4 * _BLOCK * len(solved)))
    if leverage.max() >= 1:
        raise _too_weak(l2)
    return (by_item, solved, scaled(liked, columns=1 / (1 - leverage))), leverage / (1 - leverage)


def _inverse_gram(rows: sp.csr_array, l2: float) -> np.ndarray:
    """(rows @ rows' + l2 I)^-1, within the memory of that one matrix."""
    size, columns = rows.shape[0], rows.T.tocsr()
    gram = np.empty((size, size), np.float32)

    def fill(block: slice) -> None:
        gram[block] = times(rows[block], columns)

    in_threads(fill, blocks(size, 1, _BLOCK), 4 * _BLOCK * size)
    gram.flat[:: size + 1] += l2
    # LAPACK works in place on the transpose, and fills in one triangle only.
    factor, failed = lapack.spotrf(gram.T, lower=True, overwrite_a=True)
    if failed:
        raise _too_weak(l2)
    solved = lapack.spotri(factor, lower=True, overwrite_c=True)[0].T
    for start in range(0, size, _BLOCK):
        stop = start + _BLOCK
        solved[start:stop, :stop] += np.tril(solved[:stop, start:stop].T, start - 1)
    return solved


def _too_weak(l2: float) -> GraftrecError:
    return GraftrecError(f"ease cannot be solved accurately with l2={l2:g}. Raise l2.")
