"""What rankers are trained on: queries made from training rows, and the held-out likes to find."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.data.events import NO_SESSION, Events
from graftrec.data.vocabulary import UNKNOWN
from graftrec.evaluation.splits import Split
from graftrec.scoring import Query
from graftrec.scoring.filters import marks
from graftrec.scoring.item_stats import TimeQuantiles
from graftrec.scoring.topk import place_in_run
from graftrec.util.sparse import entry_rows, only_entries, scaled, with_values

WITHHELD = 0.05
"""The share of users and of items that stand in for new ones. Scorers cannot learn from them, so it
is small."""
FEWEST_WITHHELD = 30
"""Small data withholds this many instead, if that is within a seventh."""
RECENT = 0.1
"""Users with no history are judged on likes within this latest share of all likes."""
MAX_QUERIES = 15_000
"""Of one task. It bounds the time and the memory of training a ranker."""
MAX_STEPS_A_USER = 30
"""So that a few busy users do not supply most of the next-item queries."""
MAX_PREFIX = 500
"""Of the events before a next item, a query holds this many of the latest."""
FEWEST_BASKETS = 50
"""With fewer, carts get no rankers of their own."""
MAX_CARTS, CARTS_A_BASKET = 8_000, 4
"""The most carts to train on, and to make from one basket. They bound the time."""


@dataclass(frozen=True)
class RankingTask:
    """Queries of one mode, in random order so that stopping early leaves a fair sample."""

    mode: str
    query: Query
    likes: dict[str, sp.csr_array]
    """For the "warm", "cold" and "repeat" segments, all the likes that theirs are a share of."""
    is_warm: np.ndarray
    copies: int = 1
    """How many of the queries are made from the same events, and so count as one."""
    barred: sp.csr_array | None = None
    """The user's own items that are not to be found again."""

    @cached_property
    def seen(self) -> sp.csr_array:
        assert self.query.events is not None
        return self.query.events.seen(self.query.history.shape)

    def relevant(self, kind: str) -> sp.csr_array:
        """The likes that the ranker of this kind of item should find."""
        if kind == "repeat":
            found = (self.likes[kind] * self.query.history) > 0
            return found if self.barred is None else found > self.barred
        return scaled(self.likes[kind] > self.seen, columns=self.is_warm == (kind == "warm")) > 0


