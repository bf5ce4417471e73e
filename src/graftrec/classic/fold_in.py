"""From trained vectors to a scorer that also serves new users and items, by ridge regression."""

import numpy as np
import scipy.sparse as sp

from graftrec.classic.ridge import embed_cold_items, feature_map, ridge
from graftrec.data.dataset import Dataset
from graftrec.messages import GraftrecError
from graftrec.scoring import HeadScorer, VectorScorer
from graftrec.scoring.scores import times
from graftrec.util.sparse import unit_rows

_ITEM_RIDGE = 1.0
"""Set by hand. Validation on Amazon Toys is flat from 0.5 to 2."""
_SHARED_RIDGE = 1e-3
"""As a share of the Gram matrix's mean diagonal. It only keeps the solution stable."""


def vector_scorer(data: Dataset, users: np.ndarray, items: np.ndarray) -> VectorScorer:
    """A scorer from a vector for each user and each item of `data`, scored by their dot product.

    It also serves new users from their history or attributes, and new items from their features.
    """
    if (len(users), len(items)) != data.shape or users.shape[1:] != items.shape[1:]:
        raise GraftrecError(
            f"the vectors have the shapes {users.shape} and {items.shape}, where {data.shape[0]:,} "
            f"users and {data.shape[1]:,} items of one width are needed."
        )
    active = (
        users[data.active_users].astype(np.float32),
        items[data.active_items].astype(np.float32),
    )
    return scorer_of_active(data, *active, frozenset({"user", "item"}))


def scorer_of_active(
    data: Dataset,
    users: np.ndarray,
    items: np.ndarray,
    uses: frozenset[str],
    head: list[np.ndarray] | None = None,
) -> VectorScorer:
    """As `vector_scorer`, from vectors of the active users and items, and the tables it `uses`."""
    user_features = data.user_features if "user" in uses else None
    item_features = data.item_features if "item" in uses else None
    every_item, from_item_features = embed_cold_items(
        item_features, len(data.items), data.active_items, items
    )
    histories = unit_rows(data.liked[data.active_users])
    from_history = np.zeros_like(every_item)
    from_history[data.active_items] = _history_map(histories[:, data.active_items], users, items)
    personal = np.zeros((len(data.users), every_item.shape[1]), np.float32)
    personal[data.active_users] = users - times(histories, from_history)
    arrays = (
        every_item,
        from_item_features,
        from_history,
        personal[: len(personal) - data.session_count],
        feature_map(user_features, data.active_users, users) if user_features else None,
    )
    return VectorScorer(*arrays).with_index() if head is None else HeadScorer(*arrays, head)


def _history_map(histories: sp.csr_array, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """What each liked item adds to a user's vector.

    A free vector per item would overfit rare items. So one square matrix, applied to every
    item's own vector, does most of the work, and free vectors fit only what it leaves over.
    """
    summaries = times(histories, items).astype(np.float64)
    gram = summaries.T @ summaries
    gram += np.eye(len(gram)) * (_SHARED_RIDGE * gram.diagonal().mean() + 1e-30)
    shared = items @ np.linalg.solve(gram, summaries.T @ users)
    left_over = users - times(histories, shared)
    return shared + ridge(histories, left_over, _ITEM_RIDGE, tolerance=0.01)
