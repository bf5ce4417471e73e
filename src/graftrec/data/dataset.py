"""Everything that a model may learn from."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import scipy.sparse as sp

from graftrec.data.attributes import Attributes
from graftrec.data.baskets import Baskets
from graftrec.data.events import NO_SESSION, Events, Likes
from graftrec.data.features import Features
from graftrec.data.forgotten import Forgotten
from graftrec.data.schema import Schema
from graftrec.data.texts import Texts
from graftrec.data.updates import Updates
from graftrec.data.vocabulary import UNKNOWN, Vocabulary

_BY_USER = ("user_features", "user_embeddings", "user_links")
_BY_ITEM = (
    "item_features",
    "item_embeddings",
    "item_links",
    "item_attributes",
    "titles",
    "text_hashes",
)
"""The fields that have an entry for each user, and for each item."""


@dataclass(frozen=True)
class Dataset:
    """The users, items, events and features that a model learns from.

    Users and items are those of the events and of the tables, so some may have no events. A log
    of anonymous sessions has no users, and all its events are `guests`.
    """

    users: Vocabulary
    items: Vocabulary
    events: Events
    rules: Schema
    item_attributes: Attributes
    forgotten: Forgotten
    user_features: Features | None = None
    item_features: Features | None = None
    user_embeddings: dict[str, np.ndarray] = field(default_factory=dict)
    item_embeddings: dict[str, np.ndarray] = field(default_factory=dict)
    """By column name, a float32 row for each id. A missing vector is a row of zeros."""
    user_links: sp.csr_array | None = None
    item_links: sp.csr_array | None = None
    """Sources x targets, with positive weights and an empty diagonal."""
    titles: pd.Index | None = None
    text_hashes: np.ndarray | None = None
    """For each item, a hash of the text that was encoded, or 0. It spares encoding it again."""
    texts: Texts = field(default_factory=Texts)
    guests: Events = field(default_factory=Events.none)
    """The events that have no user, each under a hash of its session's id."""
    session_count: int = 0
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
        """The `strength` and the `latest` time of each liked pair, as users x items matrices."""
        return self.events.likes(self.shape, self.rules)

    @cached_property
    def liked(self) -> sp.csr_array:
        """A sparse users x items matrix, with a 1 for each liked pair."""
        return self.likes.strength.sign()

    @cached_property
    def fans(self) -> sp.csr_array:
        """`liked` as items x users, with anonymous sessions after the users."""
        return self.with_sessions_as_users().liked.T.tocsr()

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
    def baskets(self) -> Baskets:
        """The orders or sessions of users and of guests."""
        guests = _by_session(self.guests)
        events = self.events + replace(guests, user=guests.user + len(self.users))
        return Baskets.from_events(
            events, len(self.users) - self.session_count, len(self.items), self.rules
        )

    @cached_property
    def popularity_with_guests(self) -> np.ndarray:
        """As `popularity`, with each anonymous session counted like a user."""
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

    def is_goal(self, events: Events) -> np.ndarray:
        """Which events are of the type to predict, and are no returns. With no goal, all are."""
        if self.rules.goal is None:
            return np.ones(len(events), bool)
        is_of_type = events.kind == self.rules.event_types.index(self.rules.goal)
        return is_of_type & events.is_positive

    def goals(self, events: Events, users: int) -> sp.csr_array:
        """A 1 for each of so many users and each item that they have a goal event with."""
        return events[self.is_goal(events)].seen((users, len(self.items)))

    @cached_property
    def wanted(self) -> sp.csr_array:
        """The likes that lists should predict: those with a goal event, or with no goal all."""
        if self.rules.goal is None:
            return self.liked
        return self.liked * self.goals(self.events, len(self.users))

    @cached_property
    def conversion_rates(self) -> np.ndarray:
        """For each type of event, the share of its user-item pairs that have a goal event too.

        For the goal itself, it is the share that have a second one.
        """
        events, types = self.events, self.rules.event_types
        pairs, size = events.pair_numbers(), self.seen.nnz
        goals, rates = np.bincount(pairs, self.is_goal(events), size), []
        for kind, name in enumerate(types):
            own = goals[np.bincount(pairs, events.kind == kind, size) > 0]
            rates.append((np.count_nonzero(own > (name == self.rules.goal)) + 1) / (len(own) + 10))
        return np.array(rates, np.float32)

    def barred(
        self, events: Events, liked: sp.csr_array, users: np.ndarray, repeats: bool
    ) -> sp.csr_array:
        """What may not be listed for `users`, whose events and likes these are, a row for each.

        That is what they dislike and, unless `repeats`, what they have had. With a goal, they have
        not had an item until there is a goal event.
        """
        barred = events.seen(liked.shape)
        if repeats or self.rules.goal is not None:
            barred = barred > liked.sign()
        if not repeats and self.rules.goal is not None:
            barred = barred.maximum(self.goals(events, len(users)))
        return self.with_own_items(barred, users)

    def is_forgotten(self, ids: Collection[str]) -> np.ndarray:
        """Which of these user ids were erased."""
        return self.forgotten.has(ids) if self.forgotten else np.zeros(len(ids), bool)

    def most_popular(self, count: int) -> np.ndarray:
        """The `count` items with the most likes, or all that have any, in ascending order."""
        items = self.active_items
        if len(items) <= count:
            return items
        return np.sort(items[np.argsort(-self.popularity[items], kind="stable")[:count]])

    def with_only_items(self, items: np.ndarray) -> "Dataset":
        """With only these ascending items, renumbered in order, and only their events."""
        return self.subset(items=items)

    def active(self) -> "Dataset":
        """Only the active users and items, renumbered in order: the nodes of the graph."""
        return replace(self, guests=Events.none(), session_count=0).subset(
            self.active_users, self.active_items
        )

    def subset(self, users: np.ndarray | None = None, items: np.ndarray | None = None) -> "Dataset":
        """With only these ascending users and items, renumbered in order. None keeps them all."""
        changes: dict[str, Any] = {}
        events, guests = self.events, self.guests
        if users is not None:
            events = events.of_users(users)
            changes |= {name: _rows(getattr(self, name), users) for name in _BY_USER}
            changes["users"] = self.users.subset(users)
        if items is not None:
            numbers = np.full(len(self.items), UNKNOWN, np.int32)
            numbers[items] = np.arange(len(items))
            events, guests = (replace(x, item=numbers[x.item]) for x in (events, guests))
            events, guests = (x[x.item != UNKNOWN] for x in (events, guests))
            changes |= {name: _rows(getattr(self, name), items) for name in _BY_ITEM}
            changes["items"] = self.items.subset(items)
        texts = self.texts.subset(users, items)
        return replace(self, events=events, guests=guests, texts=texts, **changes)

    def with_ids(self, role: str, ids: pd.Series | pd.Index) -> "Dataset":
        """With any new ids after the known users or items, and nothing known about them."""
        data = self.with_ids("user", ids) if role == "item" and self.rules.items_are_users else self
        known = getattr(self, f"{role}s")
        if (size := len(grown := known.extended(ids))) == len(known):
            return data
        names = _BY_USER if role == "user" else _BY_ITEM
        changes = {name: _padded(getattr(self, name), size) for name in names}
        if role == "item":
            descriptions = _padded(self.texts.descriptions, size)
            changes["texts"] = replace(self.texts, descriptions=descriptions)
        return replace(data, **changes, **{f"{role}s": grown})

    def with_blank_items(self, items: np.ndarray) -> "Dataset":
        """With nothing left of these items but their numbers."""
        size, ids = len(self.items), self.items.ids.tolist()
        rows = np.arange(size)
        rows[items] = size
        for item in items.tolist():
            ids[item] = str(-(2**62) - item)  # A number, so that integer ids stay integers.
        changes = {name: _rows(_padded(getattr(self, name), size + 1), rows) for name in _BY_ITEM}
        events, guests = (x[~np.isin(x.item, items)] for x in (self.events, self.guests))
        blanked = replace(self.items, ids=pd.Index(ids, dtype="str"))
        return replace(self, items=blanked, events=events, guests=guests, **changes)

    def with_events(self, events: Events) -> "Dataset":
        """A copy with only these of its events, and nothing that would give the others away."""
        texts = self.texts.within(self.events, events)
        others = _anonymous_within(self.guests, self.events, events)
        return replace(self, events=events, guests=others).with_texts(texts)

    def with_texts(self, texts: Texts) -> "Dataset":
        """With these texts, and the items' embeddings of reviews made from these alone."""
        embeddings = self.item_embeddings | texts.mean_reviews(len(self.items))
        return replace(self, texts=texts, item_embeddings=embeddings)

    def with_sessions_as_users(self) -> "Dataset":
        """A copy in which each anonymous session of several events is a user, after the real ones.

        It is made only once.
        """
        return self._sessions_as_users or self

    @cached_property
    def _sessions_as_users(self) -> "Dataset | None":
        owners = _by_session(self.guests).user
        if not (has_others := (np.bincount(owners) > 1)[owners]).any():
            return None
        sessions = _by_session(self.guests[has_others])
        visits = int(sessions.user[-1]) + 1
        # No real id starts with a space.
        names = pc.binary_join_element_wise(" ", pc.cast(np.arange(visits), "string"), "")
        return replace(
            self.with_ids("user", pd.Index(names, dtype="str")),
            events=self.events + replace(sessions, user=sessions.user + len(self.users)),
            guests=self.guests[~has_others],
            session_count=visits,
        )


