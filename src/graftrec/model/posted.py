"""Adding a store's events to a model: for one request, or for good."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.events import EARLIEST_EPOCH_SECONDS, NO_KIND, NO_SESSION, Events, basket_of
from graftrec.data.posted import are_logged
from graftrec.data.vocabulary import UNKNOWN
from graftrec.io import append
from graftrec.model.card import ModelCard
from graftrec.model.request import Stored
from graftrec.store.posted import PostedEvent

LIVE_SECONDS = 30 * 60
"""A visit ends after this long without an event, as it does in web analytics."""
_LARGEST_TIME_ZONE = 14 * 3600


@dataclass(frozen=True)
class PostedEvents:
    """The one way by which rows of a store become events of this model."""

    card: ModelCard
    data: Dataset

    def lacking(
        self,
        field: str,
        known: Events,
        rows: Sequence[PostedEvent],
        owners: np.ndarray,
        items: np.ndarray,
    ) -> Events:
        """The events of `rows` that no log has brought already. Their order is their position.

        `known` is the dataset's `field`, or the part of it that has these `owners`. `items` has
        each row's item number, and a row is left out if that is negative.
        """
        columns = dict(zip(PostedEvent._fields, zip(*rows, strict=True), strict=True))
        received, given = (np.array(columns[name], float) for name in ("received", "time"))
        rating, weight, quantity = (
            np.array(columns[name], np.float32) for name in ("rating", "weight", "quantity")
        )
        posted = Events(
            user=owners,
            item=items,
            rating=rating,
            time=np.where(np.isnan(given), received + self._clock_offset, given),
            weight=weight,
            quantity=quantity,
            order=np.arange(len(rows), dtype=np.int32),
            action=np.array(columns["action"], np.int8),
            basket=basket_of(np.array(columns["session"], np.int64)),
            kind=np.array([self._kinds.get(x, NO_KIND) for x in columns["kind"]], np.int16),
        )
        posted = (posted if items.min() >= 0 else posted[items >= 0]).sorted()
        # A log can have what was posted before it was read, and what is dated within it.
        is_early = received[posted.order] <= self._log_read_at
        is_dated = given[posted.order] <= np.fmax.reduce(known.time, initial=-np.inf)
        if not (is_early.any() or is_dated.any()):
            return posted
        logged = known.of_pairs(posted)
        logged = logged[~self.data.updates.posted.flags(field, logged)]
        is_logged, is_dated = np.zeros(len(posted), bool), is_dated & ~is_early
        is_logged[is_early] = are_logged(posted[is_early], logged, self.data.rules)
        is_logged[is_dated] = ~posted[is_dated].is_missing_from(logged)
        return posted[~is_logged]

    def added_to_data(self, rows: Sequence[PostedEvent], *, new_items: bool) -> Dataset:
        """The dataset with these events and their new users, and if asked their new items."""
        rows = [each for each in rows if each.item is not None]
        of_users = [each for each in rows if each.user is not None]
        of_guests = [each for each in rows if each.user is None]
        users = _ids([each.user for each in of_users])
        data = self.data.with_ids("user", users)
        data = data.with_ids("item", _ids([each.item for each in rows])) if new_items else data
        sessions = np.array([each.session for each in of_guests], np.int64)
        for field, own, owners in (
            ("events", of_users, data.users.find(users)),
            ("guests", of_guests, sessions),
        ):
            if own:
                items = data.items.find(_ids([each.item for each in own]))
                events = self.lacking(field, getattr(data, field), own, owners, items)
                data = append.with_posted(data, field, events)
        return data

    def for_request(
        self,
        users: np.ndarray,
        sessions: Sequence[int],
        rows: Sequence[Sequence[PostedEvent]],
        item_numbers: Mapping[str, int],
    ) -> Stored:
        """For each place in a request: the events of its user, its session, and its `rows`."""
        events, now = self.data.events.of_users(users), time.time()
        parts = {"events": events}
        if any(each != NO_SESSION for each in sessions):
            # No hash is below NO_SESSION, which is that of all guests without a session.
            hashes = np.array([NO_SESSION - 1 if x == NO_SESSION else x for x in sessions])
            parts["guests"] = self.data.guests.of_users(hashes)
        placed = [(at, row) for at, own in enumerate(rows) for row in own]
        for field, known in parts.items():
            if own := [each for each in placed if (each[1].user is None) == (field == "guests")]:
                places, posted = zip(*own, strict=True)
                items = np.array([item_numbers.get(x.item, UNKNOWN) for x in posted], np.int32)
                known += self.lacking(field, known, posted, np.array(places, np.int32), items)
            events = known if field == "events" else events + known
        is_live = np.zeros(len(users), bool)
        age = now + (0 if isnan(self._clock_offset) else self._clock_offset) - events.time
        is_live[events.user[np.abs(age) < LIVE_SECONDS]] = True
        is_live[[at for at, x in placed if x.time is None and now - x.received < LIVE_SECONDS]] = (
            True
        )
        return Stored(events, is_live)

    @cached_property
    def _clock_offset(self) -> float:
        """From the server's clock to the log's, or NaN if the log has no calendar times.

        A log in local time may be hours ahead, and a posted event must still be the latest.
        """
        span, fitted_at = self.card.summary.time_span, self.card.fitted_at
        if span is None or span[1] < EARLIEST_EPOCH_SECONDS:
            return np.nan
        ahead = 0 if fitted_at is None else span[1] - fitted_at.timestamp()
        return ahead if 0 < ahead <= _LARGEST_TIME_ZONE else 0

    @cached_property
    def _log_read_at(self) -> float:
        fitted_at = 0 if self.card.fitted_at is None else self.card.fitted_at.timestamp()
        return max(fitted_at, self.data.updates.posted.log_read_at)

    @cached_property
    def _kinds(self) -> dict[str | None, int]:
        return {name: at for at, name in enumerate(self.data.rules.event_types)}


def _ids(ids: list[str | None]) -> pd.Series:
    return pd.Series(ids, dtype="str")
