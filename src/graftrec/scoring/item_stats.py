"""How much, and how lately, each item has been liked."""

from dataclasses import dataclass, replace

import numpy as np

from graftrec.data.dataset import Dataset

_TICKS = 1000


@dataclass(frozen=True)
class TimeQuantiles:
    """Measures time by how many likes have come since, which is free of units and of lulls."""

    ticks: np.ndarray

    @classmethod
    def of(cls, data: Dataset) -> "TimeQuantiles":
        times = data.likes.latest.data
        known = np.sort(times[~np.isnan(times)])
        return cls(known[np.arange(_TICKS) * len(known) // _TICKS] if len(known) else known)

    def behind(self, times: np.ndarray) -> np.ndarray:
        """The share of likes that are later than each time. An unknown time is now."""
        return (len(self.ticks) - np.searchsorted(self.ticks, times, "right")) / _TICKS


@dataclass(frozen=True)
class ItemStats:
    """An array over the items for each fact."""

    fans: np.ndarray
    loyalty: np.ndarray
    """The mean strength of its likes: high for what people come back to."""
    age: np.ndarray
    """How far behind its first like is, by the clock."""
    idle: np.ndarray
    """The same for its last."""
    clock: TimeQuantiles

    @classmethod
    def of(cls, data: Dataset) -> "ItemStats":
        (strength, latest), size, clock = data.likes, len(data.items), TimeQuantiles.of(data)
        items, behind = strength.indices, clock.behind(latest.data)
        fans = np.bincount(items, minlength=size)
        age, idle = np.zeros(size), np.ones(size)
        np.maximum.at(age, items, behind)
        np.minimum.at(idle, items, behind)
        loyalty = (np.bincount(items, strength.data, size) + 1) / (fans + 1)
        facts = {"fans": fans, "loyalty": loyalty, "age": age, "idle": idle}
        return cls(**{name: x.astype(np.float32) for name, x in facts.items()}, clock=clock)

    def with_new_items(self, count: int) -> "ItemStats":
        fans, age = (np.pad(x, (0, count)) for x in (self.fans, self.age))
        loyalty, idle = (
            np.pad(x, (0, count), constant_values=1) for x in (self.loyalty, self.idle)
        )
        return replace(self, fans=fans, loyalty=loyalty, age=age, idle=idle)
