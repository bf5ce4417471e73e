"""Finding out whether the order of a log's events says anything about the next item."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.scoring import Query
from graftrec.scoring.query import Sequences

MAX_EVENTS = 400_000
"""A larger log is judged by a sample of its users."""
FEWEST_STEPS = 300
"""With fewer steps from one event to the next, the test has no power, and times are trusted."""
MIN_Z, MIN_RATIO = 4.0, 1.2
"""How far the true order must beat a shuffled one, in standard errors and as a ratio."""
_SORTED = 0.995
"""The share of steps that go one way in the order of the ids, if a file is sorted by them."""


@dataclass(frozen=True)
class Order:
    """What a log's order is good for."""

    data: Dataset
    """The log, with rows of equal time in random order if their order in the file says nothing."""
    is_informative: bool
    """Whether a user's latest item says more about their next than their other items do."""

    @classmethod
    def from_dataset(cls, data: Dataset, is_trusted: bool, seed: int) -> "Order":
        """`is_trusted` says that the user has asked for the next item."""
        rng, sequence = np.random.default_rng(seed), _some_sequences(data, seed)
        owners, times = sequence.owners, np.nan_to_num(sequence.times, nan=np.inf)
        is_step = owners[1:] == owners[:-1]
        is_tie = is_step & (times[1:] == times[:-1])

        is_sorted = is_tie.sum() >= FEWEST_STEPS and _is_sorted_by_id(data, sequence, is_tie)
        rows_count = not is_sorted and (is_trusted or _beats_shuffle(sequence, is_tie, rng))
        if not rows_count:
            data = _shuffled(data, rng)
        if is_trusted or rows_count or is_tie.sum() == is_step.sum():
            return cls(data, is_trusted or rows_count)
        sequence = _some_sequences(data, seed)
        return cls(data, is_step.sum() < FEWEST_STEPS or _beats_shuffle(sequence, is_step, rng))


def is_of_sessions(data: Dataset) -> bool:
    """Whether a log has sessions and no users, or numbers each user's steps as such logs do."""
    return not len(data.events) or data.events.times_count_steps


def _some_sequences(data: Dataset, seed: int) -> Sequences:
    data = data if len(data.events) else data.with_sessions_as_users()
    draws = np.random.default_rng(seed).random(len(data.active_users))
    return Query.from_dataset(
        data, data.active_users[draws * len(data.events) < MAX_EVENTS]
    ).sequence


def _beats_shuffle(sequence: Sequences, is_step: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether held-out users take the steps that the others took, more than if all were shuffled.

    Events are shuffled within each run of the flagged steps.
    """
    runs = np.r_[0, np.cumsum(~is_step)][: len(sequence.items)]
    is_held = (rng.random(len(sequence.offsets)) < 0.5)[sequence.owners[1:]]

    def foreseen(items: np.ndarray) -> np.ndarray:
        """For each held-out step, the share of the steps from its item that went the same way."""
        is_move = is_step & (items[1:] != items[:-1])
        steps = pd.DataFrame({"from": items[:-1], "to": items[1:]})
        known, held = steps[is_move & ~is_held], steps[is_move & is_held]
        shares = known.value_counts().div(known["from"].value_counts(), level="from")
        return np.sqrt(
            held.join(shares.rename("share"), on=["from", "to"])["share"].fillna(0).to_numpy()
        )

    if is_step.sum() < 10:
        return False
    true = foreseen(sequence.items)
    chance = foreseen(sequence.items[np.lexsort((rng.random(len(runs)), runs))])
    if min(len(true), len(chance)) < 2:
        return False
    error = np.sqrt(true.var() / len(true) + chance.var() / len(chance))
    return bool(true.mean() > max(MIN_RATIO * chance.mean(), chance.mean() + MIN_Z * error))


def _is_sorted_by_id(data: Dataset, sequence: Sequences, is_step: np.ndarray) -> bool:
    """Such an order is predictable, yet no behaviour. Chapters read in turn are sorted too, but
    there an item nearly always has the same successor."""
    steps = pd.DataFrame({"from": sequence.items[:-1], "to": sequence.items[1:]})[is_step]
    steps = steps[steps["from"] != steps["to"]]
    ids = data.items.ids
    as_text = np.argsort(ids.argsort())
    by_length = np.argsort(np.lexsort((as_text, ids.str.len())))
    rising = (
        [(rank[steps["to"]] > rank[steps["from"]]).mean() for rank in (as_text, by_length)]
        if len(steps)
        else [0.5]
    )
    if max(max(x, 1 - x) for x in rising) < _SORTED:
        return False
    counts = steps.value_counts().groupby("from")
    further = len(steps) - counts.ngroups
    return bool(counts.max().sum() - counts.ngroups < 0.6 * max(further, 1))


def _shuffled(data: Dataset, rng: np.random.Generator) -> Dataset:
    events, guests = (
        replace(x, order=rng.permutation(len(x)).astype(np.int32))
        for x in (data.events, data.guests)
    )
    shuffled = replace(data, events=events, guests=guests)
    # Which of two ratings is the later one is still for the file to say.
    vars(shuffled).update(likes=data.likes, seen=data.seen)
    return shuffled
