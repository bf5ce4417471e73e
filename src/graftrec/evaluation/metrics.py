"""Ranking metrics over the whole catalogue, averaged over users."""

from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp

from graftrec.options import at_least_one
from graftrec.scoring.topk import NO_ITEM


def list_lengths(k: int | Iterable[int]) -> list[int]:
    """The user's `k`, checked, as distinct lengths in ascending order."""
    lengths = list(k) if isinstance(k, Iterable) else [k]
    return sorted({at_least_one("k", each) for each in lengths or [0]})


def hits(picks: np.ndarray, relevant: sp.csr_array) -> np.ndarray:
    """Which of each user's picks are among their relevant items."""
    users = np.arange(len(picks)).repeat(picks.shape[1])
    found = relevant[users, np.maximum(picks.ravel(), 0)].reshape(picks.shape) > 0
    return found & (picks != NO_ITEM)


def per_user(hit: np.ndarray, relevant: np.ndarray, k: int) -> dict[str, np.ndarray]:
    """Each metric at `k`, given the hits by rank and each user's number of relevant items."""
    hit = hit[:, :k]
    found = hit.sum(axis=1)
    discount = 1 / np.log2(np.arange(max(hit.shape[1], relevant.max())) + 2)
    # The ideal list has every relevant item that fits, not only those that were found.
    ideal = discount.cumsum()[np.minimum(relevant, k) - 1]
    return {
        "precision": found / k,
        "recall": found / relevant,
        "f1": 2 * found / (k + relevant),
        "mrr": (found > 0) / (hit.argmax(axis=1) + 1),
        "ndcg": hit @ discount[: hit.shape[1]] / ideal,
        "hit_rate": found > 0,
    }


def ndcg_of_hits(hit: np.ndarray, k: int) -> np.ndarray:
    """Each user's NDCG with an ideal list of only the hits found, which inflates it.

    The figures of the GraphTransfer and ATGCN papers appear to be of this kind.
    """
    return per_user(hit, np.maximum(hit[:, :k].sum(axis=1), 1), k)["ndcg"]


def measure(
    picks: np.ndarray, relevant: sp.csr_array, ks: Iterable[int], catalogue: int
) -> dict[str, float]:
    """`{"ndcg@10": ..., ...}` for lists of users who each have a relevant item."""
    hit, counts = hits(picks, relevant), np.diff(relevant.indptr)
    result: dict[str, float] = {}
    for k in ks:
        result |= {f"{name}@{k}": float(x.mean()) for name, x in per_user(hit, counts, k).items()}
        shown = np.unique(picks[:, :k])
        result[f"coverage@{k}"] = int(np.count_nonzero(shown != NO_ITEM)) / catalogue
    return result
