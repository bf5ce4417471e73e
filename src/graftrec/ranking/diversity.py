"""Lists that match a user's own mix of categories (Steck, "Calibrated Recommendations", 2018)."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import scipy.sparse as sp

from graftrec.data.categories import Categories
from graftrec.data.dataset import Dataset
from graftrec.messages import GraftrecError, quote
from graftrec.scoring.topk import NO_ITEM, TopK, blocks, top_k
from graftrec.util.sparse import entry_rows, mean_rows, scaled

DEFAULT_WEIGHT = 0.3
"""Set by hand. docs/benchmarks.md has what it costs and gains."""
POOL = 5
"""A list of k is chosen from the best POOL * k."""
MAX_CATEGORIES = 24
"""A user's mix is that of their commonest categories."""
_SMOOTHING = 0.01
"""Steck's alpha, which keeps the divergence finite."""


@dataclass(frozen=True)
class Diversifier:
    categories: sp.csr_array
    """Items x categories; an item's row sums to 1."""
    weight: float

    @classmethod
    def from_dataset(cls, data: Dataset, weight: float, column: str | None) -> "Diversifier":
        weight = DEFAULT_WEIGHT if weight is True else weight
        if not isinstance(weight, Real) or not 0 <= weight <= 1:
            raise GraftrecError(
                f"the weight of diversity must be from 0 to 1, not {quote(weight)}."
            )
        return cls(
            mean_rows(Categories.from_dataset(data, column, "--diversify").members), float(weight)
        )

    def choose(self, history: sp.csr_array, pool: TopK, k: int) -> TopK:
        """The k of each row of `pool` that best trade score for mix, still in order of score."""
        k = min(k, pool.items.shape[1])
        places = np.empty((len(pool.items), k), int)
        for block in blocks(
            len(places), pool.items.shape[1] * MAX_CATEGORIES + self.categories.shape[1]
        ):
            places[block] = self._greedy(history[block], TopK(*(x[block] for x in pool)), k)
        return TopK(*(np.take_along_axis(x, places, axis=1) for x in pool))

    def _greedy(self, history: sp.csr_array, pool: TopK, k: int) -> np.ndarray:
        mix, shares = self._mixes(history, pool.items)
        real = pool.items != NO_ITEM
        scores = np.where(real, pool.scores, 0)
        lowest = np.where(real, scores, scores[:, :1]).min(axis=1, keepdims=True)
        merit = (scores - lowest) / np.maximum(scores[:, :1] - lowest, 1e-30)
        gain = np.where(real, (1 - self.weight) * merit / k, -1e9)
        users, listed, taken = np.arange(len(mix)), np.zeros_like(mix), []
        for size in range(1, k + 1):
            # Up to a constant, minus the KL divergence of the list's mix from the user's.
            with_each = (listed[:, None] + shares) / size + _SMOOTHING * mix[:, None] + 1e-12
            match = np.einsum("upc,uc->up", np.log(with_each), mix)
            taken.append(best := (gain + self.weight * match * size / k).argmax(axis=1))
            listed += shares[users, best]
            gain[users, best] = -np.inf
        return np.sort(np.stack(taken, axis=1), axis=1)

    def _mixes(self, history: sp.csr_array, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each user's mix over their own main categories, and each pooled item's part in those."""
        whole = mean_rows(history @ self.categories).toarray()
        main, mix = top_k(whole, min(MAX_CATEGORIES, whole.shape[1]))
        slots = np.full(whole.shape, NO_ITEM)
        np.put_along_axis(slots, main, np.arange(main.shape[1]), axis=1)
        pooled = scaled(self.categories[items.ravel().clip(0)], items.ravel() != NO_ITEM)
        user, place = np.divmod(entry_rows(pooled), items.shape[1])
        # One slot more, which NO_ITEM indexes, takes the categories that are not the user's.
        shares = np.zeros((*items.shape, main.shape[1] + 1), np.float32)
        shares[user, place, slots[user, pooled.indices]] = pooled.data
        return mix, shares[..., :-1]
