"""Ways to hold out events."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.scoring.topk import place_in_run


@dataclass(frozen=True)
class Split:
    data: Dataset
    held: np.ndarray
    """For each event, whether it is held out."""
    description: str
    by_time: bool
    repeats: bool = False
    """Whether lists may hold what a user already likes."""

    @cached_property
    def train(self) -> Dataset:
        return self.data.with_events(self.data.events[~self.held])

    @cached_property
    def held_out(self) -> Dataset:
        return self.data.with_events(self.data.events[self.held])

    @property
    def barred(self) -> sp.csr_array:
        """The pairs that are never recommended."""
        return self.train.disliked if self.repeats else self.train.seen

    @cached_property
    def relevant(self) -> sp.csr_array:
        return self.held_out.liked > self.barred

    @cached_property
    def users(self) -> np.ndarray:
        """The users with a history to go by and something to find."""
        return np.intersect1d(
            self.train.active_users, np.flatnonzero(np.diff(self.relevant.indptr))
        )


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


def time_split(data: Dataset, share: float) -> Split:
    held = data.events.time > np.nanquantile(data.events.time, 1 - share)
    return Split(data, held, f"the latest {share:.0%} of events", by_time=True)


def horizon_split(data: Dataset, span: float, written: str) -> Split:
    held = data.events.time > np.nanmax(data.events.time) - span
    return Split(data, held, f"the last {written} of events", by_time=True)


def latest_split(data: Dataset, share: float, rng: np.random.Generator) -> Split:
    """Hold out each user's latest events: at least one, but never their only one."""
    events = data.events
    # Events are stored in item order, which must not decide between equal times.
    order = np.lexsort((rng.random(len(events)), -events.time, events.user))
    counts = np.bincount(events.user)
    from_last = place_in_run(events.user)
    wanted = np.minimum(np.maximum(1, np.floor(counts * share)), counts - 1)
    held = np.empty(len(events), bool)
    held[order] = from_last < wanted[events.user]
    return Split(data, held, f"each user's latest {share:.0%} of events", by_time=True)
