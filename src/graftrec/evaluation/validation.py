"""The rows on which options and stopping are chosen."""

from collections.abc import Callable

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.evaluation.metrics import hits, per_user
from graftrec.evaluation.splits import Split, latest_split, random_split, time_split
from graftrec.messages import GraftrecError, quote
from graftrec.scoring import Query, Scorer
from graftrec.scoring.topk import rank

Matmul = Callable[[np.ndarray, np.ndarray], np.ndarray]

SHARE = 0.1
K = 10
MAX_USERS = 5_000
ENOUGH_USERS = 100
"""With fewer known users after a cut in time, each user's latest events are held out instead."""
MIN_USERS = 30
"""With fewer, a choice would follow noise, and fixed defaults are safer."""


class Validation:
    """Judges models that were trained on `train` by NDCG@10 on the held-out rows."""

    def __init__(self, split: Split, rng: np.random.Generator) -> None:
        self.train = train = split.train
        self.description = split.description
        self.users = users = np.sort(rng.permutation(split.users)[:MAX_USERS])
        self._query = Query(users, train.liked[users])
        self._seen = train.seen[users]
        self._relevant = split.relevant[users]

    def of_scorer(self, scorer: Scorer) -> float:
        return self._ndcg(lambda block: scorer.score(self._query[block]))

    def of_vectors(self, users: np.ndarray, items: np.ndarray, matmul: Matmul = np.matmul) -> float:
        """Judge vectors of the active users and items. The other items get the mean vector."""
        asked = users[np.searchsorted(self.train.active_users, self.users)]
        catalogue = np.tile(items.mean(axis=0), (len(self.train.items), 1))
        catalogue[self.train.active_items] = items
        return self._ndcg(lambda block: matmul(asked[block], catalogue.T))

    def _ndcg(self, score: Callable[[slice], np.ndarray]) -> float:
        hit = hits(rank(score, self._seen, K).items, self._relevant)
        return float(per_user(hit, np.diff(self._relevant.indptr), K)["ndcg"].mean())


def make_validation(data: Dataset, kind: str | None, seed: int) -> Validation | None:
    """Hold out rows by `kind`, or as suits the data. None if not wanted, or if rows are too few."""
    rng = np.random.default_rng(seed)
    match kind or ("time" if data.events.has_times else "random"):
        case "none":
            return None
        case "random":
            split = random_split(data, SHARE, rng)
        case "time":
            if not data.events.has_times:
                raise GraftrecError(
                    "--validate time needs events at different times.\n"
                    "  Name their column with --time-col, or use --validate random."
                )
            split = time_split(data, SHARE)
            if len(split.users) < ENOUGH_USERS:
                split = latest_split(data, SHARE, rng)
        case _:
            raise GraftrecError(f"--validate cannot be {quote(kind)}. Choose time, random or none.")
    return Validation(split, rng) if len(split.users) >= MIN_USERS else None
