"""From a network's vectors to a scorer that also answers for those it was not trained on."""

from functools import partial

import numpy as np
import scipy.sparse as sp

from graftrec.classic.ridge import embed_cold_items, feature_map, ridge
from graftrec.data.dataset import Dataset
from graftrec.nn.network import Vectors
from graftrec.scoring import HeadScorer, VectorScorer
from graftrec.util.sparse import unit_rows

_ITEM_RIDGE = 1.0
_SHARED_RIDGE = 1e-3


def to_scorer(data: Dataset, trained: Vectors, uses: frozenset[str]) -> VectorScorer:
    """`trained` covers the active users and items; ridge maps place all others."""
    users, items = data.active_users, data.active_items
    user_features = data.user_features if "user" in uses else None
    item_features = data.item_features if "item" in uses else None
    item_vectors, from_item_features = embed_cold_items(
        item_features, len(data.items), items, trained.items
    )

    histories = unit_rows(data.liked[users])
    from_history = np.zeros_like(item_vectors)
    from_history[items] = _history_map(histories[:, items], trained)
    personal = np.zeros((len(data.users), item_vectors.shape[1]), np.float32)
    personal[users] = trained.users - histories @ from_history
    kind = VectorScorer if trained.head is None else partial(HeadScorer, head=trained.head)
    return kind(
        items=item_vectors,
        from_item_features=from_item_features,
        from_history=from_history,
        personal=personal[: len(personal) - data.visits],
        from_user_features=feature_map(user_features, users, trained.users)
        if user_features
        else None,
    )


def _history_map(histories: sp.csr_array, trained: Vectors) -> np.ndarray:
    """What each liked item adds to a user's vector.

    A free vector per item would overfit rare items. So one square matrix, applied to every
    item's own vector, does most of the work, and free vectors fit only what it leaves over.
    """
    summaries = (histories @ trained.items).astype(np.float64)
    gram = summaries.T @ summaries
    gram += np.eye(len(gram)) * (_SHARED_RIDGE * gram.diagonal().mean() + 1e-30)
    shared = trained.items @ np.linalg.solve(gram, summaries.T @ trained.users)
    left_over = trained.users - histories @ shared.astype(np.float32)
    return shared + ridge(histories, left_over, _ITEM_RIDGE, tolerance=0.01)
