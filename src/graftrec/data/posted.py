"""What a dataset has from a server's store, and how those events are recognised in a log."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from graftrec.data.events import Events
from graftrec.data.schema import Schema

SAME_EVENT_SECONDS = 2 * 86_400
"""A log's time of an event differs from the server's by a delay, and by a day and a time zone if it
is a local date."""


@dataclass(frozen=True)
class Posted:
    """The record by which no posted event is lost or counted twice."""

    positions: dict[str, int]
    """For each store, by its name, the number of the last row that was taken in."""
    orders: dict[str, np.ndarray]
    """For "events" and "guests", the `order` of the posted ones that no log has had yet."""
    log_read_at: float = 0
    """When an update last added a log's events, in seconds since 1970."""

    def flags(self, field: str, events: Events) -> np.ndarray:
        """Which of these, which are some of the dataset's `field`, are posted ones."""
        return np.isin(events.order, self.orders.get(field, ()))

    def with_orders(self, field: str, orders: np.ndarray) -> "Posted":
        earlier = self.orders.get(field, np.empty(0, np.int32))
        return replace(self, orders=self.orders | {field: np.r_[earlier, orders].astype(np.int32)})

    def within(self, field: str, events: Events) -> "Posted":
        """For a dataset that has only these left of its `field`. Freed orders are used again."""
        if field not in self.orders:
            return self
        return replace(self, orders=self.orders | {field: events.order[self.flags(field, events)]})

    def up_to(self, other: "Posted") -> "Posted":
        """With the later of both records' positions and times."""
        names = self.positions | other.positions
        positions = {x: max(self.positions.get(x, 0), other.positions.get(x, 0)) for x in names}
        return Posted(positions, self.orders, max(self.log_read_at, other.log_read_at))


def are_logged(posted: Events, logged: Events, rules: Schema) -> np.ndarray:
    """For each posted event, whether one of the `logged` is the same. Each matches at most once.

    They must agree in their user, item and meaning, and roughly in their times if both have one.
    """

    def rows(events: Events) -> Iterator[tuple[tuple[int, ...], float]]:
        is_low = events.rating < (-np.inf if rules.min_rating is None else rules.min_rating)
        columns = events.user, events.item, events.action, is_low, events.quantity <= 0
        keys = zip(*(each.tolist() for each in columns), strict=True)
        return zip(keys, events.time.tolist(), strict=True)

    unmatched: defaultdict[tuple[int, ...], deque[float]] = defaultdict(deque)
    for key, time in rows(logged.of_pairs(posted)):
        unmatched[key].append(time)
    found = np.zeros(len(posted), bool)
    for at, (key, time) in enumerate(rows(posted) if unmatched else ()):
        times = unmatched.get(key)
        while times and times[0] < time - SAME_EVENT_SECONDS:
            times.popleft()
        if times and not times[0] > time + SAME_EVENT_SECONDS:
            found[at] = True
            times.popleft()
    return found
