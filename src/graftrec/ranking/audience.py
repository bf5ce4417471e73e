"""The users who are likeliest to take up an item in the coming period."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.ranking.combiner import Combiner
from graftrec.scoring import ItemFilter, Query
from graftrec.scoring.filters import marks
from graftrec.scoring.item_stats import TimeQuantiles
from graftrec.scoring.scores import times
from graftrec.scoring.topk import NO_ITEM, TopK, blocks, top_k
from graftrec.util.sparse import entry_rows, inverse

PERIOD = 0.05
"""The coming period, as a share of the log's likes."""
HALF_LIFE = 2.0
"""Of a like, as evidence of how active its user is, in the same unit. It beat 0.4 and 0.15 on
validation rows of Online Retail: the ranker has allowed for recency already."""
RETRIEVED, PER_LISTED = 1_000, 3
"""Users who reach the ranker for each item: this many, or so many for each that is listed."""
NEIGHBOURS, ALIKE_WEIGHT = 20, 0.1
"""In retrieving users, so many items that are like it together count this much for an item."""
DIRECT_WEIGHT = 0.2
"""Of a user's own likes of the item, beside the walk."""


@dataclass(frozen=True)
class Audience:
    """Retrieves users by their likes of related items, and ranks those by the whole model."""

    data: Dataset
    combiner: Combiner

    @cached_property
    def activity(self) -> np.ndarray:
        """How many likes each user can be expected to have in the coming period."""
        strength, latest = self.data.likes
        later = TimeQuantiles.from_dataset(self.data).later_share(latest.data)
        weights = strength.data * np.exp2(later / -HALF_LIFE)
        # Someone with no likes yet is as active as with half of an average one.
        totals = np.bincount(entry_rows(strength), weights, strength.shape[0])
        totals += weights.sum() / max(2 * len(weights), 1)
        return (totals * PERIOD * strength.nnz / max(totals.sum(), 1e-30)).astype(np.float32)

    def top(self, items: np.ndarray, k: int, repeats: bool, among: np.ndarray | None) -> TopK:
        """For each of `items` the `k` best users, scored by the probability that they like it.

        With `repeats`, those who like it already may be listed. `among` flags who may at all.
        """
        data, k = self.data, min(k, len(self.data.users))
        barred = data.barred(data.events, data.liked, np.arange(len(data.users)), repeats)
        within = ItemFilter(barred[:, items].T.tocsr(), among)
        depth = min(max(RETRIEVED, PER_LISTED * k), len(data.users))
        parts = [
            top_k(self._affinities(items[some]), depth, within=within[some]).items
            for some in blocks(len(items), max(data.shape))
        ]
        candidates = np.vstack(parts)
        rows, places = np.nonzero(candidates != NO_ITEM)
        users = candidates[rows, places]
        chances = np.zeros(candidates.shape, np.float32)
        distinct, owners = np.unique(users, return_inverse=True)
        query = Query.from_dataset(data, distinct)
        chances[rows, places] = self.combiner.score_pairs(
            query, owners, items[rows], as_chances=True
        )
        return top_k(-np.expm1(-chances * self.activity[candidates]), k, candidates)

    def _affinities(self, items: np.ndarray) -> np.ndarray:
        """(items, users): a cheap estimate of the order in which the model would put the users.

        It is the probability of a walk from the user to the item through an item and a user that
        lie between. An item with few likes is also reached through the items that are like it.
        """
        strength, size = self.data.likes.strength, len(self.data.items)
        singles = Query.from_single_items(items, size)
        near = self.combiner.alike.rank(singles, ItemFilter(singles.history), NEIGHBOURS).items
        ends = singles.history + marks(near, size) * (ALIKE_WEIGHT / NEIGHBOURS)
        per_user = inverse(strength.sum(axis=1))[:, None]
        direct = times(strength, ends.T.toarray()) * per_user
        by_item = (strength.T @ direct) * inverse(strength.sum(axis=0))[:, None]
        walked = times(strength, by_item) * per_user
        return (walked + DIRECT_WEIGHT * direct + 1e-9).T * self.activity
