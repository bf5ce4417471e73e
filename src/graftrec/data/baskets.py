"""The sets of items that were bought or viewed together."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.events import NO_SESSION, Events
from graftrec.data.schema import Schema
from graftrec.data.vocabulary import UNKNOWN


class Baskets(NamedTuple):
    """A row for each order or session, with its positive events of liked items."""

    items: sp.csr_array
    """Baskets x items, of ones."""
    users: np.ndarray
    """Each basket's user, or -1 if it is anonymous."""
    times: np.ndarray
    """When each basket began, or NaN."""

    @classmethod
    def from_events(cls, events: Events, users: int, items: int, rules: Schema) -> "Baskets":
        """In `events`, a number of `users` or more stands for an anonymous session.

        A user's events with no basket are grouped by their time, which for dates is the day.
        Those that have neither are in no basket.
        """
        is_anonymous, has_basket = events.user >= users, events.basket != NO_SESSION
        moments = pd.factorize(events.time)[0]
        within_user = np.where(
            is_anonymous, 0, np.where(has_basket, events.basket, 2**31 + moments)
        )
        is_kept = events.is_positive & events.are_liked(rules)[events.pair_numbers()]
        is_kept &= is_anonymous | has_basket | (moments >= 0)
        rows, keys = pd.factorize((events.user.astype(np.int64) << 32 | within_user)[is_kept])
        times, owners = np.full(len(keys), np.nan), (keys >> 32).astype(np.int32)
        np.fmin.at(times, rows, events.time[is_kept])
        entries = np.ones(len(rows), np.float32), (rows.astype(np.int32), events.item[is_kept])
        matrix = sp.csr_array(entries, (len(keys), items)).sign()
        return cls(matrix, np.where(owners < users, owners, UNKNOWN), times)
