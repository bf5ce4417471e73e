"""Retrieval for a blend: the union of each signal's best items, cut to those worth ranking."""

from typing import Literal, NamedTuple

import numpy as np

from graftrec.ranking.features import RankerFeatures
from graftrec.scoring import ItemFilter
from graftrec.scoring.filters import padded_rows
from graftrec.scoring.scores import DIRECT_ITEMS, SharedScores, distinct_items
from graftrec.scoring.topk import NO_ITEM, top_k

Mode = Literal["history", "next", "cart", "none"]
"""What a list is for: the coming period of a user with a history, the next item of a history that
is happening now, the rest of a cart, or a user with no history."""


class Segment(NamedTuple):
    """A kind of (user, item) pair. Each has its own ranker, and all score on one scale."""

    mode: Mode
    items: Literal["warm", "cold", "repeat"]
    """Warm items had likes to learn from, cold ones had none, and repeats are in the history."""

    def __str__(self) -> str:
        return f"{self.mode}/{self.items}"


SEGMENTS = {
    str(each): each
    for mode, kinds in {
        "history": ("warm", "cold", "repeat"),
        "next": ("warm", "cold", "repeat"),
        "cart": ("warm", "cold", "repeat"),
        "none": ("warm", "cold"),
    }.items()
    for each in (Segment(mode, kind) for kind in kinds)  # type: ignore[arg-type]
}


def unseen_candidates(
    features: RankerFeatures, signals: list[str], within: ItemFilter, depth: int = 1
) -> np.ndarray:
    """(users, m): the most promising permitted items, best first and padded with NO_ITEM.

    The filter must exclude the user's own items. `depth` multiplies how many are retrieved.
    """
    users, wanted = len(features.query), depth * features.constants.ranked
    if within.allowed_count <= DIRECT_ITEMS:
        pool = np.tile(within.allowed_items, (users, 1))
    else:
        found = [_retrieved(features, name, within, depth) for name in signals]
        pool = distinct_items(np.hstack([np.full((users, 1), NO_ITEM, np.int32), *found]))
        if (is_short := np.count_nonzero(pool != NO_ITEM, axis=1) < wanted).any():
            filling = np.where(
                is_short[:, None], _filling(features, signals, within, wanted), NO_ITEM
            )
            pool = distinct_items(np.hstack([pool, filling]))
    if not pool.size:
        return pool
    scores = features.retrieval_score(signals, pool)
    return top_k(scores, min(wanted, pool.shape[1]), pool, within).items


def repeat_candidates(
    features: RankerFeatures, signals: list[str], within: ItemFilter, depth: int = 1
) -> np.ndarray:
    """As `unseen_candidates`, among each user's own items."""
    history, constants = features.query.history, features.constants
    pool = padded_rows(history)
    scores = features.retrieval_score(signals, pool).clip(max=constants.repeat_weight)
    if constants.conversion_rates:
        worth = features.of_pairs("conversion", pool) - features.of_pairs("items_since", pool)
    else:
        worth = features.of_pairs("strength", pool)
    scores += constants.repeat_weight * worth
    return top_k(scores, min(depth * constants.ranked, pool.shape[1]), pool, within).items


def _retrieved(features: RankerFeatures, name: str, within: ItemFilter, depth: int) -> np.ndarray:
    """Scaling has retrieved a user's best items already, and they serve if most are permitted."""
    signal, n = features.signal(name), depth * features.constants.retrieved
    # An item first liked after the fit is no reference item, yet it may be the most popular.
    if depth > 1 or (isinstance(signal.raw, SharedScores) and not features.is_as_fitted):
        return signal.raw.top(n, within).items
    items = signal.best.items
    if within.excluded.nnz > features.query.known.nnz:
        items = np.where(within.permits(items), items, NO_ITEM)
    elif within.allowed is not None:
        items = np.where(within.allowed[items], items, NO_ITEM)
    found = np.count_nonzero(signal.best.items != NO_ITEM, axis=1)
    if (is_short := 2 * np.count_nonzero(items != NO_ITEM, axis=1) <= found).any():
        return np.where(is_short[:, None], signal.raw.top(n, within).items, items)
    return items


def _filling(
    features: RankerFeatures, signals: list[str], within: ItemFilter, n: int
) -> np.ndarray:
    """Items that keep a list full where the personal signals have little to offer."""
    shared = (x for x in signals if isinstance(features.signal(x).raw, SharedScores))
    return features.signal(next(shared, "popularity")).raw.top(n, within).items