def _rows(field: Any, rows: np.ndarray) -> Any:
    """A field of `_BY_USER` or `_BY_ITEM`, for only these users or items."""
    if isinstance(field, dict):
        return {name: each[rows] for name, each in field.items()}
    if isinstance(field, sp.csr_array):
        return field[rows][:, rows]
    return None if field is None else field[rows]


def _padded(field: Any, size: int) -> Any:
    """A field of `_BY_USER` or `_BY_ITEM`, with blank entries up to `size`."""
    match field:
        case None:
            return None
        case dict():
            return {name: _padded(each, size) for name, each in field.items()}
        case np.ndarray():
            return np.concatenate(
                [field, np.zeros_like(field, shape=(size - len(field), *field.shape[1:]))]
            )
        case sp.csr_array():
            offsets = np.pad(field.indptr, (0, size - field.shape[0]), "edge")
            return sp.csr_array((field.data, field.indices, offsets), (size, size))
        case pd.Index():
            return field.append(pd.Index([""] * (size - len(field)), dtype="str"))
    return field.padded(size)


def _by_session(guests: Events) -> Events:
    """Anonymous events with their sessions numbered from 0. One with no session gets its own."""
    starts = (np.diff(guests.user, prepend=NO_SESSION) != 0) | (guests.user == NO_SESSION)
    return replace(guests, user=(np.cumsum(starts) - 1).astype(np.int32))


def _anonymous_within(guests: Events, before: Events, after: Events) -> Events:
    """The anonymous events that give away neither the time nor the items that `after` lacks."""
    if not len(guests):
        return guests
    last, last_kept = (np.fmax.reduce(x.time, initial=-np.inf) for x in (before, after))
    is_late = (guests.time > last_kept) & (last_kept < last)
    return guests[~is_late & ~np.isin(guests.item, np.setdiff1d(before.item, after.item))]
