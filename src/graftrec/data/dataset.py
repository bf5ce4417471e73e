"""Everything that a model may learn from."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.events import NO_SESSION, Events, Likes
from graftrec.data.features import Features
from graftrec.data.schema import Schema
from graftrec.data.texts import Texts
from graftrec.data.updates import Updates
from graftrec.data.vocabulary import UNKNOWN, Vocabulary


@dataclass(frozen=True)
class Dataset:
    """The users, items, events and features that a model learns from.

    Users and items are those of the events and of the tables, so some may have no events.
    """

    users: Vocabulary
    items: Vocabulary
    events: Events
    rules: Schema
    user_features: Features | None = None
    item_features: Features | None = None
    titles: pd.Index | None = None
    texts: Texts = field(default_factory=Texts)
    guests: Events = field(default_factory=Events.none)
    """The events that have no user, each under its session's number."""
    visits: int = 0
    """How many of the last users are in truth guests' sessions."""
    updates: Updates = field(default_factory=Updates.none)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.users), len(self.items)

    @cached_property
    def seen(self) -> sp.csr_array:
        """A 1 for each user and item that have an event, liked or not."""
        return self.events.seen(self.shape)

    @cached_property
    def likes(self) -> Likes:
        return self.events.likes(self.shape, self.rules)

    @cached_property
    def liked(self) -> sp.csr_array:
        """A 1 for each liked pair."""
        return self.likes.strength.sign()

    @cached_property
    def disliked(self) -> sp.csr_array:
        """True for each pair that is seen but not liked."""
        return self.seen > self.liked

    @cached_property
    def popularity(self) -> np.ndarray:
        """For each item, the share of users who liked it."""
        fans = np.bincount(self.liked.indices, minlength=len(self.items))
        return (fans / max(1, len(self.active_users))).astype(np.float32)

    @cached_property
    def anonymous_likes(self) -> Likes:
        """The guests' likes, with a row for each session."""
        visits = _by_session(self.guests)
        return visits.likes((visits.user.max(initial=-1) + 1, len(self.items)), self.rules)

    @cached_property
    def demand(self) -> np.ndarray:
        """As `popularity`, with each guest's visit counted like a user."""
        if not len(self.guests):
            return self.popularity
        strength = self.anonymous_likes.strength
        items = np.concatenate([self.liked.indices, strength.indices])
        people = len(self.active_users) + int(np.count_nonzero(np.diff(strength.indptr)))
        return (np.bincount(items, minlength=len(self.items)) / max(1, people)).astype(np.float32)

    @cached_property
    def active_users(self) -> np.ndarray:
        """The users who liked something."""
        return np.flatnonzero(np.diff(self.liked.indptr))

    @cached_property
    def active_items(self) -> np.ndarray:
        """The items that someone liked."""
        return np.flatnonzero(self.popularity)

    @cached_property
    def own_items(self) -> np.ndarray | None:
        """For each user, the item that is that same person, or -1. None if items are not users.

        Every such item is a user too, even with no events, so an unknown user has no own item.
        """
        return self.items.find(self.users.ids) if self.rules.items_are_users else None

    def with_own_items(self, marks: sp.csr_array, users: np.ndarray) -> sp.csr_array:
        """`marks`, which has a row for each of `users`, with their own items marked as well."""
        if self.own_items is None:
            return marks
        rows = np.flatnonzero((users != UNKNOWN) & (self.own_items[users] != UNKNOWN))
        ones = np.ones(len(rows), marks.dtype)
        return marks.maximum(sp.csr_array((ones, (rows, self.own_items[users[rows]])), marks.shape))

    def most_popular(self, count: int) -> np.ndarray:
        """The `count` items with the most likes, or all that have any, in ascending order."""
        items = self.active_items
        if len(items) <= count:
            return items
        return np.sort(items[np.argsort(-self.popularity[items], kind="stable")[:count]])

    def with_only_items(self, items: np.ndarray) -> "Dataset":
        """With only these ascending items, renumbered in order, and only their events."""
        numbers = np.full(len(self.items), -1, np.int32)
        numbers[items] = np.arange(len(items))
        events, guests = (x[numbers[x.item] >= 0] for x in (self.events, self.guests))
        return replace(
            self,
            items=self.items.subset(items),
            events=replace(events, item=numbers[events.item]),
            guests=replace(guests, item=numbers[guests.item]),
            item_features=self.item_features and self.item_features[items],
            titles=None if self.titles is None else self.titles[items],
            texts=self.texts.subset(np.arange(len(self.users)), items),
        )

    def with_events(self, events: Events) -> "Dataset":
        """A copy with only these of its events, and nothing that would give the others away."""
        texts = self.texts.within(self.events, events)
        others = _anonymous_within(self.guests, self.events, events)
        return replace(self, events=events, texts=texts, guests=others)

    def with_sessions_as_users(self) -> "Dataset":
        """A copy in which each guest's session of several items is a user, after the real ones."""
        if not (in_baskets := _in_baskets(self.guests)).any():
            return self
        baskets = _by_session(self.guests[in_baskets])
        visits = int(baskets.user[-1]) + 1
        # No real id starts with a space.
        users = self.users.extended(" " + pd.Series(np.arange(visits)).astype("str"))
        return replace(
            self,
            users=users,
            events=self.events + replace(baskets, user=baskets.user + len(self.users)),
            user_features=self.user_features and self.user_features.padded(len(users)),
            guests=self.guests[~in_baskets],
            visits=visits,
        )

    def active(self) -> "Dataset":
        """Only the active users and items, renumbered in order: the nodes of the graph."""
        users, items = self.active_users, self.active_items
        events = self.events.of_users(users)
        events = events[self.popularity[events.item] > 0]
        return Dataset(
            self.users.subset(users),
            self.items.subset(items),
            replace(events, item=np.searchsorted(items, events.item).astype(np.int32)),
            self.rules,
            None if self.user_features is None else self.user_features[users],
            None if self.item_features is None else self.item_features[items],
            None if self.titles is None else self.titles[items],
            self.texts.subset(users, items),
        )


def _by_session(guests: Events) -> Events:
    """Anonymous events with their sessions numbered from 0. One with no session gets its own."""
    starts = (np.diff(guests.user, prepend=NO_SESSION) != 0) | (guests.user == NO_SESSION)
    return replace(guests, user=(np.cumsum(starts) - 1).astype(np.int32))


def _in_baskets(guests: Events) -> np.ndarray:
    """Which events are of a session with several items, and so say what goes with what."""
    visits = _by_session(guests)
    return (np.bincount(visits.user, visits.starts_pair()) > 1)[visits.user]


def _anonymous_within(guests: Events, before: Events, after: Events) -> Events:
    """The anonymous events that give away neither the time nor the items that `after` lacks."""
    if not len(guests):
        return guests
    last, last_kept = (np.fmax.reduce(x.time, initial=-np.inf) for x in (before, after))
    is_late = (guests.time > last_kept) & (last_kept < last)
    return guests[~is_late & ~np.isin(guests.item, np.setdiff1d(before.item, after.item))]
