"""Events as arrays, and the matrices that models learn from."""

from dataclasses import dataclass, fields

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class Events:
    """One entry per event, sorted by user, item and time. A missing rating or time is NaN."""

    user: np.ndarray
    item: np.ndarray
    rating: np.ndarray
    time: np.ndarray

    @classmethod
    def sorted(
        cls, user: np.ndarray, item: np.ndarray, rating: np.ndarray, time: np.ndarray
    ) -> "Events":
        order = np.lexsort((time, user.astype(np.int64) << 32 | item))
        return cls(user.astype(np.int32), item.astype(np.int32), rating, time)[order]

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, which: np.ndarray) -> "Events":
        return Events(*(column[which] for column in self._columns()))

    def __add__(self, later: "Events") -> "Events":
        return Events.sorted(
            *map(np.concatenate, zip(self._columns(), later._columns(), strict=True))
        )

    def _columns(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]

    @property
    def has_times(self) -> bool:
        known = self.time[~np.isnan(self.time)]
        return bool(len(known) and known.min() < known.max())

    def of_users(self, users: np.ndarray) -> "Events":
        """The events of `users`, who are renumbered by their position in that array."""
        users = users.astype(self.user.dtype)  # Or the search would copy every event.
        starts = np.searchsorted(self.user, users, "left")
        counts = np.searchsorted(self.user, users, "right") - starts
        part = self[
            np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())
        ]
        positions = np.repeat(np.arange(len(users), dtype=np.int32), counts)
        return Events(positions, part.item, part.rating, part.time)

    def pair_numbers(self) -> np.ndarray:
        """Number the distinct (user, item) pairs from 0; repeats share a number."""
        return np.cumsum(self._starts_pair()) - 1

    def seen(self, shape: tuple[int, int]) -> sp.csr_array:
        """A users x items matrix with a 1 for each pair that occurs."""
        return self._matrix(self._starts_pair(), shape)

    def liked(self, shape: tuple[int, int], min_rating: float | None) -> sp.csr_array:
        """As `seen`, less the pairs whose latest rating is below `min_rating`."""
        keep = self._starts_pair()
        if min_rating is not None:
            rated = np.flatnonzero(~np.isnan(self.rating))
            pairs = self.pair_numbers()[rated]
            is_latest = np.diff(pairs, append=-1) != 0
            low = pairs[is_latest & (self.rating[rated] < np.float32(min_rating))]
            keep[np.flatnonzero(keep)[low]] = False
        return self._matrix(keep, shape)

    def _starts_pair(self) -> np.ndarray:
        return (np.diff(self.user, prepend=-1) != 0) | (np.diff(self.item, prepend=-1) != 0)

    def _matrix(self, keep: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
        ones = np.ones(np.count_nonzero(keep), np.float32)
        return sp.csr_array((ones, (self.user[keep], self.item[keep])), shape=shape)
