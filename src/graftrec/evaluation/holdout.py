"""Choosing the validation split from what the user asked for and what the data allows."""

import re
from dataclasses import dataclass, replace

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.data.events import EARLIEST_EPOCH_SECONDS
from graftrec.evaluation.splits import (
    Split,
    horizon_split,
    last_split,
    latest_split,
    random_split,
    time_split,
)
from graftrec.messages import GraftrecError, count, note, quote

SHARE = 0.1
ENOUGH_USERS = 100
"""With fewer known users after a cut in time, each user's latest events are held out instead."""
MIN_USERS = 30
"""With fewer, a choice would follow noise, and fixed defaults are safer."""

MAX_LAST = 25_000
"""Users whose last event is held out. In a log of short sessions, all would be much of the log."""
FEWEST_LAST = 2_000
"""Of timed sessions the latest quarter are tested, but at least so many: the rankers need them."""

_SECONDS = {"h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True)
class Holdout:
    """The kind of validation that the user asked for."""

    kind: str | None = None
    """ "time", "last", "random" or "none". None takes what suits the data."""
    horizon: str | None = None
    repeats: bool = False
    share: float = SHARE

    def __post_init__(self) -> None:
        if self.kind not in (None, "time", "last", "random", "none"):
            raise GraftrecError(
                f"--validate cannot be {quote(self.kind)}. Choose time, last, random or none."
            )
        if self.horizon is not None and self.kind not in (None, "time"):
            raise GraftrecError(
                f"--horizon cuts by time, so it cannot go with --validate {self.kind}."
            )

    def for_data(self, data: Dataset, for_next_item: bool = False) -> "Holdout":
        """With "last" as the default for a model of the next item, and for a log of sessions."""
        is_open = self.kind is None and self.horizon is None
        return (
            replace(self, kind="last")
            if is_open and (for_next_item or not len(data.events))
            else self
        )

    def split(
        self, data: Dataset, rng: np.random.Generator, any_repeats: bool = False
    ) -> Split | None:
        """None if no validation is wanted, or if rows are too few.

        With `any_repeats`, some repeats are held out even where lists will not hold them.
        """
        if self.kind == "none":
            return None
        if not len(data.events):
            data = data.with_sessions_as_users()
        if self.kind == "last":
            split = self._as_asked(last_split(data, _tested_on_last(data, rng)))
        elif self.kind == "time" or self.horizon or (self.kind is None and data.events.has_times):
            split = self._by_time(data, rng)
        else:
            split = self._as_asked(random_split(data, self.share, rng, self.repeats or any_repeats))
        if len(split.users) >= MIN_USERS:
            return split
        note(f"not validated: fewer than {MIN_USERS} users have events to spare; using defaults.")
        return None

    def _by_time(self, data: Dataset, rng: np.random.Generator) -> Split:
        if not data.events.has_times:
            flag = "--horizon" if self.horizon else "--validate time"
            raise GraftrecError(
                f"{flag} needs events at different times.\n"
                "  Name their column with --time-col, or use --validate random alone."
            )
        if self.horizon is None:
            # A goal's events are few, so they may need a longer period.
            for factor in (1,) if data.rules.goal is None else (1, 2, 3):
                split = self._as_asked(time_split(data, factor * self.share))
                if len(split.users) >= ENOUGH_USERS:
                    break
        else:
            split = self._as_asked(horizon_split(data, _span(self.horizon, data), self.horizon))
        # Each user's latest events would mostly hold goals that follow a view within minutes.
        if len(split.users) >= (ENOUGH_USERS if data.rules.goal is None else MIN_USERS):
            return split
        if self.horizon:
            note(
                f"--horizon {self.horizon} leaves only {count(len(split.users), 'known user')} to "
                "judge by, so each user's latest events are held out instead."
            )
        return self._as_asked(latest_split(data, self.share, rng))

    def _as_asked(self, split: Split) -> Split:
        return replace(split, repeats=self.repeats)


def _tested_on_last(data: Dataset, rng: np.random.Generator) -> np.ndarray:
    """Any users; but of timed sessions the latest, or validation would see no use in trends."""
    users, events = rng.permutation(len(data.users)), data.events
    if data.session_count and events.has_times:
        latest_first = np.argsort(-events.last_times(len(users)), kind="stable")
        users = latest_first[: max(len(users) // 4, FEWEST_LAST)]
    return users[:MAX_LAST]


def _span(horizon: str, data: Dataset) -> float:
    """In the units of the events' times."""
    found = re.fullmatch(
        r"(\d+(?:\.\d+)?) *(?:(h)(?:ours?)?|(d)(?:ays?)?|(w)(?:eeks?)?)?", horizon.lower()
    )
    unit = found and (found[2] or found[3] or found[4])
    if np.nanmax(np.abs(data.events.time)) < EARLIEST_EPOCH_SECONDS:
        if not found or unit:
            raise GraftrecError(
                f"--horizon cannot be {quote(horizon)}: give a plain number, as the times are."
            )
        return float(found[1])
    if not found or not unit:
        raise GraftrecError(f"--horizon cannot be {quote(horizon)}. Write it like 12h, 7d or 4w.")
    return float(found[1]) * _SECONDS[unit]
