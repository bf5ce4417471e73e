"""How often, and how recently, each item has been liked."""

from dataclasses import dataclass

import numpy as np

from graftrec.data.dataset import Dataset

_QUANTILES = 1000


@dataclass(frozen=True)
class TimeQuantiles:
    """Measures time by the share of likes that have come since, free of units and of lulls."""

    edges: np.ndarray

    @classmethod
    def from_dataset(cls, data: Dataset) -> "TimeQuantiles":
        times = data.likes.latest.data
        known = np.sort(times[~np.isnan(times)])
        return cls(known[np.arange(_QUANTILES) * len(known) // _QUANTILES] if len(known) else known)

    def later_share(self, times: np.ndarray) -> np.ndarray:
        """The share of likes that are later than each time. An unknown time is now."""
        size = len(self.edges)
        return (size - np.searchsorted(self.edges, times, "right")) / max(size, 1)


@dataclass(frozen=True)
class ItemStats:
    """Statistics of each item's likes, which a ranker reads as features."""

    user_count: np.ndarray
    repeat_rate: np.ndarray
    """The mean strength of its likes, which is high for what people come back to."""
    age: np.ndarray
    """The share of all likes that are later than its first."""
    recency: np.ndarray
    """The share of all likes that are later than its last."""
    quantiles: TimeQuantiles

    @classmethod
    def from_dataset(cls, data: Dataset) -> "ItemStats":
        (strength, latest), size = data.likes, len(data.items)
        items, quantiles = strength.indices, TimeQuantiles.from_dataset(data)
        later = quantiles.later_share(latest.data)
        user_count = np.bincount(items, minlength=size)
        age, recency = np.zeros(size), np.ones(size)
        np.maximum.at(age, items, later)
        np.minimum.at(recency, items, later)
        repeat_rate = (np.bincount(items, strength.data, size) + 1) / (user_count + 1)
        count, rate, age, recency = np.array([user_count, repeat_rate, age, recency], np.float32)
        return cls(count, rate, age, recency, quantiles)

    def padded(self, size: int) -> "ItemStats":
        """With items that nobody has liked, up to `size`."""
        blanks = (self.user_count, 0), (self.repeat_rate, 1), (self.age, 0), (self.recency, 1)
        count, rate, age, recency = (
            np.pad(x, (0, size - len(x)), constant_values=y) for x, y in blanks
        )
        return ItemStats(count, rate, age, recency, self.quantiles)
