"""Judging a model on held-out rows, to choose its options and when to stop."""

from copy import copy

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.evaluation.metrics import hits, per_user
from graftrec.evaluation.splits import Split
from graftrec.ranking.combiner import Single
from graftrec.scoring import ItemFilter, Query, Scorer

K = 10
MAX_USERS = 5_000


class Validation:
    """Judges models that were trained on `train` by NDCG@10 on the held-out rows."""

    def __init__(self, split: Split, rng: np.random.Generator, max_users: int = MAX_USERS) -> None:
        self.train = train = split.train.with_sessions_as_users()
        self.split = split
        self.users = users = np.sort(rng.permutation(split.users)[:max_users])
        self._query = Query.from_dataset(train, users)
        self.barred = split.barred[users]
        self._relevant = split.relevant[users]

    def learning_from(self, train: Dataset) -> "Validation":
        """With fewer training rows, which must include all those of its users."""
        other = copy(self)
        other.train = train
        return other

    def with_only_items(self, items: np.ndarray, train: Dataset) -> "Validation":
        """For `train`, which is the training rows with only these `items`, renumbered."""
        other, has_history = self.learning_from(train), np.diff(train.liked.indptr) > 0
        relevant = self._relevant[:, items]
        kept = np.flatnonzero(has_history[self.users] & (np.diff(relevant.indptr) > 0))
        other.users, other._relevant = self.users[kept], relevant[kept]
        other.barred, other._query = (
            self.barred[kept][:, items],
            Query.from_dataset(train, other.users),
        )
        return other

    def of_scorer(self, scorer: Scorer) -> float:
        """The mean NDCG@10 of a scorer."""
        picks = Single([scorer], self.train.popularity_with_guests).rank(
            self._query, ItemFilter(self.barred), K
        )
        return float(self.of_picks(picks.items).mean())

    def of_picks(self, items: np.ndarray, users: slice = slice(None)) -> np.ndarray:
        """Each user's score, given a row of items for each."""
        relevant = self._relevant[users]
        return per_user(hits(items, relevant), np.diff(relevant.indptr), K)["ndcg"]
