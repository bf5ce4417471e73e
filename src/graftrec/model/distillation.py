"""Distilling any model into user and item vectors whose dot products rank as the model does.

The model is only asked for top lists. Each listed item gets a target score that falls with its
rank, every other item gets 0, and alternating least squares fits the vectors to those targets, as
Hu, Koren and Volinsky (2008) fit them to events. So time and memory grow with users plus items.

The constants were chosen on validation rows of citeulike-a, and for cold items of Last.fm.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graftrec.messages import GraftrecError
from graftrec.model.pipeline import Pipeline
from graftrec.ranking.combiner import Combiner
from graftrec.scoring import ItemFilter, Query
from graftrec.scoring.filters import row_arrays
from graftrec.scoring.scores import times
from graftrec.scoring.topk import NO_ITEM, TopK, blocks
from graftrec.scoring.vectors import DotScores
from graftrec.util.progress import Reporter
from graftrec.util.sparse import inverse, with_values
from graftrec.util.threads import in_threads

LIST_LENGTH = 100
_COLD_LIST_LENGTH = 20
_HALF_RANK = 10
"""The target is 1 for the first item of a list, and halfway to the floor this far down."""
_FLOOR = 0.3
"""It keeps the end of a list, and the cold list below it, clear of the errors of unlisted pairs."""
_LISTED_WEIGHT = 150
"""How much more an error counts for a listed pair than for any other."""
_RIDGE = 0.01
"""As a share of the Gram matrix's mean eigenvalue."""
_SWEEPS = 4
_GRADIENT_STEPS = 3
_NEIGHBOURS = 10
_USERS_AT_ONCE = 8192
_ROWS_AT_ONCE = 512


class Embeddings(NamedTuple):
    """A vector for each user of a query, and for each item of the catalogue."""

    users: np.ndarray
    items: np.ndarray


def distil(
    combiner: Combiner,
    query: Query,
    within: ItemFilter,
    is_cold: np.ndarray,
    width: int,
    seed: int,
    reporter: Reporter,
) -> Embeddings:
    """Vectors that give the lists of `combiner`. `is_cold` flags the items that nobody likes."""
    parts = [slice(x, x + _USERS_AT_ONCE) for x in range(0, len(query), _USERS_AT_ONCE)]
    with reporter.bar("distilling", len(parts) + _SWEEPS) as advance:
        lists = []
        for rows in parts:
            lists.append(_targets(combiner, query[rows], within[rows], is_cold))
            advance("listing")
        targets = sp.vstack(lists, format="csr")
        if not targets.nnz:
            raise GraftrecError("the model has no item left to recommend to any of its users.")
        is_listed = np.bincount(targets.indices, minlength=query.catalogue) > 0
        fitted = factorise(targets[:, is_listed], width, seed, advance)
    items = np.zeros((query.catalogue, fitted.items.shape[1]), np.float32)
    items[is_listed] = fitted.items
    unlisted = np.setdiff1d(within.allowed_items, np.flatnonzero(is_listed))
    _embed_unlisted(combiner, items, is_listed, unlisted)
    return Embeddings(fitted.users, items)


def overlap(combiner: Combiner, query: Query, within: ItemFilter, vectors: Embeddings) -> float:
    """The share of the items in the model's top 10 lists that the vectors' top 10 lists hold."""
    wanted = Pipeline(combiner, 10).recommend(query, within).top.items
    found = np.vstack(
        [
            DotScores(vectors.users[rows], vectors.items).top(wanted.shape[1], within[rows]).items
            for rows in blocks(len(query), query.catalogue)
        ]
    )
    is_found = (wanted[:, :, None] == found[:, None]).any(axis=2)
    return float(is_found[wanted != NO_ITEM].mean())


def factorise(
    targets: sp.csr_array, width: int, seed: int, advance: Callable[[str], None]
) -> Embeddings:
    """Weighted matrix factorisation of `targets`, users x items."""
    width, by_item = min(width, *targets.shape), targets.T.tocsr()
    # A truncated SVD is a worse start: it gives like items nearly the same vector, so that no
    # user's vector can put them in order.
    items = np.random.default_rng(seed).standard_normal((targets.shape[1], width), np.float32)
    users, items = _least_squares(np.zeros((targets.shape[0], width), np.float32), items, targets)
    for _ in range(_SWEEPS):
        items, users = _least_squares(items, users, by_item)
        users, items = _least_squares(users, items, targets)
        advance("fitting")
    # With uncorrelated user coordinates, items with like scores are near each other, which an
    # approximate index relies on. Users get about unit length, to suit half precision.
    items, users = _whitened(items, users)
    scale = np.float32(np.sqrt(len(users) / width))
    return Embeddings(users * scale, items / scale)


