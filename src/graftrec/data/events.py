"""Events as arrays, and the matrices of likes that models learn from."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.schema import Schema

NO_SESSION = -1
"""An anonymous event has a 63-bit hash of its session's id in place of a user, or this."""
NO_KIND = -1
EARLIEST_EPOCH_SECONDS = 1e7
"""Smaller "times" are weeks or periods, not seconds since 1970."""
_BLOCK = 1 << 16
_FEWEST_TO_SEARCH = 10_000
"""A pass over fewer events takes less time than the steps of a search do."""


class Action(IntEnum):
    """What a user did in an event. The negative of an action undoes it, as unsaving does saving."""

    PLAIN = 0
    """A purchase, or an event of no stated type. Only these have quantities."""
    VIEW = 1
    CART = 2
    SAVE = 3
    FOLLOW = 4
    LIKE = 5
    DISLIKE = 6


class Likes(NamedTuple):
    """Two users x items matrices, each with an entry for every liked pair."""

    strength: sp.csr_array
    """log2(1 + the pair's total weight): 1 for one plain event, 2 for three."""
    latest: sp.csr_array
    """When it last occurred, or NaN."""


@dataclass(frozen=True)
class Events:
    """One entry per event, sorted by user, item, time and order. A missing value is NaN.

    In a loaded model, a column with one value throughout is a read-only view of that value.
    """

    user: np.ndarray
    item: np.ndarray
    rating: np.ndarray
    time: np.ndarray
    weight: np.ndarray
    quantity: np.ndarray
    order: np.ndarray
    """The event's position among the rows as they arrived. It orders events of equal or no time."""
    action: np.ndarray
    """An `Action`, or its negative."""
    basket: np.ndarray
    """31 bits of the hash of its order or session, which tell one user's apart, or NO_SESSION."""
    kind: np.ndarray
    """The position of its type in `Schema.event_types`, or NO_KIND."""

    @classmethod
    def none(cls) -> "Events":
        return cls.from_lists([])

    @classmethod
    def from_lists(cls, items: list[list[int]]) -> "Events":
        """Plain events with no time: user u had `items[u]`, in that order.

        They are of the commonest type, if a model has types.
        """
        user = np.repeat(np.arange(len(items), dtype=np.int32), [len(each) for each in items])
        item = np.fromiter(chain.from_iterable(items), np.int32, len(user))
        blank = np.full(len(user), np.nan, np.float32)
        order, action = np.arange(len(user), dtype=np.int32), np.zeros(len(user), np.int8)
        amounts, basket = (blank, blank.astype(float), blank, blank), np.full_like(user, NO_SESSION)
        return cls(user, item, *amounts, order, action, basket, action.astype(np.int16)).sorted()

    def sorted(self) -> "Events":
        if self._is_sorted():
            return self
        # Each key costs a pass over all events, so those that decide nothing are left out.
        keys = [self.order] if (self.order[1:] < self.order[:-1]).any() else []
        keys += [] if np.isnan(self.time).all() else [self.time]
        size, width = len(self), int(self.item.max(initial=0)) + 1
        if keys or (int(self.user.max(initial=0)) + 1) * width * size >= 2**63:
            pairs = [self._keys()] if self.user.itemsize == 4 else [self.item, self.user]
            return self[np.lexsort((*keys, *pairs))]
        # With its position packed into each number, a plain sort will do, which is far faster.
        packed = (self.user.astype(np.int64) * width + self.item) * size + np.arange(size)
        packed.sort()
        rows = packed % max(size, 1)
        return Events(*(x if is_constant(x) else x[rows] for x in self._columns()))

    def __len__(self) -> int:
        return len(self.user)

    def __getitem__(self, which: np.ndarray | slice) -> "Events":
        if isinstance(which, np.ndarray) and which.dtype == bool:
            which = np.flatnonzero(which)  # Once, and not for each column.
        return Events(*(column[which] for column in self._columns()))

    def __add__(self, later: "Events") -> "Events":
        later = replace(later, order=later.order + self.next_order)
        if not self._dwarfs(later):
            columns = zip(self._columns(), later._columns(), strict=True)
            return Events(*map(np.concatenate, columns)).sorted()
        later = later.sorted()
        places = _bisect(self.time, later.time, *self._pair_ranges(later))
        return Events(*map(partial(_inserted, places), self._columns(), later._columns()))

    def __sub__(self, known: "Events") -> "Events":
        """The events that `known` lacks. Of three equal rows here and two there, one is left."""
        return self[self.is_missing_from(known)]

    def is_missing_from(self, known: "Events") -> np.ndarray:
        """For each event, whether `known` has no equal of it left to match."""
        known = known.of_pairs(self)
        if np.isnan(self.time).all():
            known = known[np.isnan(known.time)]
        if not len(known):
            return np.ones(len(self), bool)
        # An event that was sent without its basket is still the same event.
        by_basket = min(self.basket.min(), known.basket.min()) != NO_SESSION
        here, there = self._tallied(by_basket), known._tallied(by_basket)
        return here.merge(there, "left", indicator=True)["_merge"].eq("left_only").to_numpy()

    def merged(self, later: "Events") -> "Events":
        """These events and the new ones of `later`. Merging the same twice changes nothing.

        An event with no time that equals an old one is new all the same if it is a change of
        mind, as the last of the ratings 5, 1 and 5 is.
        """
        new = later - self
        if len(new) < len(later) and np.isnan(later.time).any():
            said, held = (
                x[x._latest(np.ones(len(x), bool), x.pair_numbers())]
                for x in (later, self.of_pairs(later) + new)
            )
            is_rerated = ~np.isnan(said.rating) & (said.rating != held.rating)
            is_reversed = (said.action != held.action) & (said._is_negative() | held._is_negative())
            new = new + said[np.isnan(said.time) & (is_rerated | is_reversed)]
        return self + new

    @property
    def next_order(self) -> int:
        """The `order` from which later events will be numbered."""
        return int(self.order.max(initial=-1)) + 1

    @property
    def has_times(self) -> bool:
        """Whether the events have at least two different times."""
        known = self.time[~np.isnan(self.time)]
        return bool(len(known) and known.min() < known.max())

    @property
    def times_count_steps(self) -> bool:
        """Whether the times only number each user's events 1, 2, 3, and so are no common clock."""
        if not self.has_times or (first := self.time.min()) not in (0, 1):
            return False
        # Some steps may be missing, as they are after a filter or a split.
        if np.count_nonzero(self.time == first) < 0.8 * len(np.unique(self.user)):
            return False
        times = self.time[np.lexsort((self.time, self.user))]
        return not ((np.diff(times) == 0) & (np.diff(self.user) == 0)).any()

    @property
    def has_clock(self) -> bool:
        """Whether the times say which of two users' events came first."""
        return self.has_times and not self.times_count_steps

    def first_times(self, users: int) -> np.ndarray:
        """The time of the earliest event of each of so many users, or infinity."""
        first = np.full(users, np.inf)
        np.fmin.at(first, self.user, self.time)
        return first

    def last_times(self, users: int) -> np.ndarray:
        """The time of the latest event of each of so many users, or minus infinity."""
        return -replace(self, time=-self.time).first_times(users)

    def timed_by_rows(self) -> "Events":
        """With each row's position as its time. Dated events stay, and count as the latest."""
        is_dated = self.time >= EARLIEST_EPOCH_SECONDS
        return replace(self, time=np.where(is_dated, 2**31 + self.time, self.order))

    @property
    def is_positive(self) -> np.ndarray:
        """Which events speak for their item, unlike a return, a dislike or an undoing."""
        return ~(self._is_negative() | (self.weight <= 0) | (self.quantity <= 0))

    def of_users(self, users: np.ndarray) -> "Events":
        """The events of `users`, who are renumbered by their position in that array."""
        users = users.astype(self.user.dtype)  # Or the search would copy every event.
        starts = np.searchsorted(self.user, users, "left")
        counts = np.searchsorted(self.user, users, "right") - starts
        part = self[_ranges(starts, counts)]
        return replace(part, user=np.repeat(np.arange(len(users), dtype=np.int32), counts))

    def of_pairs(self, others: "Events") -> "Events":
        """The events whose user and item also occur together in `others`."""
        if not self._dwarfs(others):
            return self[pd.Index(self._keys()).isin(others._keys())]
        starts, stops = self._pair_ranges(others)
        starts, firsts = np.unique(starts[is_there := starts < stops], return_index=True)
        return self[_ranges(starts, stops[is_there][firsts] - starts)]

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
        ones = np.ones(len(firsts), np.float32)
        return _matrices(self.user[firsts], self.item[firsts], [ones], shape)[0]

    def likes(self, shape: tuple[int, int], rules: Schema) -> Likes:
        """The pairs that were not disliked, rated low, undone, returned in full or of no weight."""
        blocks = [each._liked_pairs(rules) for each in self._blocks()]
        user, item, strength, latest = map(np.concatenate, zip(*blocks, strict=True))
        return Likes(*_matrices(user, item, [strength, latest], shape))

    def are_liked(self, rules: Schema) -> np.ndarray:
        """For each of `pair_numbers`, whether `likes` has it."""
        return self._judged_pairs(rules)[1]

    def _liked_pairs(self, rules: Schema) -> tuple[np.ndarray, ...]:
        """The user, item, strength and latest time of each liked pair."""
        firsts, liked, weight = self._judged_pairs(rules)
        strength = np.log2(1 + weight[liked]) if rules.use_strength else np.ones(liked.sum())
        latest = self.time if len(firsts) == len(self) else np.fmax.reduceat(self.time, firsts)
        rows = firsts[liked]
        return self.user[rows], self.item[rows], strength.astype(np.float32), latest[liked]

    def _judged_pairs(self, rules: Schema) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pair: the position of its first event, whether it is liked, and its weight."""
        starts = self.starts_pair()
        firsts, pairs = np.flatnonzero(starts), np.cumsum(starts) - 1
        stands = self._stands(pairs, len(firsts))
        weight = np.bincount(pairs, self._weights(starts, stands))
        liked = weight > 0
        if (self.quantity <= 0).any():
            is_plain = self.action == Action.PLAIN
            kept = np.bincount(pairs, np.nan_to_num(self.quantity, nan=1) * is_plain)
            liked &= (kept > 0) | (np.bincount(pairs, is_plain) == 0)
        if rules.min_rating is not None:
            is_opinion = ~np.isnan(self.rating) | (stands & (self.action == Action.LIKE))
            last = self._latest(is_opinion, pairs)
            liked[pairs[last[self.rating[last] < np.float32(rules.min_rating)]]] = False
        if (is_dislike := self.action == Action.DISLIKE).any():
            # Anything more deliberate than a view overrides an earlier dislike.
            is_opinion = (self.action != Action.VIEW) | ~np.isnan(self.rating)
            last = self._latest(is_opinion & stands & ~(self.quantity <= 0), pairs)
            liked[pairs[last[is_dislike[last]]]] = False
        return firsts, liked, weight

    def _stands(self, pairs: np.ndarray, count: int) -> np.ndarray:
        """Which events neither undo another nor were undone."""
        stands = self.action >= 0
        for action in -np.unique(self.action[~stands]):
            is_about = np.abs(self.action) == action
            last, holds = self._latest(is_about, pairs), np.zeros(count, bool)
            holds[pairs[last]] = self.action[last] > 0
            if action in (Action.VIEW, Action.CART):  # One skip does not undo ten plays.
                holds |= np.bincount(pairs, np.sign(self.action) * is_about) > 0
            stands &= ~is_about | holds[pairs]
        return stands

    def _latest(self, among: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        """The position of each pair's latest event `among` some: by time, or else by arrival."""
        rows = np.flatnonzero(among)
        if (untimed := np.isnan(self.time[rows])).any() and not untimed.all():
            rows = rows[np.diff(2 * pairs[rows] + untimed, append=-1) != 0]
            rows = rows[np.lexsort((self.order[rows], pairs[rows]))]
        return rows[np.diff(pairs[rows], append=-1) != 0]

    def _weights(self, starts_pair: np.ndarray, stands: np.ndarray) -> np.ndarray:
        """Events with no weight of their own count 1 an occasion: two lines of a bill are one."""
        stands = stands & (self.action != Action.DISLIKE)
        counts = stands & ~(self.quantity <= 0)
        same_occasion = ~starts_pair & (np.diff(self.time, prepend=np.nan) == 0)
        is_occasion = counts & ~(same_occasion & np.roll(counts, 1))
        return np.where(np.isnan(self.weight), is_occasion, self.weight * stands)

    def _is_sorted(self) -> bool:
        user, item = self.user, self.item
        if ((user[1:] < user[:-1]) | ((user[1:] == user[:-1]) & (item[1:] < item[:-1]))).any():
            return False
        rows = np.flatnonzero(~self.starts_pair())
        before, after = (np.nan_to_num(self.time[x], nan=np.inf) for x in (rows - 1, rows))
        in_order = self.order[rows - 1] <= self.order[rows]
        return bool(((before < after) | ((before == after) & in_order)).all())

    def _dwarfs(self, others: "Events") -> bool:
        """Whether searching for each of `others` is quicker than one pass over these events."""
        return len(self) > _FEWEST_TO_SEARCH + 50 * len(others)

    def _pair_ranges(self, others: "Events") -> tuple[np.ndarray, np.ndarray]:
        """For each of `others`, where the events of its user and item start and stop."""
        users = others.user.astype(self.user.dtype)
        starts, stops = (np.searchsorted(self.user, users, side) for side in ("left", "right"))
        starts = _bisect(self.item, others.item - 1, starts, stops)
        return starts, _bisect(self.item, others.item, starts, stops)

    def _blocks(self) -> list["Events"]:
        """Views that each hold whole users, and are small enough to be worked on in cache."""
        if len(self) <= _BLOCK:
            return [self]
        cuts = np.unique(np.searchsorted(self.user, self.user[_BLOCK::_BLOCK])).tolist()
        return [self[start:stop] for start, stop in pairwise([0, *cuts, len(self)])]

    def _is_negative(self) -> np.ndarray:
        return (self.action < 0) | (self.action == Action.DISLIKE)

    def _keys(self) -> np.ndarray:
        """A number for each pair. The factor is odd, so that a session's hash loses no bits."""
        return self.user.astype(np.int64) * (2**32 + 1) + self.item

    def _tallied(self, by_basket: bool) -> pd.DataFrame:
        """The events as a frame, in which equal ones are numbered 0, 1, ..."""
        frame = pd.DataFrame(vars(self)).drop(
            columns=["order", "kind"] + ["basket"] * (not by_basket)
        )
        return frame.assign(nth=frame.groupby(list(frame), dropna=False).cumcount())

    def _columns(self) -> list[np.ndarray]:
        return list(vars(self).values())


