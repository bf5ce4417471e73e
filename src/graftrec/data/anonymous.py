"""Events with no user. In place of one they have their session's number, or ALONE."""

from dataclasses import replace

import numpy as np
import pandas as pd

from graftrec.data.events import Events
from graftrec.io.table import Column

ALONE = -1


def session_numbers(sessions: Column) -> np.ndarray:
    """A hash for each row, so that a model holds no session id yet knows a file sent twice."""
    hashes = pd.util.hash_array(sessions.values.to_numpy(object)) >> np.uint64(33)
    return np.where(sessions.values == "", ALONE, hashes.astype(np.int32))[sessions.codes]


def as_visits(guests: Events) -> Events:
    """Numbered from 0, like users: each session is a visit, and so is each event that has none."""
    starts = (np.diff(guests.user, prepend=ALONE) != 0) | (guests.user == ALONE)
    return replace(guests, user=(np.cumsum(starts) - 1).astype(np.int32))


def in_baskets(guests: Events) -> np.ndarray:
    """Which events are of a session with several items, and so say what goes with what."""
    visits = as_visits(guests)
    return (np.bincount(visits.user, visits.starts_pair()) > 1)[visits.user]


def within(guests: Events, before: Events, after: Events) -> Events:
    """Less what would give away the events that `after` lacks: their time and their items."""
    if not len(guests):
        return guests
    last, last_kept = (np.fmax.reduce(x.time, initial=-np.inf) for x in (before, after))
    is_late = (guests.time > last_kept) & (last_kept < last)
    return guests[~is_late & ~np.isin(guests.item, np.setdiff1d(before.item, after.item))]