def _targets(
    combiner: Combiner, query: Query, within: ItemFilter, is_cold: np.ndarray
) -> sp.csr_array:
    """The target of each listed pair. Few cold items reach a list, so they get one of their own."""

    def by_rank(length: int, own: ItemFilter) -> sp.csr_array:
        items = Pipeline(combiner, length).recommend(query, own).top.items
        return _as_matrix(TopK(items, _target(np.indices(items.shape)[1])), query.catalogue)

    targets, cold = by_rank(LIST_LENGTH, within), within.within(is_cold)
    if cold.allowed_count:
        targets += _target(LIST_LENGTH) * by_rank(_COLD_LIST_LENGTH, cold.without(targets))
    return targets.astype(np.float32)


def _target(place: np.ndarray | int) -> np.ndarray:
    return _FLOOR + (1 - _FLOOR) * np.divide(_HALF_RANK, place + _HALF_RANK)


def _as_matrix(top: TopK, catalogue: int) -> sp.csr_array:
    rows, places = np.nonzero(top.items != NO_ITEM)
    entries = top.scores[rows, places], (rows.astype(np.int32), top.items[rows, places])
    return sp.csr_array(entries, (len(top.items), catalogue), np.float32)


def _least_squares(
    moving: np.ndarray, fixed: np.ndarray, targets: sp.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Both tables in a new basis, with each row of `moving` nearer to its least-squares fit."""
    moving, fixed = _whitened(moving, fixed)

    def improve(start: int) -> None:
        rows = slice(start, start + _ROWS_AT_ONCE)
        _conjugate_gradient(moving[rows], fixed, targets[rows])

    in_threads(improve, range(0, len(moving), _ROWS_AT_ONCE), 32 * moving[:_ROWS_AT_ONCE].size)
    return moving, fixed


def _whitened(moving: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both tables in the basis where the Gram matrix of `fixed`, with the ridge, is the identity.

    Their dot products stay the same.
    """
    gram = (fixed.T @ fixed).astype(np.float64)
    root = np.linalg.cholesky(gram + _RIDGE * gram.diagonal().mean() * np.eye(len(gram)))
    return moving @ root.astype(np.float32), fixed @ np.linalg.inv(root).T.astype(np.float32)


def _conjugate_gradient(vectors: np.ndarray, fixed: np.ndarray, targets: sp.csr_array) -> None:
    """Improve `vectors` in place. As `fixed` is whitened, all unlisted pairs cost one addition."""
    offsets, columns = row_arrays(targets)

    def gradient(at: np.ndarray, wanted: np.ndarray | int = 0) -> np.ndarray:
        errors = (_LISTED_WEIGHT - 1) * DotScores(at, fixed).at(offsets, columns)
        return at + times(with_values(targets, errors - _LISTED_WEIGHT * wanted), fixed)

    direction = residual = -gradient(vectors, targets.data)
    size = np.vecdot(residual, residual)
    for _ in range(_GRADIENT_STEPS):
        change = gradient(direction)
        step = (size / np.maximum(np.vecdot(direction, change), 1e-30))[:, None]
        vectors += step * direction
        residual = residual - step * change
        before, size = size, np.vecdot(residual, residual)
        direction = residual + (size / np.maximum(before, 1e-30))[:, None] * direction


def _embed_unlisted(
    combiner: Combiner, items: np.ndarray, is_listed: np.ndarray, unlisted: np.ndarray
) -> None:
    """Point each item that is in no list the way of the listed items that are most like it.

    It is as short as a rarely listed item, so that it shows under a filter and displaces nothing.
    """
    lengths = np.sqrt(np.vecdot(items, items))
    length, pipeline = np.quantile(lengths[is_listed], 0.1), Pipeline(combiner.alike, _NEIGHBOURS)
    for start in range(0, len(unlisted), _USERS_AT_ONCE):
        some = unlisted[start : start + _USERS_AT_ONCE]
        query = Query.from_single_items(some, len(items))
        alike = pipeline.recommend(query, ItemFilter(query.history, is_listed)).top
        weights = TopK(alike.items, alike.scores.clip(0) * inverse(lengths[alike.items]))
        total = times(_as_matrix(weights, len(items)), items)
        items[some] = total * (length * inverse(np.linalg.norm(total, axis=1)))[:, None]