def _matrices(
    user: np.ndarray, item: np.ndarray, values: list[np.ndarray], shape: tuple[int, int]
) -> list[sp.csr_array]:
    """For each of `values`, a matrix with an entry for each of these sorted pairs."""
    offsets = np.searchsorted(user, np.arange(shape[0] + 1, dtype=user.dtype))
    index = np.int32 if len(user) < 2**31 else np.int64
    return [sp.csr_array((x, item.astype(index), offsets.astype(index)), shape) for x in values]


def basket_of(sessions: np.ndarray) -> np.ndarray:
    """`Events.basket` for these hashes of sessions."""
    return np.where(sessions == NO_SESSION, NO_SESSION, sessions & 2**31 - 1).astype(np.int32)


def _ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The `counts` numbers from each of `starts` on, in a row."""
    return np.repeat(starts - (counts.cumsum() - counts), counts) + np.arange(counts.sum())


def _bisect(
    column: np.ndarray, values: np.ndarray, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """For each value, the first place in its own sorted range that holds more. NaN sorts last."""
    while (is_open := low < high).any():
        middle = (low + high) // 2
        is_beyond = (column[np.minimum(middle, len(column) - 1)] <= values) | np.isnan(values)
        low = np.where(is_open & is_beyond, middle + 1, low)
        high = np.where(is_beyond, high, middle)
    return low


def _inserted(places: np.ndarray, column: np.ndarray, values: np.ndarray) -> np.ndarray:
    """As `np.insert`, but a column that is one value broadcast stays so if it can."""
    if column.strides == (0,) and is_constant(np.r_[column[:1], values]):
        return np.broadcast_to(column[:1], len(column) + len(values))
    return np.insert(column, places, values)


def is_constant(column: np.ndarray) -> bool:
    if column.strides == (0,):
        return True
    bits = column.view(f"u{column.itemsize}")  # So that NaN equals NaN.
    return bool((bits == bits[:1]).all())


def as_day(seconds: float) -> str:
    """A time as a date, or as the plain number that it is if it counts weeks or periods."""
    if abs(seconds) < EARLIEST_EPOCH_SECONDS:
        return f"{seconds:g}"
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds):%Y-%m-%d}"