@dataclass(frozen=True)
class ColdStartSplit:
    """A validation split that also withholds whole users and items, to simulate cold start."""

    split: Split
    """Its training rows lack the withheld users and items."""
    ordinary: sp.csr_array
    """The likes that the split would have held out in any case."""
    withheld_items: np.ndarray
    arrival: np.ndarray | None = None
    """If the users are sessions, when each began. The latest are then the withheld ones, since
    every session that a model serves begins after those that it learned from."""

    @classmethod
    def from_split(
        cls, split: Split, rng: np.random.Generator, of_sessions: bool = False
    ) -> "ColdStartSplit":
        active, arrival = split.train.active_users, _arrival(split.data) if of_sessions else None
        users, items = _some(active, rng), _some(split.train.active_items, rng)
        if arrival is not None:
            users = active[np.argsort(-arrival[active])[: len(users)]]
        return cls(split.with_cold_start(users, items), split.held_out.wanted, items, arrival)

    @property
    def train(self) -> Dataset:
        return self.split.train

    @cached_property
    def is_warm(self) -> np.ndarray:
        """The items that the scorers have likes to learn from."""
        return self.train.with_sessions_as_users().popularity > 0

    @cached_property
    def tuning(self) -> Split:
        """For choosing a scorer's options: the likes of known users for warm items."""
        split, train = replace(self.split, repeats=False), self.train
        # Scorers learn from every type of event, so a goal's few are not theirs to be judged by.
        likes = self.ordinary if train.rules.goal is None else self.split.held_out.liked
        barred = train.with_own_items(train.seen, np.arange(len(train.users)))
        relevant = scaled(likes > barred, columns=train.popularity > 0) > 0
        vars(split).update(train=train, barred=barred, relevant=relevant)
        return split

    @cached_property
    def cold_items(self) -> np.ndarray:
        """The withheld items and real arrivals. Others with no likes may not have existed yet."""
        is_cold = ~self.is_warm & (self._of_newcomers.sum(axis=0) > 0)
        is_cold[self.withheld_items] = True
        return is_cold

    def task(self, has_history: bool, rng: np.random.Generator) -> RankingTask:
        """For users with training rows, or for those with none."""
        train, whole = self.train, self._of_newcomers
        if (
            not has_history
            and self.split.by_time
            and not self.split.is_cut
            and self.arrival is None
        ):
            # A split of each user's last events reaches far back, and a visitor comes now.
            latest = self.split.held_out.likes.latest
            later = TimeQuantiles.from_dataset(self.split.data).later_share(latest.data)
            whole = whole * only_entries(self.split.held_out.liked, later <= RECENT)
        is_kind = (np.diff(train.liked.indptr) > 0) == has_history
        users = rng.permutation(np.flatnonzero(is_kind & (np.diff(whole.indptr) > 0)))[:MAX_QUERIES]
        usual = (self.ordinary if has_history else whole)[users]
        likes = {"warm": usual, "repeat": usual, "cold": whole[users]}
        mode = "history" if has_history else "none"
        return RankingTask(mode, Query.from_dataset(train, users), likes, self.is_warm)

    def next_item_task(self, rng: np.random.Generator) -> RankingTask:
        """Each query is a user's events before a held-out one that no training event follows."""
        data, events = self.split.data, self.split.data.events
        order = np.lexsort((events.order, events.time, events.user))
        events, is_held = events[order], self.split.held[order]
        starts = np.searchsorted(events.user, events.user)
        last_trained = np.full(len(data.users), -1)
        last_trained[events.user[~is_held]] = np.flatnonzero(~is_held)
        is_like = (data.liked[events.user, events.item] > 0) & events.is_positive
        likes_before = np.cumsum(is_like) - is_like
        steps = np.flatnonzero(
            is_like & (likes_before > likes_before[starts]) & data.is_goal(events)
        )
        steps = rng.permutation(steps[steps > last_trained[events.user[steps]]])
        # A user's queries stay together, so that they share a fold.
        turn = rng.permutation(len(data.users))[events.user[steps]]
        steps = steps[np.argsort(turn, kind="stable")][
            place_in_run(np.sort(turn)) < MAX_STEPS_A_USER
        ]
        chosen = rng.permutation(len(steps))
        if self.arrival is not None:
            chosen = np.argsort(-self.arrival[events.user[steps]], kind="stable")
        steps = steps[np.sort(chosen[:MAX_QUERIES])]

        counts = np.minimum(steps - starts[steps], MAX_PREFIX)
        rows = np.repeat(np.arange(len(steps), dtype=np.int32), counts)
        earlier = events[steps[rows] - counts[rows] + place_in_run(rows)]
        query = Query.from_events(self.train, events.user[steps], _as_users(earlier, rows))
        kept = np.flatnonzero(query.has_history)
        following = marks(events.item[steps[kept], None], len(data.items))
        likes = dict.fromkeys(("warm", "cold", "repeat"), following)
        return RankingTask("next", query[kept], likes, self.is_warm)

    def cart_task(self, rng: np.random.Generator) -> RankingTask:
        """Each query is a cart made of part of a held-out basket, with a history or without."""
        (items, users, times), train = self.split.data.baskets, self.train
        latest = train.events.last_times(len(train.users))
        owners = users[rows := entry_rows(items)]
        is_held = (train.liked[owners, items.indices] == 0) | (times[rows] > latest[owners])
        is_held &= np.isin(owners, train.active_users)
        usable = np.unique(rows[is_held & self.is_warm[items.indices]])
        usable = rng.permutation(usable[np.diff(items.indptr)[usable] > 1])[:MAX_CARTS]
        # A basket's queries stay together, so that they share a fold.
        chosen = usable.repeat(copies := min(CARTS_A_BASKET, MAX_CARTS // max(len(usable), 1)))

        baskets = with_values(items, 1 + is_held)[chosen]
        sizes, rows = np.diff(baskets.indptr), entry_rows(baskets)
        # Half are product pages, with one item and no user. Held-out items go into a cart last.
        is_page = rng.random(len(chosen)) < 0.5
        counts = np.where(is_page, 1, rng.integers(1, sizes))
        order = np.lexsort((baskets.data + rng.random(baskets.nnz), rows))
        is_in_cart = place_in_run(rows) < counts[rows]
        cart = np.split(baskets.indices[order[is_in_cart]], counts.cumsum()[:-1])
        is_wanted = np.zeros(baskets.nnz, bool)
        is_wanted[order] = ~is_in_cart & (baskets.data[order] > 1)

        is_anonymous = rng.random(len(chosen)) < np.where(is_page, 0.7, 0.2)
        query = Query.from_dataset(train, np.where(is_anonymous, UNKNOWN, users[chosen]))
        query = replace(
            query, cart=Events.from_lists([each.tolist() for each in cart][: len(chosen)])
        )
        likes = dict.fromkeys(("warm", "cold", "repeat"), only_entries(baskets, is_wanted).sign())
        return RankingTask("cart", query, likes, self.is_warm, copies)

    @property
    def _of_newcomers(self) -> sp.csr_array:
        """In a random split any of a newcomer's likes could come next, so all are used."""
        return self.ordinary if self.split.by_time else self.split.data.wanted


def has_baskets(data: Dataset, repeats: bool) -> bool:
    """Whether users have enough baskets to learn from, apart from their whole histories.

    With no column for them, events at one time are taken for a basket only where people buy again.
    """
    if not len(data.events) or not (repeats or (data.events.basket != NO_SESSION).any()):
        return False
    return bool(np.count_nonzero(np.diff(data.baskets.items.indptr) > 1) >= FEWEST_BASKETS)


def _arrival(data: Dataset) -> np.ndarray:
    """The time of each user's first event or, in a log with no clock, the position of its row."""
    events = data.events if data.events.has_clock else data.events.timed_by_rows()
    return events.first_times(len(data.users))


def _as_users(events: Events, users: np.ndarray) -> Events:
    return replace(events, user=users).sorted()


def _some(numbers: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    count = max(int(WITHHELD * len(numbers)), min(FEWEST_WITHHELD, len(numbers) // 7))
    return rng.choice(numbers, count, replace=False)
