"""Every way of choosing which events to hold out, for validation or for testing.

Given equal generators, a function that takes a `share` holds out at a larger share everything
that it holds out at a smaller one. Nested training sets rely on that.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.scoring.topk import place_in_run
from graftrec.util.sparse import entry_rows


@dataclass(frozen=True)
class Split:
    """A data set's events, divided into training events and held-out events."""

    data: Dataset
    held: np.ndarray
    """For each event, whether it is held out."""
    description: str
    """The held-out events in words, such as "the latest 10% of events"."""
    by_time: bool
    """Whether a user's held-out events come after their training events."""
    repeats: bool = False
    """Whether lists may hold what a user already likes."""
    is_last: bool = False
    """Whether each held-out event directly follows its user's training events."""
    is_cut: bool = False
    """Whether all held-out events come after all training events."""

    @cached_property
    def train(self) -> Dataset:
        return self.data.with_events(self.data.events[~self.held])

    @cached_property
    def held_out(self) -> Dataset:
        return self.data.with_events(self.data.events[self.held])

    @cached_property
    def barred(self) -> sp.csr_array:
        """The pairs that are never recommended."""
        train = self.train
        return train.barred(train.events, train.liked, np.arange(len(train.users)), self.repeats)

    @cached_property
    def relevant(self) -> sp.csr_array:
        """The held-out likes that a list could hold, users x items."""
        return self.held_out.wanted > self.barred

    @cached_property
    def users(self) -> np.ndarray:
        """The users who have both a like among the training events and a relevant item."""
        return np.intersect1d(
            self.train.active_users, np.flatnonzero(np.diff(self.relevant.indptr))
        )

    def with_cold_start(self, users: np.ndarray, items: np.ndarray) -> Self:
        """The same split, with every event of these users and these items held out as well."""
        events = self.data.events
        is_cold = np.isin(events.user, users) | np.isin(events.item, items)
        return replace(self, held=self.held | is_cold)


def random_split(
    data: Dataset, share: float, rng: np.random.Generator, repeats: bool = False
) -> Split:
    """Hold out (user, item) pairs with all their events and, with `repeats`, single later ones."""
    events = data.events
    held = (rng.random(data.seen.nnz) < share)[events.pair_numbers()]
    if repeats:
        # Whole occasions, or the second line of a bill would pass for a repeat of the first.
        firsts = events.starts_pair()
        occasions = np.cumsum(firsts | (np.diff(events.time, prepend=np.nan) != 0))
        drawn = rng.random(occasions[-1] + 1) < share
        drawn[occasions[firsts]] = False
        held |= drawn[occasions]
    return Split(data, held, f"a random {share:.0%} of events", by_time=False)


def per_user_split(data: Dataset, share: float, rng: np.random.Generator) -> Split:
    """Hold out the same share of each user's items, chosen at random, with all their events."""
    owners, starts = entry_rows(data.seen), data.seen.indptr
    ranks = np.argsort(np.lexsort((rng.random(len(owners)), owners))) - starts[owners]
    # A random offset rounds each user's share without bias.
    held = ranks + rng.random(len(data.users))[owners] < share * np.diff(starts)[owners]
    description = f"a random {share:.0%} of each user's items"
    return Split(data, held[data.events.pair_numbers()], description, by_time=False)


def cold_user_split(data: Dataset, share: float, rng: np.random.Generator) -> Split:
    """Hold out every event of a random share of the users."""
    held = (rng.random(len(data.users)) < share)[data.events.user]
    return Split(data, held, f"all events of a random {share:.0%} of users", by_time=False)


def cold_item_split(data: Dataset, share: float, rng: np.random.Generator) -> Split:
    """Hold out every event of a random share of the items."""
    held = (rng.random(len(data.items)) < share)[data.events.item]
    return Split(data, held, f"all events of a random {share:.0%} of items", by_time=False)


def time_split(data: Dataset, share: float) -> Split:
    """Hold out the latest share of events. Events with equal times stay together."""
    held = data.events.time > np.nanquantile(data.events.time, 1 - share)
    return Split(data, held, f"the latest {share:.0%} of events", by_time=True, is_cut=True)


def horizon_split(data: Dataset, span: float, written: str) -> Split:
    """Hold out the last `span` of time, which the user wrote as `written`, such as "7d"."""
    held = data.events.time > np.nanmax(data.events.time) - span
    return Split(data, held, f"the last {written} of events", by_time=True, is_cut=True)


def latest_split(data: Dataset, share: float, rng: np.random.Generator) -> Split:
    """Hold out each user's latest events: at least one, but never their only one."""
    events = data.events
    # Events are stored in item order, which must not decide between equal times.
    newest_first = np.lexsort((rng.random(len(events)), -events.time, events.user))
    held = _leading_share(events.user, newest_first, share)
    return Split(data, held, f"each user's latest {share:.0%} of events", by_time=True)


def last_split(data: Dataset, users: np.ndarray | None = None) -> Split:
    """Hold out each user's last event, by time and then by row order, but never their only one.

    Given `users`, only theirs are held out.
    """
    events = data.events
    newest_first = np.lexsort((events.order, events.time, -events.user))[::-1]
    held = _leading_share(events.user, newest_first, 0)
    held &= users is None or np.isin(events.user, users)
    return Split(data, held, "each user's last event", by_time=True, is_last=True)


def _leading_share(users: np.ndarray, order: np.ndarray, share: float) -> np.ndarray:
    """Mark the first `share` of each user's events in `order`: at least one, but never all.

    Both `users` and `users[order]` are ascending.
    """
    counts = np.bincount(users)
    wanted = np.minimum(np.maximum(1, np.floor(counts * share)), counts - 1)
    marked = np.empty(len(users), bool)
    marked[order] = place_in_run(users) < wanted[users]
    return marked
