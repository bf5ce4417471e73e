"""Ways to hold out events."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from graftrec.data.dataset import Dataset
from graftrec.scoring.topk import place_in_run


@dataclass(frozen=True)
class Split:
    train: Dataset
    held_out: Dataset
    description: str

    @classmethod
    def of(cls, data: Dataset, held: np.ndarray, description: str) -> "Split":
        events = data.events
        return cls(data.with_events(events[~held]), data.with_events(events[held]), description)

    @cached_property
    def relevant(self) -> sp.csr_array:
        """Held-out likes, less repeats of training pairs, which are never recommended."""
        return self.held_out.liked > self.train.seen

    @cached_property
    def users(self) -> np.ndarray:
        """The users with a history to go by and something to find."""
        return np.intersect1d(
            self.train.active_users, np.flatnonzero(np.diff(self.relevant.indptr))
        )


def random_split(data: Dataset, share: float, rng: np.random.Generator) -> Split:
    """Hold out (user, item) pairs, each with all its repeats."""
    held = (rng.random(data.seen.nnz) < share)[data.events.pair_numbers()]
    return Split.of(data, held, f"a random {share:.0%} of events")


def time_split(data: Dataset, share: float) -> Split:
    time = data.events.time
    return Split.of(
        data, time > np.nanquantile(time, 1 - share), f"the latest {share:.0%} of events"
    )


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
    return Split.of(data, held, f"each user's latest {share:.0%} of events")
