"""Scorers from the main directions of the graph, and of the features."""

import numpy as np
import scipy.sparse as sp
from sklearn.linear_model import RidgeCV
from sklearn.utils.extmath import randomized_svd

from graftrec.classic.ridge import embed_cold_items
from graftrec.data.dataset import Dataset
from graftrec.scoring import AppealScorer, AttributeScorer, ContentScorer, VectorScorer
from graftrec.util.sparse import normalised

MAX_CELLS = 12_000_000
"""Of a table of vectors that is kept; a longer one is made narrower. One that is only worked
with may be eight times as large."""
CONTENT_RIDGE = 5.0
"""In units of a mean row's squared length."""
MAX_ATTRIBUTES = 500
MAX_DESCRIBED_USERS = 50_000


def spectral(data: Dataset, rng: np.random.Generator) -> VectorScorer:
    """The history, kept only along the graph's smoothest directions (GF-CF; Shen et al., 2021)."""
    items = data.active_items
    graph = normalised(data.liked[data.active_users][:, items])
    _, basis = _directions(graph, min(256, min(graph.shape) // 4), rng, passes=3)
    root = np.sqrt(data.liked.sum(axis=0))[items, None]
    vectors, from_features = embed_cold_items(
        data.item_features, len(data.items), items, basis * root
    )
    from_history = np.zeros_like(vectors)
    from_history[items] = basis / root
    return VectorScorer(vectors, from_features, from_history, vectors[:0], None)


def content(data: Dataset, rng: np.random.Generator) -> ContentScorer:
    """Ridge regression from item features to each user's likes, solved for any history.

    Its (Y'Y + l2 I)^-1 is, up to a factor, I less a shrinkage along Y's main directions.
    """
    assert data.item_features is not None
    is_value = data.item_features.is_value
    features = ContentScorer.prepared(data.item_features.matrix, is_value)
    known = features[data.active_items]
    strengths, basis = _directions(known, 512, rng, passes=1)
    l2 = CONTENT_RIDGE * max(1, float(known.power(2).sum()) / known.shape[0])
    shrinkage = strengths**2 / (strengths**2 + l2)
    return ContentScorer(features, basis * np.sqrt(shrinkage), is_value)


def appeal(data: Dataset, rng: np.random.Generator) -> AppealScorer:
    items, fans = data.active_items, np.log1p(data.liked.sum(axis=0))[:, None]
    _, from_features = embed_cold_items(data.item_features, len(data.items), items, fans[items])
    assert data.item_features is not None
    # Also for items whose fans are known, so that the scale is that of a prediction.
    blank = AppealScorer(fans[:0], from_features)
    return blank.with_new_items(len(data.items), data.item_features.matrix)


def attributes(data: Dataset, rng: np.random.Generator) -> AttributeScorer:
    """Ridge regression from user features to likes, along the main directions of taste.

    Each direction gets the penalty that leave-one-out favours, so that noise is shrunk away.
    """
    assert data.user_features is not None
    users, items = rng.permutation(data.active_users)[:MAX_DESCRIBED_USERS], data.active_items
    liked, features = data.liked[users][:, items], data.user_features.matrix[users]
    _, basis = _directions(liked, 64, rng, passes=2)
    tastes = (liked @ basis).astype(np.float64)
    common = np.argsort(-features.count_nonzero(axis=0), kind="stable")[:MAX_ATTRIBUTES]
    ridge = RidgeCV(np.logspace(-1, 5, 13), alpha_per_target=True)
    ridge.fit(features[:, common].toarray().astype(np.float64), tastes - tastes.mean(axis=0))
    from_users = np.zeros((features.shape[1] + 1, basis.shape[1]), np.float32)
    from_users[common], from_users[-1] = np.atleast_2d(ridge.coef_).T, ridge.intercept_
    vectors, from_items = embed_cold_items(data.item_features, len(data.items), items, basis)
    return AttributeScorer(vectors, from_items, from_users, data.popularity)


def _directions(
    matrix: sp.csr_array, rank: int, rng: np.random.Generator, passes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The largest singular values, and their right vectors as columns."""
    longest = max(matrix.shape[0] // 8, matrix.shape[1])
    rank = max(1, min(rank, *matrix.shape, MAX_CELLS // longest))
    _, strengths, rows = randomized_svd(
        matrix, rank, n_iter=passes, random_state=rng.integers(2**32)
    )
    return strengths.astype(np.float32), np.ascontiguousarray(rows.T, np.float32)
