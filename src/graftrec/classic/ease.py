"""EASE (Steck, 2019)."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from pydantic import Field, PositiveInt
from scipy.linalg import lapack

from graftrec.algorithm import FitContext
from graftrec.classic.closed_form import ClosedForm, tie_breaker
from graftrec.data.dataset import Dataset
from graftrec.messages import GraftrecError, note
from graftrec.options import Options
from graftrec.scoring import LinearScorer
from graftrec.scoring.linear import Matrix
from graftrec.util.sparse import scaled

_BLOCK = 512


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
            return LinearScorer(factors, tie_breaker(data), diagonal)
        items = np.sort(items[np.argsort(-data.popularity[items], kind="stable")[:limit]])
        chosen = sp.eye_array(liked.shape[1], dtype=np.float32, format="csr")[items]
        weights = through_items(liked[:, items], self.config.l2)
        return LinearScorer([chosen.T.tocsr(), weights, chosen], tie_breaker(data))


def through_items(liked: sp.csr_array, l2: float) -> np.ndarray:
    weights = _inverse_gram(liked.T.tocsr(), l2)
    weights /= -weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    return weights


def through_users(liked: sp.csr_array, l2: float) -> tuple[list[Matrix], np.ndarray]:
    """The same weights from the users x users Gram matrix: factors, and a diagonal to take off.

    With K = (R R' + l2 I)^-1 and H = R' K R, the weight of i for j is H_ij / (1 - H_jj).
    """
    inverse = _inverse_gram(liked, l2)
    fans = liked.T.tocsr()
    blocks = (fans[start : start + _BLOCK] for start in range(0, fans.shape[0], _BLOCK))
    leverage = np.concatenate([(block * (block @ inverse)).sum(axis=1) for block in blocks])
    if leverage.max() >= 1:
        raise _too_weak(l2)
    return [fans, inverse, scaled(liked, columns=1 / (1 - leverage))], leverage / (1 - leverage)


def _inverse_gram(rows: sp.csr_array, l2: float) -> np.ndarray:
    """(rows @ rows' + l2 I)^-1, within the memory of that one matrix."""
    size, columns = rows.shape[0], rows.T.tocsr()
    gram = np.empty((size, size), np.float32)
    for start in range(0, size, _BLOCK):
        (rows[start : start + _BLOCK] @ columns).toarray(out=gram[start : start + _BLOCK])
    gram.flat[:: size + 1] += l2
    # LAPACK works in place on the transpose, and fills in one triangle only.
    factor, failed = lapack.spotrf(gram.T, lower=True, overwrite_a=True)
    if failed:
        raise _too_weak(l2)
    inverse = lapack.spotri(factor, lower=True, overwrite_c=True)[0].T
    for start in range(0, size, _BLOCK):
        stop = start + _BLOCK
        inverse[start:stop, :stop] += np.tril(inverse[:stop, start:stop].T, start - 1)
    return inverse


def _too_weak(l2: float) -> GraftrecError:
    return GraftrecError(f"ease cannot be solved accurately with l2={l2:g}. Raise l2.")
