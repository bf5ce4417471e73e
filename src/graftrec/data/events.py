"""Events as arrays, and the matrices that models learn from."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.schema import Schema

NO_SESSION = -1
"""An anonymous event has its session's number in place of a user, or this."""
EARLIEST_EPOCH_SECONDS = 1e7
"""Smaller "times" are weeks or periods, not seconds since 1970."""


class Likes(NamedTuple):
    """Two users x items matrices, each with an entry for every liked pair."""

    strength: sp.csr_array
    """log2(1 + the pair's total weight): 1 for one plain event, 2 for three."""
    latest: sp.csr_array
    """When it last occurred, or NaN."""


@dataclass(frozen=True)
class Events:
    """One entry per event, sorted by user, item, time and order. A missing value is NaN."""

    user: np.ndarray
    item: np.ndarray
    rating: np.ndarray
    time: np.ndarray
    weight: np.ndarray
    quantity: np.ndarray
    order: np.ndarray
    """The event's position among the rows as they arrived. It orders events of equal or no time."""

    @classmethod
    def none(cls) -> "Events":
        kinds = np.int32, np.int32, np.float32, np.float64, np.float32, np.float32, np.int32
        return cls(*(np.empty(0, kind) for kind in kinds))

    @classmethod
    def of_lists(cls, items: list[list[int]]) -> "Events":
        """Plain events with no time: user u had `items[u]`, in that order."""
        user = np.repeat(np.arange(len(items), dtype=np.int32), [len(each) for each in items])
        item = np.fromiter(chain.from_iterable(items), np.int32, len(user))
        blank = np.full(len(user), np.nan, np.float32)
        order = np.arange(len(user), dtype=np.int32)
        return cls(user, item, blank, blank.astype(np.float64), blank, blank, order).sorted()

    def sorted(self) -> "Events":
        return self[np.lexsort((self.order, self.time, self._keys()))]

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, which: np.ndarray) -> "Events":
        return Events(*(column[which] for column in self._columns()))

    def __add__(self, later: "Events") -> "Events":
        later = replace(later, order=later.order + self.order.max(initial=-1) + 1)
        columns = zip(self._columns(), later._columns(), strict=True)
        return Events(*map(np.concatenate, columns)).sorted()

    def __sub__(self, known: "Events") -> "Events":
        """Those that `known` lacks. Of three equal rows here and two there, one is left."""
        known = known[np.isin(known._keys(), self._keys())]
        if np.isnan(self.time).all():
            known = known[np.isnan(known.time)]
        if not len(known):
            return self
        here, there = self._tallied(), known._tallied()
        return self[here.merge(there, "left", indicator=True)["_merge"].eq("left_only").to_numpy()]

    def _keys(self) -> np.ndarray:
        return self.user.astype(np.int64) << 32 | self.item

    def _tallied(self) -> pd.DataFrame:
        frame = pd.DataFrame(vars(self)).drop(columns="order")
        return frame.assign(nth=frame.groupby(list(frame), dropna=False).cumcount())

    def _columns(self) -> list[np.ndarray]:
        return list(vars(self).values())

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
        return replace(part, user=np.repeat(np.arange(len(users), dtype=np.int32), counts))

    def pair_numbers(self) -> np.ndarray:
        """Number the distinct (user, item) pairs from 0; repeats share a number."""
        return np.cumsum(self.starts_pair()) - 1

    def starts_pair(self) -> np.ndarray:
        """Which events are the first of their user and item."""
        starts = np.ones(len(self), bool)
        starts[1:] = (self.user[1:] != self.user[:-1]) | (self.item[1:] != self.item[:-1])
        return starts

    def seen(self, shape: tuple[int, int]) -> sp.csr_array:
        """A users x items matrix with a 1 for each pair that occurs."""
        firsts = np.flatnonzero(self.starts_pair())
        return self._matrix(firsts, np.ones(len(firsts), np.float32), shape)

    def likes(self, shape: tuple[int, int], rules: Schema) -> Likes:
        """The pairs that were not last rated low, returned in full, or of no weight."""
        starts = self.starts_pair()
        firsts, pairs = np.flatnonzero(starts), np.cumsum(starts) - 1
        weight = np.bincount(pairs, self._weights(starts))
        liked = (weight > 0) & (np.bincount(pairs, np.nan_to_num(self.quantity, nan=1)) > 0)
        if rules.min_rating is not None:
            rated = np.flatnonzero(~np.isnan(self.rating))
            last = rated[np.diff(pairs[rated], append=-1) != 0]
            liked[pairs[last[self.rating[last] < np.float32(rules.min_rating)]]] = False
        strength = np.log2(1 + weight[liked]) if rules.use_strength else np.ones(liked.sum())
        latest = np.fmax.reduceat(self.time, firsts)[liked]
        return Likes(
            self._matrix(firsts[liked], strength.astype(np.float32), shape),
            self._matrix(firsts[liked], latest, shape),
        )

    def _weights(self, starts_pair: np.ndarray) -> np.ndarray:
        """Events with no weight of their own count 1 an occasion: two lines of a bill are one."""
        bought = ~(self.quantity <= 0)
        same_occasion = ~starts_pair & (np.diff(self.time, prepend=np.nan) == 0)
        is_occasion = bought & ~(same_occasion & np.roll(bought, 1))
        return np.where(np.isnan(self.weight), is_occasion, self.weight)

    def _matrix(self, rows: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
        offsets = np.searchsorted(self.user[rows], np.arange(shape[0] + 1, dtype=self.user.dtype))
        index = np.int32 if len(rows) < 2**31 else np.int64
        return sp.csr_array((values, self.item[rows].astype(index), offsets.astype(index)), shape)


def as_day(seconds: float) -> str:
    """A time as a date, or as the plain number that it is if it counts weeks or periods."""
    if abs(seconds) < EARLIEST_EPOCH_SECONDS:
        return f"{seconds:g}"
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds):%Y-%m-%d}"
