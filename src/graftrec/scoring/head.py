"""Scores from a small network over a user's and an item's vector, as in NeuMF and GraphRec."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from graftrec.scoring.query import Query
from graftrec.scoring.scores import DenseScores, Scores
from graftrec.scoring.vectors import VectorScorer, unit_history
from graftrec.util.sparse import entry_rows

BLOCK_PAIRS = 8192


def head_scores(layers: list[np.ndarray], users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """(users, m), for `items` of shape (m, width), or (users, m, width) if each has their own."""
    scores = np.empty((len(users), items.shape[-2]), np.float32)
    step = max(1, BLOCK_PAIRS // scores.shape[1])
    for start in range(0, len(users), step):
        rows = slice(start, start + step)
        scores[rows] = pair_scores(layers, users[rows], items if items.ndim == 2 else items[rows])
    return scores


def pair_scores(layers: list[Any], users: Any, items: Any) -> Any:
    """One block of `head_scores`, in NumPy or in PyTorch.

    The vectors' last columns are added and passed through `layers`, each with its bias as a last
    row and a ReLU before it. The other columns give a dot product, which is added to that.
    """
    split = users.shape[1] - (len(layers[0]) - 1)
    active = (users[:, None, split:] + items[..., split:]).reshape(-1, len(layers[0]) - 1)
    for layer in layers:
        active = active.clip(min=0) @ layer[:-1]
        active += layer[-1]
    dots = items[..., :split] @ users[:, :split, None]
    return dots[..., 0] + active.reshape(dots.shape[:2])


@dataclass(frozen=True)
class HeadScorer(VectorScorer):
    """Scores a pair by `pair_scores` of its two vectors, with the layers of `head`."""

    head: list[np.ndarray]

    def scores(self, query: Query) -> Scores:
        return DenseScores(self.score(query))

    def score(self, query: Query) -> np.ndarray:
        return head_scores(self.head, self.user_vectors(query), self.items)

    def contributions(self, query: Query, items: np.ndarray) -> np.ndarray:
        """What a score loses without each entry, plus an even share of what that leaves over."""
        history, owners = unit_history(query.history), entry_rows(query.history)
        users, wanted = self.user_vectors(query), self.items[items]
        whole = head_scores(self.head, users, wanted)
        blank = head_scores(self.head, users - history @ self.from_history, wanted)
        lacking = users[owners] - history.data[:, None] * self.from_history[history.indices]
        lost = np.empty((len(owners), items.shape[1]), np.float32)
        for user in np.flatnonzero(query.has_history):
            own = slice(*history.indptr[user : user + 2])
            falls = whole[user] - head_scores(self.head, lacking[own], wanted[user])
            lost[own] = falls + (whole[user] - blank[user] - falls.sum(axis=0)) / len(falls)
        return lost
